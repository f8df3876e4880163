"""A process that runs jobs in new WebAssembly instances, which get no file, variable or socket.

Nothing interrupts a guest. At a time limit this process replies and exits, and the pool starts another.
"""

import os
import queue
import signal
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from wasmtime import Config, Engine, ExitTrap, Store, WasiConfig, WasmtimeError, _bindings
from wasmtime.component import Component, Linker

from ipm.workspaces import wire

_WASM_STACK_BYTES = 8 * 2**20  # enough that CPython runs out of its own stack first
_THREAD_STACK_BYTES = 32 * 2**20  # a checker's call nests one guest in another
_STALL_TICKS, _STALL_CPU_SECONDS = 20, 0.001


def new_engine() -> Engine:
    config = Config()
    # wasmtime aborts if this is the smaller of the two, and its Python wrapper has no name for it.
    _bindings.wasmtime_config_async_stack_size_set(config.ptr(), 2 * _WASM_STACK_BYTES)
    config.max_wasm_stack = _WASM_STACK_BYTES
    return Engine(config)


class Ended(Exception):
    """An instance stopped without returning. The argument is the ending."""


class Instance:
    """A new guest. What it sends is kept in `lines`."""

    def __init__(self, runtime: "Runtime", lines: list[str], candidate: "Instance | None" = None) -> None:
        self.lines = lines
        self.size = 0
        self.candidate = candidate
        self._store = Store(runtime.engine)
        self._store.set_wasi(WasiConfig())
        self._store.set_limits(memory_size=wire.MEMORY_BYTES)
        self._runtime = runtime
        self._run: Any = runtime.linker.instantiate(self._store, runtime.component).get_func(self._store, "run")

    def run(self, job: str) -> None:
        self._runtime.running.append(self)
        try:
            self._run(self._store, job)
            self._run.post_return(self._store)
        except WasmtimeError as error:
            raise Ended(_ending(error)) from None
        finally:
            self._runtime.running.pop()

    def close(self) -> None:
        self._store.close()


def _ending(error: WasmtimeError) -> str:
    if isinstance(error, ExitTrap):
        return wire.EXITED
    return wire.RECURSION if "call stack exhausted" in str(error) else wire.CRASHED


class Runtime:
    def __init__(self, guest: str) -> None:
        self.engine = new_engine()
        self.component = Component.deserialize_file(self.engine, guest)
        self.running: list[Instance] = []
        self.linker = Linker(self.engine)
        self.linker.add_wasip2()
        with self.linker.root() as root:
            root.add_func("send", self._send)
            root.add_func("ask", self._ask)

    def run(self, job: str, paired: bool, lines: list[str]) -> str:
        candidate = Instance(self, []) if paired else None
        writer = Instance(self, lines, candidate)
        try:
            writer.run(job)
        except Ended as ended:
            return str(ended)
        finally:
            for instance in filter(None, (writer, candidate)):
                instance.close()
        return wire.EXITED

    def _send(self, store: object, line: str) -> None:
        sender = self.running[-1]
        sender.size += len(line.encode()) + 1
        if sender.size > wire.REPLY_BYTES or len(sender.lines) >= wire.REPLY_LINES:
            raise Ended(wire.CRASHED)
        sender.lines.append(line)

    def _ask(self, store: object, request: str) -> str:
        candidate = self.running[-1].candidate
        if candidate is None:  # only a checker may ask
            raise Ended(wire.CRASHED)
        candidate.lines, candidate.size = [], 0
        try:
            candidate.run(request)
        except Ended:
            if not candidate.lines:
                raise
        return candidate.lines[0] if candidate.lines else ""


@dataclass
class Job:
    text: str
    paired: bool
    each: float
    total: float
    wall: float
    lines: list[str] = field(default_factory=list)
    ending: str | None = None
    done: threading.Event = field(default_factory=threading.Event)


def read_jobs(jobs: "queue.SimpleQueue[Job]") -> NoReturn:
    """Queue each job sent. It runs beside everything else, so this process ends the moment that ipm does."""
    while len(header := sys.stdin.buffer.read(wire.REQUEST.size)) == wire.REQUEST.size:
        size, *terms = wire.REQUEST.unpack(header)
        jobs.put(Job(sys.stdin.buffer.read(size).decode(), *terms))
    os._exit(0)


def run_jobs(runtime: Runtime, jobs: "queue.SimpleQueue[Job]") -> NoReturn:
    try:
        while job := jobs.get():
            job.ending = runtime.run(job.text, job.paired, job.lines)
            job.done.set()
    finally:
        os._exit(1)  # a fault of this process, which the pool retries


def supervise(job: Job) -> tuple[str, float]:
    """Wait for a job or a limit. A job is charged its CPU time, and any whole second for which it was blocked."""

    def guest_cpu() -> float:
        return time.process_time() - time.thread_time()

    started, cpu_before = time.monotonic(), guest_cpu()
    seconds = blocked = test_began = stall_cpu = 0.0
    ticks = written = 0
    while not job.done.wait(wire.TICK_SECONDS):
        cpu, ticks = guest_cpu() - cpu_before, ticks + 1
        if ticks % _STALL_TICKS == 0:
            blocked += _STALL_TICKS * wire.TICK_SECONDS if cpu - stall_cpu < _STALL_CPU_SECONDS else 0
            stall_cpu = cpu
        seconds = cpu + blocked
        if len(job.lines) != written:
            written, test_began = len(job.lines), seconds
        if seconds - test_began > job.each:
            return wire.TIMEOUT, seconds
        if seconds > job.total:
            return wire.TOTAL_TIMEOUT, seconds
        if time.monotonic() - started > job.wall:
            return wire.STARVED, seconds
    return job.ending or wire.CRASHED, seconds


def serve(guest: str) -> NoReturn:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # they are for ipm, which then closes this process
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    try:
        runtime = Runtime(guest)
    except WasmtimeError:  # damaged, or for another CPU: the pool's next try builds it again
        Path(guest).unlink(missing_ok=True)
        sys.exit("its guest could not be loaded")
    received: queue.SimpleQueue[Job] = queue.SimpleQueue()
    started: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.stack_size(_THREAD_STACK_BYTES)
    threading.Thread(target=read_jobs, args=(received,), daemon=True).start()
    threading.Thread(target=run_jobs, args=(runtime, started), daemon=True).start()
    while True:
        job = received.get()
        started.put(job)
        ending, seconds = supervise(job)
        stuck = not job.done.is_set()
        answer = "".join(f"{line}\n" for line in job.lines.copy()).encode()
        sys.stdout.buffer.write(wire.REPLY.pack(len(answer), ending.encode(), seconds, stuck) + answer)
        sys.stdout.buffer.flush()
        if stuck:
            os._exit(0)


def compile_guest(source: str, target: str) -> None:
    Path(target).write_bytes(Component.from_file(new_engine(), source).serialize())


if __name__ == "__main__":
    if sys.argv[1] == "compile":
        compile_guest(*sys.argv[2:])
    else:
        serve(sys.argv[2])
