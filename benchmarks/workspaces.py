"""What ipm itself adds to a trial that changes files, on a repository of 1,000 files.

python -m benchmarks.workspaces [--trials N] [--scale]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

IMAGE = os.environ.get("IPM_SANDBOX_BASE_IMAGE", "python:3.12-slim")
FILES = 1000
# Each trial leaves different files, since equal end states are tested only once.
AGENT = "sh -c 'echo fixed > state; cat /proc/sys/kernel/random/uuid > noise'"


def seconds(command: list[str], folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, env=os.environ | {"IPM_ALLOW_CODE_EXEC": "1"}, check=True, capture_output=True)
    return time.perf_counter() - started


def make_task(folder: Path) -> None:
    """One task, from a commit that mends one file and adds its test."""
    for number in range(FILES):
        (file := folder / f"package{number // 25}" / f"module{number}.py").parent.mkdir(exist_ok=True)
        file.write_text("".join(f"def f{line}(x):\n    return x * {number} + {line}\n" for line in range(60)))
    seconds(["git", "init"], folder)
    for state, test in (("broken", "true"), ("fixed", "grep -q fixed state")):
        (folder / "state").write_text(state)
        (folder / "test_state.sh").write_text(test)
        seconds(["git", "add", "."], folder)
        seconds(["git", "-c", "user.name=ipm", "-c", "user.email=ipm@invalid", "commit", "-m", "Fix it"], folder)
    seconds([*ipm("pack", "import", "."), "--format", "git", "--test", "sh {tests}", "--name", "one"], folder)


def ipm(*words: str) -> list[str]:
    return [sys.executable, "-m", "ipm", *words]


def run(folder: Path, kind: str, trials: int) -> float:
    """On one core, so that nothing is hidden by running side by side."""
    flags = ["--suite", "suite", "--program", AGENT, "--workspace", kind, "--concurrency", "1", "--dev"]
    return seconds(["taskset", "--cpu-list", "0", *ipm("run", *flags, "-k", str(trials))], folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--scale", action="store_true", help="also compare 1,000 trials with 100")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        make_task(folder := Path(temporary))
        bare = ["docker", "run", "--rm", "--network", "none", IMAGE, "true"]
        for kind in ("docker", "bubblewrap"):
            before = [seconds(bare, folder) for _ in range(10)]
            trial = (run(folder, kind, 1 + options.trials) - run(folder, kind, 1)) / options.trials
            unit = statistics.median(before + [seconds(bare, folder) for _ in range(10)])
            print(f"{kind}: {trial:.3f} s a trial, which is {trial / unit:.2f} bare containers of {unit:.3f} s")
        if options.scale:
            few, many = run(folder, "bubblewrap", 100), run(folder, "bubblewrap", 1000)
            print(f"1,000 trials: {many:.0f} s, which is {many / few:.1f} times the {few:.0f} s of 100")


if __name__ == "__main__":
    main()
