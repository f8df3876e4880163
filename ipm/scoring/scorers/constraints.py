"""`constraints`: the share of constraints satisfied, or 0 if a fatal one is broken. Every valid solution passes."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import combinations, islice, pairwise
from typing import Any, Literal

from pydantic import Field

from ipm.core.scorer import AnswerKey, Case, Control, Mark, Miss, Scorer, Secret
from ipm.errors import InputError
from ipm.files import Document
from ipm.scoring.json_answers import contract_faults, json_controls, right_values, unlike
from ipm.scoring.rules import compile_rule
from ipm.tasks.task import Task

_MOST_CHANGES_TRIED = 200

Rule = Callable[[Mapping[str, Any]], bool]


class Constraint(Document):
    name: str
    rule: Any  # an expression over the answer's fields; see `rules.py`
    fatal: bool = False


class ConstraintsKey(AnswerKey):
    kind: Literal["constraints"] = "constraints"
    constraints: tuple[Constraint, ...] = Field(min_length=1)
    solution: dict[str, Any]


class Constraints(Scorer[ConstraintsKey]):
    key = ConstraintsKey
    form = "json"

    def mark(self, case: Case[ConstraintsKey]) -> Mark:
        constraints = case.key.constraints
        broken = [each for each in constraints if not _rule(each, case.task.id)(case.answer)]
        misses = tuple(Miss(each.name, "broken, and fatal" if each.fatal else "broken") for each in broken)
        if any(constraint.fatal for constraint in broken):
            return Mark(0.0, misses)
        return Mark((len(constraints) - len(broken)) / len(constraints), misses)

    def controls(self, task: Task, key: ConstraintsKey) -> Iterable[Control]:
        return json_controls(task, key.solution, _broken_constraints(key))

    def faults(self, task: Task, key: ConstraintsKey) -> Iterable[str]:
        return contract_faults(task, key.solution)

    def secrets(self, key: ConstraintsKey) -> Iterable[Secret]:
        checks = [Secret("a constraint's check", constraint.rule, fewest_words=4) for constraint in key.constraints]
        return [*right_values(key.solution), *checks]


def _rule(constraint: Constraint, task_id: str) -> Rule:
    try:
        return _compiled(json.dumps(constraint.rule))
    except InputError as error:
        raise InputError(f'{task_id}, constraint "{constraint.name}": {error}') from None


@lru_cache(maxsize=8192)
def _compiled(rule: str) -> Rule:
    return compile_rule(json.loads(rule))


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
            found[name] = Control(name, json.dumps(answer), quality)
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
        yield unlike(value)
