"""`python -m tests.support.footprint make test`: the CPU time, peak memory and processes of a command's whole tree."""

import contextlib
import os
import subprocess
import sys

import psutil

SECONDS_BETWEEN_SAMPLES = 0.25


def resident_sizes():
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            yield process.memory_info().rss


def main(command):
    running, memory, processes = subprocess.Popen(command), 0, 0
    while running.returncode is None:
        sizes = list(resident_sizes())
        memory, processes = max(memory, sum(sizes)), max(processes, len(sizes))
        with contextlib.suppress(subprocess.TimeoutExpired):
            running.wait(SECONDS_BETWEEN_SAMPLES)
    times = os.times()
    print(
        f"{times.children_user + times.children_system:.0f} CPU s; at most {memory / 1e9:.2f} GB, {processes} processes"
    )
    return running.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
