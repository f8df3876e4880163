"""Marking a number by the words around it.

A word that the question uses too, as in "42 apples", is harmless. A unit is converted into the one that was asked for.
Any other word may change the value, so the mark is unsure.
"""

import re
from fractions import Fraction

from ipm.answers.languages import in_digits, plain_width
from ipm.answers.numbers import exact_value
from ipm.answers.quantities import numbers_in, undecorated
from ipm.answers.units import UNIT, converted, unit_at
from ipm.scoring.wording import Finding, unexplained

Number = Fraction | int

_MOST_CHARACTERS = 20_000  # from a reply's end
_CLAUSE = re.compile(r"(?:(?!\b(?:because|since|as|which|not|or|so)\b)[^.,;:=()\n]){0,60}+")
_ASKED = re.compile(rf"\b(?:[Ii]n|[Hh]ow many(?: more| fewer)?|number of|nearest) \(?(?=({UNIT.pattern}))")
_BELOW_ZERO = re.compile(r"\b(?:B\.?C\.?E?|below|loss|losses|deficit|debt|overdrawn)\b", re.IGNORECASE)
_GROUPED = re.compile(r"\d[.,]\d")
_OTHER_MARKS = str.maketrans(",.", ".,")


def number_finding(
    given: Number | None, words: str, target: Number, tolerance: float | None, question: str, unit: str | None = None
) -> Finding:
    """`given` was read from `words`, which are the whole reply where it set none apart. `unit` is the reference's."""

    def is_near(value: Number) -> bool:
        return value == target or (bool(tolerance) and abs(Fraction(value - target)) <= (exact_value(tolerance) or 0))

    if given is not None and words.rstrip(".$") == str(given) and unit is None:
        return Finding(is_near(given))
    words = undecorated(plain_width(words[-_MOST_CHARACTERS:]))
    numbers = list(numbers_in(words))
    if given is None:
        value, sure = None, True
    else:
        places = [(start, end) for number, start, end in numbers if number == given]
        value, sure = _as_meant(given, words, *places[-1], question, unit) if places else (given, True)
    if value is not None and is_near(value):
        return Finding(True, unsure=not sure)
    if unit and sure and given is not None and len(numbers) == 1:
        return Finding(False)
    # It is plainly wrong only if no way to read its numbers gives the right one.
    others = {words.translate(_OTHER_MARKS) if _GROUPED.search(words) else words, in_digits(words)} - {words}
    readings = [*numbers, *(number for other in others for number in numbers_in(other))]
    scales = (1, Fraction(1, 100)) if "%" in words else (1,) if sure else (1, -1)
    could_be_right = any(is_near(number * scale) for number, _, _ in readings for scale in scales)
    return Finding(False, unsure=could_be_right or (given is None and not readings))


def _as_meant(
    given: Number, words: str, start: int, end: int, question: str, wanted: str | None
) -> tuple[Number | None, bool]:
    """The number in the unit and the direction that were asked for, and whether nothing beside it is in doubt."""
    after = clause[0] if (clause := _CLAUSE.match(words, end)) else ""
    if reversal := _BELOW_ZERO.search(words[max(0, start - 20) : end] + after):
        return (given, True) if reversal[0].lower() in question.lower() else (min(given, -given), False)
    unit, asked = unit_at(words, start, end), [wanted] if wanted else _ASKED.findall(question)
    rest = after.replace(unit, "", 1)
    if unit and unit not in asked:
        for other in reversed(asked):
            if (value := converted(Fraction(given), unit, other)) is not None:
                return value, not unexplained(rest, question)
        if wanted:  # an amount of something else, which only a word that is no unit leaves open
            return (given, False) if converted(Fraction(given), unit, unit) is None else (None, True)
    if wanted and not unit:
        return given, not unexplained(f"{wanted} {after}", question)
    return given, not unexplained(rest if unit in asked or not unit.isalpha() else after, question)
