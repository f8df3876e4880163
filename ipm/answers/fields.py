"""Reading a JSON answer's fields, from the objects in a reply and from its words."""

import re
from functools import lru_cache, partial

from ipm.answers.bold import bold_number, standing_bold
from ipm.answers.languages import in_plain_digits, plain_width
from ipm.answers.mentions import UNUSABLE, Found, words_before
from ipm.answers.numbers import exact_value, plain_number
from ipm.answers.phrases import read_phrase, verdict_in
from ipm.answers.places import MOST_CHARACTERS, Stated, stated_places
from ipm.answers.quantities import is_hedged, whole_number
from ipm.answers.scanning import FENCE_LINE
from ipm.answers.settling import mentions_at, settled
from ipm.answers.shapes import Shape, folded
from ipm.answers.structures import LITERAL, find_structures
from ipm.answers.values import canonical

# Most replies, which need no search.
_USUAL = re.compile(r'(?:Answer: |(\{"answer": ))?(?P<number>0|-?[1-9][0-9]{0,17})(?(1)\})\s*+')
_PROGRAM = re.compile(r"^[ \t]*+```(?:py|java|js\b|c\b|cpp|bash|sh\b)[^\n]*+(?:\n(?![ \t]*+```)[^\n]*+)*+", re.M | re.I)
_NO_BREAK_SPACE = re.compile(r"[\u00a0\u2009\u202f](?!(?<=\d.)\d{3})")  # but not one that groups digits
_EMPTY_FENCE_AT_END = re.compile(r"```json\s*+\Z", re.IGNORECASE)
_OPERATOR_BEFORE = re.compile(r"(?:[+×÷^/·]|\\times|\\cdot|[\w)][ ]?[-\u2212]|[\w)][ ]\*|\w\*)[ ]*+\\?\Z")
_BULLETS = re.compile(r"(?:[ \t]*+(?:[-*•]|\d++[.)])[ ][^\n]{1,200}+\n?){1,200}+")
_PLAIN_SENTENCE = re.compile(r"(?!.*(?:answer|[.!?] ))[^\W\d]++[ ,'][^\n=\\*;]*+|[a-z -]++\.?", re.IGNORECASE)


def read_fields(shape: Shape, text: str, cut_off: bool) -> dict[str, Found]:
    """The fields that the reply's last answer gives. One that is hedged, malformed or a draft is UNUSABLE."""
    usual = _USUAL.fullmatch(text) if shape.lone_kinds == {"number"} and not cut_off else None
    if usual and "answer" in shape.properties:
        return {"answer": Found(int(usual["number"]), words=usual["number"])}
    if len(shape.lone_kinds - {"null"}) > 1:  # by the narrowest of its types that the reply fits
        [name] = shape.properties
        for kind in (kind for kind in ("number", "boolean", "array", "object", "string") if kind in shape.lone_kinds):
            found = read_fields(lone_field(name, kind), text, cut_off)
            if found and found[name].value is not UNUSABLE and not isinstance(found[name].value, str):
                break
        return found
    if _EMPTY_FENCE_AT_END.search(text):
        return {}
    literals, prose = find_structures(shape, text)
    prose = _PROGRAM.sub(lambda program: " " * len(program[0]), prose)
    prose, names = _NO_BREAK_SPACE.sub(" ", plain_width(prose)), tuple(shape.properties)
    interpret = partial(_interpret, shape, prose)
    in_words = mentions_at(stated_places(prose, names), names, interpret, len(text) if cut_off else None)
    fields = settled(text, sorted([*literals, *in_words], key=lambda mention: mention.start), cut_off, canonical)
    if not fields and len(names) == 1 and not cut_off and (bare := _bare(shape.properties[names[0]], prose)):
        return {names[0]: bare}
    return fields


@lru_cache(maxsize=256)
def lone_field(name: str, kind: str) -> Shape:
    return Shape({"properties": {name: {"type": kind}}})


def _interpret(shape: Shape, text: str, place: Stated) -> Found | None:
    field, kind = shape.properties[place.field or next(iter(shape.properties))], place.kind
    written = (place.words or "").replace("\n", " ")
    if LITERAL in (written if kind == "box" else written.lstrip("$*`(\\[ ")[:1]):
        return None
    if kind == "pair" and _OPERATOR_BEFORE.search(text[max(0, place.start - 12) : place.start]):
        return None  # hens + goats = 20
    if "array" in field.kinds and (bullets := _BULLETS.match(text, place.end - len(written))):
        items = [read_phrase(line.split(maxsplit=1)[-1], field.items) for line in bullets[0].splitlines()]
        return Found([item.value for item in items if item and item.value is not UNUSABLE], weak=True)
    words = in_plain_digits(written, place.written) if "number" in field.kinds else written
    found = read_phrase(words, field, labelled=kind == "label")
    if kind == "box":
        after, number = text[place.end : place.end + 200], found and exact_value(found.value)
        if not found or (number is not None and is_hedged(number, words_before(text, place.start), after)):
            return Found(UNUSABLE)
        return Found(found.value, words=written if number is None else written + after.partition("\n")[0])
    is_final = kind == "label" and "final" in place.written.lower()
    if found is None:
        return Found(UNUSABLE) if is_final and LITERAL not in words and not text[place.end :].strip() else None
    if kind == "pair":  # after an answer, a line such as `total = 3 + 4 apples` explains it, and does not withdraw it
        return Found(found.value, found.weak or (found.value is UNUSABLE and " or " not in words), written)
    if isinstance(found.value, str) and not field.choices and (word := verdict_in(words)):
        found = Found(word, weak=found.weak and folded(found.value) == folded(word))
    may_be_heading = kind == "hashes" and isinstance(found.value, str)
    return Found(found.value, may_be_heading or (found.weak and not is_final), written)


def _bare(field: Shape, text: str) -> Found | None:
    """The value where nothing marks one: the whole reply or its last line, a verdict, or the only number."""
    lines = [line for line in map(str.strip, FENCE_LINE.sub("", text).split("\n")) if line.strip("$\\[]")]
    if not lines or LITERAL in lines[-1] or len(lines[-1]) > MOST_CHARACTERS:
        return None
    if field.kinds == {"string"} and not field.choices:  # the first line's, the last's and any in bold must agree
        short = (words for words in (*lines[-2:], *standing_bold(text)) if len(words.split()) < 3)
        verdicts = {word.lower(): word for word in map(verdict_in, (lines[0], *short)) if word}
        if len(verdicts) == 1:
            return Found(verdicts.popitem()[1], weak=True)
    if last := _line_value(lines[-1], field, alone=len(lines) == 1):
        is_listed = len(lines) > 1 and _line_value(lines[-2], field, alone=False)
        return None if is_listed else Found(last.value, words=lines[-1])
    if field.choices or field.kinds == {"boolean"}:
        return read_phrase(lines[0][:200], field)  # Yes, because ...
    if field.kinds - {"null"} != {"number"}:
        return None
    if _PLAIN_SENTENCE.fullmatch(text.strip()):
        return read_phrase(lines[0], field, labelled=True)
    return None if (bold := bold_number(text)) is None else Found(plain_number(bold), weak=True)


def _line_value(line: str, field: Shape, alone: bool) -> Found | None:
    if "string" not in field.kinds and "number" in field.kinds:
        return read_phrase(line, field) if whole_number(line, units=alone or line[-1] in "$*%.)]") is not None else None
    if field.choices or field.kinds == {"boolean"}:
        return read_phrase(line, field) if len(line.split()) == 1 or folded(line.rstrip(".")) in field.choices else None
    return read_phrase(line, field) if alone else None
