"""One task's hidden tests: on an end state, and in the self-test that shows them to be fair."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ipm.core.scorer import Mark
from ipm.places import without_places
from ipm.scoring.grader import checked
from ipm.scoring.rewards import MAIN, EndStateResult, Rewards, further_scores, quality_of, run_hidden, run_tests
from ipm.scoring.scorers.workspace import WorkspaceKey
from ipm.tasks.workspace import EndReview, TaskWorkspace
from ipm.workspaces.base import WorkspaceFault
from ipm.workspaces.coding.diffs import diff_of
from ipm.workspaces.coding.layers import Layers
from ipm.workspaces.coding.opening import Workspaces
from ipm.workspaces.coding.workspace import ChangesTooLarge

Steps = Sequence[tuple[bytes | None, bytes | None]]  # the layers of each `StepEnd`

_LEAST_SOLVING_SECONDS = 600
_OFFLINE = re.compile(
    r"Could not resolve|Temporary failure (in name resolution|resolving)|Name or service not known|EAI_AGAIN|ENOTFOUND"
    r"|Network is unreachable|Failed to fetch|dns error|No matching distribution found",
    re.I,
)
_LACKING = re.compile(r"([\w.+-]{1,40}): (?:command )?not found|No module named '?([\w.]{1,40})")


class Marked(NamedTuple):
    mark: Mark
    review: EndReview | None  # None where the workspace failed, which has nothing to do with what the trial did


class Unfit(NamedTuple):
    cause: str  # in words that quote no test
    output: str = ""


@dataclass(frozen=True)
class TaskTests:
    workspaces: Workspaces
    hidden: Layers
    start: TaskWorkspace
    key: WorkspaceKey

    async def marked(self, steps: Steps) -> Marked:
        counted, diffs, outputs, lack = list[Rewards](), [], [], ""
        for number, step in enumerate(self.key.steps, 1):
            try:
                (rewards, output, lack), diff = await self._tested(steps[:number])
            except WorkspaceFault as fault:
                return Marked(Mark(None, unmeasured=without_places(f"the tests' workspace failed: {fault}")), None)
            title = f"Step {number}:\n" if len(steps) > 1 else ""
            diffs.append(title + diff)
            outputs.append(title + output)
            if not rewards:
                break
            counted.append(rewards | {MAIN: quality_of(rewards)})
            if any(name not in counted[-1] or counted[-1][name] < least for name, least in step.least.items()):
                break
        mark = Mark(None, unmeasured=lack) if lack else _mean(counted[-1:] if self.key.counts == "final" else counted)
        return Marked(mark, EndReview("\n".join(diffs), "\n".join(outputs)))

    async def selftest(self) -> Unfit | None:
        """Its solution must get full marks here, and doing nothing must not."""
        if why := await asyncio.to_thread(self.workspaces.unfit, self.start):
            return Unfit(why)
        if not all(step.tests for step in self.key.steps):
            return Unfit("it has no tests/test.sh")
        if not all(step.solution for step in self.key.steps):
            return Unfit("it has no solution/solve.sh, to show that it can be passed")
        try:
            solved, said = await self._acted(solves=True)
            mark, review = await self.marked(solved)
            if mark.quality != 1:
                output = review.test_output if review else ""
                return Unfit(self._cause(mark, said, output), f"{said}\n{output}")
            untouched: Steps = [(None, None)] * len(solved)
            if any(step.files or step.setup for step in self.start.steps):
                untouched, _ = await self._acted(solves=False)
        except (WorkspaceFault, ChangesTooLarge) as fault:
            return Unfit(f"its workspace failed: {fault}")
        mark, review = await self.marked(untouched)
        if mark.quality in (None, 1):
            cause = f"when nothing is done, {mark.unmeasured or 'its tests pass'}"
            return Unfit(cause, review.test_output if review else "")
        return None

    def _cause(self, mark: Mark, said: str, output: str) -> str:
        if not self.workspaces.network or self.start.offline:
            for printed, cause in ((output, "its tests need the network"), (said, "its solution needs the network")):
                if _OFFLINE.search(printed):
                    return cause
        cause = f"with its solution, {mark.unmeasured or f'its tests give {mark.quality:g}'}"
        lacking = _LACKING.search(f"{said}\n{output}")
        return f"{cause}, as the workspace has no {lacking[1] or lacking[2]}" if lacking else cause

    async def _acted(self, solves: bool) -> tuple[Steps, str]:
        """The end state of an agent that runs the solution, or does nothing, and what that printed."""
        steps, said = [], ""
        async with self.workspaces.open(self.start) as workspace:
            await workspace.changes()
            for step, key in zip(self.start.steps, self.key.steps, strict=True):
                await workspace.begin(step)
                if solves and key.solution:
                    variables, solution = (
                        self.workspaces.filled_in(key.solution_variables),
                        self.hidden.read(key.solution),
                    )
                    seconds = max(step.seconds or 0, _LEAST_SOLVING_SECONDS)
                    ran = await run_hidden(workspace, solution, "/solution/solve.sh", variables, None, seconds)
                    await workspace.shell("rm -rf /solution /oracle")
                    said += ran.output
                steps.append((await workspace.changes(), None))
        return steps, said

    async def _tested(self, steps: Steps) -> tuple[EndStateResult, str]:
        """The last step's tests, and the diff of its changes."""
        key, (*earlier, changes), diff = self.key.steps[len(steps) - 1], [each for step in steps for each in step], ""
        async with self.workspaces.open(self.start) as workspace:
            for layer in filter(None, earlier):
                await workspace.restore(layer)
            if changes:
                diff = await diff_of(changes, workspace)
                await workspace.restore(changes)
            tests, variables = self.hidden.read(key.tests or ""), self.workspaces.filled_in(key.variables)
            try:
                return await run_tests(workspace, key, tests, variables), diff
            except ChangesTooLarge as error:
                return EndStateResult(None, "", str(error)), diff


def _mean(steps: Sequence[Rewards]) -> Mark:
    names = dict.fromkeys(name for rewards in steps for name in rewards)
    means = {name: fmean(rewards[name] for rewards in steps if name in rewards) for name in names}
    return checked(Mark(means[MAIN], scores=further_scores(means)))
