"""Marking a number by the words around it.

A word that the question uses too, as in "42 apples", is harmless. A unit is converted into the one that was asked for.
Any other word may change the value, so the mark is unsure.
"""

import re
from fractions import Fraction

from ipm.answers.languages import in_digits, plain_width
from ipm.answers.numbers import exact_value
from ipm.answers.places import stated_places
from ipm.answers.quantities import numbers_in, runs_on, undecorated
from ipm.answers.units import UNIT, converted, unit_at
from ipm.scoring.wording import Finding, unexplained

Number = Fraction | int

_MOST_CHARACTERS = 20_000  # from a reply's end
_CLAUSE = re.compile(r"(?:(?!\b(?:because|since|as|which|not|or|so)\b)[^.,;:=()\n]){0,60}+")
_ASKED = re.compile(rf"\b(?:[Ii]n|[Hh]ow many(?: more| fewer)?|number of|nearest) \(?(?=({UNIT.pattern}))")
_BELOW_ZERO = re.compile(r"\b(?:B\.?C\.?E?|below|loss|losses|deficit|debt|overdrawn)\b", re.IGNORECASE)
_CURRENCY_CODE = re.compile(r"\b(?!USD?\b)(?:[A-Z]{1,3}(?=\$\d)|[A-Z]{3}(?= ?\$?\d))")
_PERCENT = re.compile(r"%|per ?cent", re.IGNORECASE)
_AFTER_A_NUMBER = re.compile(r"[^.,;:=()\n]*+")
_AS_A_LOSS = re.compile(r"(?:^|: )\([$€£][\d,.]++\)")  # as accounts write a negative amount
_GROUPED = re.compile(r"\d[.,]\d")
_CURRENCIES = {
    "$": re.compile(r"\$|\b(?:dollars?|USD|cents?)\b", re.IGNORECASE),
    "¢": re.compile(r"¢|\bcents?\b", re.IGNORECASE),
    "€": re.compile(r"€|\beur(?:os?)?\b", re.IGNORECASE),
    "£": re.compile(r"£|\b(?:pounds?(?! of)|GBP|pence)\b", re.IGNORECASE),
    "¥": re.compile(r"[¥円元]|\b(?:yen|yuan|JPY|CNY)\b", re.IGNORECASE),
    "₹": re.compile(r"₹|\b(?:rupees?|INR|Rs)\b", re.IGNORECASE),
}
_COMPOUND = re.compile(r"[/²³^]|square |cubic ")
_DEGREES = re.compile(r"°|deg|[CF]$")
_NOT_WORKED_OUT = re.compile(
    r"\b(?:minus|negative|half|halves|dozen|(?:third|quarter|(?:four|fif|six|seven|eigh|nin|ten|hundred)th)s?)\b", re.I
)
_MOST_IN_A_PHRASE = 60  # characters; in longer text, such words are more likely of the working
_OTHER_MARKS = str.maketrans(",.", ".,")


def amount_finding(
    given: Number | None, words: str, target: Number, tolerance: float | None, question: str, unit: str | None = None
) -> Finding:
    """`number_finding`, but unsure where the reply says more of the amount than was read."""
    found = number_finding(given, words, target, tolerance, question, unit)
    if given is None:
        stated = [place.words for place in stated_places(words) if place.words] or words.strip().split("\n")
        return Finding(False, found.unsure or runs_on(undecorated(stated[-1][-300:])))
    words = undecorated(words[-300:])
    for start, end in [(start, end) for number, start, end in numbers_in(words) if number == given][-1:]:
        own = unit_at(words, start, end)
        if found.right:  # a sign says as much as a word does
            is_foreign = any(code not in question for code in _CURRENCY_CODE.findall(words[:end]))
            is_share = own == "%" and not (unit or _PERCENT.search(question))
            return Finding(True, found.unsure or is_foreign or is_share or bool(_AS_A_LOSS.search(words)))
        share = converted(Fraction(given), "", unit) if unit and not own else None  # 0.25 may be 25%
        if share is not None and number_finding(share, "", target, tolerance, question).right:
            return Finding(True, unsure=True)
        if unit and unexplained(_AFTER_A_NUMBER.findall(words, end)[0].replace(own, "", 1), question):
            return Finding(False, unsure=True)
    return found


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
    if len(words) <= _MOST_IN_A_PHRASE and unexplained(" ".join(_NOT_WORKED_OUT.findall(words)), question):
        return Finding(False, unsure=True)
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
            for spelling in (unit, f"°{unit}") if unit in ("C", "F") else (unit,):
                if (value := converted(Fraction(given), spelling, other)) is not None:
                    return value, not unexplained(rest, question)
        if wanted and not _is_unit(unit):
            return given, False
        if wanted:  # an amount of something else, unless that is short for it, as "m" may be for "min"
            return None, not (wanted.startswith(unit) or bool(_DEGREES.match(unit) and _DEGREES.match(wanted)))
        if _is_of_another_kind(unit, asked, question):
            return given, False
    if wanted and not unit:
        return given, not unexplained(f"{wanted} {after}", question)
    return given, not unexplained(rest if unit in asked or not unit.isalpha() else after, question)


def _is_of_another_kind(unit: str, asked: list[str], question: str) -> bool:
    """For a unit that converts into none that was asked for. "Miles per day" is harmless if the question has both."""
    named = [sign for sign, pattern in _CURRENCIES.items() if pattern.search(question)]
    if unit in _CURRENCIES or unit.startswith("dollar"):
        is_usual = not named and not any(map(_is_unit, asked))
        is_usual |= named == ["£"] and "£" not in question  # pounds may be a weight
        return (sign := unit if unit in _CURRENCIES else "$") not in named and not (sign == "$" and is_usual)
    is_new = bool(_COMPOUND.search(unit) or unexplained(unit, question)) and not _DEGREES.match(unit)
    return is_new and _is_unit(unit) and any(map(_is_unit, asked))


def _is_unit(word: str) -> bool:
    return converted(Fraction(1), word, word) is not None
