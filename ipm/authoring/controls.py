"""Replies whose scores are known in advance. Those scores come from the key alone, never from the scorer."""

import json
import math
from collections.abc import Iterator
from itertools import combinations, islice, pairwise
from typing import Any, NamedTuple

from ipm.scoring.references import CodeKey, ConstraintsKey, FieldsKey
from ipm.scoring.rules import compile_rule
from ipm.tasks.task import CodeContract, JsonContract, Task

_MOST_FIELDS_TRIED, _MOST_CHANGES_TRIED = 8, 200
_NO_TEST_EXPECTS = "a wrong answer, returned by the self-test"


class Control(NamedTuple):
    name: str
    reply: str
    low: float
    high: float  # above `low` only where assert programs hide what a function would pass
    well_formed: bool | None = None  # None: either


def _exactly(name: str, reply: str, quality: float, well_formed: bool | None = None) -> Control:
    return Control(name, reply, quality, quality, well_formed)


_NOTHING = _exactly("an empty reply", "", 0, well_formed=False)
_NO_FIELDS = _exactly("the reply {}", "{}", 0)


def reference_answer(key: FieldsKey | ConstraintsKey) -> dict[str, Any]:
    if isinstance(key, ConstraintsKey):
        return key.solution
    return {name: expected.value for name, expected in key.fields.items()}


def controls_for(task: Task, key: FieldsKey | ConstraintsKey | CodeKey) -> list[Control]:
    if isinstance(key, CodeKey):
        assert isinstance(task.contract, CodeContract)
        return [*_code_controls(task.contract.function, key), _NOTHING, _NO_FIELDS]
    assert isinstance(task.contract, JsonContract)
    answer = reference_answer(key)
    # A contract may ask for fields that are not scored, such as an explanation. The key has no value for those.
    whole = answer.keys() >= set(task.contract.fields)
    right = _exactly("the reference answer", json.dumps(answer), 1, well_formed=True if whole else None)
    wrong = _wrong_fields(key) if isinstance(key, FieldsKey) else _broken_constraints(key)
    if list(answer.values()) in ([{}], ["{}"]):  # a lone field may be given bare, so here {} is right
        return [right, *wrong, _NOTHING]
    return [right, *wrong, _NOTHING, _NO_FIELDS]


def _wrong_fields(key: FieldsKey) -> Iterator[Control]:
    answer = reference_answer(key)
    wrong = {name: _unlike(expected.value, expected.tolerance or 0) for name, expected in key.fields.items()}
    yield _exactly("a wrong answer", json.dumps(wrong), 0)
    if len(answer) > 1:
        total = sum(expected.weight for expected in key.fields.values())
        for name in islice(answer, _MOST_FIELDS_TRIED):
            quality = 0 if key.all_or_nothing else 1 - key.fields[name].weight / total
            yield _exactly(f"an answer wrong only in {name}", json.dumps(answer | {name: wrong[name]}), quality)


def _unlike(value: Any, tolerance: float = 0) -> Any:
    """A value that no fair comparison takes for `value`: of its type, and close to it where that is safe."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + math.ceil(tolerance * 1.01) + 1
    if isinstance(value, float):
        return 2 * math.ceil(abs(value)) + math.ceil(tolerance * 1.01) + 1
    if isinstance(value, list) and value:
        return [*value[:-1], _unlike(value[-1], tolerance)]
    if isinstance(value, dict) and value:
        last = next(reversed(value))
        return value | {last: _unlike(value[last], tolerance)}
    if isinstance(value, list | dict):
        return [0] if value == [] else {"extra": 0}
    return "other" if "wrong" in str(value).casefold() else "wrong"


def _broken_constraints(key: ConstraintsKey) -> Iterator[Control]:
    """Change the solution a little at a time, until one change is fatal and another costs only its share."""
    rules = [(compile_rule(constraint.rule), constraint.fatal) for constraint in key.constraints]
    fatal_name, wrong_name = "an answer that breaks a fatal constraint", "a wrong answer"
    wanted = {fatal_name if fatal else wrong_name for _, fatal in rules}
    found: dict[str, Control] = {}
    for answer in _changed_solutions(key.solution):
        broken = [fatal for holds, fatal in rules if not holds(answer)]
        name = fatal_name if any(broken) else wrong_name
        if broken and name in wanted:
            quality = 0 if any(broken) else 1 - len(broken) / len(rules)
            found[name] = _exactly(name, json.dumps(answer), quality)
            if len(broken) < len(rules):  # else it would score 0 whether or not fatal constraints worked
                wanted.remove(name)
        if not wanted:
            break
    yield from found.values()


def _changed_solutions(solution: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for name, value in solution.items():
        for changed in islice(_changes(value), _MOST_CHANGES_TRIED):
            yield solution | {name: changed}
    for first, second in islice(combinations(solution, 2), _MOST_CHANGES_TRIED):
        if type(solution[first]) is type(solution[second]):
            yield solution | {first: solution[second], second: solution[first]}
    for name in solution:
        yield solution | {name: None}  # breaks every rule that reads the field


def _changes(value: Any) -> Iterator[Any]:
    if isinstance(value, int | float) and not isinstance(value, bool):
        yield from (value + 1, value - 1, value + 2, value - 2, 0, -1, value * 10 + 1000)
    elif isinstance(value, list) and value:
        yield from (value[::-1], value[:-1], [*value, value[0]])
        for left, right in pairwise(range(len(value))):
            yield [*value[:left], value[right], value[left], *value[right + 1 :]]
        for index, item in enumerate(value):
            yield from ([*value[:index], changed, *value[index + 1 :]] for changed in _changes(item))
    elif isinstance(value, dict) and value:
        for first, second in pairwise(value):
            yield value | {first: value[second], second: value[first]}
        for name, item in value.items():
            yield from (value | {name: changed} for changed in _changes(item))
    else:
        yield _unlike(value)


def _code_controls(function: str, key: CodeKey) -> Iterator[Control]:
    if key.solution is not None:
        yield _exactly("the solution", key.solution, 1, well_formed=True)
    header = f"def {function}(*args, **kwargs):\n    "
    total = len(key.tests) + len(key.checks)
    idle = sum(test.expected is None for test in key.tests)
    # An assert program may accept None. But if all do, and all else passes too, they test nothing.
    most = min(idle + len(key.checks), total - 1) if key.checks else idle
    low, high = (float(count == total) if key.all_or_nothing else count / total for count in (idle, most))
    yield Control("a do-nothing function", header + "pass\n", low, high)
    if not key.checks:
        yield _exactly("a wrong function", header + f"return {_NO_TEST_EXPECTS!r}\n", 0)
    else:  # any value may satisfy an assert, and a program may expect an error
        high = 0 if key.all_or_nothing else min(len(key.checks), total - 1) / total
        yield Control("a function that raises", header + "raise RuntimeError\n", 0, high)
