"""Candidates scored in a second by each back end, beside a new container each and a bare subprocess each.

    python benchmarks/sandbox.py [--rounds 7] [--json]

A candidate is one small function and 10 calls, compared on the host. Each design has one worker. The designs take
turns, so that load falls on all alike, and a ratio is the median over the rounds. Exits 1 if a target is missed.
The only code that runs outside a sandbox is the fixed function below.
"""

import argparse
import json
import secrets
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from ipm.workspaces import docker
from ipm.workspaces.base import Sandbox
from ipm.workspaces.containers import container_command, ensure_image
from ipm.workspaces.opening import choose_backend, open_sandbox

SOURCE = "def total(numbers):\n    return sum(n for n in numbers if n > 0)\n"
ARGUMENTS = [[list(range(-size, size))] for size in range(10)]
EXPECTED = [sum(range(size)) for size in range(10)]
PROGRAM = f"import json\n{SOURCE}print(json.dumps([total(*call) for call in json.loads({json.dumps(ARGUMENTS)!r})]))"
TURN_SECONDS = 1.0
TARGETS = [("docker", "new container", 50), ("docker", "bare subprocess", 2), ("wasm", "bare subprocess", 2)]

Setup = Callable[[], object]


def say(line: str) -> None:
    print(line, file=sys.stderr)


def in_sandbox(sandbox: Sandbox) -> object:
    return [result.value for result in sandbox.call(SOURCE, "total", ARGUMENTS)]


def in_subprocess() -> object:
    return json.loads(subprocess.run([sys.executable, "-I", "-c", PROGRAM], capture_output=True, check=True).stdout)


def in_new_container() -> Setup:
    """The same image and limits, but a plain interpreter, which starts sooner than the fork server."""
    engine, program = docker.engine() or {}, ["--entrypoint", "python3", ensure_image(say), "-I", "-c", PROGRAM]

    def score() -> object:
        command = [*container_command(f"ipm-benchmark-{secrets.token_hex(8)}", engine), *program]
        return json.loads(subprocess.run(command, input=b"", capture_output=True, check=True).stdout)

    return score


def rate(design: Setup) -> float:
    started, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < TURN_SECONDS:
        if design() != EXPECTED:
            sys.exit("A design gave a wrong answer.")
        count += 1
    return count / elapsed


def measure(rounds: int) -> dict[str, list[float]]:
    with ExitStack() as stack:
        designs: dict[str, Setup] = {"bare subprocess": in_subprocess}
        for backend in sorted({"wasm", choose_backend("auto")}):
            sandbox = open_sandbox(backend, notify=say, own_code=True, workers=1)
            designs[backend] = partial(in_sandbox, stack.enter_context(closing(sandbox)))
        if "docker" in designs:
            designs["new container"] = in_new_container()
        else:
            say("No Docker engine answers, so its targets are not measured.")
        turns = [{name: rate(design) for name, design in designs.items()} for _ in range(rounds)]
    return {name: [turn[name] for turn in turns] for name in designs}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    rates = measure(max(options.rounds, 1))
    medians = {name: statistics.median(found) for name, found in rates.items()}
    ratios = [
        (fast, slow, statistics.median(a / b for a, b in zip(rates[fast], rates[slow], strict=True)), target)
        for fast, slow, target in TARGETS
        if fast in rates
    ]
    if options.json:
        rows = [dict(zip(("design", "against", "ratio", "target"), row, strict=True)) for row in ratios]
        print(json.dumps({"per_second": medians, "ratios": rows}))
    else:
        for name, median in medians.items():
            print(f"{name:<16}{median:8.1f} candidates a second")
        for fast, slow, ratio, target in ratios:
            print(f"{fast} / {slow}: {ratio:.1f}× (target {target}×: {'met' if ratio >= target else 'MISSED'})")
    return int(any(ratio < target for _, _, ratio, target in ratios))


if __name__ == "__main__":
    sys.exit(main())
