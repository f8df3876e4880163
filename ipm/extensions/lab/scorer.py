"""Marking a lab. The submission is judged afresh, whatever verdicts the play was given."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal

from pydantic import ValidationError

from ipm.core.scorer import EMPTY_REPLY, AnswerKey, Case, Control, Mark, Scorer, Secret
from ipm.extensions.lab import lean
from ipm.extensions.lab.answer import Hidden
from ipm.extensions.lab.bench import Bench, LabBudget
from ipm.extensions.lab.players import reference
from ipm.extensions.lab.score import certified, judged, score
from ipm.extensions.lab.setup import LabSetup, as_json, lab_id
from ipm.extensions.lab.worlds import World
from ipm.files import hash_value
from ipm.tasks.manifest import DERIVED
from ipm.tasks.task import Task


class LabKey(AnswerKey):
    kind: Literal["lab"] = "lab"
    worlds: tuple[World, ...]
    hidden: tuple[Hidden, ...]  # one for each world


class LabScorer(Scorer[LabKey]):
    key = LabKey
    form = "json"
    marks_unreadable = True

    def mark(self, case: Case[LabKey]) -> Mark:
        bench, mode = _judged(case), LabSetup.of(case.task).mode
        details: dict[str, Any] = score(bench, case.key.hidden, mode) | {
            "used": {"proposals": len(bench.verdicts)},  # experiments are in the journal, not in the answer
            "certified": certified(bench, case.key.hidden),
            "reference": _reference(case.key, bench.budget, mode),
        }
        return Mark(details["quality"], details=details)

    def confirm(self, cases: Sequence[Case[LabKey]], marks: Sequence[Mark]) -> list[Mark]:
        """Have Lean check all that these answers had certified, in one module a lab."""
        by_task = defaultdict(list)
        for case in cases:
            by_task[case.task.id].append(case)
        statuses = {task: _checked_by_lean(alike) for task, alike in by_task.items()}
        return [_confirmed(mark, statuses[case.task.id]) for case, mark in zip(cases, marks, strict=True)]

    def controls(self, task: Task, key: LabKey) -> Iterator[Control]:
        everything = [each for number, hidden in enumerate(key.hidden) for each in hidden.proposals(number)]
        total, most = len(everything), LabSetup.of(task).budget.proposals
        yield Control("the hidden answer", _reply(everything), min(total, most) / total, well_formed=True)
        yield Control("one result three times", _reply(everything[:1] * 3), 1 / total, well_formed=True)
        yield Control("a trivial law", _reply([{"kind": "law", "world": 0, "density": [1] * key.worlds[0].states}]), 0)
        yield EMPTY_REPLY

    def faults(self, task: Task, key: LabKey) -> Iterator[str]:
        try:
            LabSetup.of(task)
        except ValidationError:
            yield "the task is not a lab's"
        if task.environment and task.environment.digest != hash_value(as_json(key.worlds)):
            yield "the reference is of other worlds than the task"
        if key.hidden != tuple(map(Hidden.of, key.worlds)):
            yield "the hidden answer is not that of its worlds"
        elif not any(hidden.laws or hidden.structures for hidden in key.hidden):
            yield "its worlds have nothing to find"

    def secrets(self, key: LabKey) -> Iterator[Secret]:
        """Each world's table and whole answer.

        No single law or structure counts as private, since an agent's own code may honestly have found it.
        """
        for world, hidden in zip(key.worlds, key.hidden, strict=True):
            yield Secret("a lab's table", world.table)
            yield Secret("a lab's table", list(map(int, world.table)))
            yield Secret("a lab's hidden answer", hidden.structures, fewest_words=12)


def _reply(proposals: list[dict[str, Any]]) -> str:
    return json.dumps({"proposals": proposals})


def _judged(case: Case[LabKey]) -> Bench:
    proposals = (case.answer or {}).get("proposals")
    if isinstance(proposals, dict):
        proposals = [proposals]
    listed = proposals if isinstance(proposals, list) else []
    return judged(case.key.worlds, LabSetup.of(case.task).budget, listed)


@lru_cache(maxsize=256)
def _reference(key: LabKey, budget: LabBudget, mode: str) -> dict[str, Any]:
    reference(bench := Bench(key.worlds, budget))
    return score(bench, key.hidden, mode)


def _checked_by_lean(cases: list[Case[LabKey]]) -> lean.Status:
    worlds, benches = cases[0].key.worlds, list(map(_judged, cases))
    if not any(bench.laws or bench.structures for bench in benches):
        return "unchecked"
    text = lean.module(worlds, benches)
    path = cases[0].folder / DERIVED / f"Lab_{lab_id(worlds)}_{hash_value(text)[:8]}.lean"
    try:
        lean.write(path, text)
    except OSError:  # a suite may be read-only
        return "unchecked"
    return lean.check(path)


def _confirmed(mark: Mark, status: lean.Status) -> Mark:
    if status == "rejected":
        return Mark(None, unmeasured="Lean rejects a result that the lab certified, which is a fault of ipm")
    return mark._replace(confirmed_by="Lean" if status == "checked" else None)
