"""From what was written to plain values, guided by the schema; and the canonical form of those values."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from ipm.answers.literals import MOST_DEPTH, Broken, Pairs, Raw, Word, parse_literal
from ipm.answers.numbers import exact_value, plain_number
from ipm.answers.quantities import whole_number
from ipm.answers.shapes import Shape, folded

_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
_SMALL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
PADDED = re.compile(r"0\d")  # as in 007, which is a code and not a number


def typed(raw: Raw, shape: Shape, depth: int = 0) -> Any:
    """Convert what was written to the shape's type. What does not fit is kept, and will simply not be right."""
    if depth > MOST_DEPTH:
        return None
    if isinstance(raw, list):
        return [typed(item, shape.item(index), depth + 1) for index, item in enumerate(raw)]
    if isinstance(raw, Pairs):
        entries = ((shape.property_named(key) or key, value) for key, value in raw.entries)
        return agreed(
            (key, typed(value, shape.properties.get(key, shape.other_properties), depth + 1)) for key, value in entries
        )
    if isinstance(raw, str):
        return _from_text(raw, shape, depth)
    if raw is not None and "string" in shape.kinds and shape.kinds <= {"string", "null"}:
        return _from_text(json.dumps(raw), shape, depth)
    return raw


def agreed(entries: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """The entries as a dict, less any key that is given twice with different values."""
    given = defaultdict(list)
    for key, value in entries:
        given[key].append(value)
    return {
        key: values[0] for key, values in given.items() if len(values) == 1 or len(set(map(canonical, values))) == 1
    }


def canonical_fields(fields: dict[str, Any], shape: Shape, unordered: Collection[str]) -> str:
    parts = (
        f"{json.dumps(name)}:{canonical(fields[name], field, name in unordered)}"
        for name, field in shape.properties.items()
        if name in fields
    )
    return "{" + ",".join(parts) + "}"


def canonical(value: Any, shape: Shape | None = None, unordered: bool = False) -> str:
    """Text that is the same for values that compare equal."""
    if type(value) is int:
        return str(value)
    if isinstance(value, list):
        items = [canonical(item, shape and shape.item(index)) for index, item in enumerate(value)]
        return "[" + ",".join(sorted(items) if unordered else items) + "]"
    if isinstance(value, dict):
        entries = (
            f"{json.dumps(folded(key))}:{canonical(item, shape and shape.properties.get(key, shape.other_properties))}"
            for key, item in value.items()
        )
        return "{" + ",".join(sorted(entries)) + "}"
    if isinstance(value, str):
        if shape and shape.choices.get(value) == value:
            return json.dumps(value)
        number = None if (shape and shape.kinds) or PADDED.match(value) else whole_number(value, units=False)
        return json.dumps(folded(value)) if number is None else str(number)
    number_value = exact_value(value)
    return json.dumps(value) if number_value is None else str(number_value)


def _from_text(text: str, shape: Shape, depth: int) -> Any:
    kinds, bare = shape.kinds, isinstance(text, Word)
    word = text.strip().lower()
    if bare and "string" not in kinds and _SMALL_INTEGER.fullmatch(word):
        return int(word)
    if bare and word in _CONSTANTS and ("string" not in kinds or word == "null" or kinds & {"null", "boolean"}):
        return _CONSTANTS[word]
    if "boolean" in kinds and "string" not in kinds and word in TRUTHS:
        return TRUTHS[word]
    wants_number = "number" in kinds and (bare or "string" not in kinds)
    if wants_number or (bare and "string" not in kinds and not PADDED.match(word)):
        number = whole_number(text, units=wants_number)
        if number is not None and (plain := plain_number(number)) is not None:
            return plain
    if kinds & {"array", "object"} and "string" not in kinds and word.startswith(("[", "{")):
        try:
            raw, end = parse_literal(text.strip(), 0)
        except Broken:
            return str(text)
        if end == len(text.strip()):
            return typed(raw, shape, depth + 1)
    choices = shape.choices
    return choices.get(text.strip(), choices.get(folded(text), str(text))) if choices else str(text)
