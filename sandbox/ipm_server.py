"""The fork server: process 1 of a container. It runs one job at a time in a child with no rights.

Jobs and answers move between descriptors inside the kernel. The server never reads them, so no child can find an
earlier candidate, or a checker's expected values, in the memory that it inherits.
"""

import gc
import importlib
import os
import resource
import select
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import wire
from ipm_jobs import Jobs

# Given where the engine does not limit a container's processes. The kernel can, but it counts them by user, across
# containers, so each then has users of its own.
OWN_USER = int(os.environ.pop("IPM_OWN_USER", 0))
CANDIDATE_USER, CHECKER_USER = (OWN_USER, OWN_USER + 1) if OWN_USER else (65534, 65533)
PRELOADED = ("bisect", "cmath", "copy", "functools", "heapq", "math", "operator", "re", "string")
WRITABLE = ("/tmp", "/dev/shm", "/dev/mqueue")
SYSTEM_V = tuple(Path("/proc/sysvipc").glob("*"))
SCRATCH = Path("/ipm/job")
FILE_BYTES = 64 * 2**20
# Every child finds what it needs at the same descriptors, and has no others.
ANSWER, HEARD, SPOKEN = 3, 4, 5


class Child:
    """What a forked child does. One is made before any fork, so that its parts are ready and shared."""

    def __init__(self) -> None:
        self._jobs = Jobs(self._send, self._ask)
        self._null = os.open(os.devnull, os.O_RDWR)

    def run_job(self, job: int, size: int, user: int, *descriptors: int) -> NoReturn:
        try:
            content = os.pread(job, size, 0)
            self._enter(user, descriptors)
            self._jobs.run(content)
        finally:
            os._exit(0)

    def answer_checker(self, *descriptors: int) -> NoReturn:
        try:
            self._enter(CANDIDATE_USER, descriptors)
            for request in self._heard:
                self._jobs.run(request)
        finally:
            os._exit(0)

    def _enter(self, user: int, descriptors: tuple[int, ...]) -> None:
        with suppress(OSError):  # so that the kernel, short of memory, never picks the server
            os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
        for target, descriptor in enumerate((self._null, self._null, self._null, *descriptors)):
            os.dup2(descriptor, target, inheritable=target < ANSWER)
        os.closerange(ANSWER + len(descriptors), 64)
        if len(descriptors) > 1:
            self._heard = os.fdopen(HEARD, "rb")
        resource.setrlimit(resource.RLIMIT_AS, (wire.MEMORY_BYTES, wire.MEMORY_BYTES))
        os.setgid(user)
        os.setuid(user)
        if OWN_USER:
            resource.setrlimit(resource.RLIMIT_NPROC, (wire.PROCESSES, wire.PROCESSES))
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        self._jobs.process.take_over()

    def _send(self, line: str, descriptor: int = ANSWER) -> None:
        data = memoryview(f"{line}\n".encode())
        while data:
            data = data[os.write(descriptor, data) :]

    def _ask(self, request: str) -> str:
        with suppress(BrokenPipeError):
            self._send(request, SPOKEN)
            if reply := self._heard.readline(wire.RESULT_BYTES + 1):
                return reply.decode(errors="replace")
        os._exit(0)  # the candidate is gone, and the server knows how it went


class Meter:
    """The time that a job has used: its processes' CPU time, and the time for which all of them slept.

    Waiting for a busy machine is neither, so load does not change the count.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self.tasks = 0
        self._asleep = 0.0
        self._reaped_before = _reaped_cpu()

    def tick(self) -> None:
        cpu, awake, self.tasks = _reaped_cpu() - self._reaped_before, False, 0
        for folder in Path("/proc").iterdir():
            if folder.name.isdigit() and folder.name != "1":
                with suppress(OSError, IndexError):  # it ended meanwhile
                    cpu += sum(map(int, _status(folder)[11:15])) / os.sysconf("SC_CLK_TCK")
                    states = [_status(task)[0] for task in (folder / "task").iterdir()]
                    self.tasks += len(states)
                    awake = awake or b"R" in states or b"D" in states
        if not awake:
            self._asleep += wire.TICK_SECONDS
        self.seconds = max(self.seconds, cpu + self._asleep)


def _status(folder: Path) -> list[bytes]:
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()


def _reaped_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def supervise(pid: int, answer: int, each: float, total: float, wall: float) -> tuple[str | None, float]:
    """Wait for a child to end, leaving it unreaped. Give the limit that it passed, if any, and the time used."""
    meter, started = Meter(), time.monotonic()
    next_tick, written, test_began = started + wire.TICK_SECONDS, 0, 0.0
    while True:
        signal.sigtimedwait([signal.SIGCHLD], max(next_tick - time.monotonic(), 0))
        if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return None, meter.seconds
        if time.monotonic() < next_tick:
            continue
        if select.select([0], [], [], 0)[0]:  # the host says nothing during a job, so it has gone
            sys.exit()
        meter.tick()
        next_tick = time.monotonic() + wire.TICK_SECONDS
        if (size := os.fstat(answer).st_size) != written:
            written, test_began = size, meter.seconds
        if meter.tasks >= wire.PROCESSES - 1:
            return wire.PROCESS_LIMIT, meter.seconds
        if meter.seconds - test_began > each:
            return wire.TIMEOUT, meter.seconds
        if meter.seconds > total:
            return wire.TOTAL_TIMEOUT, meter.seconds
        if time.monotonic() - started > wall:
            return wire.STARVED, meter.seconds


def start(child: Child, job: int, size: int, answer: int, paired: bool) -> tuple[int, int]:
    """Give the ids of the process that writes the answer and of the one that runs the candidate."""
    if not paired:
        pid = os.fork() or child.run_job(job, size, CANDIDATE_USER, answer)
        return pid, pid
    requests, replies = os.pipe(), os.pipe()
    candidate = os.fork() or child.answer_checker(replies[1], requests[0])
    checker = os.fork() or child.run_job(job, size, CHECKER_USER, answer, replies[0], requests[1])
    for descriptor in (*requests, *replies):
        os.close(descriptor)
    return checker, candidate


def end_everything() -> dict[int, int]:
    """Kill every other process in the container, and give their exit codes."""
    codes = {}
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            codes[pid] = os.waitstatus_to_exitcode(status)
    return codes


def shared_objects() -> list[bytes]:
    return [path.read_bytes() for path in SYSTEM_V]


def tidy() -> bool:
    """Remove the files that a job left. False if one would not go."""
    try:
        for folder in filter(os.path.isdir, WRITABLE):
            for entry in list(os.scandir(folder)):
                (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    except (OSError, RecursionError):
        return False
    return True


def nameless_file() -> int:
    """Not `memfd_create`, which some builds of Python lack. Not in /tmp, which a candidate can fill."""
    descriptor = os.open(SCRATCH, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    SCRATCH.unlink()
    return descriptor


def receive(size: int) -> int:
    """Move a job into a new file. `splice` needs a pipe at one end, and an engine's input may be a socket."""
    job, (outlet, inlet) = nameless_file(), os.pipe()
    while size:
        waiting = os.splice(0, inlet, size) or sys.exit()
        size -= waiting
        while waiting:
            waiting -= os.splice(outlet, job, waiting)
    os.close(outlet)
    os.close(inlet)
    return job


def serve() -> None:
    for _ in range(SPOKEN + 1):  # keeps the children's descriptors free of anything that they need
        os.open(os.devnull, os.O_RDONLY)
    child, at_start = Child(), shared_objects()
    gc.freeze()
    while len(header := os.read(0, wire.REQUEST.size)) > 0:
        while len(header) < wire.REQUEST.size:
            header += os.read(0, wire.REQUEST.size - len(header)) or sys.exit()
        size, paired, each, total, wall = wire.REQUEST.unpack(header)
        job, answer = receive(size), nameless_file()
        writer, candidate = start(child, job, size, answer, paired)
        limit, seconds = supervise(writer, answer, each, total, wall)
        codes = end_everything()
        code = codes[writer] or codes[candidate]
        ending = limit or (wire.EXITED if code >= 0 else wire.MEMORY if code == -signal.SIGKILL else wire.CRASHED)
        spoiled = not tidy() or shared_objects() != at_start
        size, sent = min(os.fstat(answer).st_size, wire.REPLY_BYTES), 0
        os.write(1, wire.REPLY.pack(size, ending.encode(), seconds, spoiled))
        while sent < size:
            sent += os.sendfile(1, answer, sent, size - sent)
        os.close(job)
        os.close(answer)


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("This server kills every process that it can see, so it runs only as process 1 of a container.")
    for name in PRELOADED:
        importlib.import_module(name)
    del sys.path[0]
    os.setgroups([])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_BYTES, FILE_BYTES))
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    serve()
