"""`json`: the share of right leaves in a nested value."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Literal

from pydantic import Field

from ipm.answers.shapes import folded
from ipm.core.scorer import AnswerKey, Case, Control, Mark, Miss, Scorer, Secret
from ipm.scoring.equality import same_field
from ipm.scoring.json_answers import contract_faults, json_controls, right_values, unlike
from ipm.tasks.task import JsonContract, Task

_ABSENT = object()
_MOST_MISSES = 50


class JsonKey(AnswerKey):
    kind: Literal["json"] = "json"
    value: dict[str, Any] = Field(min_length=1)
    tolerance: float | None = Field(default=None, ge=0)  # for every number


class Leaves(Scorer[JsonKey]):
    """A leaf is a single value, or an empty list or object. Each extra list item counts as one wrong leaf."""

    key = JsonKey
    form = "json"

    def mark(self, case: Case[JsonKey]) -> Mark:
        assert isinstance(case.task.contract, JsonContract)
        leaves = list(_compared("", case.answer, case.key.value, case.key.tolerance, case.task.contract.unordered))
        misses = [Miss(path, why) for path, why in leaves if why]
        return Mark(1 - len(misses) / len(leaves), tuple(misses[:_MOST_MISSES]))

    def controls(self, task: Task, key: JsonKey) -> Iterable[Control]:
        tolerance, count = key.tolerance or 0, _count(key.value)
        hollow: dict[str, Any] = {name: {} for name, value in key.value.items() if isinstance(value, dict) and value}
        wrong = [
            Control("an answer wrong in one leaf", json.dumps(_one_changed(key.value, tolerance)), 1 - 1 / count),
            Control("an answer of empty objects", json.dumps(hollow), 0),
        ]
        return json_controls(task, key.value, wrong)

    def faults(self, task: Task, key: JsonKey) -> Iterable[str]:
        return contract_faults(task, key.value)

    def secrets(self, key: JsonKey) -> Iterable[Secret]:
        return right_values(key.value)


def _compared(
    path: str, given: Any, expected: Any, tolerance: float | None, unordered: Collection[str]
) -> Iterator[tuple[str, str | None]]:
    """Each leaf's path, and why it is wrong."""
    if isinstance(expected, dict) and expected:
        entries = given if isinstance(given, dict) else {}
        by_folded = {folded(name): value for name, value in entries.items()}
        for name, value in expected.items():
            inner = entries.get(name, by_folded.get(folded(name), _ABSENT))
            yield from _compared(f"{path}.{name}" if path else name, inner, value, tolerance, unordered)
    elif isinstance(expected, list) and expected:
        items = given if isinstance(given, list) else []
        paired = _paired(items, expected, tolerance) if path in unordered else items
        for index, value in enumerate(expected):
            item = paired[index] if index < len(paired) else _ABSENT
            yield from _compared(f"{path}[{index}]", item, value, tolerance, unordered)
        yield from ((path, "an item too many") for _ in items[len(expected) :])
    elif given is _ABSENT:
        yield path, "not given"
    else:
        yield path, None if same_field(given, expected, tolerance) else "wrong value"


def _paired(items: list[Any], expected: list[Any], tolerance: float | None) -> list[Any]:
    """The items in the expected order. The most similar pairs are made first."""
    likeness = [
        (-sum(why is None for _, why in _compared("", item, value, tolerance, ())) / _count(value), place, index)
        for place, value in enumerate(expected)
        for index, item in enumerate(items[: 2 * len(expected)])
    ]
    paired, taken = [_ABSENT] * len(expected), set()
    for _, place, index in sorted(likeness):
        if paired[place] is _ABSENT and index not in taken:
            paired[place] = items[index]
            taken.add(index)
    return paired


def _count(value: Any) -> int:
    if isinstance(value, dict | list) and value:
        return sum(map(_count, value.values() if isinstance(value, dict) else value))
    return 1


def _one_changed(value: Any, tolerance: float) -> Any:
    if isinstance(value, dict) and value:
        first = next(iter(value))
        return value | {first: _one_changed(value[first], tolerance)}
    if isinstance(value, list) and value:
        return [_one_changed(value[0], tolerance), *value[1:]]
    return unlike(value, tolerance)
