"""Numbers as people write them, by exact value."""

import math
import re
from fractions import Fraction

from ipm.answers.languages import SCALE, SCALES

MOST_DIGITS = 4300  # Python's own limit, so no reference can be longer
MOST_EXPONENT = 400  # beyond any float, yet a short text cannot ask for a vast number

_GROUP_MARK = r"(?:,\\!|,|\{,\}|\\,|[_\u00a0\u2009\u202f])"
_DECIMAL = rf"(?:(?:[1-9]\d{{0,2}}(?:{_GROUP_MARK}\d{{3}}(?!\d))++|\d++)(?:\.\d++)?|\.\d++)"
_SIGN = r"[-+\u2212\u2013]"
_NUMBER = re.compile(
    rf"""
    (?P<sign>{_SIGN}[ ]?)? (?:(?:US)?\\?[$€£¥₹][ ]?)? (?P<late_sign>{_SIGN})?
    (?:
        (?P<whole>\d++[ ]?)?\\[dt]?frac[ ]?
            (?:\{{[ ]?(?P<over>{_SIGN}?{_DECIMAL})[ ]?\}}|(?P<over_digit>\d))[ ]?
            (?:\{{[ ]?(?P<under>{_SIGN}?{_DECIMAL})[ ]?\}}|(?P<under_digit>\d))
      | (?:(?P<mixed>\d++)[ ](?=\d++/\d))?(?P<top>{_DECIMAL})[ ]?[/\u2044][ ]?(?P<bottom>{_SIGN}?{_DECIMAL})
      | (?P<decimal>{_DECIMAL})
        (?:
            e(?P<exponent>{_SIGN}?\d++)
          | [ ]?(?:\\times|\\cdot|[x×*])[ ]?10\^(?:\{{(?P<braced>{_SIGN}?\d++)\}}|(?P<power>{_SIGN}?\d++))
        )?
    )
    (?:[ ]?(?P<scale>{SCALE}))?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_NOT_DIGITS = re.compile(r"[^-0-9.]")


class Ratio(float):
    """A number such as 1/3 that no float spells. It acts as the nearest float, and compares by `exact`."""

    def __init__(self, exact: Fraction) -> None:
        self.exact = exact


def match_number(text: str, start: int = 0) -> tuple[Fraction, int] | None:
    """The number that begins at `start`, and where it ends."""
    match = _NUMBER.match(text, start)
    if not match or len(match[0]) > MOST_DIGITS or (match["sign"] and match["late_sign"]):
        return None
    if match[0].isdigit() and len(match[0]) < 20:
        return Fraction(int(match[0])), match.end()
    try:
        value = _magnitude(match) * SCALES.get((match["scale"] or "").lower(), 1)
    except (ZeroDivisionError, ValueError):
        return None
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > MOST_DIGITS * math.log2(10) - 1:
        return None
    return (value if (match["sign"] or match["late_sign"] or "+")[0] == "+" else -value), match.end()


def plain_number(value: Fraction) -> int | float | None:
    """The fraction as an int or a float. None beyond the range of floats."""
    if value.denominator == 1:
        return value.numerator
    try:
        nearest = float(value)
    except OverflowError:
        return None
    return nearest if Fraction(repr(nearest)) == value else Ratio(value)


def exact_value(number: object) -> Fraction | int | None:
    """A finite number's exact value, taking a float as the decimal that it prints as. Else None, even for a bool."""
    if isinstance(number, Ratio):
        return number.exact
    if isinstance(number, float):
        return Fraction(repr(number)) if math.isfinite(number) else None
    return number if isinstance(number, int) and not isinstance(number, bool) else None


def _magnitude(match: re.Match[str]) -> Fraction:
    if match["decimal"]:
        exponent = int(_decimal(match["exponent"] or match["braced"] or match["power"] or "0"))
        if abs(exponent) > MOST_EXPONENT:
            raise ValueError("too large to work out")
        return _decimal(match["decimal"]) * Fraction(10) ** exponent
    top = match["top"] or match["over"] or match["over_digit"]
    bottom = match["bottom"] or match["under"] or match["under_digit"]
    return _decimal(match["whole"] or match["mixed"] or "0") + _decimal(top) / _decimal(bottom)


def _decimal(text: str) -> Fraction:
    return Fraction(_NOT_DIGITS.sub("", text.replace("\u2212", "-").replace("\u2013", "-")))
