"""`match`: the answer is any one of the accepted ones, compared as the type that the task's form names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal

from pydantic import Field

from ipm.answers.numbers import exact_value
from ipm.answers.phrases import read_phrase
from ipm.answers.places import MOST_CHARACTERS, less_label
from ipm.answers.quantities import numbers_in, undecorated, whole_number
from ipm.answers.shapes import Shape
from ipm.answers.types import TYPES, date_in
from ipm.answers.units import is_amount, unit_at
from ipm.core.scorer import EMPTY_REPLY, Case, Control, Mark
from ipm.scoring.accepted import WRONG, AcceptedKey, AnyAccepted
from ipm.scoring.amounts import amount_finding
from ipm.scoring.controls import itself, typed_controls
from ipm.scoring.wording import Finding, best, changes_a_units_case, text_finding, unexplained
from ipm.tasks.task import Task

_OF_A_DATE = re.compile(
    r"\d\w*+|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun|date)[a-z]*+",
    re.IGNORECASE,
)
_COUNTED = re.compile(r" ++(?:(\([^\d()]++\))|[a-z ]++)")
_NUMBER = Shape({"type": "number"})

Accepted = Sequence[str | int | float]


class MatchKey(AcceptedKey):
    kind: Literal["match"] = "match"
    tolerance: float | None = Field(default=None, ge=0)


class ExactMatch(AnyAccepted[MatchKey]):
    key = MatchKey
    other_forms = tuple(TYPES)
    marks_unreadable = True

    def mark(self, case: Case[MatchKey]) -> Mark:
        if is_verbatim(case, case.key.accepted):
            return Mark(1.0)
        if case.answer is None:
            return WRONG._replace(unsure=True)
        found = matched(case.answer, case.key.accepted, case.key.tolerance, case.task)
        return (Mark(1.0) if found.right else WRONG)._replace(unsure=found.unsure)

    def key_for(self, row: Mapping[str, Any], answer: Any) -> MatchKey:
        return super().key_for(row, [*map(_as_number, answer if isinstance(answer, list) else [answer])])

    def controls(self, task: Task, key: MatchKey) -> Iterator[Control]:
        if task.contract.form in TYPES:
            yield from (*typed_controls(task.contract.form, str(key.accepted[0])), EMPTY_REPLY)
        else:
            yield from (*itself(str(key.accepted[0])), *super().controls(task, key))


def is_verbatim(case: Case[Any], accepted: Accepted) -> bool:
    """A reply that is a reference, character for character, is right whatever the reader makes of it."""
    return not case.cut_off and less_label(case.reply) in (str(answer).strip() for answer in accepted)


def matched(wordings: Sequence[str], accepted: Accepted, tolerance: float | None, task: Task) -> Finding:
    """Where the task states no type, each reference is still compared as the number, amount or date that it is."""
    form, texts = task.contract.form, list(map(str, accepted))
    if form in TYPES and form != "quantity":
        given = next((value for each in wordings if (value := TYPES[form](each[:MOST_CHARACTERS])) is not None), None)
        if given is not None:
            right = given in map(TYPES[form], texts)
            if form == "date" and right:  # "a week from 5 March 2021" holds that date too
                words = next(each for each in wordings if date_in(each) == given)
                return Finding(True, unsure=bool(unexplained(_OF_A_DATE.sub("", words), task.prompt)))
            if form == "python" and not right and wordings[-1] in map(TYPES[form], texts):
                return Finding(True, unsure=True)
            return Finding(right, unsure=not right and form == "cased" and text_finding(wordings, texts, "").unsure)
        return Finding(True) if wordings[0] in texts else Finding(False, unsure=True)
    findings = [text_finding(wordings, texts, task.prompt)]
    if findings[0] == Finding(True):
        return findings[0]
    written = undecorated(wordings[-1]) if len(wordings[-1]) < MOST_CHARACTERS else ""
    amounts = [amount for answer in accepted if (amount := _amount(answer, task.prompt))]
    if len(amounts) == len(accepted):
        # 5 is a word of "5 km" and of "5 million", but a unit in other letter case may be only a slip.
        findings = [Finding(False, unsure=any(changes_a_units_case(written, text) for text in texts))]
    read = read_phrase(wordings[0] if "\n" in written else written, _NUMBER, labelled=True) if amounts else None
    number = exact_value(read.value) if read and "\n" not in wordings[0] else None
    asked = " ".join([task.prompt, *(text.partition("(")[2] for text in texts)])  # a unit in brackets may be left out
    for target, unit in amounts:
        findings.append(amount_finding(number, written, target, tolerance, asked, unit))
    if (days := {date_in(text) for text in texts if len(text) < 20} - {None}) and date_in(wordings[0]) in days:
        return Finding(True)
    return best(findings)


def _amount(answer: str | int | float, question: str) -> tuple[Fraction | int, str | None] | None:
    """A reference's number, and its unit if it has one. Other text, such as 007 or 3 Musketeers, is no amount."""
    if not isinstance(answer, str):
        return (value, None) if (value := exact_value(answer)) is not None else None
    for number, start, end in numbers_in(answer) if len(answer) < 60 else ():
        if is_amount(plain := answer.replace("(", "").replace(")", "")):
            return number, unit_at(plain, start, end)
        counted = _COUNTED.fullmatch(answer, end)  # as in "9 (apples)", or "9 apples" where apples were asked for
        return (
            (number, None) if not start and counted and (counted[1] or not unexplained(counted[0], question)) else None
        )
    return None


def _as_number(answer: Any) -> Any:
    """The number that text spells out exactly, as "25" does and "025" does not. Else the answer as it is."""
    value = whole_number(answer, units=False) if isinstance(answer, str) and len(answer) < 16 else None
    number = None if value is None else int(value) if value.denominator == 1 else float(value)
    return number if number is not None and str(number) == answer else answer
