"""Reading an answer of a few words, or one value of a type."""

import re

from ipm.answers.bold import standing_bold
from ipm.answers.fields import lone_field, read_fields
from ipm.answers.mentions import UNUSABLE, Found
from ipm.answers.places import MOST_CHARACTERS, Stated, less_label
from ipm.answers.quantities import undecorated
from ipm.answers.reader import TextReading
from ipm.answers.scanning import FENCE_LINE
from ipm.answers.settling import last_answer
from ipm.answers.shapes import folded
from ipm.answers.types import TYPES, literal_in
from ipm.answers.values import canonical
from ipm.tasks.task import TextContract

_ARTICLE = re.compile(r"(?:the|an?) (?=\w\w)")
_LAST_WORDS = re.compile(r"(?:[.:]|= ?[\d.]++)[ \r]*+\n[ \r]*+\n((?:\S++ ){0,4}\S++)(?<![.!?])\Z")


def read_short(contract: TextContract, text: str, cut_off: bool) -> TextReading | None:
    """Read a short answer in two forms: without the remarks that follow it, and as it was written."""
    found = read_fields(lone_field("answer", "string"), text, cut_off).get("answer")
    whole = FENCE_LINE.sub("", text).strip()
    if not whole or (found.value is UNUSABLE if found else cut_off):
        return None
    wordings = (*_set_apart(whole), less_label(whole))
    if found and found.words != whole:
        read = ", ".join(map(str, found.value)) if isinstance(found.value, list) else str(found.value)
        wordings = (read, found.words or whole)
    value_in = TYPES.get(contract.form, bare_words)
    value = next((value for each in wordings if (value := value_in(each[:MOST_CHARACTERS])) is not None), None)
    plain = "\n" not in text.strip() and less_label(text) == wordings[-1] and "**" not in text
    obeys = (plain and value is not None) or (contract.instruction == "" and not cut_off)
    vote = value if value and contract.form in TYPES else canonical(bare_words(wordings[0]))
    return TextReading(wordings, vote, obeys)


def read_literal(contract: TextContract, text: str, cut_off: bool) -> TextReading | None:
    """Read a Python literal. In JSON, "[1]" is more likely the list than the string, so that reading comes first."""

    def readings(place: Stated) -> Found | None:
        spelt = (place.words or "", place.written if place.kind == "json" else "")
        return Found(tuple(filter(None, map(literal_in, spelt))) or UNUSABLE)

    alone = None if cut_off or '"answer"' in text else literal_in(less_label(text))
    values = (alone,) if alone else last_answer(text, cut_off, readings)
    if values is None and not cut_off and (last := literal_in(FENCE_LINE.sub("", text).strip().rpartition("\n")[2])):
        values = (last,)
    return TextReading(values, values[0], bool(alone) and text[0] != "`") if isinstance(values, tuple) else None


def bare_words(text: str) -> str:
    """The form in which short answers are compared: no letter case, dressing, closing stop or opening article."""
    words = " ".join(folded(undecorated(text)).split())
    words = words.lstrip("\"' «「《").rstrip("\"'.!,; »」》") or words
    if len(words) > 2 and words[0] == words[-1] and words[0] in "$*_":
        words = words[1:-1].strip()
    return words[article.end() :] if (article := _ARTICLE.match(words)) else words


def _set_apart(text: str) -> list[str]:
    """The answer where no marker states one: the only bold words, or a few words after a paragraph."""
    if len(bold := standing_bold(text)) == 1:
        return list(bold)
    return [last[1]] if (last := _LAST_WORDS.search(text[-300:])) else []
