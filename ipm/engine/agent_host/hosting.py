"""Running users' code beside the engine, and holding it to its time limit."""

import asyncio
import contextlib
import os
import sysconfig
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from contextvars import Context, copy_context
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, ClassVar

from ipm.core.endings import TIME_LIMIT, Stopped
from ipm.engine.agent_host.users_loop import UsersLoop, Visit, current_visit, interrupt
from ipm.engine.trial.effects import CallLost

if TYPE_CHECKING:
    from ipm.models.gateway.server import Gateway

PACKAGE = Path(__file__).resolve().parent.parent

_LIBRARIES = (f"{PACKAGE}{os.sep}", sysconfig.get_path("stdlib"), "<")
_TICK_SECONDS = 0.05
_BLOCKED_TICKS = 3
_GRACE_SECONDS = 5.0  # for code to end, once it is cancelled or the run is stopping

Result = tuple[Any, BaseException | None]


class StartAgain(Exception):
    """The visit was cut short through no fault of its own. Its calls so far will be replayed."""


class Host:
    """There is one for each engine's event loop. It ends when that loop's tasks are cancelled."""

    _hosts: ClassVar[dict[asyncio.AbstractEventLoop, "Host"]] = {}

    @classmethod
    def here(cls, processes: int) -> "Host":
        loop = asyncio.get_running_loop()
        if loop not in cls._hosts:
            cls._hosts[loop] = cls(loop, processes)
        return cls._hosts[loop]

    def __init__(self, loop: asyncio.AbstractEventLoop, processes: int) -> None:
        self.loop = loop
        self.processes = asyncio.Semaphore(processes)
        self._users = UsersLoop()
        self._visits: set[Visit] = set()
        self._gateway: Gateway | None = None
        self._opening = threading.Lock()
        self._watching = loop.create_task(self._watch(), context=Context())
        self._watching.add_done_callback(self._close)

    @property
    def gateway(self) -> "Gateway":
        from ipm.models.gateway.server import Gateway

        with self._opening:
            self._gateway = self._gateway or Gateway(self.loop)
            return self._gateway

    async def run(self, visit: Visit, code: Callable[[], Awaitable[Any]]) -> Result:
        """Return what the code returned or raised.

        If the visit was ended first, the error is the reason for that, with the code's own error as its cause.
        """
        users, done = self._users, self.loop.create_future()

        async def work() -> Result:
            try:
                return await code(), None
            except BaseException as error:
                return None, error

        def tell(future: Any) -> None:
            result = (None, asyncio.CancelledError()) if future.cancelled() else future.result()
            with contextlib.suppress(RuntimeError):  # the run may be over
                self.loop.call_soon_threadsafe(done.set_result, result)

        def begin() -> None:
            tasks.append(users.loop.create_task(work()))
            tasks[0].add_done_callback(tell)

        tasks: list[asyncio.Task[Result]] = []
        context = copy_context()
        context.run(current_visit.set, visit)
        users.loop.call_soon_threadsafe(begin, context=context)
        self._visits.add(visit)
        try:
            await asyncio.wait([done, visit.ended], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._visits.discard(visit)
            if not done.done():
                with contextlib.suppress(RuntimeError):
                    users.loop.call_soon_threadsafe(lambda: tasks[0].cancel())
                for thread in list(visit.threads):
                    interrupt(thread)
        if not visit.ended.done():
            returned: Result = done.result()
            return returned
        await asyncio.wait([done], timeout=0 if users.abandoned else _GRACE_SECONDS)
        why = visit.ended.result()
        why.__cause__ = done.result()[1] if done.done() else None
        return None, why

    async def _watch(self) -> None:
        seen: FrameType | None = None
        ticks = 0
        while True:
            before = time.monotonic()
            await asyncio.sleep(_TICK_SECONDS)
            # A longer gap means that the machine was suspended.
            passed = min(time.monotonic() - before, 10 * _TICK_SECONDS)
            blocker = self._users.blocker()
            frame = self._users.frame() if blocker else None
            seen, ticks = frame, ticks + 1 if frame and frame is seen else 0
            if blocker and frame and ticks >= _BLOCKED_TICKS:
                blocker.blocked = blocker.blocked or _place(frame)
            for visit in [blocker] if blocker else [each for each in self._visits if not each.waiting]:
                visit.seconds_left -= passed
                visit.unwanted_seconds += passed * visit.is_unwanted()
                if visit.seconds_left < 0:
                    visit.end(Stopped(TIME_LIMIT))
                elif visit.unwanted_seconds > _GRACE_SECONDS:
                    visit.end(CallLost())
            if blocker and (blocker.seconds_left < 0 or blocker.unwanted_seconds > _GRACE_SECONDS):
                self._abandon_loop()

    def _abandon_loop(self) -> None:
        self._users.abandoned = True
        self._users.close()
        self._users = UsersLoop()
        for visit in self._visits:
            visit.end(StartAgain())

    def _close(self, _: object) -> None:
        del self._hosts[self.loop]
        self._users.close()


def _place(frame: FrameType) -> str | None:
    """The user's file and line that led to this frame. None during an import, which is slow only once."""
    stack = [(each.f_code.co_filename, line) for each, line in traceback.walk_stack(frame)]
    if any("importlib" in name for name, _ in stack):
        return None
    own = ((name, line) for name, line in stack if not name.startswith(_LIBRARIES) and "site-packages" not in name)
    return next((f"{Path(name).name}, line {line}" for name, line in own), None)
