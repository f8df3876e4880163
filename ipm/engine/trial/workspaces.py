"""A trial of a task that changes files: a new workspace, the agent once for each step, and what it left there."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from ipm.agents.coding.program import WorkspaceProgram
from ipm.agents.lineup import Rung
from ipm.core.endings import CannotRun
from ipm.engine.agent_host.users_code import TrialEnding
from ipm.engine.sending.traffic import Traffic
from ipm.engine.trial.context import TrialContext
from ipm.engine.trial.effects import CallLost
from ipm.tasks.task import Task
from ipm.tasks.workspace import StepEnd, TaskWorkspace
from ipm.workspaces.base import WorkspaceFault
from ipm.workspaces.coding.layers import Layers
from ipm.workspaces.coding.opening import Workspaces
from ipm.workspaces.coding.workspace import ChangesTooLarge, Workspace

RunAgent = Callable[[Task, float | None], Awaitable[TrialEnding]]  # on one step, with its time limit

# Otherwise `git diff` would show the agent each part that is switched off.
_INTO_THE_COMMIT = (
    'cd "$1" && ! command -v git >/dev/null || { export GIT_COMMITTER_DATE="2000-01-01T00:00:00Z"; '
    "git add --all && git commit --quiet --amend --no-edit --allow-empty; }"
)


class WorkspaceTrials:
    def __init__(
        self, workspaces: Workspaces, kept_in: Path, overlay: bytes | None, at_once: int, traffic: Traffic
    ) -> None:
        self.workspaces, self.end_states, self.overlay = workspaces, Layers(kept_in), overlay
        self._turns, self._traffic = asyncio.Semaphore(at_once), traffic

    async def check(self, rung: Rung, task: Task) -> None:
        """Raises CannotRun."""
        assert task.workspace
        if why := await asyncio.to_thread(self.workspaces.unfit, task.workspace):
            raise CannotRun(f"{task.id} cannot run here: {why}")
        await self._image_for(rung, task.workspace)

    async def run(self, rung: Rung, task: Task, context: TrialContext, run_agent: RunAgent) -> TrialEnding:
        """Raises WorkspaceFault, and what `run_agent` does."""
        assert task.workspace
        async with self._turns:
            if self._traffic.stop_reason:
                raise CallLost
            try:
                image = await self._image_for(rung, task.workspace)
                shown = rung.agent.shown if isinstance(rung.agent, WorkspaceProgram) and not image else None
                async with self.workspaces.open(task.workspace, shown, image) as workspace:
                    return await self._steps(workspace, rung, task, context, run_agent)
            except WorkspaceFault:
                await context.close()
                raise
            except ChangesTooLarge as error:
                return TrialEnding(unserved=str(error))

    async def _image_for(self, rung: Rung, task: TaskWorkspace) -> str | None:
        return await rung.agent.image_for(self.workspaces, task) if isinstance(rung.agent, WorkspaceProgram) else None

    async def _steps(
        self, workspace: Workspace, rung: Rung, task: Task, context: TrialContext, run_agent: RunAgent
    ) -> TrialEnding:
        endings: list[TrialEnding] = []
        await workspace.changes()
        for step in workspace.task.steps:
            if self.overlay and not endings:
                await workspace.lay(self.overlay, workspace.folder, workspace.user)
            await workspace.begin(step)
            if isinstance(rung.agent, WorkspaceProgram) and not endings:
                await rung.agent.move_in(workspace, rung.levels)
            if workspace.task.has_one_commit and (self.overlay or rung.info.off):
                await workspace.shell(_INTO_THE_COMMIT, workspace.folder)
            given = await self._kept(workspace)
            context.begin_step(workspace)
            ending = await run_agent(task.model_copy(update={"prompt": step.prompt or task.prompt}), step.seconds)
            if ending.unserved:
                return ending
            await workspace.stop_everything()
            context.end_state += (StepEnd(given, await self._kept(workspace)),)
            endings.append(ending)
        ending = next((each for each in endings if each.error or each.limit), endings[-1])
        if not (ending.error or ending.limit or context.used or any(end.changes for end in context.end_state)):
            return replace(ending, error="it made no call and changed no file")
        return ending

    async def _kept(self, workspace: Workspace) -> str | None:
        layer = await workspace.changes()
        return self.end_states.add(layer) if layer else None
