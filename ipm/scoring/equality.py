"""When an answer's value counts as the expected one."""

import math
from fractions import Fraction
from typing import Any

from ipm.answers.numbers import exact_value
from ipm.answers.quantities import whole_number
from ipm.answers.shapes import folded
from ipm.scoring.wording import changes_a_units_case

FLOAT_TOLERANCE = 1e-9


def same_field(given: Any, expected: Any, tolerance: float | None = None, unordered: bool = False) -> bool:
    """For a JSON answer. The expected value's type settles what the schema left open, such as whether "7" is 7."""
    if type(given) is int and type(expected) is int and not tolerance:
        return given == expected
    if isinstance(expected, bool):
        return given is expected or (isinstance(given, str) and folded(given) == str(expected).lower())
    if isinstance(expected, int | float):
        value, target = _number(given), exact_value(expected)
        if value is None or target is None:
            return False
        return value == target or abs(Fraction(value - target)) <= (exact_value(tolerance) or 0)
    if isinstance(expected, str):
        is_same = isinstance(given, str | int | float) and folded(str(given)) == folded(expected)
        return is_same and not changes_a_units_case(str(given), expected)
    if isinstance(expected, list | tuple):
        if not isinstance(given, list) or len(given) != len(expected):
            return False
        if unordered:
            return _same_items(given, list(expected), tolerance)
        return all(same_field(item, other, tolerance) for item, other in zip(given, expected, strict=True))
    if isinstance(expected, dict):
        return isinstance(given, dict) and _same_entries(given, expected, tolerance)
    return given is None


def same_result(given: Any, expected: Any) -> bool:
    """For what a function returned."""
    if isinstance(expected, bool) or expected is None:
        return given is expected
    if isinstance(expected, int | float):
        if isinstance(given, bool) or not isinstance(given, int | float):
            return False
        return given == expected or (isinstance(expected, float) and _close(given, expected))
    if isinstance(expected, list | tuple):
        same_length = isinstance(given, list | tuple) and len(given) == len(expected)
        return same_length and all(map(same_result, given, expected))
    if isinstance(expected, dict):
        same_keys = isinstance(given, dict) and given.keys() == expected.keys()
        return same_keys and all(same_result(given[key], value) for key, value in expected.items())
    return type(given) is type(expected) and bool(given == expected)


def _close(given: float, expected: float) -> bool:
    try:
        return math.isclose(given, expected, rel_tol=FLOAT_TOLERANCE, abs_tol=FLOAT_TOLERANCE)
    except OverflowError:
        return False


def _number(value: Any) -> Fraction | int | None:
    return whole_number(value, units=True) if isinstance(value, str) else exact_value(value)


def _same_items(given: list[Any], expected: list[Any], tolerance: float | None) -> bool:
    # Numbers are paired off in order, so that under a tolerance none takes another's only partner.
    left = sorted(given, key=lambda item: _number(item) or 0)
    for wanted in sorted(expected, key=lambda item: _number(item) or 0):
        index = next((index for index, item in enumerate(left) if same_field(item, wanted, tolerance)), None)
        if index is None:
            return False
        del left[index]
    return True


def _same_entries(given: dict[str, Any], expected: dict[str, Any], tolerance: float | None) -> bool:
    if len(given) != len(expected):
        return False
    if given.keys() != expected.keys():
        size = len(expected)
        given, expected = ({folded(key): value for key, value in side.items()} for side in (given, expected))
        if given.keys() != expected.keys() or len(expected) < size:
            return False
    return all(same_field(given[key], value, tolerance) for key, value in expected.items())
