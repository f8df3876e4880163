"""Reading an answer of a few words."""

import re

from ipm.answers.bold import standing_bold
from ipm.answers.finals import MOST_CHARACTERS, Stated, last_answer, less_label
from ipm.answers.languages import plain_width
from ipm.answers.mentions import UNUSABLE, Found
from ipm.answers.phrases import read_phrase
from ipm.answers.quantities import undecorated, whole_number
from ipm.answers.reader import TextReading
from ipm.answers.scanning import FENCE_LINE
from ipm.answers.shapes import Shape, folded
from ipm.answers.values import PADDED
from ipm.answers.verdicts import opening_verdict, unmarked_verdict
from ipm.tasks.task import TextContract

_TEXT = Shape({"type": "string"}, {})
_ARTICLE = re.compile(r"(?:the|an?) (?=\w\w)")
_LAST_WORDS = re.compile(r"(?:[.:]|= ?[\d.]++)[ \r]*+\n[ \r]*+\n((?:\S++ ){0,4}\S++)(?<![.!?])\Z")


def read_short(contract: TextContract, text: str, cut_off: bool) -> TextReading | None:
    """Read a short answer in two forms: without the remarks that follow it, and as it was written."""
    text = plain_width(text)
    wordings = last_answer(text, cut_off, _wordings)
    whole = FENCE_LINE.sub("", text).strip()
    if wordings is UNUSABLE or not whole or (wordings is None and cut_off):
        return None
    if not isinstance(wordings, tuple):
        wordings = (*_set_apart(whole), whole)
    plain = "\n" not in text.strip() and less_label(text) == wordings[-1] and "**" not in text
    return TextReading(wordings, canonical_words(wordings[0]), plain or (contract.instruction == "" and not cut_off))


def bare_words(text: str) -> str:
    """The form in which short answers are compared: no letter case, dressing, closing stop or opening article."""
    words = " ".join(folded(undecorated(text)).split())
    words = words.lstrip("\"' «「").rstrip("\"'.!,; »」") or words
    if len(words) > 2 and words[0] == words[-1] and words[0] in "$*_":
        words = words[1:-1].strip()
    return words[article.end() :] if (article := _ARTICLE.match(words)) else words


def canonical_words(text: str) -> str:
    words = bare_words(text)
    number = None if len(words) > MOST_CHARACTERS or PADDED.match(words) else whole_number(words, units=False)
    return words if number is None else str(number)


def _set_apart(text: str) -> list[str]:
    """The answer where no marker states one: a yes or no, the only bold words, or a few words after a paragraph."""
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    if word := unmarked_verdict(text, lines):
        return [word]
    if len(bold := standing_bold(text)) == 1:
        return list(bold)
    return [last[1]] if (last := _LAST_WORDS.search(text[-300:])) else []


def _wordings(place: Stated) -> Found | None:
    if not place.words:
        return None
    if place.kind in ("json", "box"):
        return Found((place.words,))
    phrase = read_phrase(place.words, _TEXT, labelled=place.kind == "label")
    if phrase is None:
        return None
    if phrase.value is UNUSABLE:
        return Found(UNUSABLE)
    if word := opening_verdict(place.words):
        return Found((word, str(phrase.value), place.words))
    return Found((str(phrase.value), place.words), weak=phrase.weak and place.kind == "sentence")
