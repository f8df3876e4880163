"""A workbook's cell as its number format shows it, less the currency signs and grouping of a number."""

import datetime
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from typing import Any

from ipm.answers.units import is_amount

_LITERAL = r'"[^"]*+"|\\.|[_*].'
_NO_DIGITS = re.compile(rf"{_LITERAL}|\[[^\]]*+\]")
_SECTION = re.compile(rf"(?:{_LITERAL}|[^;])++")
_CONDITIONAL_OR_SCALED = re.compile(r"\[[<>=]|[0#],++(?![0#?])")
_TIME_PART = re.compile(rf"(\[?)(h++|m++|s++)\]?(\.0++)?|am/pm|{_NO_DIGITS.pattern}", re.IGNORECASE)
_LABEL = re.compile(r'(?:[0#?]|General)((?:"[^"]*+"|\\.|[ ])++)(?:_.)?(?:;|$)')
_SECONDS = {"h": 3600, "m": 60, "s": 1}


def shown(value: Any, code: str, *, rounded: bool = True) -> str:
    """The cell's text.

    `code` is the cell's number format. Without `rounded`, a number keeps the digits that the format hides.
    """
    if value is None or isinstance(value, str | bool):
        return "" if value is None else str(value).upper() if isinstance(value, bool) else value
    if isinstance(value, int | float):
        return _number(Decimal(f"{value:.15g}" if isinstance(value, float) else value), code, rounded)
    if isinstance(value, datetime.datetime):  # the order of day and month depends on who opens the file
        parts = _NO_DIGITS.sub("", code).lower()
        if "h" not in parts or value.time() == datetime.time():
            return value.date().isoformat()
        return value.isoformat(" ", "seconds" if "s" in parts else "minutes")
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    return _time(value.total_seconds(), code) if isinstance(value, datetime.timedelta) else str(value)


def with_unit(number: str, code: str) -> str:
    """The number with the unit that its format shows after it. Any other label would make it text."""
    label = None if _CONDITIONAL_OR_SCALED.search(code) else _LABEL.search(code)
    unit = re.sub(r'["\\]', "", label[1]).strip() if label else ""
    return f"{number} {unit}" if any(map(str.isalpha, unit)) and is_amount(f"{number} {unit}") else number


def _number(number: Decimal, code: str, rounded: bool) -> str:
    sections = _SECTION.findall(code) or [""]
    section = sections[1 if number < 0 and len(sections) > 1 else 0]
    digits = _NO_DIGITS.sub("", section)
    number *= 100 if "%" in digits else 1  # a % in quotes is only a label
    if rounded and re.search("[0#?]", digits) and not _CONDITIONAL_OR_SCALED.search(code):
        if "/" in digits:
            return _fraction(number, digits)
        mantissa, exponent, _ = digits.upper().partition("E")
        places = len(re.findall("[0#?]", mantissa.partition(".")[2])) - (number.adjusted() if exponent else 0)
        with localcontext(prec=1000):
            number = number.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP) + 0
        if exponent or number == int(number) or "%" in section or not mantissa.rstrip().endswith("0"):
            number = Decimal(int(number)) if number == int(number) else number.normalize()
    if "%" in re.sub("[_*].", "", section):
        return f"{number.normalize():f}%"
    return f"{number:f}".zfill(len(code) if not code.strip("0") else 0)  # as the format 000 shows 007


def _fraction(number: Decimal, digits: str) -> str:
    """Show the number as a fraction. One that the stored digits give exactly, such as 1/2, stays a number."""
    above, _, below = map(str.strip, digits.partition("/"))
    if below.isdigit() and int(below):
        nearest = Fraction(round(number * int(below)), int(below))
    else:
        nearest = Fraction(number).limit_denominator(10 ** max(len(below), 1) - 1)
    if nearest == number:
        return f"{number:f}"
    whole, part = divmod(abs(nearest), 1)
    sign = "-" if nearest < 0 else ""
    return f"{sign}{whole} {part}" if whole and part and " " in above else str(nearest)


def _time(seconds: float, code: str) -> str:
    if re.search("[dy]", _NO_DIGITS.sub("", code).lower()):  # a date's format, on a value with no date
        code = "hh:mm:ss"
    places = len(decimals[1]) if (decimals := re.search(r"s\]?\.(0++)", code.lower())) else 0
    sign, seconds = "-" if seconds < 0 else "", round(abs(seconds), places)

    def part(found: re.Match[str]) -> str:
        is_elapsed, unit, fraction = found.groups()
        if found[0].lower() == "am/pm":
            return "AM" if seconds % 86400 < 43200 else "PM"
        if not unit:
            return found[0].strip('"\\') if found[0][0] in '"\\' else ""
        count = int(seconds // _SECONDS[unit[0].lower()])
        if not is_elapsed:  # [h] counts on past a day
            count = count % 60 if unit[0] not in "hH" else (count % 12 or 12) if "am/pm" in code.lower() else count % 24
        return f"{count:0{len(unit)}}" + (f"{seconds % 1:.{places}f}"[1:] if fraction else "")

    return sign + _TIME_PART.sub(part, (_SECTION.findall(code) or ["hh:mm:ss"])[0]).strip()
