"""From what was written to plain values, guided by the schema; and the canonical form of those values."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from ipm.answers.literals import Broken, Pairs, Raw, Word, parse_literal
from ipm.answers.numbers import exact_value, plain_number
from ipm.answers.quantities import whole_number
from ipm.answers.shapes import ANY, Shape, folded

_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
PADDED = re.compile(r"0\d")  # as in 007, which is a code and not a number


def typed(raw: Raw, shape: Shape) -> Any:
    """Convert what was written to the shape's type. What does not fit is kept, and will simply not be right."""
    if isinstance(raw, list):
        return [typed(item, shape.items) for item in raw]
    if isinstance(raw, Pairs):
        entries = ((shape.property_named(key) or key, value) for key, value in raw)
        return agreed((key, typed(value, shape.properties.get(key, ANY))) for key, value in entries)
    kinds, bare, word = shape.kinds, isinstance(raw, Word), raw.strip().lower()
    if bare and word in _CONSTANTS and ("string" not in kinds or word == "null" or kinds & {"null", "boolean"}):
        return _CONSTANTS[word]
    if "boolean" in kinds and "string" not in kinds and word in TRUTHS:
        return TRUTHS[word]
    wants_number = "number" in kinds and (bare or "string" not in kinds)
    if wants_number or (bare and "string" not in kinds and not PADDED.match(word)):
        number = whole_number(raw, units=wants_number)
        if number is not None and (plain := plain_number(number)) is not None:
            return plain
    if kinds & {"array", "object"} and "string" not in kinds and word.startswith(("[", "{")):
        with suppress(Broken, RecursionError):
            inner, end = parse_literal(raw.strip(), 0)
            return typed(inner, shape) if end == len(raw.strip()) else str(raw)
    return shape.choices.get(raw.strip(), shape.choices.get(folded(raw), str(raw))) if shape.choices else str(raw)


def agreed(entries: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """The entries as a dict, less any key that is given twice with different values."""
    given = defaultdict(list)
    for key, value in entries:
        given[key].append(value)
    return {key: each[0] for key, each in given.items() if len(each) == 1 or len(set(map(canonical, each))) == 1}


def canonical(value: Any, shape: Shape = ANY, unordered: Collection[str] = ()) -> str:
    """Text that is the same for values that compare equal. `unordered` names those of an object's lists that are."""
    if isinstance(value, list):
        return "[" + ",".join(canonical(item, shape.items) for item in value) + "]"
    if isinstance(value, dict):
        entries = []
        for key, item in value.items():
            name, field = (key, shape.properties[key]) if key in shape.properties else (folded(key), ANY)
            ordered = sorted(item, key=canonical) if key in unordered and isinstance(item, list) else item
            entries.append(f"{json.dumps(name)}:{canonical(ordered, field)}")
        return "{" + ",".join(sorted(entries)) + "}"
    if isinstance(value, str):
        number = None if shape.kinds or PADDED.match(value) else whole_number(value, units=False)
        return (
            json.dumps(value if shape.choices.get(value) == value else folded(value)) if number is None else str(number)
        )
    return json.dumps(value) if (exact := exact_value(value)) is None else str(exact)
