"""Effects for a real run: calls go to providers and tools, and everything goes to the journal."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import msgspec

from ipm.core.endings import CannotRun
from ipm.core.environment import Environment
from ipm.core.messages import Request, ToolCall
from ipm.core.provider import Call, SetupFault
from ipm.core.tool import AnyTool
from ipm.engine.sending.dispatch import Dispatcher, RetriesSpent, refuse_leaks
from ipm.engine.sending.models import Models
from ipm.engine.trial.effects import CallLost, Work
from ipm.engine.trial.environments import Environments
from ipm.engine.trial.sharing import content_key
from ipm.engine.trial.toolbox import Toolbox
from ipm.models.providers.overriding import refuse_overriding
from ipm.redaction import without_quotations
from ipm.store.records import CallRecord, JournalRecord, ToolRecord, TrialRecord
from ipm.store.run import RunInfo
from ipm.tasks.task import Task
from ipm.workspaces.base import SandboxFault

LOSSES_BEFORE_STOPPING = 5  # tasks in a row, with no reply between them


@dataclass
class LiveEffects:
    models: Models
    dispatcher: Dispatcher
    toolbox: Toolbox
    record: Callable[[JournalRecord], None]
    info: RunInfo
    environments: Environments = field(default_factory=Environments)
    asked_for: str | None = None  # the one model name that the agent may use for --model
    last_loss: Exception | None = None
    _tasks_lost: set[str] = field(default_factory=set)

    @property
    def stopping(self) -> bool:
        return bool(self.dispatcher.traffic.stop_reason)

    def check_model_name(self, name: str) -> None:
        self.asked_for = self.asked_for or name
        if name != self.asked_for:
            model, (one, other) = self.info.settings.model, sorted([self.asked_for, name])
            raise CannotRun(
                f"the agent asks for two models, {one} and {other}, and both would go to {model}; start a run that "
                f"adds --route {shlex.quote(f'{name}=PROVIDER/NAME')}, with {model} there if you mean that"
            )

    def note_loss(self, loss: Exception) -> None:
        self.last_loss = loss

    async def call_model(self, key: str, work: Work, request: Request, call: Call) -> CallRecord:
        earlier = work.reusable and (
            work.reusable.get(key) or work.reusable.pop(content_key(call.role, call.sample, call.step, request), None)
        )
        if isinstance(earlier, CallRecord):
            self.record(earlier := msgspec.structs.replace(earlier, key=key, asked_for=call.asked_for))
            return earlier
        model = self.models.for_role(call.role)
        if model.params:
            refuse_overriding(request, model.params)
        try:
            record = await self.dispatcher.send(model, key, request, call, work.variant, work.number)
        except (SetupFault, RetriesSpent) as fault:
            # The preflight passed, so the fault may lie with this one request, and other tasks can go on.
            told = without_quotations(str(fault)) if self.info.pack.sealed else fault
            self.last_loss = (SetupFault if isinstance(fault, SetupFault) else RetriesSpent)(f"{work.task.id}: {told}")
            self._tasks_lost.add(work.task.id)
            if len(self._tasks_lost) >= LOSSES_BEFORE_STOPPING:
                self.dispatcher.traffic.stop(str(fault))
            raise CallLost(str(fault)) from None
        self._tasks_lost.clear()
        return record

    async def call_tool(
        self, key: str, work: Work, tool_call: ToolCall, call: Call, offered: Mapping[str, AnyTool]
    ) -> ToolRecord:
        refuse_leaks(tool_call, call)
        if isinstance(earlier := work.reusable.get(key), ToolRecord):
            self.record(earlier)
            return earlier
        try:
            result, seconds = await self.toolbox.run(tool_call, offered)
        except SandboxFault as fault:
            self.last_loss = fault
            raise CallLost from None
        record = ToolRecord(
            key=key,
            task=work.task.id,
            variant=work.variant,
            repeat=work.repeat,
            role=call.role,
            sample=call.sample,
            step=call.step,
            call=tool_call,
            seconds=round(seconds, 6),
            **msgspec.structs.asdict(result),
        )
        self.record(record)
        return record

    def opener(self, task: Task) -> Callable[[], Environment] | None:
        return self.environments.opener(task)

    def begin_trial(self) -> None:
        if self.info.settings.isolate and self.dispatcher.meter:
            self.dispatcher.meter.reset_peak()

    def finish_trial(self, trial: TrialRecord) -> None:
        if self.info.settings.isolate and self.dispatcher.meter:
            cost = msgspec.structs.replace(trial.cost, peak_memory_bytes=self.dispatcher.meter.peak_memory())
            trial = msgspec.structs.replace(trial, cost=cost)
        self.record(trial)
