"""What follows from looking at a run's scores as it goes: which rows count, and where it stopped."""

from typing import TypedDict

import numpy as np

from ipm.analysis.ledger import Ledger
from ipm.analysis.panel import Panel
from ipm.designs.arrangement import Contrast
from ipm.designs.schedule import Order, Schedule
from ipm.statistics import betting
from ipm.statistics.fixed import Estimate


class Reach(TypedDict):
    tasks: int
    score: Estimate | None  # over all of those tasks


class Stopping(TypedDict):
    until_settled: bool  # False: tasks were added to a run whose scores had been seen
    margin: float
    looks: int
    tasks: int  # that any rung ran
    of: int
    trials_saved: int
    earlier_tasks: int  # those of a reused run, which came first
    not_reached: int  # tasks that were left to the last as they could not be scored, and were never run
    rungs: dict[str, Reach]


class Repeats(TypedDict):
    tasks: int  # that were repeated, and measured
    disagreed: int  # those whose repeats had different scores on some rung


def compared_on(panel: Panel, contrast: Contrast) -> Panel:
    """The rows that one contrast counts.

    Short trials finish first, so a betting interval counts tasks only up to the first unfinished one in the order.
    """
    ledger, info = panel.ledger, panel.ledger.info
    if info.looked:
        reach = min(ledger.unbroken, info.settled.get(contrast.key, ledger.unbroken))
        panel = panel.take([ledger.schedule.places[unit[0]] < reach for unit in panel.units])
    return panel.on([info.names.index(rung) for rung, _ in contrast.weights]) if info.is_ragged else panel


def stopping(panel: Panel, metric: str) -> Stopping:
    ledger, order, rungs = panel.ledger, panel.ledger.info.order or Order(), {}
    for column, rung in enumerate(ledger.info.rungs):
        own = panel.on([column]).measured
        bet = betting.interval(2 * own.scores(metric)[:, column] - 1)
        score = bet and Estimate(mean=(bet["mean"] + 1) / 2, low=(bet["low"] + 1) / 2, high=(bet["high"] + 1) / 2)
        rungs[rung.name] = Reach(tasks=own.tasks, score=score)
    return {
        "until_settled": ledger.info.settings.until_settled,
        "margin": ledger.info.settings.margin,
        "looks": len(ledger.info.looks),
        "tasks": len({unit[0] for unit, _ in ledger.trials}),
        "of": len(ledger.store.tasks),
        "trials_saved": _unstopped(ledger).trials - ledger.wanted,
        "earlier_tasks": len(order.first),
        "not_reached": sum(not ledger.schedule.rungs(task) for task in order.last),
        "rungs": rungs,
    }


def _unstopped(ledger: Ledger) -> Schedule:
    return ledger.schedule.under(ledger.info.model_copy(update={"ends": {}}))


def repeats(panel: Panel, metric: str) -> Repeats:
    repeated = panel.only(panel.ledger.schedule.repeated or ()).measured
    parts = repeated.split(lambda unit: repr(unit[:2])).values()
    differing = {part.units[0][0] for part in parts if np.ptp(part.figure(metric), axis=0).any()}
    return {"tasks": repeated.tasks, "disagreed": len(differing)}
