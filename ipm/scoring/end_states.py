"""Scoring the files that an agent left: each end state is made again in a new workspace, and tested there."""

import asyncio
import os
import re
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, TypeVar

from ipm.core.scorer import Mark
from ipm.files import write_bytes
from ipm.places import without_places
from ipm.redaction import redacted
from ipm.scoring.grader import checked
from ipm.scoring.rewards import MAIN, Rewards, Tested, further_scores, quality_of, run_hidden, run_tests
from ipm.scoring.scorers.workspace import OnFiles, WorkspaceKey
from ipm.scoring.scores import Score
from ipm.store.records import TrialRecord
from ipm.tasks.task import Task
from ipm.tasks.workspace import EndState, TaskWorkspace, output_name
from ipm.workspaces.base import WorkspaceFault
from ipm.workspaces.coding.layers import LayerMissing, Layers
from ipm.workspaces.coding.opening import Workspaces
from ipm.workspaces.coding.workspace import TooLarge

T = TypeVar("T")
R = TypeVar("R")
Steps = Sequence[Sequence[bytes]]  # the layers that each step added

_MOST_AT_ONCE = 8
_OFFLINE = re.compile(
    r"Could not resolve|Temporary failure (in name resolution|resolving)|Name or service not known|EAI_AGAIN|ENOTFOUND"
    r"|Network is unreachable|Failed to fetch|dns error|No matching distribution found",
    re.I,
)
_LACKING = re.compile(r"([\w.+-]{1,40}): (?:command )?not found|No module named '?([\w.]{1,40})")


class Marked(NamedTuple):
    mark: Mark
    output: str = ""  # private
    is_fault: bool = False  # the instrument's, and nothing to do with what the trial did


@dataclass(eq=False)
class EndStates(OnFiles):
    """Each task must first show, here and now, that its solution passes and that doing nothing does not."""

    workspaces: Workspaces
    hidden: Layers
    tasks: Mapping[str, Task]
    keys: Mapping[str, WorkspaceKey]
    selftest_output: dict[str, str] = field(default_factory=dict)  # of the tasks that failed
    _unfit: dict[str, str | None] = field(default_factory=dict)
    _scores: dict[tuple[str, EndState], Score] = field(default_factory=dict)

    def unavailable(self) -> None:
        return None

    def unfit(self, tasks: Iterable[str]) -> dict[str, str]:
        """Those that fail their self-test, with the cause."""
        asked = list(dict.fromkeys(tasks))
        new = [task for task in asked if task not in self._unfit]
        self._unfit |= zip(new, _side_by_side(self._selftest, new), strict=True)
        return {task: without_places(why) for task in asked if (why := self._unfit[task])}

    def score(self, trials: Sequence[TrialRecord], kept_in: Path, output_in: Path) -> list[Score]:
        """Equal end states are tested once."""
        states = [(trial.task, trial.submissions[0].end_state) for trial in trials]
        unfit = self.unfit(task for task, _ in states)

        async def score(state: tuple[str, EndState]) -> Score:
            task, end_state = state
            if task in unfit or not end_state:
                why = f"its task fails its self-test here: {unfit[task]}" if end_state else "it has no end state"
                return Score(None, True, unmeasured=why)
            try:
                steps = [[Layers(kept_in).read(name) for name in (end.given, end.changes) if name] for end in end_state]
            except LayerMissing as error:
                return Score(None, True, unmeasured=str(error))
            mark, output, is_fault = await self._marked(task, steps)
            if not is_fault:
                output_in.mkdir(exist_ok=True)
                write_bytes(output_in / output_name(*state), redacted(output.encode()))
            is_doubtful, kind = mark.quality is None and not is_fault, self.workspaces.kind
            scores = dict(mark.scores) if mark.scores else None
            return Score(
                mark.quality, True, unmeasured=mark.unmeasured, sandbox=kind, doubtful=is_doubtful, scores=scores
            )

        new = [state for state in dict.fromkeys(states) if state not in self._scores]
        self._scores |= zip(new, _side_by_side(score, new), strict=True)
        return [self._scores[state] for state in states]

    async def _selftest(self, task: str) -> str | None:
        steps = self.keys[task].steps
        if why := await asyncio.to_thread(self.workspaces.unfit, self._start(task)):
            return why
        if not all(step.tests and step.solution for step in steps):
            return f"it has no {'solution/solve.sh' if all(step.tests for step in steps) else 'tests/test.sh'}"
        try:
            solved, said = await self._acted(task, solves=True)
            mark, output, _ = await self._marked(task, solved)
            if mark.quality != 1:
                self.selftest_output[task] = f"{said}\n{output}"
                return self._cause(task, mark, said, output)
            needs_setup = any(step.files or step.setup for step in self._start(task).steps)
            untouched = (await self._acted(task, solves=False))[0] if needs_setup else [[] for _ in steps]
        except (WorkspaceFault, TooLarge) as fault:
            return f"its workspace failed: {fault}"
        mark, output, _ = await self._marked(task, untouched)
        if mark.quality in (None, 1):
            self.selftest_output[task] = output
            return f"when nothing is done, {mark.unmeasured or 'its tests pass'}"
        return None

    def _cause(self, task: str, mark: Mark, said: str, output: str) -> str:
        """In words that quote no test."""
        is_offline = not self.workspaces.network or self._start(task).offline
        if is_offline and (
            needs := "its tests need" if _OFFLINE.search(output) else _OFFLINE.search(said) and "its solution needs"
        ):
            return f"{needs} the network"
        result = (
            f"with its solution, {mark.unmeasured}" if mark.quality is None else f"its solution scores {mark.quality:g}"
        )
        lacking = _LACKING.search(f"{said}\n{output}")
        return result + (f", as the workspace has no {lacking[1] or lacking[2]}" if lacking else "")

    async def _acted(self, task: str, solves: bool) -> tuple[Steps, str]:
        """The end state of an agent that runs the solution, or does nothing, and what that printed."""
        steps, said = [], ""
        async with self.workspaces.open(self._start(task)) as workspace:
            await workspace.changes()
            for step, key in zip(workspace.task.steps, self.keys[task].steps, strict=True):
                await workspace.begin(step)
                if solves and key.solution:
                    variables, seconds = self.workspaces.filled_in(key.solution_variables), max(step.seconds or 0, 600)
                    solution = self.hidden.read(key.solution)
                    said += (
                        await run_hidden(workspace, solution, "/solution/solve.sh", variables, None, seconds)
                    ).output
                    await workspace.shell("rm -rf /solution /oracle")
                steps.append(list(filter(None, [await workspace.changes()])))
        return steps, said

    async def _marked(self, task: str, steps: Steps) -> Marked:
        key, counted, outputs = self.keys[task], list[Rewards](), []
        for number, step in enumerate(key.steps, 1):
            try:
                rewards, output, lack = await self._tested(task, steps[:number])
            except WorkspaceFault as fault:
                return Marked(
                    Mark(None, unmeasured=without_places(f"the tests' workspace failed: {fault}")), is_fault=True
                )
            outputs.append(f"Step {number}:\n{output}" if len(steps) > 1 else output)
            if not rewards:
                return Marked(Mark(None, unmeasured=lack), "\n".join(outputs))
            counted.append(rewards | {MAIN: quality_of(rewards)})
            if any(counted[-1].get(name, least - 1) < least for name, least in step.least.items()):
                break
        counted = counted[-1:] if key.counts == "final" else counted
        names = dict.fromkeys(name for rewards in counted for name in rewards)
        means = {name: fmean(rewards[name] for rewards in counted if name in rewards) for name in names}
        return Marked(checked(Mark(means[MAIN], scores=further_scores(means))), "\n".join(outputs))

    async def _tested(self, task: str, steps: Steps) -> Tested:
        key = self.keys[task].steps[len(steps) - 1]
        async with self.workspaces.open(self._start(task)) as workspace:
            for layer in (layer for step in steps for layer in step):
                await workspace.restore(layer)
            try:
                return await run_tests(
                    workspace, key, self.hidden.read(key.tests or ""), self.workspaces.filled_in(key.variables)
                )
            except TooLarge as error:
                return Tested(None, "", str(error))

    def _start(self, task: str) -> TaskWorkspace:
        return self.tasks[task].workspace or TaskWorkspace(needs="a workspace")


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
