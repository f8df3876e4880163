"""What is set in bold, which is how a chat model marks its result when it forgets the format."""

import re
from fractions import Fraction

from ipm.answers.mentions import is_illustration, is_supposed, words_before
from ipm.answers.quantities import is_taken_back, undecorated, whole_number

BOLD = re.compile(r"(?<![\w)*])\*\*(?![\s*])([^*\n]{1,200}+)(?<!\s)\*\*")
_LIST_NUMBER = re.compile(r"\d++[.):](?!\d)")
_NOT_A_RESULT = re.compile(r"(?:step|part|case|option|example|check|note)\b", re.IGNORECASE)
_DOUBTED = re.compile(
    r"(?:\b(?:or|either|between|than|least|most|maybe|perhaps|possibly|might be|could be|minus|negative|half of|step)"
    r"|n['\u2019]t(?: be)?|\bnot be|[<>≤≥±√^/×+-])[ $]*+\Z",
    re.IGNORECASE,
)
_DENIED_BEFORE = re.compile(r"\b(?:not|never|neither|nor|whether|if|except|unlike)[ (]*+\Z", re.IGNORECASE)
_DENIED_AFTER = re.compile(
    r"\?|[ ,(]*+(?:n?or\b|(?:is|was|seems|would be|can)[ ]?(?:not|n't|wrong|incorrect))", re.IGNORECASE
)


def standing_bold(text: str) -> set[str]:
    """The words in bold near the reply's end, less those that it denies or offers as one of several."""
    text = text[-20_000:]
    return {
        bold[1]
        for bold in BOLD.finditer(text)
        if not _DENIED_AFTER.match(text, bold.end())
        and not _DENIED_BEFORE.search(before := words_before(text, bold.start()))
        and (_is_bullet(before) or not _DOUBTED.search(before))
    }


def bold_number(text: str) -> Fraction | None:
    """The one number that the reply sets in bold. None if there are several, or it takes that one back."""
    values: set[Fraction] = set()
    for bold in BOLD.finditer(text):
        before, words = words_before(text, bold.start()), bold[1]
        starts_line = not before.rpartition("\n")[2].strip(" #")
        if _NOT_A_RESULT.match(words) or (starts_line and _LIST_NUMBER.match(words)):
            continue
        result = re.split("[:=]", words)[-1]
        value = whole_number(result, units=True)
        if value is None:
            if any(map(str.isdigit, result)):
                return None  # a rival, or a hedge within the bold
            continue
        after = undecorated(text[bold.end() : bold.end() + 200].partition("\n")[0])
        doubted = is_supposed(text, bold.start()) or is_illustration(text, bold.start()) or _DOUBTED.search(before)
        values.add(value)
        if len(values) > 1 or is_taken_back(value, before, after) or (doubted and not _is_bullet(before)):
            return None
    return next(iter(values), None)


def _is_bullet(before: str) -> bool:
    return before.rpartition("\n")[2].lstrip() in ("- ", "+ ")
