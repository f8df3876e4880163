"""One trial of a user's agent, which may crash, block, hang or never call the model."""

import math
import traceback
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from ipm.agents.lineup import Rung
from ipm.core.agent import Context
from ipm.core.caps import CapReached
from ipm.core.endings import CannotRun, Crashed, Stopped, Unserved
from ipm.core.messages import ToolSpec
from ipm.core.tool import SandboxTool, Tool, ToolResult, is_pure
from ipm.engine.agent_host.context import Disturbed, HostedContext
from ipm.engine.agent_host.hosting import PACKAGE, Host, StartAgain
from ipm.engine.agent_host.users_loop import Visit
from ipm.engine.trial.context import TrialContext
from ipm.engine.trial.effects import CallLost, Effects
from ipm.redaction import redacted_error
from ipm.store.run import RunInfo
from ipm.tasks.task import Task
from ipm.workspaces.base import WorkspaceFault

_LOG_CHARACTERS = 4000


@dataclass(frozen=True)
class TrialEnding:
    error: str | None = None
    unserved: str | None = None
    limit: str | None = None  # which one ended it, other than a cap on its calls
    log: str | None = None
    blocked: str | None = None


def hosted(rung: Rung, info: RunInfo) -> Rung:
    """The rung, with its own tools run where its agent is, and each use held to the time limit."""
    if not rung.tools_hash:
        return rung
    tools = (tool if isinstance(tool, SandboxTool) else _HostedTool(tool, info) for tool in rung.tools)
    return replace(rung, tools=tuple(tools))


async def run_users_code(
    info: RunInfo, rung: Rung, context: TrialContext, effects: Effects, task: Task, seconds: float | None = None
) -> TrialEnding:
    """Raises StartAgain, CannotRun, or the fault of one of its calls."""
    assert rung.plugin
    host, visit = _host(info), Visit(min(info.settings.time_limit, seconds or math.inf), lambda: effects.stopping)
    hosted_context = HostedContext(context, info.settings, effects, host, visit)

    async def solve() -> None:
        starting.close()
        try:
            hosted_context.keep(await rung.agent(task.model_copy(deep=True), cast(Context, hosted_context)))
        finally:
            context.stopwatch.stop()
            await hosted_context.close_clients()

    starting = ExitStack()  # other trials may hold up the loop on which this one begins
    starting.enter_context(context.off_the_clock())
    try:
        _, raised = await host.run(visit, solve)
    finally:
        context.stopwatch.stop()
        hosted_context.leave()
    if context.fault:
        raise context.fault
    await context.close()
    if isinstance(raised, StartAgain | CannotRun | CallLost | WorkspaceFault):
        raise raised
    ending = TrialEnding(log=hosted_context.log or None, blocked=visit.blocked)
    if isinstance(raised, Unserved):
        context.kept = ""
        return replace(ending, unserved=redacted_error(str(raised)))
    context.given_up += hosted_context.given_up
    if not isinstance(raised, CapReached) and context.was_kept_waiting:
        raise Disturbed("the agent kept timing out while its calls were queued or retried; lower --concurrency")
    if isinstance(raised, Stopped):
        context.trace.capped = True
        return replace(ending, limit=str(raised), log=ending.log or _traceback(raised.__cause__))
    # At a cap, an SDK raises an error of its own.
    if isinstance(raised, CapReached) or (raised and hosted_context.refused_at_cap):
        context.trace.capped = True
    elif isinstance(raised, Crashed):
        return replace(ending, error=redacted_error(str(raised)))
    elif raised:
        return replace(ending, error=rung.plugin.describe(raised), log=_traceback(raised))
    return ending


@dataclass(frozen=True)
class _HostedTool:
    tool: Tool
    info: RunInfo

    @property
    def spec(self) -> ToolSpec:
        return self.tool.spec

    @property
    def pure(self) -> bool:
        return is_pure(self.tool)

    async def run(self, arguments: str) -> ToolResult:
        seconds = self.info.settings.time_limit
        result, raised = await _host(self.info).run(Visit(seconds), lambda: self.tool.run(arguments))
        if isinstance(raised, StartAgain):
            return await self.run(arguments)
        if isinstance(raised, Stopped):
            raise TimeoutError(f"the tool gave no result in {seconds:g} s")
        if raised:
            raise raised if isinstance(raised, Exception) else RuntimeError(f"the tool raised {raised!r}")
        return cast(ToolResult, result)


def _host(info: RunInfo) -> Host:
    return Host.here(processes=info.local.operation.concurrency)


def _traceback(error: BaseException | None) -> str | None:
    """From the first frame that is not ipm's."""
    frames = error.__traceback__ if error else None
    while frames and PACKAGE in Path(frames.tb_frame.f_code.co_filename).resolve().parents:
        frames = frames.tb_next
    if not (error and frames):
        return None
    return redacted_error("".join(traceback.format_exception(type(error), error, frames)))[-_LOG_CHARACTERS:]
