"""How much does `ipm trim` save, and how often is its claim false? All results are SYNTHETIC.

python -m benchmarks.trimming savings|harder|nulls --studies N [--first SEED] [--in-memory] [--minutes M]
"""

import argparse
import json
import shutil
import tempfile
import time
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from statistics import fmean, median
from unittest import mock

import ipm
from benchmarks.simulated import Quiet, sums
from benchmarks.trim_worlds import MARGIN, JustOver, Outcome, Parts, in_memory, tell
from ipm.api import running
from ipm.core.messages import Reply, Usage
from ipm.core.provider import Traits
from ipm.designs.schedule import Order, in_order
from ipm.designs.trim.confirmation import Split
from ipm.models.providers import registry
from ipm.tasks.statement import text_of
from ipm.tasks.suite import load_pack

# Each world, with the trials in all within which it should be confirmed.
SAVINGS = {
    "tasks need parts, 1% noise": (partial(Parts, noise=0.01), 1200),
    "tasks need parts, 8% noise": (partial(Parts, noise=0.08), 1200),
    "parts shift every task": (partial(Parts, noise=0.05, diffuse=True), 3400),
    "100 parts, 1% noise": (partial(Parts, noise=0.01, parts=100), 4800),
}
HARDER = {
    "8% noise, no harmful part": (partial(Parts, noise=0.08, harm=0), 1200),
    "8% noise, 300 tasks": (partial(Parts, noise=0.08, tasks=300), 1200),
}
NULLS = {
    "fresh tasks": partial(JustOver, tasks=600, noise=0.02),
    "these tasks": partial(JustOver, tasks=40, noise=0.02),
    "fresh tasks, search misled": partial(JustOver, tasks=600, lucky=True),
    "these tasks, search misled": partial(JustOver, tasks=40, lucky=True),
}


class WorldModel:
    """It is told which parts are off, and is billed for those that are on."""

    def __init__(self, world, config):
        self._world = world

    async def describe(self):
        return Traits(needs_preflight=False, synthetic=True)

    async def close(self):
        pass

    async def complete(self, request, call):
        off, task = frozenset(text_of(request.messages[-1].content).split()[1:]), int(call.task.id[1:])
        answer = task + 1000 if self._world.passes(task, call.repeat, off) else 0
        return Reply(json.dumps({"answer": answer}), usage=Usage(round(100 * self._world.cost(off)), 0))


async def solve(task, context):
    return (await context.ask(" ".join(["off:", *(part for part, on in context.levels.items() if not on)]))).text


@cache
def _suite(folder, tasks):
    suite = sums(folder / f"tasks-{tasks}", tasks)
    groups = in_order(load_pack(suite, None).tasks.values(), Order())
    return suite, Split.of([[task.id for task in group] for group in groups], MARGIN)


def through_the_engine(world, folder):
    suite, split = _suite(folder, world.tasks)
    tell(world, split)
    agent = ipm.agent(solve, parts=list(world.names))
    options = {"model": "world/any", "agent": agent, "suite": suite, "price": "1,1", "out": folder / "run"}
    with (
        mock.patch.dict(registry._BUILT_IN, world=f"{__name__}:provider"),
        mock.patch.dict(globals(), provider=partial(WorldModel, world)),
        mock.patch.object(ipm.Run, "write_report"),
    ):
        found = running.start(running.trimming(running.only_run(None, options), {}), Quiet()).run.summary()["trim"]
    shutil.rmtree(folder / "run")
    tested = frozenset(cut for each in found["candidates"] if each["pairs"] for cut in each["cuts"])
    [whole] = (each["cost"] for each in found["tried"] if not each["cuts"])
    cost = sum(each["cost"] * each["trials"] for each in found["tried"]) / whole
    trials = found["search_trials"], found["confirm_trials"]
    return Outcome(frozenset(found["drop"]), found["confirmed"], *trials, cost, tested)


def _saving(name, seed, trim):
    make, most = (SAVINGS | HARDER)[name]
    found = trim(world := make(seed))
    trials, saved = found.search_trials + found.confirm_trials, world.cost(()) - world.cost(found.dropped)
    is_in_time = found.confirmed and trials <= most
    return {
        "median share of the best saving": is_in_time * saved / world.best_saving(),
        "confirmed": found.confirmed,
        f"confirmed within {most} trials": is_in_time,
        "falsely confirmed": found.confirmed and world.loss(found.dropped) > MARGIN,
        "median trials": trials,
        "median cost of the search": found.search_cost,
    }


def _null(name, seed, trim):
    found = trim(world := NULLS[name](seed))
    return {
        "tested the false claim": "dear" in found.tested,
        "falsely confirmed": found.confirmed and world.loss(found.dropped) > MARGIN,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["savings", "harder", "nulls"])
    parser.add_argument("--studies", type=int, default=60)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=1e6, help="start no seed after this long")
    parser.add_argument("--in-memory", action="store_true", help="run the design's rounds without the engine")
    given = parser.parse_args()
    worlds, rows = {"savings": SAVINGS, "harder": HARDER, "nulls": NULLS}[given.part], defaultdict(list)
    measure = _null if worlds is NULLS else _saving
    end = time.monotonic() + 60 * given.minutes
    with tempfile.TemporaryDirectory() as folder:
        trim = in_memory if given.in_memory else partial(through_the_engine, folder=Path(folder))
        for seed in range(given.first, given.first + given.studies):
            for name in worlds if time.monotonic() < end else ():
                rows[name].append(measure(name, seed, trim))
    for name, own in rows.items():
        figures = {key: (median if "median" in key else fmean)([row[key] for row in own]) for key in own[0]}
        print(f"{name}: {len(own)} studies, " + ", ".join(f"{key} {value:.4g}" for key, value in figures.items()))


if __name__ == "__main__":
    main()
