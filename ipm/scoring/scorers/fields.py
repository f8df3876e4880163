"""`fields`: the weighted share of a JSON answer's fields that are exactly right."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from ipm.answers.fields import read_as
from ipm.answers.finals import last_answer
from ipm.answers.mentions import Found
from ipm.answers.quantities import undecorated
from ipm.answers.shapes import KINDS, folded, shape_of
from ipm.core.scorer import AnswerKey, Case, Control, Mark, Miss, Scorer, Secret
from ipm.files import Document
from ipm.scoring.controls import GOOD_CONSTANT_SCORE, about_a_constant, as_models_write, is_plain_text
from ipm.scoring.equality import same_field
from ipm.scoring.json_answers import contract_faults, json_controls, right_values, unlike
from ipm.tasks.task import JsonContract, Task
from ipm.text import listed

_MOST_FIELDS_TRIED = 8
_OPTION = re.compile(r"\(?([A-Z])(?:[.)](?: (?!or |and )[^()]*+)?)?")
_LONG_ANSWER_WORDS = 12
# What a spreadsheet's formats make of a number: $18, 50%, 1 234, (5), and 1/2 turned into a date.
_FORMATTED = re.compile(
    r"[-(]?(?:[$€£¥] ?-?\d[\d.,' ]*|\d[\d.,' ]*\s?[$€£¥%]|\d{1,3}(?:[ ,]\d{3})+(?:[.,]\d+)?)\)?|\(\d[\d.,]*\)"
    r"|\d{1,2}-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d"
)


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


class Fields(Scorer[FieldsKey]):
    key = FieldsKey
    form = "json"

    def mark(self, case: Case[FieldsKey]) -> Mark:
        key, contract = case.key, case.task.contract
        assert isinstance(contract, JsonContract)
        right, misses = [], []
        for name, expected in key.fields.items():
            if name not in case.answer:
                misses.append(Miss(name, "no single value given"))
            elif same_field(case.answer[name], expected.value, expected.tolerance, name in contract.unordered) or (
                len(contract.fields) == 1 and _is_right_alone(case, contract, name, expected)
            ):
                right.append(expected.weight)
            else:
                misses.append(Miss(name, "wrong value"))
        if misses and key.all_or_nothing:
            return Mark(0.0, tuple(misses))
        return Mark(math.fsum(right) / math.fsum(expected.weight for expected in key.fields.values()), tuple(misses))

    def controls(self, task: Task, key: FieldsKey) -> Iterable[Control]:
        yield from json_controls(task, key.answer, _wrong_fields(key))
        assert isinstance(task.contract, JsonContract)
        if len(task.contract.fields) == 1:
            [value] = key.answer.values()
            if type(value) in (int, float) or (isinstance(value, str) and is_plain_text(value)):
                yield from as_models_write(str(value))

    def faults(self, task: Task, key: FieldsKey) -> Iterable[str]:
        return contract_faults(task, key.answer)

    def warnings(self, keys: Mapping[str, FieldsKey]) -> Iterable[str]:
        return [*_constant_answer(list(keys.values())), *_doubtful_texts(keys)]

    def secrets(self, key: FieldsKey) -> Iterable[Secret]:
        return right_values(key.answer)


def _is_right_alone(case: Case[FieldsKey], contract: JsonContract, name: str, expected: Expected) -> bool:
    """Whether a lone value is right as the reference's own type, as the same option's letter, or just as written."""
    value, given = expected.value, case.answer[name]
    if shape_of(contract.schema_text).is_one_mixed_field and (kind := KINDS.get(type(value))):
        typed = read_as(name, kind, case.reply, case.cut_off)
        if name in typed and same_field(typed[name], value, expected.tolerance, name in contract.unordered):
            return True
    if not isinstance(value, str):
        return False
    if len(value) <= len("(A)") and (option := _OPTION.fullmatch(value)) and isinstance(given, str):
        return bool((chosen := _OPTION.fullmatch(given)) and chosen[1] == option[1])
    if folded(value) not in folded(case.reply) or f'"{name}"' in case.reply:
        return False
    stated = last_answer(case.reply, case.cut_off, lambda place: Found(place.words) if place.words else None)
    written = case.reply if stated is None else stated
    spellings = (written, undecorated(written)) if isinstance(written, str) else ()
    return any(folded(each) in (folded(value), f"{folded(value)}.") for each in spellings)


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
    earned: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    seen: Counter[tuple[str, str]] = Counter()
    for key in keys:
        total = sum(expected.weight for expected in key.fields.values())
        for name, expected in key.fields.items():
            value = _folded(expected.value)
            earned[name][value] += expected.weight / total
            seen[name, value] += 1
    best = {name: max(values, key=values.__getitem__) for name, values in earned.items()}
    best = {name: value for name, value in best.items() if seen[name, value] > 1}
    score = sum(_earned_by(best, key) for key in keys) / len(keys) if best else 0
    if score >= GOOD_CONSTANT_SCORE:
        reply = listed([f"{name} = {value[:40]}" for name, value in best.items()], 3)
        yield about_a_constant(reply, score, len(keys))


def _earned_by(reply: dict[str, str], key: FieldsKey) -> float:
    right = [field.weight for name, field in key.fields.items() if reply.get(name) == _folded(field.value)]
    if key.all_or_nothing:
        return float(len(right) == len(key.fields))
    return sum(right) / sum(field.weight for field in key.fields.values())


def _folded(value: Any) -> str:
    if isinstance(value, str):
        return f'"{value.strip().casefold()}"'
    if type(value) is float and value.is_integer():
        value = int(value)
    return str(value) if type(value) is int else json.dumps(value, sort_keys=True)


def _doubtful_texts(keys: Mapping[str, FieldsKey]) -> Iterator[str]:
    texts = [
        (task_id, value) for task_id, key in keys.items() for value in key.answer.values() if isinstance(value, str)
    ]
    if formatted := [f'{task_id} ("{text}")' for task_id, text in texts if _FORMATTED.fullmatch(text)]:
        yield f"these answers are kept as text: {listed(formatted)}; write plain digits where a number is meant"
    if long := [task_id for task_id, text in texts if len(text.split()) > _LONG_ANSWER_WORDS]:
        yield f"the answers of {listed(long)} are long, and a reply must match word for word; keep only the result"
