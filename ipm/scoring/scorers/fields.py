"""`fields`: the weighted share of a JSON answer's fields that are exactly right."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from statistics import fmean
from typing import Any, Literal

from pydantic import Field

from ipm.answers.numbers import exact_value
from ipm.answers.shapes import Shape, folded
from ipm.answers.short import read_short
from ipm.answers.values import canonical
from ipm.core.scorer import AnswerKey, Case, Control, Mark, Miss, Scorer, Secret
from ipm.files import Document
from ipm.scoring.amounts import amount_finding
from ipm.scoring.controls import (
    GOOD_CONSTANT_SCORE,
    about_a_constant,
    as_models_write,
    is_plain_text,
    itself,
    number_controls,
)
from ipm.scoring.equality import same_field
from ipm.scoring.json_answers import contract_faults, json_controls, right_values, unlike
from ipm.scoring.scorers.match import is_verbatim, matched
from ipm.scoring.wording import Finding, holds
from ipm.tasks.task import JsonContract, Task, TextContract
from ipm.text import listed

_MOST_FIELDS_TRIED = 8
_OPTION = re.compile(r"\(?([A-Z])(?:[.)](?: (?!or |and )[^()]*+)?)?")
_LONG_ANSWER_WORDS = 12
_AS_TYPED = Shape({"type": "string"})  # so that the text "1" is not the number
_SHORT = TextContract(form="short")
_DATE_BY_EXCEL = re.compile(r"\d{1,2}-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d")  # what it makes of 1/2


class Expected(Document):
    value: Any
    weight: float = Field(default=1, gt=0)
    tolerance: float | None = Field(default=None, ge=0)  # absolute, for a number


class FieldsKey(AnswerKey):
    kind: Literal["fields"] = "fields"
    fields: dict[str, Expected] = Field(min_length=1)
    all_or_nothing: bool = False

    @property
    def answer(self) -> dict[str, Any]:
        return {name: expected.value for name, expected in self.fields.items()}

    def quality(self, right: Collection[str]) -> float:
        """Of an answer that has just these fields right."""
        if self.all_or_nothing:
            return float(len(right) == len(self.fields))
        return math.fsum(self.fields[name].weight for name in right) / math.fsum(e.weight for e in self.fields.values())


class Fields(Scorer[FieldsKey]):
    key = FieldsKey
    form = "json"
    marks_unreadable = True  # to tell whether the right value may be in it

    def mark(self, case: Case[FieldsKey]) -> Mark:
        fields = case.key.fields
        found = {name: _finding(case, name, expected) for name, expected in fields.items()}
        given = case.answer or {}
        wrong = [name for name in fields if not found[name].right]
        misses = tuple(Miss(name, "wrong value" if name in given else "no single value given") for name in wrong)
        quality = case.key.quality(fields.keys() - wrong)
        return Mark(quality, misses if given else (), unsure=any(each.unsure for each in found.values()))

    def controls(self, task: Task, key: FieldsKey) -> Iterable[Control]:
        yield from json_controls(task, key.answer, _wrong_fields(key))
        assert isinstance(task.contract, JsonContract)
        if len(task.contract.fields) == 1:
            [value] = key.answer.values()
            if type(value) in (int, float):
                yield from number_controls(value, key.fields[task.contract.fields[0]].tolerance)
            elif isinstance(value, str):
                yield from as_models_write(value) if is_plain_text(value) else itself(value)

    def faults(self, task: Task, key: FieldsKey) -> Iterable[str]:
        return contract_faults(task, key.answer)

    def warnings(self, keys: Mapping[str, FieldsKey]) -> Iterable[str]:
        return [*_constant_answer(list(keys.values())), *_doubtful_texts(keys)]

    def secrets(self, key: FieldsKey) -> Iterable[Secret]:
        return right_values(key.answer)


def _finding(case: Case[FieldsKey], name: str, expected: Expected) -> Finding:
    task, value, given = case.task, expected.value, (case.answer or {}).get(name)
    assert isinstance(task.contract, JsonContract)
    is_given, is_lone = name in (case.answer or ()), len(task.contract.fields) == 1
    is_same = is_given and same_field(given, value, expected.tolerance, name in task.contract.unordered)
    if (target := exact_value(value)) is not None and not isinstance(given, bool):
        number = target if is_same and isinstance(given, str) else exact_value(given)
        return amount_finding(number, case.words.get(name) or case.reply, target, expected.tolerance, task.prompt)
    if is_same or not isinstance(value, str):
        return Finding(is_same, unsure=not is_given)
    if is_lone:
        return _lone_text(case, value, given)
    if is_given:
        return Finding(False, unsure=bool(holds(folded(str(given)), folded(value))))
    return Finding(False, unsure=bool(holds(folded(case.reply), folded(value))))


def _lone_text(case: Case[FieldsKey], value: str, given: Any) -> Finding:
    """A lone text is right as the same option's letter, or as `match` would find it."""
    if is_verbatim(case, [value]):
        return Finding(True)
    if len(value) <= len("(A)") and (option := _OPTION.fullmatch(value)) and isinstance(given, str):
        chosen = _OPTION.fullmatch(given)
        return Finding(bool(chosen and chosen[1] == option[1]), unsure=not chosen)
    if reading := read_short(_SHORT, case.reply, case.cut_off):
        return matched(reading.value, [value], None, case.task)
    return Finding(False, unsure=bool(holds(folded(case.reply), folded(value))))


def _wrong_fields(key: FieldsKey) -> Iterator[Control]:
    answer = key.answer
    wrong = {name: unlike(expected.value, expected.tolerance or 0) for name, expected in key.fields.items()}
    yield Control("a wrong answer", json.dumps(wrong), 0)
    if len(answer) > 1:
        total = sum(expected.weight for expected in key.fields.values())
        for name in islice(answer, _MOST_FIELDS_TRIED):
            quality = 0 if key.all_or_nothing else 1 - key.fields[name].weight / total
            yield Control(f"an answer wrong only in {name}", json.dumps(answer | {name: wrong[name]}), quality)


def _constant_answer(keys: list[FieldsKey]) -> Iterator[str]:
    """Warn if a reply scores well by ignoring the prompt, and giving each field the value that earns most."""
    values = [{name: canonical(value, _AS_TYPED) for name, value in key.answer.items()} for key in keys]
    earned: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for key, own in zip(keys, values, strict=True):
        total = sum(expected.weight for expected in key.fields.values())
        for name, value in own.items():
            earned[name][value] += key.fields[name].weight / total
    seen = Counter(field for own in values for field in own.items())
    best = {name: value for name, each in earned.items() if seen[name, (value := max(each, key=each.__getitem__))] > 1}
    score = fmean(key.quality(dict(own.items() & best.items())) for key, own in zip(keys, values, strict=True))
    if score >= GOOD_CONSTANT_SCORE:
        reply = listed([f"{name} = {value[:40]}" for name, value in best.items()], 3)
        yield about_a_constant(reply, score, len(keys))


def _doubtful_texts(keys: Mapping[str, FieldsKey]) -> Iterator[str]:
    texts = [
        (task_id, value) for task_id, key in keys.items() for value in key.answer.values() if isinstance(value, str)
    ]
    if formatted := [f'{task_id} ("{text}")' for task_id, text in texts if _DATE_BY_EXCEL.fullmatch(text)]:
        yield f"a spreadsheet may have made dates of {listed(formatted)}; if so, type them again in a Text column"
    if long := [task_id for task_id, text in texts if len(text.split()) > _LONG_ANSWER_WORDS]:
        yield f"the answers of {listed(long)} are long, and a reply must match word for word; keep only the result"
