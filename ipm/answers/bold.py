"""What is set in bold, which is how a chat model marks its result when it forgets the format."""

import re
from collections.abc import Iterator
from fractions import Fraction

from ipm.answers.mentions import is_illustration, is_supposed, words_before
from ipm.answers.quantities import is_taken_back, undecorated, whole_number

_BOLD = re.compile(r"(?<![\w)*])\*\*(?![\s*])([^*\n]{1,200}+)(?<!\s)\*\*")
_NOT_A_RESULT = re.compile(r"(?:step|part|case|option|example|check|note)\b|\d++[.):](?!\d)", re.IGNORECASE)
_DOUBTED_BEFORE = re.compile(
    r"(?:\b(?:n?or|n?either|between|than|least|most|maybe|perhaps|possibly|might be|could be|minus|negative|half of|if"
    r"|step|not(?: be)?|never|whether|except|unlike)|n['\u2019]t(?: be)?|[<>≤≥±√^/×]|\S ?[+-])[ $(]*+\Z",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(r"\?|[ ,(]*+(?:n?or\b|(?:is|was|seems|would be|can) ?(?:not|n't|wrong|incorrect))", re.I)


def standing_bold(text: str) -> set[str]:
    """The words in bold near the reply's end, less those that it denies or offers as one of several."""
    return {bold[1] for bold, doubted in _bold(text) if not doubted and not _DENIED_AFTER.match(text, bold.end())}


def bold_number(text: str) -> Fraction | None:
    """The one number that the reply sets in bold. None if there are several, or it takes that one back."""
    values: set[Fraction | None] = set()
    for bold, doubted in _bold(text):
        result, before = re.split("[:=]", bold[1])[-1], words_before(text, bold.start())
        is_heading = _NOT_A_RESULT.match(bold[1]) and (bold[1][0].isalpha() or before.rstrip(" #")[-1:] in "\n")
        if any(map(str.isdigit, result)) and not is_heading:
            value, after = whole_number(result, units=True), text[bold.end() : bold.end() + 200].partition("\n")[0]
            doubted = doubted or is_supposed(text, bold.start()) or is_illustration(text, bold.start())
            values.add(None if doubted or value is None or is_taken_back(value, before, undecorated(after)) else value)
    return values.pop() if len(values) == 1 else None


def _bold(text: str) -> Iterator[tuple[re.Match[str], bool]]:
    for bold in _BOLD.finditer(text, max(0, len(text) - 20_000)):
        yield bold, bool(_DOUBTED_BEFORE.search(words_before(text, bold.start())))
