"""What ipm adds to the model's own time: `python -m benchmarks.overhead --peers VENV [PART ...]`.

Prints the table of benchmarks/README.md. Every ratio comes from this one run, on POSIX.
"""

import argparse
import json
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harnesses import IPM, Measured, inspect_calls, ipm_calls, ipm_run, lm_eval_calls, measure, served
from benchmarks.server import serving

Row = tuple[str, str, str, bool]  # what, target, measured, met


def cpu(folder: Path, peers: Path) -> Iterator[Row]:
    with serving(delay=0) as url:
        ours = ipm_calls(folder, url, 2000).cpu
        what = "CPU, 2,000 one-call trials"
        theirs = inspect_calls(folder, url, 2000, peers).cpu
        yield what, "≤ 0.1 of Inspect AI's", _ratio(ours, theirs), ours <= theirs / 10
        theirs = lm_eval_calls(folder, url, 2000, peers).cpu
        yield what, "≤ 0.5 of lm-eval's", _ratio(ours, theirs), ours <= theirs / 2
        ours, theirs = ipm_calls(folder, url, 20_000).cpu, lm_eval_calls(folder, url, 20_000, peers).cpu
        yield "CPU, 20,000 one-call trials", "below lm-eval's", _ratio(ours, theirs), ours < theirs


def wall(folder: Path, _: Path) -> Iterator[Row]:
    for delay, connections, most in ((0.2, 64, 1.1), (2, 1000, 1.25)):
        with serving(delay) as url:
            measured, run = ipm_run(folder, 300, *served(url), "--concurrency", connections)
        ideal = json.loads(measured.output)["calls"]["sent"] * delay / connections
        seconds = json.loads((run / "journal.jsonl").read_bytes().splitlines()[-1])["seconds"]
        what = f"wall time, A0..A5 on 300 tasks, {delay} s a call, {connections:,} connections"
        yield what, f"≤ {most} of calls × time / connections", _ratio(seconds, ideal), seconds <= most * ideal


def start(folder: Path, peers: Path) -> Iterator[Row]:
    rounds = [
        [measure(folder, program, "--help").wall for program in (IPM, peers / "bin" / "inspect")] for _ in range(7)
    ]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    yield "`ipm --help`, median of 7", "≤ 0.1 of Inspect AI's", _ratio(ours, theirs), ours <= theirs / 10


def tasks(folder: Path, _: Path) -> Iterator[Row]:
    """One call a trial through the server, so the most tasks."""
    with serving(delay=0) as url:
        yield from _growth(folder, served(url), "A0", trials_a_task=3)


def ladder(folder: Path, _: Path) -> Iterator[Row]:
    """The whole ladder on the scripted model, so the most calls."""
    rules = [
        {"role": "verify", "reply": "BEST: 1"},
        {"role": "check", "reply": "VERDICT: ACCEPT"},
        *({"sample": sample, "reply": f'FINAL ANSWER: {{"answer": {sample % 5}}}'} for sample in range(8)),
    ]
    (folder / "script.json").write_text(json.dumps({"rules": rules}))
    yield from _growth(folder, ("--script", "script.json"), "A0..A5", trials_a_task=18)


def _growth(folder: Path, model: tuple[object, ...], rungs: str, trials_a_task: int) -> Iterator[Row]:
    small, large = (_life_cycle(folder, model, rungs, -(-trials // trials_a_task)) for trials in (10_000, 100_000))
    for command in large:
        growth, megabytes = large[command].wall / small[command].wall, large[command].megabytes
        figures = f"{_ratio(large[command].wall, small[command].wall)}; {megabytes:.0f} MB"
        what = f"`ipm {command}`, {rungs}, 100,000 trials against 10,000"
        yield what, "≤ 12 times; under 500 MB", figures, growth <= 12 and megabytes < 500


def _life_cycle(folder: Path, model: tuple[object, ...], rungs: str, size: int) -> dict[str, Measured]:
    """The resume is of a run that was killed nine tenths of the way through."""
    measured, run = ipm_run(folder, size, *model, "--ladder", rungs, "--concurrency", 64)
    with (run / "journal.jsonl").open("r+b") as journal:
        journal.truncate(journal.seek(0, 2) * 9 // 10)
    (run / "scores.jsonl").unlink()
    later = {command: measure(folder, IPM, command, run) for command in ("resume", "score", "report")}
    shutil.rmtree(run)
    return {"run": measured, **later}


def _ratio(ours: float, theirs: float) -> str:
    return f"{ours / theirs:.3g} ({ours:.3g} s / {theirs:.3g} s)"


def main() -> None:
    parts = {part.__name__: part for part in (cpu, wall, start, tasks, ladder)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="an environment that has benchmarks/peers.txt")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"no part is named {unknown.pop()}")
    print("| what | target | measured | met |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        for name in arguments.parts or parts:
            for *cells, met in parts[name](Path(folder), arguments.peers.resolve()):
                print(f"| {' | '.join(cells)} | {'yes' if met else '**no**'} |", flush=True)


if __name__ == "__main__":
    main()
