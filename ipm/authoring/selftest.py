"""The self-test: proof that a pack and the evaluator agree, before any model is paid for."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any, Literal

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from ipm.authoring.controls import Control, controls_for, reference_answer
from ipm.errors import InputError
from ipm.files import FORMAT_VERSION
from ipm.scoring.references import CodeKey, ConstraintsKey, FieldsKey, References
from ipm.scoring.scorer import Scorer
from ipm.scoring.scores import Score
from ipm.tasks.suite import Pack
from ipm.tasks.task import JsonContract, Task
from ipm.text import listed

_TASKS_AT_ONCE = 1000
_ROUNDING = 1e-9

Status = Literal["passed", "failed", "not_run"]


@dataclass(frozen=True, slots=True)
class TaskResult:
    id: str
    status: Status
    reasons: tuple[str, ...] = ()  # they name no expected value, so a report can be published


@dataclass(frozen=True)
class SelfTest:
    pack: str | None
    pack_hash: str | None = None
    references_hash: str | None = None
    manifest_problem: str | None = None  # where there is one, nothing else was checked
    results: list[TaskResult] = field(default_factory=list)
    replies_scored: int = 0
    without_solution: list[str] = field(default_factory=list)  # code tasks that passed on their controls alone
    sandbox: str | None = None

    def having(self, status: Status) -> list[TaskResult]:
        return [result for result in self.results if result.status == status]

    @property
    def ok(self) -> bool:
        return not self.manifest_problem and len(self.having("passed")) == len(self.results)

    def summary(self) -> dict[str, Any]:
        counts = Counter(result.status for result in self.results)
        totals = {"tasks": len(self.results)} | {name: counts[name] for name in ("passed", "failed", "not_run")}
        return {
            "format_version": FORMAT_VERSION,
            "ok": self.ok,
            "pack": self.pack,
            "pack_hash": self.pack_hash,
            "references_hash": self.references_hash,
            "manifest_problem": self.manifest_problem,
            **(dict.fromkeys(totals) if self.manifest_problem else totals),
            "replies_scored": self.replies_scored,
            "sandbox": self.sandbox,
            "without_solution": self.without_solution,
            "not_passed": [asdict(result) for result in self.results if result.status != "passed"],
        }


def run_selftest(pack: Pack, references: References, scorer: Scorer) -> SelfTest:
    """A task whose replies the scorer cannot measure, as with code and no sandbox, is not run."""
    tasks = list(pack.tasks.values())
    results: list[TaskResult] = []
    scored, backend = 0, None
    for start in range(0, len(tasks), _TASKS_AT_ONCE):
        plans = {
            task.id: _plan(task, references.by_task[task.id].key) for task in tasks[start : start + _TASKS_AT_ONCE]
        }
        replies = [(task_id, control.reply, False) for task_id, (controls, _) in plans.items() for control in controls]
        scores = iter(scorer.score_many(replies))
        for task_id, (controls, faults) in plans.items():
            judged = [(control, next(scores)) for control in controls]
            results.append(_result(task_id, judged, faults))
            scored += sum(score.quality is not None for _, score in judged)
            backend = backend or next((score.sandbox for _, score in judged if score.sandbox), None)
    keys = ((result.id, references.by_task[result.id].key) for result in results if result.status == "passed")
    unsolved = [task_id for task_id, key in keys if isinstance(key, CodeKey) and key.solution is None]
    return SelfTest(pack.info.name, pack.hash, references.hash, None, results, scored, unsolved, backend)


def _plan(task: Task, key: FieldsKey | ConstraintsKey | CodeKey) -> tuple[list[Control], list[str]]:
    """The replies to score or, where the task is malformed, why there are none."""
    if isinstance(key, CodeKey):
        faults = list(_test_faults(key))
    else:
        assert isinstance(task.contract, JsonContract)
        faults = list(_contract_faults(task.contract, reference_answer(key)))
    try:
        return ([], faults) if faults else (controls_for(task, key), [])
    except InputError as error:
        return [], [str(error)]


def _result(task_id: str, judged: list[tuple[Control, Score]], faults: list[str]) -> TaskResult:
    if faults := faults + [fault for control, score in judged if (fault := _fault(control, score))]:
        return TaskResult(task_id, "failed", tuple(faults))
    if unmeasured := [score.unmeasured or "unmeasured" for _, score in judged if score.quality is None]:
        return TaskResult(task_id, "not_run", tuple(dict.fromkeys(unmeasured)))
    return TaskResult(task_id, "passed")


def _fault(control: Control, score: Score) -> str | None:
    if score.quality is not None and not control.low - _ROUNDING <= score.quality <= control.high + _ROUNDING:
        wanted = f"{control.low:.4g}" if control.low == control.high else f"{control.low:.4g} to {control.high:.4g}"
        misses = listed([f"{miss.part}: {miss.reason}" for miss in score.misses], 3) if control.low == 1 else ""
        return f"{control.name} scored {score.quality:.4g}, not {wanted}" + (f" ({misses})" if misses else "")
    if control.well_formed not in (None, score.format_ok):
        return f"{control.name} {'obeys' if score.format_ok else 'does not obey'} the output contract"
    return None


def _test_faults(key: CodeKey) -> Iterator[str]:
    if not key.tests and not key.checks:
        yield "there is no hidden test"
    first: dict[str, int] = {}
    for number, test in enumerate(key.tests, 1):
        earlier = first.setdefault(repr(test.args), number)
        if key.tests[earlier - 1].expected != test.expected:
            yield f"tests {earlier} and {number} expect different results from the same arguments"


def _contract_faults(contract: JsonContract, answer: dict[str, Any]) -> Iterator[str]:
    fields = contract.fields
    if unknown := [name for name in (*answer, *contract.unordered) if name not in fields]:
        yield f"the schema has no field named {listed(unknown)}"
        return
    try:
        errors = list(_validator(json.dumps(contract.json_schema)).iter_errors(answer))
    except SchemaError as error:
        yield f"the schema is not valid at {error.json_path}: {error.message}"
        return
    except (Unresolvable, RecursionError):
        yield "the schema has a $ref that leads nowhere, or outside the schema"
        return
    for misfit in errors:
        lacks_unscored_field = misfit.validator == "required" and not misfit.path and len(answer) < len(fields)
        if not lacks_unscored_field:
            place = misfit.path[0] if misfit.path else "the answer"
            yield f'the reference breaks the schema\'s "{misfit.validator}" in {place}'


@lru_cache(maxsize=1024)
def _validator(schema_text: str) -> Validator:
    schema = json.loads(schema_text)
    kind = validator_for(schema, default=Draft202012Validator)
    kind.check_schema(schema)
    return kind(schema, registry=Registry())  # an empty registry fetches nothing
