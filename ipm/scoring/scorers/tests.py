"""`tests`: the share of hidden tests that a function passes: argument and value pairs, assert programs, or both."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from ipm.core.scorer import EMPTY_REPLY, AnswerKey, Case, Control, Mark, Miss, Scorer, Secret
from ipm.files import Document
from ipm.scoring.equality import same_result
from ipm.scoring.json_answers import NO_FIELDS
from ipm.tasks.task import CodeContract, Task
from ipm.text import listed
from ipm.workspaces.base import Sandbox

_NO_TEST_EXPECTS = "a wrong answer, returned by the self-test"


class HiddenTest(Document):
    args: tuple[Any, ...]
    expected: Any


class CodeKey(AnswerKey):
    kind: Literal["code"] = "code"
    tests: tuple[HiddenTest, ...] = ()
    setup: str = ""  # runs before each of `checks`
    checks: tuple[str, ...] = ()
    all_or_nothing: bool = False
    solution: str | None = None


class Tests(Scorer[CodeKey]):
    key = CodeKey
    form = "code"
    runs_code = True

    def mark(self, case: Case[CodeKey]) -> Mark:
        """Run the hidden tests. Only the arguments go into the sandbox; the values that come out are compared here."""
        key, source, contract = case.key, case.answer, case.task.contract
        sandbox: Sandbox = case.sandbox
        assert isinstance(contract, CodeContract)
        if not key.tests and not key.checks:
            return Mark(None, unmeasured="the task has no hidden tests")
        failures: list[str | None] = []
        if key.tests:
            results = sandbox.call(source, contract.function, [test.args for test in key.tests])
            for test, result in zip(key.tests, results, strict=True):
                failures.append(result.failure or (None if same_result(result.value, test.expected) else "wrong value"))
        if key.checks:
            failures += [result.failure for result in sandbox.check(source, contract.function, key.setup, key.checks)]
        misses = tuple(Miss(f"test {number}", failure) for number, failure in enumerate(failures, 1) if failure)
        if misses and key.all_or_nothing:
            return Mark(0.0, misses)
        return Mark((len(failures) - len(misses)) / len(failures), misses)

    def controls(self, task: Task, key: CodeKey) -> Iterable[Control]:
        assert isinstance(task.contract, CodeContract)
        return [*_functions(task.contract.function, key), EMPTY_REPLY, NO_FIELDS]

    def faults(self, task: Task, key: CodeKey) -> Iterator[str]:
        if not key.tests and not key.checks:
            yield "there is no hidden test"
        first: dict[str, int] = {}
        for number, test in enumerate(key.tests, 1):
            earlier = first.setdefault(repr(test.args), number)
            if key.tests[earlier - 1].expected != test.expected:
                yield f"tests {earlier} and {number} expect different results from the same arguments"

    def warnings(self, keys: Mapping[str, CodeKey]) -> Iterator[str]:
        if ids := [
            task_id
            for task_id, key in keys.items()
            if not key.checks and len({json.dumps(test.expected, sort_keys=True) for test in key.tests}) == 1
        ]:
            yield (
                f"a function that returns a constant would pass every test of {listed(ids)}; "
                "add tests with other results"
            )

    def secrets(self, key: CodeKey) -> Iterator[Secret]:
        for line in (key.solution or "").splitlines():
            yield Secret("part of the solution", line, fewest_words=4)
        for line in "\n".join((key.setup, *key.checks)).splitlines():
            yield Secret("a hidden test", line, fewest_words=4)
        for test in key.tests:
            for value in (test.args, test.expected, [test.args, test.expected]):
                yield Secret("a hidden test", value, fewest_words=3)


def _functions(function: str, key: CodeKey) -> Iterator[Control]:
    if key.solution is not None:
        yield Control("the solution", key.solution, 1, well_formed=True)
    header = f"def {function}(*args, **kwargs):\n    "
    total = len(key.tests) + len(key.checks)
    idle = sum(test.expected is None for test in key.tests)
    # An assert program may accept None. But if all do, and all else passes too, they test nothing.
    most = min(idle + len(key.checks), total - 1) if key.checks else idle
    low, high = (float(count == total) if key.all_or_nothing else count / total for count in (idle, most))
    yield Control("a do-nothing function", header + "pass\n", low, high)
    if not key.checks:
        yield Control("a wrong function", header + f"return {_NO_TEST_EXPECTS!r}\n", 0)
    else:  # any value may satisfy an assert, and a program may expect an error
        high = 0 if key.all_or_nothing else min(len(key.checks), total - 1) / total
        yield Control("a function that raises", header + "raise RuntimeError\n", 0, high)
