"""A trial's context as a user's code sees it: from another thread, and with a line to the gateway."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from ipm.core.caps import CapReached
from ipm.core.endings import CannotRun, Unserved
from ipm.core.messages import Reply, Request
from ipm.core.provider import StreamEvent
from ipm.core.rung import Configuration
from ipm.engine.agent_host.hosting import Host, StartAgain
from ipm.engine.agent_host.users_loop import Visit
from ipm.engine.trial.context import TrialContext
from ipm.engine.trial.effects import CallLost, Effects
from ipm.experiment.settings import Settings

if TYPE_CHECKING:
    from ipm.models.gateway.clients import Access
    from ipm.models.gateway.line import Asked

_LATE_SECONDS = 0.1  # slows code that goes on asking after its trial has ended


class Disturbed(StartAgain):
    """A call's retries showed through to the agent, as a broken stream or a long wait."""


class HostedContext:
    """Every async member of the context is run on the engine's loop."""

    def __init__(self, context: TrialContext, settings: Settings, effects: Effects, host: Host, visit: Visit) -> None:
        self.log = ""  # is kept with the trial
        self.refused_at_cap = False
        self._context, self._settings, self._effects, self._host, self._visit = context, settings, effects, host, visit
        self._over = asyncio.Event()
        self._access: Access | None = None
        self._clients: dict[tuple[str, bool], Any] = {}
        self._has_process = False

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._context, name)
        return partial(self._await, member) if name != "gather" and inspect.iscoroutinefunction(member) else member

    def keep(self, text: str) -> None:
        if not self._over.is_set():
            self._context.keep(text)

    def openai(self, *, blocking: bool = False) -> Any:
        return self._client("openai", blocking)

    def anthropic(self, *, blocking: bool = False) -> Any:
        return self._client("anthropic", blocking)

    def in_a_thread(self) -> "BlockingContext":
        return BlockingContext(self)

    def connect(
        self, withheld: Collection[str] = (), levels: Configuration | None = None, *, ends_at_refusal: bool = False
    ) -> "Access":
        """Open this trial's line to the gateway. With `ends_at_refusal`, a refused call ends the trial at once."""
        if self._access:
            return self._access
        with self._context.off_the_clock():
            from ipm.models.gateway.line import Line

            settings = self._settings
            self._line = Line(
                partial(self._send, ends_at_refusal),
                restart_trial=lambda: self._visit.end(Disturbed("the model's stream kept breaking off")),
                unserved=lambda why: self._visit.end(Unserved(why)),
                models=(settings.model, *settings.routes),
                max_tokens=settings.max_tokens and settings.reply_limit(2),
                withheld=withheld,
                levels=levels or {},
            )
            self._access = self._host.gateway.open(self._line)
        return self._access

    @property
    def given_up(self) -> list[tuple[Request, float]]:
        """The requests to the gateway whose replies were never taken, and how long each was waited for."""
        return self._line.given_up if self._access else []

    async def wait_for_a_process(self) -> None:
        """Return when this trial may start one."""
        with self._context.off_the_clock():
            await self._await(self._take_process)

    async def close_clients(self) -> None:
        for client in self._clients.values():
            if inspect.isawaitable(closing := client.close()):
                await closing

    def leave(self) -> None:
        self._over.set()
        if self._access:
            self._host.gateway.shut(self._access)
        if self._has_process:
            self._host.processes.release()

    def submit(self, member: Callable[..., Awaitable[Any]], *arguments: Any, **keywords: Any) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(self._serve(partial(member, *arguments, **keywords)), self._host.loop)

    async def _await(self, member: Callable[..., Awaitable[Any]], /, *arguments: Any, **keywords: Any) -> Any:
        return await asyncio.wrap_future(self.submit(member, *arguments, **keywords))

    async def _serve(self, job: Callable[[], Awaitable[Any]]) -> Any:
        if self._over.is_set():
            await asyncio.sleep(_LATE_SECONDS)
            raise CapReached
        self._visit.waiting += 1
        try:
            return await job()
        finally:
            self._visit.waiting -= 1

    async def _take_process(self) -> None:
        await self._host.processes.acquire()
        if self._over.is_set() or self._effects.stopping:
            self._host.processes.release()
            self._context.fault = CallLost()
            raise CallLost
        self._has_process = True

    async def _send(
        self, ends: bool, asked: "Asked", step: int, on_event: Callable[[StreamEvent], None] | None
    ) -> Reply:
        send = partial(self._context.send, role=asked.role, step=step, asked_for=asked.model, on_event=on_event)
        try:
            if asked.model:
                self._effects.check_model_name(asked.model)
            reply: Reply = await self._serve(partial(send, asked.request))
        except Exception as error:
            self.refused_at_cap |= isinstance(error, CapReached)
            # Were it told of the error, the program might or might not print something before it is ended.
            if ends or isinstance(error, CannotRun):
                self._visit.end(error)
                await self._over.wait()
            raise
        return reply

    def _client(self, sdk: Literal["openai", "anthropic"], blocking: bool) -> Any:
        if (sdk, blocking) not in self._clients:
            with self._context.off_the_clock():  # the first trial imports the SDK
                self._clients[sdk, blocking] = self.connect().client(sdk, blocking)
        return self._clients[sdk, blocking]


class BlockingContext:
    """The same for a plain `def`, with nothing to await."""

    def __init__(self, hosted_context: HostedContext) -> None:
        self._hosted = hosted_context

    def __getattr__(self, name: str) -> Any:
        if name == "gather":
            raise AttributeError("context.gather needs `async def`; in a plain def, use threads")
        member = getattr(self._hosted, name)
        if isinstance(member, partial):
            return lambda *arguments, **keywords: self._hosted.submit(*member.args, *arguments, **keywords).result()
        return member

    def openai(self) -> Any:
        return self._hosted.openai(blocking=True)

    def anthropic(self) -> Any:
        return self._hosted.anthropic(blocking=True)
