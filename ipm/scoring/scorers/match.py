"""`match`: the answer is any one of the accepted ones, but for letter case, dressing and an opening article."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, Literal

from pydantic import Field

from ipm.answers.finals import MOST_CHARACTERS
from ipm.answers.numbers import exact_value
from ipm.answers.quantities import leading_number, undecorated, whole_number
from ipm.answers.short import bare_words
from ipm.core.scorer import Case, Mark
from ipm.scoring.accepted import WRONG, AcceptedKey, AnyAccepted


class MatchKey(AcceptedKey):
    kind: Literal["match"] = "match"
    tolerance: float | None = Field(default=None, ge=0)


class ExactMatch(AnyAccepted[MatchKey]):
    key = MatchKey

    def mark(self, case: Case[MatchKey]) -> Mark:
        given = {bare_words(wording) for wording in case.answer}
        if not given.isdisjoint(bare_words(str(answer)) for answer in case.key.accepted):
            return Mark(1.0)
        numbers = [value for answer in case.key.accepted if (value := exact_value(answer)) is not None]
        number = _number(case.answer[-1]) if numbers else None
        tolerance = exact_value(case.key.tolerance) or 0
        return Mark(1.0) if number is not None and any(abs(number - each) <= tolerance for each in numbers) else WRONG

    def key_for(self, row: Mapping[str, Any], answer: Any) -> MatchKey:
        return super().key_for(row, [*map(_as_number, answer if isinstance(answer, list) else [answer])])


def _number(wording: str) -> Fraction | None:
    return leading_number(undecorated(wording)) if len(wording) < MOST_CHARACTERS and "\n" not in wording else None


def _as_number(answer: Any) -> Any:
    """The number that text spells out exactly, as "25" does and "025" does not. Else the answer as it is."""
    value = whole_number(answer, units=False) if isinstance(answer, str) and len(answer) < 16 else None
    number = None if value is None else int(value) if value.denominator == 1 else float(value)
    return number if number is not None and str(number) == answer else answer
