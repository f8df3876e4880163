"""The quality of an answer that has been read, for each kind of key."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ipm.errors import InputError
from ipm.sandbox.base import Sandbox
from ipm.scoring.equality import same_field, same_result
from ipm.scoring.references import CodeKey, ConstraintsKey, FieldsKey
from ipm.scoring.rules import compile_rule
from ipm.scoring.scores import Miss

Marks = tuple[float, tuple[Miss, ...]]
Rule = Callable[[Mapping[str, Any]], bool]


def mark_fields(key: FieldsKey, answer: dict[str, Any], unordered: Collection[str]) -> Marks:
    right, misses = [], []
    for name, expected in key.fields.items():
        if name not in answer:
            misses.append(Miss(name, "no single value given"))
        elif same_field(answer[name], expected.value, expected.tolerance, name in unordered):
            right.append(expected.weight)
        else:
            misses.append(Miss(name, "wrong value"))
    if misses and key.all_or_nothing:
        return 0.0, tuple(misses)
    return math.fsum(right) / math.fsum(expected.weight for expected in key.fields.values()), tuple(misses)


def compile_constraints(key: ConstraintsKey, task_id: str) -> list[Rule]:
    rules = []
    for constraint in key.constraints:
        try:
            rules.append(compile_rule(constraint.rule))
        except InputError as error:
            raise InputError(f'{task_id}, constraint "{constraint.name}": {error}') from None
    return rules


def mark_constraints(key: ConstraintsKey, rules: list[Rule], answer: dict[str, Any]) -> Marks:
    broken = [constraint for constraint, holds in zip(key.constraints, rules, strict=True) if not holds(answer)]
    misses = tuple(Miss(each.name, "broken, and fatal" if each.fatal else "broken") for each in broken)
    if any(constraint.fatal for constraint in broken):
        return 0.0, misses
    return (len(key.constraints) - len(broken)) / len(key.constraints), misses


def mark_code(key: CodeKey, source: str, function: str, sandbox: Sandbox) -> Marks:
    """Raises `SandboxFault`. Only the arguments go in; the values that come out are compared here."""
    failures: list[str | None] = []
    if key.tests:
        results = sandbox.call(source, function, [test.args for test in key.tests])
        for test, result in zip(key.tests, results, strict=True):
            failures.append(result.failure or (None if same_result(result.value, test.expected) else "wrong value"))
    if key.checks:
        failures += [result.failure for result in sandbox.check(source, function, key.setup, key.checks)]
    misses = tuple(Miss(f"test {number}", failure) for number, failure in enumerate(failures, 1) if failure)
    if misses and key.all_or_nothing:
        return 0.0, misses
    return (len(failures) - len(misses)) / len(failures), misses
