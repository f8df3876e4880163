"""`math`: the answer equals the reference as mathematics."""

import json
import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import permutations
from typing import Any, Literal

from pydantic import Field

from ipm.answers.expressions import as_latex, canonical_expression, number_of
from ipm.answers.languages import CHANGES_AFTER
from ipm.answers.numbers import exact_value
from ipm.answers.places import stated_places
from ipm.answers.quantities import leading_number, undecorated
from ipm.answers.units import UNIT, in_base_units
from ipm.core.scorer import EMPTY_REPLY, RIGHT_VALUE, AnswerKey, Case, Control, Mark, Miss, Scorer, Secret
from ipm.scoring.algebra import Algebra, AlgebraFault
from ipm.scoring.amounts import number_finding
from ipm.scoring.wording import changes_a_units_case, unexplained
from ipm.tasks.task import Task

_WRONG = Mark(0.0, (Miss("answer", "not equal"),))
_BLANK = re.compile(r"(?<!\\);")
_WORD = re.compile(r"[a-z]{3,}")
_POINT = re.compile(r"\([^()]*+\)")
_BASE = re.compile(r"(?<=\d)_\{?(\d++)")  # as in 52_8, which math-verify passes over
_UNIT = re.compile(r"(?<=\S)[ ]*+(?:\^\{?\\circ\}?|°|\\(?:text|mbox|mathrm)[ ]?\{([ a-zA-Z./]++)\}(?:\^\{?[23]\}?)?)\Z")
_HALF_DAY = re.compile(r"\b([ap])\.?m\b", re.IGNORECASE)
_IN_WORDS = re.compile(r"\\(?:text|mbox|mathrm)[ ]?\{[^{}]*+\}|\\circ|°|\\\$|(?<=\d)[ ]++[a-zA-Z]{2}[a-zA-Z ]*+")
_QUALIFIED = re.compile(r"\b(?:not|wrong|incorrect|or (?:more|less|fewer|so)|at (?:least|most))\b")
_DRESSING = re.compile(r"\A[a-z] ?\\in\b|(?<=\d)\^\{?\\(?:text|mathrm)\{(?:st|nd|rd|th)\}\}?(?: [a-z]++\Z)?")
_DECIMAL = re.compile(r"(?<![\d.,])(\d*+)\.(\d++)(?![eE.%]|\\%)")
_MOST_CHARACTERS = 1000  # for algebra; a longer answer is right only if it is spelt as the reference is


class MathKey(AnswerKey):
    kind: Literal["math"] = "math"
    expression: str = Field(min_length=1)  # in LaTeX
    tolerance: float | None = Field(default=None, ge=0)  # where both are plain numbers


class Maths(Scorer[MathKey]):
    key = MathKey
    form = "math"

    def __init__(self) -> None:
        self._algebra = Algebra()

    def mark(self, case: Case[MathKey]) -> Mark:
        given, expected = case.answer, case.key.expression
        if changes_a_units_case(given, expected):
            return _WRONG._replace(unsure=True)
        blanks = [_BLANK.split(each) for each in (given, expected)]
        if len(blanks[1]) > 1:  # math-verify would take them for a set, in any order
            parts = blanks[0] if len(blanks[0]) > 1 else given.split(",")
            if len(parts) != len(blanks[1]):
                return _WRONG
            marks = (self._compared(case, *pair) for pair in zip(parts, blanks[1], strict=True))
            return next((mark for mark in marks if mark.quality != 1), Mark(1.0))
        mark, value, target = self._compared(case, given, expected), number_of(given), number_of(expected)
        if mark.quality == 1 and _factor(given, case.task.prompt) not in undecorated(expected):
            return _WRONG._replace(unsure=True)
        if mark.quality == 1 and value is not None and value == target and not _IN_WORDS.search(expected):
            found = number_finding(value, given, target, None, case.task.prompt)
            return (mark if found.right else _WRONG)._replace(unsure=found.unsure)
        return mark._replace(unsure=mark.quality == 0 and _may_be_misread(case))

    def _compared(self, case: Case[MathKey], given: str, expected: str) -> Mark:
        if _words_differ(given, expected):
            return _WRONG
        written, spelt = canonical_expression(given), canonical_expression(expected)
        if written == spelt:
            return Mark(1.0)
        value, target = number_of(given), number_of(expected)
        if value is not None and target is not None:  # exactly: math-verify would round both to six places
            if ("%" in given) != ("%" in expected) and (
                value == target * 100 if "%" in given else value * 100 == target
            ):
                return Mark(1.0)
            return Mark(1.0) if abs(value - target) <= (exact_value(case.key.tolerance) or 0) else _WRONG
        # A word would be taken for a product of letters, and equal its anagrams.
        if (
            len(given) > _MOST_CHARACTERS
            or _WORD.fullmatch(spelt)
            or len({*_BASE.findall(given), *_BASE.findall(expected)}) > 1
        ):
            return _WRONG
        if any(_POINT.fullmatch(one) and other.startswith("\\{") for one, other in permutations((spelt, written))):
            return _WRONG  # a set is no point, though math-verify takes it for one
        if not _DECIMAL.search(expected):  # or math-verify would round, and take 0.0000001 for 2^{-30}
            given = _DECIMAL.sub(_as_fraction, given)
        try:
            equal = self._algebra.equal(_bare(expected), _bare(given))
        except AlgebraFault as fault:
            return Mark(None, unmeasured=str(fault))
        if equal is None:
            return Mark(0.0, (Miss("answer", "too large to work out"),))
        return Mark(1.0) if equal else _WRONG

    def key_for(self, row: Mapping[str, Any], answer: Any) -> MathKey:
        answer = answer[0] if isinstance(answer, list) and len(answer) == 1 else answer
        text = (answer if isinstance(answer, str) else json.dumps(answer)).strip()
        boxed = re.fullmatch(r"\$*\\boxed\{(.*)\}\$*", text, re.DOTALL)
        return MathKey(expression=boxed[1] if boxed and "\\boxed" not in boxed[1] else text)

    def controls(self, task: Task, key: MathKey) -> Iterator[Control]:
        answer = " ".join(as_latex(key.expression).split())
        yield Control("the reference in a box", f"\\boxed{{{answer}}}", 1, well_formed=True)
        yield Control("the reference in a sentence", f"So the answer is ${answer}$.", 1)
        yield Control("the reference in JSON", json.dumps({"answer": answer}), 1)
        if (number := number_of(answer)) is not None:
            yield Control("the reference, bare", answer, 1)
            if answer.isdigit():
                yield Control("the number without its padding", f"The sum is $\\boxed{{{number}}}$.", 1)
            yield Control("a wrong answer", f"\\boxed{{{abs(number) * 2 + int(key.tolerance or 0) + 1}}}", 0)
        yield EMPTY_REPLY

    def secrets(self, key: MathKey) -> Iterator[Secret]:
        yield Secret(RIGHT_VALUE, key.expression, "answer")


def _may_be_misread(case: Case[MathKey]) -> bool:
    """Whether a reply that marks no answer was read by its last line, though it holds the reference."""
    if any(stated_places(case.reply)):
        return False
    reply, reference = ("".join(as_latex(each).split()) for each in (case.reply, case.key.expression))
    return reply != "".join(as_latex(case.answer).split()) and reference in reply


def _factor(given: str, question: str) -> str:
    """Closing words that are set as a unit is, but change the value, as "i" and "dozen" do."""
    words = (unit[1] or "").strip() if (unit := _UNIT.search(as_latex(given))) else ""
    is_factor = words in ("i", "e") or (leading_number(f"1 {words}") is None and unexplained(words, question))
    return words if is_factor else ""


def _words_differ(given: str, expected: str) -> bool:
    """Whether words beside the value qualify it, or name another unit than the reference does."""
    said, wanted = (" ".join(_IN_WORDS.findall(each)) for each in (given, expected))
    if _QUALIFIED.search(said) and not _QUALIFIED.search(expected):
        return True
    if not said or not wanted or said == wanted:
        return False
    if None not in (wholes := {_whole_unit(said), _whole_unit(wanted)}):
        return len(wholes) > 1
    units, right_units = map(_units_named, (said, wanted))
    return bool(units and right_units and units.isdisjoint(right_units))


def _whole_unit(words: str) -> str | None:
    """The one unit that all the words name. A bare degree may be of any scale, and "pm" is no picometre.

    A power outside the words is not among them, so "square cm" cannot be compared whole.
    """
    name = re.sub(r"° ++", "°", undecorated(words.replace("\\circ", "°")).strip(" ."))
    unit = (
        in_base_units(Fraction(1), name) if UNIT.fullmatch(name) and not name.startswith(("square", "cubic")) else None
    )
    return None if unit == in_base_units(Fraction(1), "°") or _HALF_DAY.search(name) else unit


def _units_named(words: str) -> set[str]:
    """Each as a whole, as "miles per hour" is, and word by word. A time's half of the day counts as one."""
    words = undecorated(words.replace("\\circ", "°"))
    if half := _HALF_DAY.search(words):
        return {half[1].lower()}
    names = (name for each in (words, *words.split()) for name in UNIT.findall(each))
    return set(filter(None, (in_base_units(Fraction(1), name) for name in names)))


def _as_fraction(decimal: re.Match[str]) -> str:
    fraction = f"\\frac{{{int(decimal[1] + decimal[2])}}}{{{10 ** len(decimal[2])}}}"
    return f"{{{fraction}}}" if decimal.string.endswith("^", 0, decimal.start()) else fraction


def _bare(expression: str) -> str:
    expression = _DRESSING.sub("", as_latex(expression)).strip()
    unit = _UNIT.search(expression)
    return expression[: unit.start()] if unit and not CHANGES_AFTER.match(unit[1] or "") else expression
