"""How differences are judged: by padded t where the number of tasks was fixed beforehand, and else by betting."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from ipm.analysis.panel import Panel
from ipm.statistics import betting
from ipm.statistics import fixed as statistics
from ipm.statistics.fixed import Change, Estimate, Values
from ipm.store.records import Compared
from ipm.store.run import Order, RunInfo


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


def changes(info: RunInfo, family: Sequence[Values], margin: float = 0.0, bound: float = 1.0) -> list[Change]:
    if not info.looked:
        return statistics.changes(family, bound)
    return [betting.change(values, len(family), margin, bound) for values in family]


def difference(info: RunInfo, values: Values) -> Estimate | None:
    return betting.interval(values) if info.looked else statistics.difference(values)


def compared_on(panel: Panel, name: Compared, columns: Sequence[int]) -> Panel:
    """The rows that one comparison counts.

    Short trials finish first, so a betting interval counts tasks only up to the first unfinished one in the order.
    """
    ledger, schedule = panel.ledger, panel.ledger.schedule
    if not ledger.info.looked:
        return panel
    reach = min([ledger.unbroken, *(look.groups for look in schedule.looks if name in look.settled)])
    prefix = panel.take([schedule.places[unit[0]] < reach for unit in panel.units])
    return prefix.on(columns) if ledger.info.settings.until_settled else prefix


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
        "looks": len(ledger.schedule.looks),
        "tasks": len({unit[0] for unit, _ in ledger.trials}),
        "of": len(ledger.store.tasks),
        "trials_saved": ledger.info.trials - ledger.wanted,
        "earlier_tasks": len(order.first),
        "not_reached": sum(not ledger.schedule.rungs(task) for task in order.last),
        "rungs": rungs,
    }


def repeats(panel: Panel, metric: str) -> Repeats:
    repeated = panel.only(panel.ledger.schedule.repeated or ()).measured
    parts = repeated.split(lambda unit: repr(unit[:2])).values()
    differing = {part.units[0][0] for part in parts if np.ptp(part.figure(metric), axis=0).any()}
    return {"tasks": repeated.tasks, "disagreed": len(differing)}
