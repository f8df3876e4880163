"""The meter on stand-ins for the kernel's files and for NVIDIA's library."""

import itertools
import os
import random
import time
from contextlib import closing

import pynvml
import pytest

from ipm.models.meters.energy import Counter, Meter, open_meter

RANGE = 1_000_000_000  # microjoules


class Machine:
    """One counter and a clock, both moved by the test."""

    def __init__(self, period=0.001):
        self.state = (0.0, 0)
        self.reads = 0
        self.meter = Meter([Counter("test", self.read, 1.0, period=period)], clock=lambda: self.state[0])

    def read(self):
        self.reads += 1
        return self.state[1]

    def burn(self, seconds, joules):
        self.state = (self.state[0] + seconds, self.state[1] + joules)


@pytest.fixture
def machine():
    made = Machine()
    with closing(made.meter):
        yield made


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    def fail():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    monkeypatch.setattr(pynvml, "nvmlInit", fail)


def zone(root, folder, name, microjoules=0):
    path = root / folder
    path.mkdir()
    (path / "name").write_text(f"{name}\n")
    (path / "max_energy_range_uj").write_text(f"{RANGE}\n")
    put(path, microjoules)
    return path


def put(path, microjoules):
    (path / "next").write_text(f"{microjoules}\n")
    (path / "next").replace(path / "energy_uj")


def test_zones_that_overlap_are_counted_once(tmp_path):
    names = {"0": "package-0", "0:0": "core", "0:1": "dram", "1": "psys"}
    zones = [zone(tmp_path, f"intel-rapl:{number}", name) for number, name in names.items()]
    zones.append(zone(tmp_path, "intel-rapl-mmio:0", "package-0"))
    with closing(open_meter(powercap=tmp_path)) as meter:
        for each in zones:
            put(each, 5_000_000)
        assert (meter.description, meter.joules()) == ("RAPL package-0, RAPL dram", pytest.approx(10))


def test_a_counter_that_wraps_loses_nothing(tmp_path):
    package = zone(tmp_path, "intel-rapl:0", "package-0", RANGE - 1_000_000)
    with closing(open_meter(powercap=tmp_path)) as meter:
        put(package, 2_000_000)
        assert meter.joules() == pytest.approx(3)


def test_the_sampler_sees_wraps_while_nobody_asks():
    steps = []

    def read():
        steps.append(40)
        return sum(steps) % 100

    with closing(Meter([Counter("test", read, 1.0, wraps_at=100)], clock=itertools.count().__next__)) as meter:
        while len(steps) < 3:
            time.sleep(0.02)
    assert meter.joules() == sum(steps[1:]) > 100


@pytest.mark.parametrize(
    "spoil",
    [
        lambda package: (package / "energy_uj").unlink(),
        lambda package: put(package, "garbage"),
        lambda package: put(package, 3),  # a reset, as after a suspend
    ],
)
def test_a_counter_that_fails_makes_energy_unknown_for_good(tmp_path, spoil):
    package = zone(tmp_path, "intel-rapl:0", "package-0", 1_000_000)
    with closing(open_meter(powercap=tmp_path)) as meter:
        ticket = meter.begin()
        put(package, 2_000_000)
        assert meter.joules() == pytest.approx(1)
        spoil(package)
        assert meter.joules() is None
        put(package, 9_000_000)
        time.sleep(0.03)
        assert (meter.joules(), meter.end(ticket)) == (None, None)


def test_nothing_readable_is_no_meter(tmp_path):
    assert open_meter(powercap=tmp_path / "absent") is None
    counter = zone(tmp_path, "intel-rapl:0", "package-0") / "energy_uj"
    counter.unlink()
    counter.mkdir()  # unreadable even to root
    assert open_meter(powercap=tmp_path) is None


def test_each_interval_is_divided_among_the_calls_then_in_flight(machine):
    meter = machine.meter
    machine.burn(1, 7)
    first = meter.begin()
    machine.burn(1, 10)
    second = meter.begin()
    machine.burn(1, 30)
    assert meter.end(first) == 25
    machine.burn(1, 4)
    assert meter.end(second) == 19
    assert meter.joules() == 51


def test_shares_add_up_to_what_was_used_while_calls_ran(machine):
    dice, tickets, shared, busy = random.Random(0), [], 0, 0
    for step in itertools.count():
        joules = dice.randint(1, 99)
        machine.burn(10, joules)
        busy += joules if tickets else 0
        if step < 500 and (not tickets or dice.random() < 0.5):
            tickets.append(machine.meter.begin())
        elif tickets:
            shared += machine.meter.end(tickets.pop(dice.randrange(len(tickets))))
        else:
            break
    assert shared == pytest.approx(busy)


@pytest.mark.parametrize(("seconds", "joules"), [(0.15, 30), (5, 0)])
def test_what_a_counter_cannot_resolve_is_null_not_zero(seconds, joules):
    machine = Machine(period=0.1)
    with closing(machine.meter) as meter:
        ticket = meter.begin()
        machine.burn(seconds, joules)
        assert meter.end(ticket) is None


def test_a_call_between_stale_readings_is_null(machine):
    machine.burn(1, 1)
    machine.meter.joules()
    machine.burn(0.009, 50)  # too soon for another reading, so these would be put down to the call
    ticket = machine.meter.begin()
    machine.burn(0.02, 1)
    assert machine.meter.end(ticket) is None


def test_a_thousand_calls_a_second_share_a_few_readings(machine):
    for _ in range(1000):
        ticket = machine.meter.begin()
        machine.burn(0.001, 1)
        machine.meter.end(ticket)
    assert machine.reads <= 102


def test_a_gpu_gives_joules_and_peak_memory(tmp_path, monkeypatch):
    gpu = {"millijoules": 5_000, "used": 100}

    def energy(handle):
        if handle == 1 or gpu["millijoules"] is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return gpu["millijoules"]

    stand_ins = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: 2,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetName": lambda handle: ["New", "Old"][handle],
        "nvmlDeviceGetTotalEnergyConsumption": energy,
        "nvmlDeviceGetMemoryInfo": lambda handle: pynvml.c_nvmlMemory_t(used=0 if handle else gpu["used"]),
    }
    for name, function in stand_ins.items():
        monkeypatch.setattr(pynvml, name, function)
    with closing(open_meter(powercap=tmp_path)) as meter:
        meter.reset_peak()
        gpu.update(millijoules=7_500, used=40)
        assert (meter.description, meter.joules(), meter.peak_memory()) == ("NVML New", 2.5, 100)
        meter.reset_peak()
        gpu["millijoules"] = None
        assert (meter.joules(), meter.peak_memory()) == (None, 40)


def test_without_counters_a_process_still_has_its_memory_watched(tmp_path):
    with closing(open_meter(os.getpid(), tmp_path)) as meter:
        meter.reset_peak()
        before = meter.peak_memory()
        held = b"x" * 50_000_000
        assert meter.peak_memory() >= before + 0.8 * len(held)
        assert (meter.joules(), meter.end(meter.begin())) == (None, None)
