"""A place in a reply that gives an answer, and what the words around it say about it."""

import re
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple


class Unusable(Enum):
    """Stands in for a value that was hedged, cut off or malformed."""

    VALUE = "unusable"


UNUSABLE = Unusable.VALUE
MOST_MENTIONS = 500  # only the last answer counts, so only this many are read from the end


class Found(NamedTuple):
    value: Any
    weak: bool = False  # it may be a remark, so it counts only where nothing else does
    words: str = ""  # from which it was read, where the reply sets them apart as its answer


@dataclass(slots=True)
class Mention:
    start: int
    end: int
    fields: dict[str, Found]
    # A whole answer replaces all that came before; a pair, such as `width = 3`, changes one field.
    form: str = "whole"  # or "pair" or "correction"

    @property
    def weak(self) -> bool:
        return any(found.weak for found in self.fields.values())


_LOOK_BACK = 100
_SENTENCE_START = re.compile(r"(?<!e\.g)[.!?]\s")
_ILLUSTRATION = re.compile(
    r"\b(?:for (?:example|instance)|e\.g\.|such as|(?:an|in the) example|example\b[\w ]{0,12}+\W{0,2}:"
    r"|(?:if|had|were|with|without|otherwise)\b.*\b(?:would|might)\b)",
    re.IGNORECASE,
)
_ASSERTION = re.compile(r"\b(?:final|correct(?:ed|ion)?|so|therefore|thus|hence|actually|wait|instead)\b", re.I)
_SUPPOSITION = re.compile(
    r"(?:\b(?:if|whether|suppose|supposing|assume|assuming|try|trying)(?: that)?(?: the)?"
    r"|\b(?:(?:might|may|could) (?:think|guess)|first,? I thought|(?:first|initially) thought)(?: that)?(?: the)?"
    r"|\btempting|\bwhy \S++ is the(?: correct| best| right)?"
    r"|\b(?:not|never|rather than|instead of))[ $*`(\\]*+\Z",
    re.IGNORECASE,
)
GIVING_UP = re.compile(
    r"[\s(*]*+(?:sorry, )?(?:none of|neither|n/a\b|unknown|unclear|no idea|(?:I )?(?:cannot|can't|do not|don't))", re.I
)
_OR = re.compile(r"\W*+or\b", re.IGNORECASE)
_SECOND_THOUGHTS = re.compile(
    r"\b(?:wait|hmm+|oops|actually|however|but|wrong|incorrect|mistake|error|instead|should be|correction|corrected"
    r"|let me|let['\u2019]s|re-?(?:check|do|count|calculat|comput|consider|examin|vis)\w*|double-check)\b",
    re.IGNORECASE,
)
# Narrower than second thoughts, since an explanation also says "but", "wrong" and "wait 5 minutes".
RETRACTION = re.compile(
    r"""
    (?<![a-z][ ])\b(?:wait|actually|sorry|no|edit|update|(?:or[ ])?rather)[*]*+[ ]?(?:[,.:!\u2014\u2026]|-[ ])
  | \b(?:(?:but|no|oh|ah|ok|okay)[ ]wait|wait[ ]no|(?-i:Actually)|hmm+|w?h?oops|correction|hold[ ]on
      | scratch[ ]that | never[ ]?mind | my[ ](?:mistake|error|bad|apologies)
      | re-?(?:check|count|calculat|comput|consider)\w*+ | I[ ](?:disagree|doubt) | second[ ]thoughts?
      | I(?:[ ]have|.ve)?[ ](?:mis\w++|meant?|forgot|overlooked|apologi[sz]e|was[ ]wrong|made[ ]an?[ ](?:mistake|error))
      | (?:it|that|this|answer)(?:(?:[ ]is|[ ]was|.s)[ ](?:actually|wrong|incorrect|not[ ](?:right|correct))
          | [ ]should[ ](?:be|have[ ]been))
    )\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NEXT_QUESTION = re.compile(r"^(?:Question|Problem|Q):", re.MULTILINE)
_CLOSING_LINE = re.compile(r"(?:[Tt]he (?:final )?answer is|####) [^\n]{1,100}+\n\s++\Z")


def less_invented_questions(text: str) -> str:
    """Cut off the next question, which a base model makes up after its answer and then answers too."""
    question = _NEXT_QUESTION.search(text)
    if not question or not _CLOSING_LINE.search(text[max(0, question.start() - 200) : question.start()]):
        return text
    own, rest = text[: question.start()], text[question.start() :]
    # Questions by which a model checks a draft end in a final answer.
    return text if "final answer" in rest.lower() and "final answer" not in own.lower() else own


def words_before(text: str, start: int) -> str:
    return text[max(0, start - _LOOK_BACK) : start]


def is_supposed(text: str, start: int) -> bool:
    """Whether what begins here is only tried out or denied, as in "check whether the answer is 7"."""
    return start > 0 and bool(_SUPPOSITION.search(text[max(0, start - 36) : start]))


def is_illustration(text: str, start: int) -> bool:
    lead_in = words_before(text, start).rstrip().removesuffix("json").rstrip("`").rstrip()
    if text.startswith("answer would", start):
        lead_in += " answer would"
    sentence = _SENTENCE_START.split(lead_in.rpartition("\n")[2] + " ")[-1]
    return bool(_ILLUSTRATION.search(sentence) and not _ASSERTION.search(sentence))


def has_second_thoughts(text: str, start: int) -> bool:
    """Whether the text from here on reopens the question. If it was then cut off, the answer before it is a draft."""
    return bool(_OR.match(text, start) or _SECOND_THOUGHTS.search(text, start))
