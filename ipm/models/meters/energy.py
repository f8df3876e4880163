"""Joules from this machine's hardware counters, shared out among the calls in flight.

Energy is divided equally among the calls in flight. A call's joules are null if it was too short to resolve (under 0.2
s on a GPU), or if a counter stood still, vanished or was reset. Peak memory is sampled five times a second: that in use
on all NVIDIA GPUs, including what a server merely reserves, or else that of the model's processes.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

POWERCAP = Path("/sys/class/powercap")
_MEMORY_SECONDS = 0.2
_LONGEST_GAP = 1.0  # RAPL takes minutes to wrap
_LEAST_GAP = 0.01  # a call's start or end reads the counters unless they were read this recently
_BUSY_SHARE = 0.002  # and unless reading has lately taken this share of the time
_MOST_BLUR = 0.2  # the most that the ages of a call's two readings may add up to, as a share of its length
_FAMILY_SECONDS = 10.0


@dataclass
class Counter:
    name: str
    read: Callable[[], int]  # raises OSError or ValueError once the counter is gone
    joules_per_unit: float
    wraps_at: int | None = None
    period: float = 0.001  # seconds between its updates


class MeteredCall(msgspec.Struct, frozen=True):
    share: float
    started: float
    sampled: float


class Meter:
    """Its figures are for whole devices, idle draw and other programs included."""

    def __init__(
        self,
        counters: Sequence[Counter],
        memory: Callable[[], int] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.description = ", ".join(counter.name for counter in counters) or "no energy counter"
        self._counters = counters
        self._memory = memory
        self._clock = clock
        self._lock = threading.Lock()
        self._last: list[int] = []
        self._lost = not counters
        self._total = 0.0
        self._share = 0.0  # the joules due to a call that has been in flight all along
        self._in_flight = 0
        self._sampled = self._next_reading = clock()
        self._paid_until = self._sampled - _LONGEST_GAP
        self._shortest = 2 * max((counter.period for counter in counters), default=0)
        self._peak: int | None = None
        self._watching_memory = False
        self._sample()
        self._closed = threading.Event()
        self._sampler = threading.Thread(target=self._keep_sampling, name="ipm-meter", daemon=True)
        self._sampler.start()

    def joules(self) -> float | None:
        """Since the meter was opened. Some virtual machines have counters that never move: that is unknown too."""
        with self._lock:
            self._sample()
            return None if self._lost else self._total or None

    def begin(self) -> MeteredCall:
        with self._lock:
            now = self._catch_up()
            self._in_flight += 1
            return MeteredCall(self._share, now, self._sampled)

    def end(self, ticket: MeteredCall) -> float | None:
        """The call's share, or None if it was too short for the counters to tell."""
        with self._lock:
            now = self._catch_up()
            self._in_flight -= 1
            seconds, blur = now - ticket.started, (ticket.started - ticket.sampled) + (now - self._sampled)
            if self._lost or seconds < self._shortest or blur > _MOST_BLUR * seconds:
                return None
            return self._share - ticket.share or None

    def reset_peak(self) -> None:
        with self._lock:
            self._peak = None
            self._watching_memory = True
        self._sample_memory()

    def peak_memory(self) -> int | None:
        """The most bytes seen in use since `reset_peak`."""
        self._sample_memory()
        return self._peak

    def close(self) -> None:
        self._closed.set()
        self._sampler.join()

    def _keep_sampling(self) -> None:
        while not self._closed.wait(_MEMORY_SECONDS if self._watching_memory else _LONGEST_GAP):
            if self._clock() - self._sampled >= _LONGEST_GAP:
                with self._lock:
                    self._catch_up()
            if self._watching_memory:
                self._sample_memory()

    def _catch_up(self) -> float:
        now = self._clock()
        if now >= self._next_reading:
            self._sample()
        return now

    def _sample(self) -> None:
        if self._lost:
            return
        started, cpu = self._clock(), time.thread_time()
        try:
            readings = [counter.read() for counter in self._counters]
            joules = sum(map(_advance, self._counters, self._last, readings))
        except (OSError, ValueError):
            self._lost = True
            return
        self._last, self._sampled = readings, started
        self._paid_until = max(self._paid_until, started - _LONGEST_GAP) + (time.thread_time() - cpu) / _BUSY_SHARE
        self._next_reading = max(started + _LEAST_GAP, self._paid_until)
        self._total += joules
        if self._in_flight:
            self._share += joules / self._in_flight

    def _sample_memory(self) -> None:
        if memory := self._memory:
            try:
                used = memory()
            except OSError:
                self._memory = self._peak = None
                return
            with self._lock:
                self._peak = max(self._peak or 0, used)


def open_meter(pid: int | None = None, powercap: Path = POWERCAP) -> Meter | None:
    """`pid` is the process that runs the model: where there is no GPU, its memory is the one watched."""
    gpus, gpu_memory = _gpus()
    counters = [counter for counter in (*gpus, *_processors(powercap)) if _is_readable(counter)]
    memory = gpu_memory or (_Family(pid).resident_bytes if pid else None)
    return Meter(counters, memory) if counters or memory else None


def _advance(counter: Counter, before: int, after: int) -> float:
    units = after - before
    if units < 0:
        units += counter.wraps_at or 0
        # Between two samples a counter covers a sliver of its range, so a longer way round is a reset.
        if counter.wraps_at is None or not 0 <= units <= counter.wraps_at / 2:
            raise ValueError(f"{counter.name} was reset")
    return units * counter.joules_per_unit


def _is_readable(counter: Counter) -> bool:
    try:
        counter.read()
    except (OSError, ValueError):
        return False
    return True


def _processors(powercap: Path) -> Iterator[Counter]:
    """Packages and memory. The other zones are parts of these, or overlap them."""
    for zone in sorted(powercap.glob("intel-rapl:*")):
        with contextlib.suppress(OSError, ValueError):
            name = (zone / "name").read_text().strip()
            if name.startswith(("package", "dram")):
                wraps_at = _read_number(zone / "max_energy_range_uj")
                yield Counter(f"RAPL {name}", partial(_read_number, zone / "energy_uj"), 1e-6, wraps_at)


def _read_number(path: Path) -> int:
    with path.open("rb", buffering=0) as file:
        return int(file.read(32))


def _gpus() -> tuple[list[Counter], Callable[[], int] | None]:
    """Every GPU, since a server may use any of them."""
    import pynvml

    def ask(function: Callable[..., Any], handle: object) -> Any:
        try:
            return function(handle)
        except pynvml.NVMLError as error:
            raise OSError(str(error)) from None

    try:
        pynvml.nvmlInit()
        handles = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
        names = [pynvml.nvmlDeviceGetName(handle) for handle in handles]
    except pynvml.NVMLError:
        return [], None
    counters = [
        Counter(f"NVML {name}", partial(ask, pynvml.nvmlDeviceGetTotalEnergyConsumption, handle), 1e-3, period=0.1)
        for name, handle in zip(names, handles, strict=True)
    ]

    def memory() -> int:
        return sum(ask(pynvml.nvmlDeviceGetMemoryInfo, handle).used for handle in handles)

    return counters, memory if handles else None


class _Family:
    """A process and its children. Finding them means reading every process, so that is done seldom."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._members: list[Any] = []
        self._stale_at = 0.0

    def resident_bytes(self) -> int:
        import psutil

        try:
            if time.monotonic() >= self._stale_at:
                parent = psutil.Process(self._pid)
                self._members = [parent, *parent.children(recursive=True)]
                self._stale_at = time.monotonic() + _FAMILY_SECONDS
            parent, *children = self._members
            total: int = parent.memory_info().rss
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    total += child.memory_info().rss
        except psutil.Error as error:
            raise OSError(str(error)) from None
        return total
