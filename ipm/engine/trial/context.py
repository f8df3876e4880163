"""The context that one trial's agent is given."""

import asyncio
import json
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from types import GenericAlias
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec

from ipm.agents.lineup import Rung
from ipm.core.agent import ToolOffer
from ipm.core.asking import opening_messages
from ipm.core.caps import CapReached
from ipm.core.messages import Message, Reply, Request, ToolCall, ToolSpec
from ipm.core.provider import Call, StreamEvent
from ipm.core.tool import Tool, ToolResult, is_pure
from ipm.core.trace import Trace
from ipm.engine.trial.allowance import Allowance
from ipm.engine.trial.effects import Effects, Work
from ipm.engine.trial.plays import Plays
from ipm.engine.trial.sharing import R, SharedCalls, all_to_their_end, call_key, digest
from ipm.engine.trial.stopwatch import Stopwatch
from ipm.store.records import CallRecord, ToolRecord
from ipm.store.run import RunInfo
from ipm.tasks.statement import Content
from ipm.tasks.workspace import EndState

if TYPE_CHECKING:
    from ipm.workspaces.coding.workspace import Workspace

T = TypeVar("T")


@dataclass(slots=True)
class Branch:
    """The seconds of calls that had to follow one another. They come from the journal, so a replay agrees."""

    seconds: float = 0.0


_branch: ContextVar[tuple["TrialContext", Branch] | None] = ContextVar("branch", default=None)


class TrialContext:
    def __init__(self, info: RunInfo, work: Work, rung: Rung, shared: SharedCalls, effects: Effects) -> None:
        self._offered = {tool.spec.name: tool for tool in rung.tools if tool.spec.name in info.treatment.tools}
        self._allowance = Allowance(rung.caps)
        self.parts, self.levels = rung.parts, dict(rung.levels)
        self.trial = digest(work.unit, rung.name)  # names it, the same in every run
        self._tasks_own = info.treatment.brought_by(work.task) if rung.tools or rung.plugin else ()
        self.tools = (*(tool.spec for tool in self._offered.values()), *self._tasks_own)
        self.plays = Plays(work.task)
        self.config = info.settings.scaffold
        self.native_tools = info.treatment.protocol == "native"
        self.checks_itself = info.settings.verifier_model is None
        self.votes_by_sampling = info.settings.sample_temperature is not None
        self.limited, self.has_tool_calls_left = self._allowance.limited, self._allowance.has_tool_calls_left
        self.trace = Trace()
        self.kept = ""
        self.used: list[CallRecord | ToolRecord] = []
        self.given_up: list[tuple[Request, float]] = []  # the calls that the agent stopped waiting for, and when
        self.critical_path = Branch()
        self.stopwatch = Stopwatch()
        self._is_timed = not info.synthetic  # until a reply comes that this trial did not have to wait for
        self.fault: Exception | None = None  # remembered here, since an agent might catch it
        self._info, self._work, self._rung, self._shared, self._effects = info, work, rung, shared, effects
        self._scope = (work.task.id, work.variant, work.repeat, None if info.settings.share else rung.name)
        self._occurrences: Counter[str] = Counter()
        self._awaited: list[str] = []
        self._closed = False
        self.workspace: Workspace | None = None
        self.end_state: EndState = ()
        self._earlier_seconds = 0.0  # of the steps before this one

    async def ask(
        self,
        prompt: Content | list[Message],
        *,
        role: str = "answer",
        sample: int = 0,
        step: int = 0,
        think: bool = False,
        tools: bool | Sequence[ToolOffer] = False,
        sampled: bool = False,
        system: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        stop: str | Sequence[str] = (),
        response_format: Mapping[str, Any] | None = None,
    ) -> Reply:
        settings = self._info.settings
        if sampled and not self.votes_by_sampling:
            raise ValueError("sampled=True needs --sample-temperature")
        if temperature is None:
            temperature = settings.sample_temperature if sampled else 0.0 if settings.temperature == 0 else None
        messages = (
            tuple(prompt) if isinstance(prompt, list) else (*opening_messages(self._work.task), Message("user", prompt))
        )
        request = Request(
            messages=(Message("system", system), *messages) if system else messages,
            max_tokens=max_tokens or settings.reply_limit(2 if think else 1),
            open_ended=not (max_tokens or settings.max_tokens),
            temperature=temperature,
            seed=self.seed(role, sample, step) if temperature else None,
            tools=self._listed(tools),
            stop=(stop,) if isinstance(stop, str) else tuple(stop),
            response_format=None if response_format is None else dict(response_format),
        )
        return await self._send(
            request, Call(self._work.task, role, self._work.repeat, sample, step, think, bool(tools))
        )

    async def send(
        self,
        request: Request,
        *,
        role: str = "answer",
        sample: int = 0,
        step: int = 0,
        asked_for: str | None = None,
        on_event: Callable[[StreamEvent], None] | None = None,
    ) -> Reply:
        work, tools = self._work, bool(request.tools)
        call = Call(work.task, role, work.repeat, sample, step, tools=tools, asked_for=asked_for, on_event=on_event)
        return await self._send(request, call)

    async def use_tool(
        self, name: str, arguments: Mapping[str, Any] | str, *, role: str = "answer", sample: int = 0, step: int = 0
    ) -> ToolResult:
        call = Call(self._work.task, role, self._work.repeat, sample, step)
        written = arguments if isinstance(arguments, str) else json.dumps(dict(arguments))
        tool_call = self._checked(ToolCall("", name, written), call)
        self._allowance.take_tool_call(role, sample)
        if self._tasks_own and name not in self._offered:
            record = await self._play(tool_call, call)
        else:
            pure = name not in self._offered or is_pure(self._offered[name])
            key, work = self._tool_key(call, pure, tool_call, *filter(None, [self._rung.tools_hash]))
            record = await self._use(key, partial(self._effects.call_tool, key, work, tool_call, call, self._offered))
        self.trace.tools_offered = True
        self.trace.tool_failures += record.failed
        return ToolResult(record.output, record.failed, record.malformed, record.used, record.adds)

    async def gather(self, *branches: Awaitable[T]) -> list[T]:
        paths = [Branch() for _ in branches]

        async def follow(branch: Awaitable[T], path: Branch) -> T:
            _branch.set((self, path))
            return await branch

        try:
            return await all_to_their_end(map(follow, branches, paths))
        finally:
            self._path().seconds += max((path.seconds for path in paths), default=0)

    def keep(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"an answer must be text, not {type(text).__name__}")
        self.kept = text.encode(errors="replace").decode()

    def explain(self, trace: Trace) -> None:
        trace.tools_offered, trace.tool_failures = self.trace.tools_offered, self.trace.tool_failures
        self.trace = trace
        self.kept = next(draft.text for draft in trace.drafts if draft.fate == "selected")

    def off_the_clock(self) -> AbstractContextManager[object]:
        """Mark a stretch of time as ipm's own, such as making a workspace. `wall_seconds` leaves it out."""
        return self.stopwatch.waiting(0.0)

    @property
    def wall_seconds(self) -> float | None:
        return round(self._earlier_seconds + self.stopwatch.stop(), 6) if self._is_timed else None

    def seed(self, *purpose: object) -> int:
        return int(digest(self._work.task.id, self._work.repeat, purpose)[:7], 16)

    def begin_step(self, workspace: "Workspace") -> None:
        """The agent is about to be run in this workspace, perhaps not for the first time."""
        from ipm.agents.coding.shell import SHELL, Shell

        self._earlier_seconds += self.stopwatch.stop() if self.workspace else 0
        self.workspace, self.stopwatch, self._closed = workspace, Stopwatch(), False
        if SHELL in self._offered:
            self._offered[SHELL] = Shell(workspace)

    async def close(self) -> None:
        """Charge the calls that the agent began and did not wait for, and allow no more."""
        self._closed = True
        for key in list(self._awaited):
            self._charge(key, await self._shared.join(key))

    @property
    def was_kept_waiting(self) -> bool:
        """Whether the agent gave up on a call that would have been in time, but for ipm's queueing and retries."""
        calls = [record for record in self.used if isinstance(record, CallRecord)] if self.given_up else []
        return any(
            call.request == request and (call.seconds or 0) < waited
            for request, waited in self.given_up
            for call in calls
        )

    def _listed(self, tools: bool | Sequence[ToolOffer]) -> tuple[ToolSpec, ...]:
        if isinstance(tools, Sequence):
            return tuple(map(_spec_of, tools))
        return self.tools if tools and self.native_tools else ()

    async def _send(self, request: Request, call: Call) -> Reply:
        if self._rung.plugin:
            request = self._shared.messages.shared(self._checked(request, call))
        self._allowance.take_call(call.role, call.sample)
        self.trace.tools_offered |= call.tools and not request.wire  # ipm never sees a program use its own
        key = self._key(call, *self._info.keyed(call.role, request))
        started = time.monotonic()
        try:
            record = await self._use(key, lambda: self._effects.call_model(key, self._work, request, call))
        except asyncio.CancelledError:
            self.given_up.append((request, time.monotonic() - started))
            raise
        return record.reply

    async def _play(self, tool_call: ToolCall, call: Call) -> ToolRecord:
        """Call one of the task's own tools. The result depends on their hidden state, and on the earlier calls."""
        task, play, users_code = self._work.task, self.plays.of(call.role, call.sample), self._info.hashes.environment
        assert task.environment
        source = (task.prompt, task.environment.model_dump(), users_code)
        async with play.turn:
            key, work = self._tool_key(call, users_code is None, tool_call, source, play.history)

            def send(own: Mapping[str, Tool]) -> Awaitable[ToolRecord]:
                return self._effects.call_tool(key, work, tool_call, call, {**self._offered, **own})

            make = partial(play.make, tuple(play.steps), self._effects.opener(task), send, key in work.reusable)
            play.steps.append(await self._use(key, make))
            return play.steps[-1]

    def _checked(self, value: T, call: Call) -> T:
        """Refuse what a user's code passed with the wrong types, before it can spoil the journal."""
        if self._rung.plugin is None:
            return value
        if call.role == "preflight":
            raise ValueError('the role "preflight" is taken; choose another')
        shape = GenericAlias(tuple, (type(value), str, int, int))
        written = msgspec.json.encode((value, call.role, call.sample, call.step))
        return cast(T, msgspec.json.decode(written, type=shape)[0])

    def _charge(self, key: str, record: CallRecord | ToolRecord) -> None:
        if key in self._awaited:
            self._awaited.remove(key)
            self.used.append(record)

    def _tool_key(self, call: Call, pure: bool, *use: object) -> tuple[str, Work]:
        """Unless a tool is pure, its result is this trial's alone: no other rung or earlier run can supply it."""
        if self.workspace and not pure:  # nor can the journal, since its effects went with the earlier workspace
            use = (*use, secrets.token_hex())
        if pure or self._info.key_version < 3:
            return self._key(call, *use), self._work
        return self._key(call, *use, self._rung.name), replace(self._work, reusable={})

    def _key(self, call: Call, *request: object) -> str:
        purpose = (call.role, call.sample, call.step)
        key = call_key(self._scope, purpose, request)
        earlier = self._occurrences[key]
        self._occurrences[key] += 1
        return call_key(self._scope, purpose, request, earlier) if earlier else key

    async def _use(self, key: str, make: Callable[[], Coroutine[Any, Any, R]]) -> R:
        if self._closed:
            raise CapReached
        self._awaited.append(key)
        self._is_timed &= not self._shared.has(key)
        try:
            with self.stopwatch.waiting() as wait:
                record = await self._shared.get(key, make)
                wait.seconds = record.seconds
        except Exception as error:
            self.fault = error
            raise
        is_reused = record.reused if isinstance(record, CallRecord) else record is self._work.reusable.get(key)
        self._is_timed &= record.seconds is not None and not is_reused
        self._charge(key, record)
        self._path().seconds += record.seconds or 0
        return record

    def _path(self) -> Branch:
        current = _branch.get()
        return current[1] if current and current[0] is self else self.critical_path


def _spec_of(offer: ToolOffer) -> ToolSpec:
    if isinstance(offer, ToolSpec):
        return offer
    if not isinstance(offer, Mapping):
        return offer.spec
    defined = offer.get("function", offer)
    schema = defined.get("parameters") or defined.get("input_schema") or {"type": "object", "properties": {}}
    return ToolSpec(defined["name"], defined.get("description", ""), schema)
