"""The self-test: proof that a pack and the evaluator agree, before any model is paid for."""

import re
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ipm.authoring.importers.typed import ASKS_FOR_A_CODE
from ipm.core.scorer import Control, Scorer
from ipm.errors import InputError
from ipm.files import FORMAT_VERSION
from ipm.scoring.grader import Grader
from ipm.scoring.references import FieldsKey, References
from ipm.scoring.scores import Score
from ipm.tasks.suite import Pack
from ipm.tasks.task import Task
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
    without_solution: list[str] = field(default_factory=list)  # passed on wrong replies alone: no right one is known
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


def run_selftest(pack: Pack, references: References, grader: Grader) -> SelfTest:
    """Score each task's known replies. One that cannot be measured, as with code and no sandbox, is not run."""
    tasks = list(pack.tasks.values())
    results: list[TaskResult] = []
    unsolved: list[str] = []
    scored, backend, unpadded = 0, None, _unpadded(pack, references)
    for start in range(0, len(tasks), _TASKS_AT_ONCE):
        plans = {
            task.id: _plan(references.scorer(task.id), task, references.by_task[task.id].key)
            for task in tasks[start : start + _TASKS_AT_ONCE]
        }
        for task_id in unpadded.keys() & plans.keys():
            plans[task_id][0].append(Control("the number without its padding", f"Answer: {unpadded[task_id]}", 1))
        replies = [(task_id, control.reply, False) for task_id, (controls, _) in plans.items() for control in controls]
        scores = iter(grader.score_many(replies))
        for task_id, (controls, faults) in plans.items():
            judged = [(control, next(scores)) for control in controls]
            results.append(_result(task_id, judged, faults))
            if results[-1].status == "passed" and not any(control.low == 1 for control in controls):
                unsolved.append(task_id)
            scored += sum(score.quality is not None for _, score in judged)
            backend = backend or next((score.sandbox for _, score in judged if score.sandbox), None)
    return SelfTest(pack.info.name, pack.hash, references.hash, None, results, scored, unsolved, backend)


def _unpadded(pack: Pack, references: References) -> dict[str, int]:
    """Where every answer is a whole number, a model writes 025 as 25. No single task shows that."""
    keys = {task_id: reference.key for task_id, reference in references.by_task.items()}
    answers = {
        task_id: key.answer.get("answer") if isinstance(key, FieldsKey) else None for task_id, key in keys.items()
    }
    if len(answers) < 2 or not all(re.fullmatch("[0-9]{1,3}", str(answer)) for answer in answers.values()):
        return {}
    padded = {task_id: int(answer) for task_id, answer in answers.items() if isinstance(answer, str)}
    return {
        task_id: number for task_id, number in padded.items() if not ASKS_FOR_A_CODE.search(pack.tasks[task_id].prompt)
    }


def _plan(scorer: Scorer[Any], task: Task, key: Any) -> tuple[list[Control], list[str]]:
    """The replies to score or, where the task is malformed, why there are none."""
    try:
        faults = list(scorer.faults(task, key))
        return ([], faults) if faults else (list(scorer.controls(task, key)), [])
    except InputError as error:
        return [], [str(error)]


def _result(task_id: str, judged: list[tuple[Control, Score]], faults: list[str]) -> TaskResult:
    if faults := faults + [fault for control, score in judged if (fault := _fault(control, score))]:
        return TaskResult(task_id, "failed", tuple(faults))
    if unmeasured := [score.unmeasured or "unmeasured" for _, score in judged if score.quality is None]:
        return TaskResult(task_id, "not_run", tuple(dict.fromkeys(unmeasured)))
    return TaskResult(task_id, "passed")


def _fault(control: Control, score: Score) -> str | None:
    high = control.low if control.high is None else control.high
    if score.quality is not None and not control.low - _ROUNDING <= score.quality <= high + _ROUNDING:
        wanted = f"{control.low:.4g}" if control.low == high else f"{control.low:.4g} to {high:.4g}"
        misses = listed([f"{miss.part}: {miss.reason}" for miss in score.misses], 3) if control.low == 1 else ""
        return f"{control.name} scored {score.quality:.4g}, not {wanted}" + (f" ({misses})" if misses else "")
    if control.well_formed not in (None, score.format_ok):
        return f"{control.name} {'obeys' if score.format_ok else 'does not obey'} the output contract"
    return None
