"""What stopping when settled saves, how often it errs, and how well a pilot forecasts. All through the real engine.

python -m benchmarks.paying savings | nulls | pilots [COUNT]
"""

import gc
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.simulated import run, simulating, sums
from ipm.analysis.forecast import forecast
from ipm.analysis.panel import Panel
from ipm.analysis.steps import steps_of
from ipm.statistics.fixed import difference

PRICE = "1,4"


def savings(folder, tasks=1000, worlds=("steady", "churning"), ladder="A0..A5"):
    """The fixed run, which begins as a pilot of 10, against `--until-settled -k auto`."""
    found, common = {}, {"suite": sums(folder, tasks), "price": PRICE, "ladder": ladder}
    for world in worlds:
        foreseen = run(f"{world}-1", **common, out=folder / world, pilot=10).summary()["forecast"]
        fixed = run(f"{world}-1", **common, out=folder / world).summary()
        stopped = run(f"{world}-1", **common, out=folder / f"{world}-stopped", until_settled=True, k="auto").summary()
        found[world] = {
            "fixed_calls": fixed["calls"]["sent"],
            "stopped_calls": stopped["calls"]["sent"],
            "share": stopped["calls"]["sent"] / fixed["calls"]["sent"],
            "fixed_verdicts": [_fixed_verdict(step, fixed["margin"]) for step in [*fixed["steps"], fixed["overall"]]],
            "stopped_verdicts": [step["verdict"] for step in [*stopped["steps"], stopped["overall"]]],
            "stopped_tasks": [step["tasks"] for step in [*stopped["steps"], stopped["overall"]]],
            "forecast_over_bill": {axis: foreseen[axis]["mean"] / fixed["spent"][axis] for axis in ("usd", "calls")},
        }
    return found


def _fixed_verdict(step, margin):
    """A fixed run has no word for a change that its interval puts inside the margin."""
    inside = max(step["delta"]["high"], -step["delta"]["low"]) <= margin
    return "negligible" if inside and step["verdict"] not in ("improves", "worsens") else step["verdict"]


def nulls(folder, studies=1000, tasks=150, twins=50):
    """A0 against A1 where they are equal, and wrong answers are slow. The first `twins` run again with no delay."""
    common = {"suite": sums(folder, tasks), "ladder": "A0,A1", "k": 1, "dev": True, "until_settled": True}
    claimed = padded = same = 0
    for seed in range(studies):
        slow = run(f"slownull-{seed}", **common, out=folder / "runs/slow")
        step = _step(slow)
        claimed += step["verdict"] in ("improves", "worsens")
        padded += _padded_t_would_claim(slow)
        if seed < twins:
            same += _step(run(f"null-{seed}", **common, out=folder / "runs/quick")) == step
        shutil.rmtree(folder / "runs")
    return {
        "studies": studies,
        "claimed": claimed,
        "padded_t_would_claim": padded,
        "twins": min(twins, studies),
        "same": same,
    }


def _step(study):
    """As the summary has it, without the time that its other figures take."""
    return steps_of(Panel.of(study.ledger()), "steps", "quality", study.ledger().info.settings.margin)[0]


def _padded_t_would_claim(study):
    """The same looks with the fixed run's interval, to show that these studies can catch a wrong rule."""
    ledger = study.ledger()
    units = [(task.id, "", 0) for [task] in ledger.schedule.groups[: ledger.unbroken]]
    trials = ([ledger.trials.get((unit, rung)) for rung in ("A0", "A1")] for unit in units)
    rises = np.array([above.marks.quality - below.marks.quality for below, above in trials if below])
    looks = (difference(rises[:count]) for count in range(20, len(rises) + 1, 10))
    return any(look["low"] > 0 or look["high"] < 0 for look in looks)


def pilots(folder, runs=200, tasks=100, worlds=("lognormal", "outliers", "heavy")):
    """How often the interval of a pilot of 10 covers the bill of the whole run."""
    common = {"suite": sums(folder, tasks), "ladder": "A0", "k": 1, "dev": True, "price": PRICE, "score": False}
    found = {}
    for world in worlds:
        covered, widths = 0, []
        for seed in range(runs):
            usd = forecast(run(f"{world}-{seed}", **common, out=folder / "run", pilot=10).ledger())["usd"]
            bill = run(f"{world}-{seed}", **common, out=folder / "run").ledger().spending.summary()["usd"]
            covered += usd["low"] <= bill <= usd["high"]
            widths.append(usd["high"] / usd["low"])
            shutil.rmtree(folder / "run")
        found[world] = {"runs": runs, "covered": covered, "median_high_over_low": float(np.median(widths))}
    return found


if __name__ == "__main__":
    gc.set_threshold(50_000, 20, 20)  # as the command does
    part = {"savings": savings, "nulls": nulls, "pilots": pilots}[sys.argv[1]]
    with simulating(), tempfile.TemporaryDirectory() as scratch:
        print("SYNTHETIC", json.dumps(part(Path(scratch), *map(int, sys.argv[2:])), indent=1))
