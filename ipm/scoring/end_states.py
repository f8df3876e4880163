"""Scoring the files that an agent left: each end state is made again in a new workspace, and tested there."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from ipm.files import write_bytes
from ipm.places import without_places
from ipm.redaction import redacted
from ipm.scoring.scorers.workspace import OnFiles, WorkspaceKey
from ipm.scoring.scores import Score
from ipm.scoring.task_tests import TaskTests, Unfit
from ipm.store.records import TrialRecord
from ipm.tasks.task import Task
from ipm.tasks.workspace import EndState, TaskWorkspace, review_name
from ipm.workspaces.coding.layers import LayerMissing, Layers
from ipm.workspaces.coding.opening import Workspaces

T = TypeVar("T")
R = TypeVar("R")

_MOST_AT_ONCE = 8


@dataclass(eq=False)
class EndStates(OnFiles):
    """Each task must first pass its self-test, here and now."""

    workspaces: Workspaces
    hidden: Layers
    tasks: Mapping[str, Task]
    keys: Mapping[str, WorkspaceKey]
    _selftests: dict[str, Unfit | None] = field(default_factory=dict)
    _scores: dict[tuple[str, EndState], Score] = field(default_factory=dict)

    def unavailable(self) -> None:
        return None

    def unfit(self, tasks: Iterable[str]) -> dict[str, str]:
        """Those that fail their self-test, with the cause."""
        asked = list(dict.fromkeys(tasks))
        new = [task for task in asked if task not in self._selftests]
        self._selftests |= zip(new, _side_by_side(TaskTests.selftest, list(map(self._tests, new))), strict=True)
        return {task: without_places(failed.cause) for task in asked if (failed := self._selftests[task])}

    @property
    def selftest_output(self) -> dict[str, str]:
        return {task: failed.output for task, failed in self._selftests.items() if failed and failed.output.strip()}

    def score(self, trials: Sequence[TrialRecord], kept_in: Path, reviews: Path) -> list[Score]:
        """Equal end states are tested once."""
        states = [(trial.task, trial.submissions[0].end_state) for trial in trials]
        score = partial(self._score, self.unfit(task for task, _ in states), Layers(kept_in), reviews)
        new = [state for state in dict.fromkeys(states) if state not in self._scores]
        self._scores |= zip(new, _side_by_side(score, new), strict=True)
        return [self._scores[state] for state in states]

    async def _score(self, unfit: dict[str, str], kept: Layers, reviews: Path, state: tuple[str, EndState]) -> Score:
        task, end_state = state
        if task in unfit:
            return Score(None, True, unmeasured=f"its task fails its self-test here: {unfit[task]}")
        if len(end_state) != len(self.keys[task].steps):
            return Score(None, True, unmeasured="it has no whole end state")

        def layer(name: str | None) -> bytes | None:
            return kept.read(name) if name else None

        try:
            mark, review = await self._tests(task).marked([(layer(end.given), layer(end.changes)) for end in end_state])
        except LayerMissing as error:
            return Score(None, True, unmeasured=str(error))
        if review:
            reviews.mkdir(exist_ok=True)
            texts = {
                name: text.encode(errors="replace").decode() for name, text in msgspec.structs.asdict(review).items()
            }
            write_bytes(reviews / review_name(*state), redacted(msgspec.json.encode(texts)))
        return Score(
            mark.quality,
            format_ok=True,
            unmeasured=mark.unmeasured,
            sandbox=self.workspaces.kind,
            doubtful=mark.quality is None and review is not None,
            scores=dict(mark.scores) if mark.scores else None,
        )

    def _tests(self, task: str) -> TaskTests:
        start = self.tasks[task].workspace or TaskWorkspace(needs="a workspace")
        return TaskTests(self.workspaces, self.hidden, start, self.keys[task])


def _side_by_side(work: Callable[[T], Awaitable[R]], items: Sequence[T]) -> list[R]:
    """On a thread of its own, so that the caller may have an event loop, and Ctrl-C waits for no test."""
    done: Future[list[R]] = Future()

    async def do_all() -> list[R]:
        turns = asyncio.Semaphore(min(os.cpu_count() or 1, _MOST_AT_ONCE))

        async def do(item: T) -> R:
            async with turns:
                return await work(item)

        return await asyncio.gather(*map(do, items))

    def run() -> None:
        try:
            done.set_result(asyncio.run(do_all()))
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return done.result()
