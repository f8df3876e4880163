"""The types that a column of answers may have. Each gives a text's value in one spelling, or None if it has none."""

import ast
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from ipm.answers.phrases import read_phrase
from ipm.answers.quantities import leading_number, numbers_in, undecorated
from ipm.answers.shapes import Shape
from ipm.answers.units import in_base_units, unit_at

_TRUTH = Shape({"type": "boolean"})
_INITIALS = {"y": "yes", "n": "no", "t": "true", "f": "false"}
_NO_LITERAL = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)
_NOT_ONE_DAY = re.compile(r"\b(?:or|not|before|after|between|until|since|by|to)\b|\d:\d", re.IGNORECASE)
_AROUND_A_LITERAL = re.compile(r"\A(?:assert [^\n]*? ==|```\w*+|[\s`*$])++|(?:[\s`*$.]|\[/ANSWER\]){1,20}\Z")


def truth_in(text: str) -> str | None:
    line = text.strip().partition("\n")[0]
    found = read_phrase(_INITIALS.get(line.strip("*. ").lower(), line), _TRUTH)
    return str(found.value) if found and isinstance(found.value, bool) else None


def date_in(text: str, day_first: tuple[bool, ...] = (False, True)) -> str | None:
    """A whole date. 03/05/2021 is none unless `day_first` allows only one order."""
    from dateutil.parser import parse

    if len(text := undecorated(text)) > 200 or _NOT_ONE_DAY.search(text) or not re.search(r"(?<!\d)\d{4}\b", text):
        return None
    orders = (False,) if re.search(r"\d{4}[-/.]\d", text) else day_first
    defaults = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # a part that the text lacks comes out as two values
    with suppress(ValueError, ArithmeticError), warnings.catch_warnings(action="ignore"):
        days = {parse(text, default=each, dayfirst=first, fuzzy=True).date() for each in defaults for first in orders}
        return days.pop().isoformat() if len(days) == 1 else None
    return None


def quantity_in(text: str) -> str | None:
    text = undecorated(text)
    if (value := leading_number(text)) is None:
        return None
    unit = next((unit_at(text, start, end) for number, start, end in numbers_in(text) if number == value), "")
    return in_base_units(value, unit) or f"{value} {unit.lower()}".strip()


def literal_in(text: str) -> str | None:
    source = _AROUND_A_LITERAL.sub("", text) if len(text) < 10_000 else ""
    with suppress(*_NO_LITERAL), warnings.catch_warnings(action="ignore"):
        return literal_of(ast.literal_eval(source))
    return None


def literal_of(value: Any) -> str:
    """Source that is the same for equal values: 2.0 is 2, and a set or a dictionary has no order."""
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{literal_of(key)}: {literal_of(item)}" for key, item in value.items())) + "}"
    if isinstance(value, list | tuple | set) and value:
        items = sorted(map(literal_of, value)) if isinstance(value, set) else map(literal_of, value)
        return f"{repr(value)[0]}{', '.join(items)},{repr(value)[-1]}"
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


# By the form of a text contract.
TYPES: dict[str, Callable[[str], str | None]] = {
    "yes_no": truth_in,
    "true_false": truth_in,
    "date": date_in,
    "quantity": quantity_in,
    "python": literal_in,
    "cased": lambda text: undecorated(text).strip("\"'. "),
}
