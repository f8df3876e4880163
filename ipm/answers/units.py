"""The unit beside a number, and the same amount in another, by Pint."""

import re
from contextlib import suppress
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from ipm.answers.numbers import match_number

_CURRENCIES = {"$": "dollar", "€": "euro", "£": "GBP", "¥": "yen", "₹": "rupee", "¢": "cent"}
_NAME = r"[^\W\d_²³]{1,20}+(?:\^\{?[23]\}?|[²³])?"
# Pint has units called "a" and "in", but a sentence more likely goes on with those words.
UNIT = re.compile(
    r"(?!(?:a|a[stm]|pm|in(?= \w))\b)"
    rf"(?:[%€£¢$]|°[CF]?|(?:square |cubic |degrees (?=[CF]))?{_NAME}(?:(?:/| per ){_NAME})?)"
)


def unit_at(text: str, start: int, end: int) -> str:
    """What may be the unit of the number that stands here: its currency sign, or the word after it."""
    sign = next((sign for sign in _CURRENCIES if sign in text[max(0, start - 1) : end]), "")
    after = UNIT.match(text[end : end + 60].lstrip(" "))
    if sign == "$" and after and after[0] == "$":  # LaTeX
        return unit_at(text[end + 1 :], 0, 0)
    return sign or (after[0] if after else "")


def is_amount(text: str) -> bool:
    """Whether the whole text is a number with a unit. 3D and 1st are names."""
    found = match_number(text) if len(text) < 40 else None
    if not found or re.fullmatch(r"[A-Z]|st|nd|rd|th", rest := text[found[1] :]):
        return False
    return rest.strip() in ("", unit := unit_at(text, 0, found[1])) and bool(unit) and _known(unit) is not None


def in_base_units(value: Fraction, unit: str) -> str | None:
    """Text that is the same for equal amounts, such as 50 mm and 5 cm. None if that is no unit."""
    if (known := _known(unit)) is None or abs(value) > 10**100:
        return None
    amount = _registry().Quantity(float(value), known).to_base_units()
    return f"{amount.magnitude:.12g} {amount.units}"


def converted(value: Fraction, unit: str, into: str) -> Fraction | None:
    """None unless both are units of one dimension."""
    source, target = _known(unit), _known(into)
    if source is None or target is None or not source.is_compatible_with(target) or abs(value) > 10**100:
        return None
    return Fraction(f"{_registry().Quantity(float(value), source).to(target).magnitude:.12g}")


@lru_cache(maxsize=4096)
def _known(unit: str) -> Any:
    name = re.sub(r"[{}]|degrees (?=\w\w)", "", _CURRENCIES.get(unit, unit)).replace("degrees ", "°")
    for spelling in (name, name.lower()):
        with suppress(Exception):  # Pint raises errors of many kinds at a word that is no unit
            return _registry().parse_units(spelling)
    return None


@cache
def _registry() -> Any:
    from pint import UnitRegistry

    registry: Any = UnitRegistry(on_redefinition="ignore")
    for name, code in {"dollar": "USD", "euro": "EUR", "sterling": "GBP", "yen": "JPY", "rupee": "INR"}.items():
        registry.define(f"{name} = [{name}s] = _ = {code}")
    registry.define("cent = dollar / 100")
    return registry
