"""The seam between a unit of work and the world. A run sends and journals; a replay only looks up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from ipm.core.environment import Environment
from ipm.core.messages import Request, ToolCall
from ipm.core.provider import Call
from ipm.core.rung import RungInfo
from ipm.core.tool import AnyTool
from ipm.store.records import CallRecord, ToolRecord, TrialRecord, Unit
from ipm.tasks.task import Task


class CallLost(Exception):
    """A call was not made, or never returned. Its trials stay pending."""


@dataclass(frozen=True, slots=True)
class Work:
    """The unit of work: one task and repeat, on every rung."""

    number: int  # its place in the run; earlier units are served first
    task: Task  # as posed
    variant: str
    repeat: int
    rungs: tuple[RungInfo, ...]  # those that it has still to run
    recorded: dict[str, CallRecord | ToolRecord] = field(default_factory=dict)  # calls that it has, by key
    reusable: dict[str, CallRecord | ToolRecord] = field(default_factory=dict)  # the calls that an earlier run offers

    @property
    def unit(self) -> Unit:
        return self.task.id, self.variant, self.repeat


class Effects(Protocol):
    @property
    def stopping(self) -> bool:
        """Whether no new call would be sent."""

    def check_model_name(self, name: str) -> None:
        """Stop the run if the agent has used another name for --model. Raises CannotRun."""

    def note_loss(self, loss: Exception) -> None:
        """Keep the reason that a trial was left pending."""

    async def call_model(self, key: str, work: Work, request: Request, call: Call) -> CallRecord:
        """Raises CallLost."""

    async def call_tool(
        self, key: str, work: Work, tool_call: ToolCall, call: Call, offered: Mapping[str, AnyTool]
    ) -> ToolRecord:
        """Raises CallLost."""

    def opener(self, task: Task) -> Callable[[], Environment] | None:
        """What starts a play of the task's own tools. None where no tool is run."""

    def begin_trial(self) -> None: ...

    def finish_trial(self, trial: TrialRecord) -> None: ...
