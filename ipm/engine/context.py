"""The context that one trial's scaffold is given."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from types import GenericAlias
from typing import Any, TypeVar, cast

import msgspec

from ipm.agents.rungs import Rung
from ipm.core.agent import CapReached, ToolResult
from ipm.core.messages import Message, Reply, Request, ToolCall
from ipm.core.provider import Call
from ipm.core.trace import Trace
from ipm.engine.caps import Allowance
from ipm.engine.effects import Effects, Method, Work
from ipm.engine.sharing import R, SharedCalls, all_to_their_end, call_key, digest
from ipm.engine.toolbox import TOOLS
from ipm.store.records import CallRecord, ToolRecord
from ipm.tasks.statement import Content

T = TypeVar("T")


@dataclass(slots=True)
class Branch:
    """Seconds of calls that had to follow one another. They come from the journal, so a replay gives the same."""

    seconds: float = 0.0


_branch: ContextVar[tuple["TrialContext", Branch] | None] = ContextVar("branch", default=None)


class TrialContext:
    def __init__(self, method: Method, work: Work, rung: Rung, shared: SharedCalls, effects: Effects) -> None:
        self.config = method.settings.scaffold
        self.tools = tuple(TOOLS[name] for name in method.treatment.tools)
        self.native_tools = method.treatment.protocol == "native"
        self.votes_by_sampling = method.settings.sample_temperature is not None
        self.trace = Trace()
        self.kept = ""
        self.used: list[CallRecord | ToolRecord] = []
        self.critical_path = Branch()
        self.fault: Exception | None = None  # remembered here, since a scaffold might catch it
        self._method, self._work, self._shared, self._effects = method, work, shared, effects
        self._allowance = Allowance(rung.components, self.config)
        self._scope = (work.task.id, work.variant, work.repeat, None if method.settings.share else rung.name)
        self._custom = rung.custom is not None
        self._occurrences: Counter[str] = Counter()
        self._awaited: list[str] = []
        self._closed = False

    async def ask(
        self,
        prompt: Content | list[Message],
        *,
        role: str = "answer",
        sample: int = 0,
        step: int = 0,
        think: bool = False,
        tools: bool = False,
        sampled: bool = False,
    ) -> Reply:
        settings = self._method.settings
        if sampled and not self.votes_by_sampling:
            raise ValueError("sampled=True needs --sample-temperature")
        request = Request(
            messages=tuple(prompt) if isinstance(prompt, list) else (Message("user", prompt),),
            max_tokens=settings.max_tokens * (2 if think else 1),
            temperature=settings.sample_temperature if sampled else 0.0 if settings.temperature == 0 else None,
            seed=self.seed(role, sample, step) if sampled else None,
            tools=self.tools if tools and self.native_tools else (),
        )
        if self._custom:
            request = _readable_again(request, role, sample, step)
        self._allowance.take_call(role, sample)
        self.trace.tools_offered |= bool(tools)
        call = Call(self._work.task, role, self._work.repeat, sample, step, think, tools)
        key = self._key(call, self._method.model_for(role), settings.params, request)
        record = await self._use(key, lambda: self._effects.call_model(key, self._work, request, call))
        return record.reply

    async def use_tool(
        self, name: str, arguments: Mapping[str, Any] | str, *, role: str = "answer", sample: int = 0, step: int = 0
    ) -> ToolResult:
        tool_call = ToolCall("", name, arguments if isinstance(arguments, str) else json.dumps(dict(arguments)))
        if self._custom:
            tool_call = _readable_again(tool_call, role, sample, step)
        self._allowance.take_tool_call(role, sample)
        call = Call(self._work.task, role, self._work.repeat, sample, step)
        key = self._key(call, tool_call)
        record = await self._use(key, lambda: self._effects.call_tool(key, self._work, tool_call, call))
        self.trace.tools_offered = True
        self.trace.tool_failures += record.failed
        return ToolResult(record.output, record.failed, record.malformed)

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

    def has_tool_calls_left(self, role: str, sample: int) -> bool:
        return self._allowance.has_tool_calls_left(role, sample)

    def seed(self, *purpose: object) -> int:
        return int(digest(self._work.task.id, self._work.repeat, purpose)[:7], 16)

    async def close(self) -> None:
        """Charge the calls that the scaffold began and did not wait for, and allow no more."""
        self._closed = True
        for key in list(self._awaited):
            self._charge(key, await self._shared.join(key))

    def _charge(self, key: str, record: CallRecord | ToolRecord) -> None:
        if key in self._awaited:
            self._awaited.remove(key)
            self.used.append(record)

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
        try:
            record = await self._shared.get(key, make)
        except Exception as error:
            self.fault = error
            raise
        self._charge(key, record)
        self._path().seconds += record.seconds or 0
        return record

    def _path(self) -> Branch:
        current = _branch.get()
        return current[1] if current and current[0] is self else self.critical_path


def _readable_again(value: T, role: str, sample: int, step: int) -> T:
    """Refuse what a custom scaffold passed with the wrong types, before it can spoil the journal."""
    if role == "preflight":
        raise ValueError('the role "preflight" is taken; choose another')
    shape = GenericAlias(tuple, (type(value), str, int, int))
    return cast(T, msgspec.json.decode(msgspec.json.encode((value, role, sample, step)), type=shape)[0])
