"""An event loop for users' code, on a thread of its own, so that nothing it does can hold up a call."""

import asyncio
import contextlib
import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

_CLOSING_SECONDS = 3.0


@dataclass(eq=False)
class Visit:
    """One stretch of a user's code: a trial's agent, or one use of a tool."""

    seconds_left: float
    is_unwanted: Callable[[], bool] = bool  # the run is stopping
    unwanted_seconds: float = 0.0
    waiting: int = 0  # how many things it is waiting on ipm for, which is not its own time
    blocked: str | None = None  # where it held up the loop
    threads: set[int] = field(default_factory=set)
    ended: asyncio.Future[Exception] = field(default_factory=asyncio.Future)

    def end(self, why: Exception) -> None:
        if not self.ended.done():
            self.ended.set_result(why)


current_visit: ContextVar[Visit | None] = ContextVar("visit", default=None)


class UsersLoop:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_DaemonThreads())
        self.loop.set_task_factory(self._new_task)
        # Nobody is left to hear of an error in a task that an agent left behind.
        self.loop.set_exception_handler(lambda *_: None)
        self.abandoned = False
        self._visits: WeakKeyDictionary[asyncio.Task[Any], Visit] = WeakKeyDictionary()
        self._answered, self._closing = True, False
        self._thread = threading.Thread(target=self._run, name="ipm-agents", daemon=True)
        self._thread.start()

    def blocker(self) -> Visit | None:
        """The visit that has blocked the loop since this was last called, if any has."""
        if self._answered:
            self._answered = False
            self.loop.call_soon_threadsafe(setattr, self, "_answered", True)
            return None
        task = asyncio.current_task(self.loop)
        return self._visits.get(task) if task else None

    def frame(self) -> FrameType | None:
        return sys._current_frames().get(self._thread.ident or 0)

    def close(self) -> None:
        self._closing = True
        self.loop.call_soon_threadsafe(self.loop.stop)
        if self.abandoned:
            interrupt(self._thread.ident or 0)
        else:
            self._thread.join(_CLOSING_SECONDS)

    def _new_task(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
        task: asyncio.Task[Any] = asyncio.Task(coroutine, loop=loop, **options)
        if visit := current_visit.get():
            self._visits[task] = visit
        return task

    def _run(self) -> None:
        asyncio.set_event_loop(self.loop)
        while not self._closing:
            with contextlib.suppress(SystemExit, KeyboardInterrupt):  # these pass out of a task, and stop its loop
                self.loop.run_forever()
        for task in (left := asyncio.all_tasks(self.loop)):
            task.cancel()
        with contextlib.suppress(BaseException):
            self.loop.call_soon(self.loop.stop)  # takes up the stop that `close` posted, if it is still to come
            self.loop.run_forever()
            self.loop.run_until_complete(asyncio.wait(left, timeout=_CLOSING_SECONDS))
        self.loop.close()


class _DaemonThreads(ThreadPoolExecutor):
    """A thread for each job. A pool's own threads would keep Python from exiting if a job never returned."""

    def submit(self, job: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        result: Future[Any] = Future()
        threads = visit.threads if (visit := current_visit.get()) else set()

        def work() -> None:
            try:
                threads.add(threading.get_ident())
                try:
                    value = job(*arguments, **keywords)
                finally:
                    threads.discard(threading.get_ident())
                result.set_result(value)
            except BaseException as error:
                result.set_exception(error)

        result.set_running_or_notify_cancel()
        threading.Thread(target=work, name="ipm-agent", daemon=True).start()
        return result


def interrupt(thread: int) -> None:
    """Raise SystemExit in a thread when it next runs Python. It is the only way to end a busy loop."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(SystemExit))
