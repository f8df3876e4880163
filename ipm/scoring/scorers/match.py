"""`match`: the answer is any one of the accepted ones, compared as the type that the task's form names."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal

from pydantic import Field

from ipm.answers.numbers import exact_value
from ipm.answers.phrases import read_phrase
from ipm.answers.places import MOST_CHARACTERS
from ipm.answers.quantities import numbers_in, undecorated, whole_number
from ipm.answers.shapes import Shape
from ipm.answers.types import TYPES, date_in
from ipm.answers.units import UNIT, unit_at
from ipm.core.scorer import EMPTY_REPLY, Case, Control, Mark
from ipm.scoring.accepted import WRONG, AcceptedKey, AnyAccepted
from ipm.scoring.amounts import number_finding
from ipm.scoring.controls import typed_controls
from ipm.scoring.wording import Finding, text_finding
from ipm.tasks.task import Task

_NUMBER = Shape({"type": "number"}, {})

Accepted = Sequence[str | int | float]


class MatchKey(AcceptedKey):
    kind: Literal["match"] = "match"
    tolerance: float | None = Field(default=None, ge=0)


class ExactMatch(AnyAccepted[MatchKey]):
    key = MatchKey
    other_forms = tuple(TYPES)

    def mark(self, case: Case[MatchKey]) -> Mark:
        found = matched(case.answer, case.key.accepted, case.key.tolerance, case.task)
        return (Mark(1.0) if found.right else WRONG)._replace(unsure=found.unsure)

    def key_for(self, row: Mapping[str, Any], answer: Any) -> MatchKey:
        return super().key_for(row, [*map(_as_number, answer if isinstance(answer, list) else [answer])])

    def controls(self, task: Task, key: MatchKey) -> Iterator[Control]:
        if task.contract.form in TYPES:
            yield from (*typed_controls(task.contract.form, str(key.accepted[0])), EMPTY_REPLY)
        else:
            yield from super().controls(task, key)


def matched(wordings: Sequence[str], accepted: Accepted, tolerance: float | None, task: Task) -> Finding:
    """Where the task states no type, each reference is still compared as the number, amount or date that it is."""
    form, texts = task.contract.form, list(map(str, accepted))
    if form in TYPES and form != "quantity":
        given = next((value for each in wordings if (value := TYPES[form](each[:MOST_CHARACTERS])) is not None), None)
        if given is not None:
            right = given in map(TYPES[form], texts)
            return Finding(right, unsure=not right and form == "cased" and text_finding(wordings, texts, "").unsure)
        return Finding(True) if wordings[0] in texts else Finding(False, unsure=True)
    findings = [text_finding(wordings, texts, task.prompt)]
    if findings[0] == Finding(True):
        return findings[0]
    written = undecorated(wordings[-1]) if len(wordings[-1]) < MOST_CHARACTERS else ""
    amounts = [amount for answer in accepted if (amount := _amount(answer))]
    if len(amounts) == len(accepted):
        findings.clear()  # 5 is a word of "5 km" and of "5 million"
    read = read_phrase(wordings[0] if "\n" in written else written, _NUMBER, labelled=True) if amounts else None
    number = exact_value(read.value) if read and "\n" not in wordings[0] else None
    for target, unit in amounts:
        findings.append(number_finding(number, written, target, tolerance, task.prompt, unit))
    if (days := {date_in(text) for text in texts if len(text) < 20} - {None}) and date_in(wordings[0]) in days:
        return Finding(True)
    return max(findings, key=lambda found: (found.right, found.right != found.unsure))


def _amount(answer: str | int | float) -> tuple[Fraction | int, str | None] | None:
    """A reference's number, and its unit if it has one. Other text, such as 007 or 3.10, is no amount."""
    if not isinstance(answer, str):
        return (value, None) if (value := exact_value(answer)) is not None else None
    for number, start, end in numbers_in(answer) if len(answer) < 40 else ():
        unit, rest = unit_at(answer, start, end), answer[end:].strip()
        return (number, unit) if start < 2 and unit and (not rest or UNIT.fullmatch(rest)) else None
    return None


def _as_number(answer: Any) -> Any:
    """The number that text spells out exactly, as "25" does and "025" does not. Else the answer as it is."""
    value = whole_number(answer, units=False) if isinstance(answer, str) and len(answer) < 16 else None
    number = None if value is None else int(value) if value.denominator == 1 else float(value)
    return number if number is not None and str(number) == answer else answer
