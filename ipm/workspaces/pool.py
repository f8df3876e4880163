"""A pool of workers, each running one job at a time. A worker that fails is replaced and the job is run again."""

import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ipm.workspaces import wire
from ipm.workspaces.base import SandboxFault

ATTEMPTS = 3
_WALL_FACTOR, _WALL_MARGIN = 20, 30
_REPLY_MARGIN = 60
_WATCH_SECONDS, _END_SECONDS = 1, 5


class WorkerLost(Exception):
    """A worker would not start, or stopped answering."""


class PoolWorker:
    """A process that takes jobs on its input. `end` ends what it started, where killing it would not."""

    def __init__(self, command: Sequence[str], end: Callable[[], None] | None = None) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the worker)
        pipe = subprocess.PIPE
        try:  # in a session of its own, since Ctrl-C is for ipm, which then closes it
            self.process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=self._errors, start_new_session=True
            )
        except OSError as error:
            raise WorkerLost(f"a worker did not start ({error.strerror})") from None
        assert self.process.stdin and self.process.stdout
        self._input, self._output, self._end = self.process.stdin, self.process.stdout, end or self.process.kill

    def send(self, data: bytes) -> None:
        try:
            self._input.write(data)
            self._input.flush()
        except (OSError, ValueError):
            raise self._lost() from None

    def receive(self, size: int) -> bytes:
        with suppress(OSError, ValueError):
            if len(data := self._output.read(size)) == size:
                return data
        raise self._lost()

    def close(self) -> None:
        """End the worker and whatever it is running. Any thread may call this, and it wakes one that is waiting."""
        self._end()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_END_SECONDS)
        self.process.kill()
        self.process.wait()
        for stream in (self._input, self._output, self._errors):
            with suppress(OSError):
                stream.close()

    def _lost(self) -> WorkerLost:
        said = ""
        with suppress(subprocess.TimeoutExpired, OSError, ValueError):
            self.process.wait(_END_SECONDS)
            self._errors.seek(0)
            said = " ".join(self._errors.read(2**16).decode(errors="replace").split())[-200:]
        return WorkerLost(f"a worker ended ({said or f'exit code {self.process.returncode}'})")


@dataclass(frozen=True, slots=True)
class JobReply:
    lines: list[bytes]  # whole lines only
    ending: str
    seconds: float


class Pool:
    def __init__(self, start: Callable[[], PoolWorker], size: int) -> None:
        self.size = size
        self._start = start
        self._slots = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._idle: list[PoolWorker] = []
        self._busy: dict[PoolWorker, float] = {}  # with the time by which each must have replied
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="ipm-sandbox-watch", daemon=True).start()

    def run(self, job: bytes, *, each: float, total: float, paired: bool = False) -> JobReply:
        """Run a job that may use `each` seconds for a test and `total` for all of them."""
        wall = total * _WALL_FACTOR + _WALL_MARGIN
        request = wire.REQUEST.pack(len(job), paired, each, total, wall) + job
        with self._slots:
            for _ in range(ATTEMPTS):
                try:
                    return self._attempt(request, wall + _REPLY_MARGIN)
                except WorkerLost as lost:
                    problem = str(lost)
                    self._drop_idle()  # what ended this worker has probably ended them too
        raise SandboxFault(f"the sandbox failed {ATTEMPTS} times: {problem}")

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            workers, self._idle, self._busy = [*self._idle, *self._busy], [], {}
        for worker in workers:
            worker.close()

    def _watch(self) -> None:
        """End any worker that has frozen. The others keep the time limits themselves."""
        while not self._closed.wait(_WATCH_SECONDS):
            with self._lock:
                late = [worker for worker, deadline in self._busy.items() if deadline < time.monotonic()]
            for worker in late:
                self._give_back(worker, spoiled=True)

    def _attempt(self, request: bytes, patience: float) -> JobReply:
        worker, spoiled = self._take(patience), True
        try:
            worker.send(request)
            size, padded, seconds, replace = wire.REPLY.unpack(worker.receive(wire.REPLY.size))
            ending = padded.rstrip(b"\0").decode(errors="replace")
            if ending == wire.STARVED:
                raise WorkerLost("the machine is too busy to give the code its CPU time")
            if ending not in wire.ENDINGS or size > wire.REPLY_BYTES:
                raise WorkerLost("a worker's reply made no sense")
            lines = worker.receive(size).split(b"\n", wire.REPLY_LINES)[:-1]
            spoiled = replace
            return JobReply(lines, ending, seconds)
        finally:
            self._give_back(worker, spoiled)

    def _take(self, patience: float) -> PoolWorker:
        with self._lock:
            worker = self._idle.pop() if self._idle else None
        if worker is None and not self._closed.is_set():
            worker = self._start()
        if worker is not None:
            with self._lock:
                if not self._closed.is_set():
                    self._busy[worker] = time.monotonic() + patience
                    return worker
            worker.close()
        raise SandboxFault("the sandbox is closed")

    def _give_back(self, worker: PoolWorker, spoiled: bool) -> None:
        with self._lock:
            if self._busy.pop(worker, None) is None:  # another thread has closed it
                return
            if not spoiled:
                self._idle.append(worker)
                return
        worker.close()

    def _drop_idle(self) -> None:
        with self._lock:
            workers, self._idle = self._idle, []
        for worker in workers:
            worker.close()
