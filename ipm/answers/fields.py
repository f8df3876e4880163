"""Settling on a JSON answer's fields, from all the places where a reply gives them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ipm.answers.languages import plain_width
from ipm.answers.literals import parse_plain_object
from ipm.answers.markers import LITERAL, find_marked
from ipm.answers.mentions import UNUSABLE, Mention, has_second_thoughts, is_illustration, is_supposed
from ipm.answers.numbers import Ratio
from ipm.answers.shapes import Shape
from ipm.answers.structures import Span, find_structures, object_fields
from ipm.answers.values import canonical

_PROGRAM = re.compile(r"^[ \t]*+```(?:py|java|js\b|c\b|cpp|bash|sh\b)[^\n]*+(?:\n(?![ \t]*+```)[^\n]*+)*+", re.M | re.I)
_NO_BREAK_SPACE = re.compile(r"[\u00a0\u2009\u202f](?!(?<=\d.)\d{3})")  # but not one that groups digits
_FILLER = r"(?:[\s$*`(),;/&.]|\\[()\[\],; ]|\\q?quad|\\text\{|\}|json\b)"
_ALTERNATIVE = re.compile(
    rf"""
    {_FILLER}*+ (?:(?:or|maybe|perhaps|possibly|alternatively|else|it|could|might|also|be|is|the)\b:?{_FILLER}*+)++
    | {_FILLER}*+ (?:option|candidate|alternative|possibility)[ ]?\w?{_FILLER}*+:{_FILLER}*+
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DOUBT = re.compile(r"\b(?:or|maybe|perhaps|possibly|alternative|could|might|option|candidate|possibility)", re.I)
_SIDE_BY_SIDE = re.compile(r"(?:[ \t$*`;/]|\\[(), ]|\\q?quad|,\s*+|and\b|\\text\{ ?and ?\})*+")
_NARROWEST_FIRST = {"number": (int, float, Ratio), "boolean": (bool,), "array": (list,)}
_EMPTY_FENCE_AT_END = re.compile(r"```json\s*+\Z", re.IGNORECASE)


def read_fields(shape: Shape, text: str, cut_off: bool) -> dict[str, Any]:
    """The fields that the reply's last answer gives. Empty where it gives none that can be relied on."""
    return (_read_mixed if shape.is_one_mixed_field else _read)(shape, text, cut_off)


def _read(shape: Shape, text: str, cut_off: bool) -> dict[str, Any]:
    if (pairs := parse_plain_object(text)) and (given := object_fields(shape, pairs)):
        return _usable(given)
    literals, spans = find_structures(shape, text)
    if _EMPTY_FENCE_AT_END.search(text):
        return {}
    prose = _PROGRAM.sub(lambda program: " " * len(program[0]), _blanked(text, spans))
    prose = _NO_BREAK_SPACE.sub(" ", plain_width(prose))
    mentions = sorted([*literals, *find_marked(shape, prose, cut_off)], key=lambda mention: mention.start)
    mentions = _standing(text, _outermost(mentions, literals))
    if not mentions or (cut_off and _was_still_working(text, mentions[-1])):
        return {}
    fields: dict[str, Any] = {}
    for mention in _with_rivals_cancelled(text, mentions):
        if mention.form != "pair":
            fields = {}
        fields |= mention.fields
    return _usable(fields)


def _read_mixed(shape: Shape, text: str, cut_off: bool) -> dict[str, Any]:
    """Read a lone field of several types, by the narrowest that the reply fits."""
    [(name, field)] = shape.properties.items()
    for kind, types in _NARROWEST_FIRST.items():
        if kind in field.kinds and type((fields := read_as(name, kind, text, cut_off)).get(name)) in types:
            return fields
    return _read(shape, text, cut_off) or read_as(name, "string", text, cut_off)


def read_as(name: str, kind: str, text: str, cut_off: bool) -> dict[str, Any]:
    return _read(_lone_field(name, kind), text, cut_off)


@lru_cache(maxsize=256)
def _lone_field(name: str, kind: str) -> Shape:
    schema = {"properties": {name: {"type": kind}}}
    return Shape(schema, schema)


def _usable(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not UNUSABLE}


def _blanked(text: str, spans: Iterable[Span]) -> str:
    parts, at = [], 0
    for start, end in spans:
        parts += [text[at:start], LITERAL * (end - start)]
        at = end
    return "".join([*parts, text[at:]])


def _outermost(mentions: list[Mention], literals: list[Mention]) -> list[Mention]:
    """Drop the pieces of broken literals: `"total": 12` is no answer if it is a part of `{"total": 12,`."""
    from_literals = set(map(id, literals))
    kept, reach = [], 0
    for mention in mentions:
        if id(mention) in from_literals:
            kept.append(mention)
            reach = max(reach, mention.end) if UNUSABLE in mention.fields.values() else mention.end
        elif mention.start >= reach:
            kept.append(mention)
    return kept


def _standing(text: str, mentions: list[Mention]) -> list[Mention]:
    """Drop suppositions. Drop examples and remarks too, for any field that has a better mention."""
    mentions = [mention for mention in mentions if mention.form == "bare" or not is_supposed(text, mention.start)]
    if any(mention.form != "bare" for mention in mentions):
        mentions = [mention for mention in mentions if mention.form != "bare"]
    weak = [mention.weak or is_illustration(text, mention.start) for mention in mentions]
    firm = [mention for mention, is_weak in zip(mentions, weak, strict=True) if not is_weak]
    settled = {name for mention in firm for name in mention.fields}
    return [
        mention
        for mention, is_weak in zip(mentions, weak, strict=True)
        if not is_weak or (settled.isdisjoint(mention.fields) if mention.form == "pair" else not firm)
    ]


def _was_still_working(text: str, last: Mention) -> bool:
    """Whether a cut-off reply's last answer is a draft. Only a finished one with no second thoughts is final."""
    return last.form == "pair" or last.weak or has_second_thoughts(text, last.end)


def _with_rivals_cancelled(text: str, mentions: list[Mention]) -> Iterator[Mention]:
    """Make answers unusable where they disagree and stand side by side, or are joined by "or"."""
    offered: dict[str, set[str]] = defaultdict(set)  # by the present row of such answers
    previous = None
    for mention in mentions:
        if not (previous and are_joined(text, previous.end, mention.start)):
            offered.clear()
        previous = mention
        for name, value in mention.fields.items():
            offered[name].add("" if value is UNUSABLE else canonical(value))
        if any(len(offered[name]) > 1 for name in mention.fields):
            mention = replace(mention, fields=dict.fromkeys(mention.fields, UNUSABLE))
        yield mention


def are_joined(text: str, start: int, end: int) -> bool:
    if not 0 <= end - start <= 80:
        return False
    between = text[start:end]
    return bool(_SIDE_BY_SIDE.fullmatch(between) or (_ALTERNATIVE.fullmatch(between) and _DOUBT.search(between)))
