"""Running the engine on a thread of its own, so that Ctrl-C is orderly and a notebook's event loop is no obstacle."""

import asyncio
import contextlib
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Future

from ipm.engine.run import Runner
from ipm.text import plural

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def run_to_a_stop(runner: Runner) -> str | None:
    """The first Ctrl-C waits for the calls in flight, which are being paid for. The second does not.

    SIGTERM and SIGHUP count as the first, however often they come: shells and `timeout` send them twice.
    """
    loop = asyncio.new_event_loop()
    outcome: Future[str | None] = Future()
    ended, stopping = threading.Event(), threading.Event()
    task = loop.create_task(runner.run())

    async def follow() -> None:
        try:
            outcome.set_result(await task)
        except BaseException as error:
            outcome.set_exception(error)

    def drop_calls() -> None:
        loop.set_exception_handler(lambda *_: None)  # each dropped call would print a traceback
        warnings.filterwarnings("ignore", "coroutine .* was never awaited")
        for each in asyncio.all_tasks(loop):
            each.cancel()

    def work() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as events:
                events.run(follow())
        finally:
            ended.set()

    def wait() -> None:
        while not ended.wait(0.1):  # an untimed wait cannot be interrupted on Windows
            pass

    with _as_ctrl_c(stopping):
        try:
            threading.Thread(target=work, name="ipm-engine", daemon=True).start()
            wait()
        except KeyboardInterrupt:
            stopping.set()
            try:
                with contextlib.suppress(RuntimeError):  # the loop may have just closed
                    loop.call_soon_threadsafe(runner.traffic.stop, "it was interrupted")
                if in_flight := runner.traffic.in_flight:
                    with contextlib.suppress(OSError):  # the same signal may have ended a pipe's reader
                        runner.progress.notify(f"Waiting for {plural(in_flight, 'call')} in flight. Ctrl-C drops them.")
                wait()
            except KeyboardInterrupt:
                with contextlib.suppress(RuntimeError):
                    loop.call_soon_threadsafe(drop_calls)
                ended.wait(3)
            raise
    return outcome.result()


@contextlib.contextmanager
def _as_ctrl_c(stopping: threading.Event) -> Iterator[None]:
    """A signal that is ignored, as under nohup, or that the calling program handles, is left as it is."""

    def stop(*_: object) -> None:
        for output in (1, 2):
            try:
                os.write(output, b"")
            except OSError:  # the terminal has hung up
                os.dup2(os.open(os.devnull, os.O_WRONLY), output)
        if not stopping.is_set():
            stopping.set()
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _STOP_SIGNALS if in_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
