"""What the rest of a run, or more tasks, would cost, judged from the tasks that have finished."""

import math
from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np
from scipy.special import stdtrit

from ipm.analysis.ledger import Ledger
from ipm.analysis.results import Costs, Step
from ipm.analysis.spending import known
from ipm.statistics.fixed import ALPHA, Estimate, Values
from ipm.store.records import CallRecord

_AXES = ("calls", "tokens", "usd")
_MOST_GROUPS = 200  # read again from the journal
# The padding below and above is unequal, because missing a few dear tasks matters more than missing a few cheap ones.
_PAD_BELOW, _LEAST_PAD_ABOVE = 1, 3


class Forecast(TypedDict):
    """The whole run's cost, including what is spent. It assumes no more reuse and no more dropped rungs."""

    tasks: int  # that it rests on
    calls: Estimate | None
    tokens: Estimate | None
    usd: Estimate | None
    seconds: Estimate | None
    judge: NotRequired[Costs]  # which the figures above leave out


class Extension(TypedDict):
    """The least that would settle one more step."""

    limit: int
    cost: Costs


def forecast(ledger: Ledger) -> Forecast | None:
    """None until a task has finished, and for a run that did not shuffle its tasks."""
    if ledger.info.order is None or not (places := _sample(ledger)):
        return None
    schedule, spent = ledger.schedule, ledger.spending.summary()
    sizes, bills = _bills(ledger, places)
    left = sum(map(ledger.is_pending, ledger.units))
    rest = {axis: remainder(bills[:, column], sizes, left) for column, axis in enumerate(_AXES)}
    caps = [rung.max_calls for rung in ledger.info.rungs]
    if (calls := rest["calls"]) and None not in caps:
        calls["high"] = min(calls["high"], left * sum(filter(None, caps)))
    sent = ledger.spending.sent
    pace = spent["seconds"] / sent if sent and spent["seconds"] is not None else None
    found: Forecast = {
        "tasks": sum(len(schedule.groups[place]) for place in places),
        "calls": _after(sent, calls),
        "tokens": _after(spent["tokens"], rest["tokens"]),
        "usd": _after(spent["usd"], rest["usd"]),
        "seconds": None if pace is None else _after(spent["seconds"], calls, pace),
    }
    if judge := ledger.scoring and ledger.scoring.judge:
        growth = ledger.wanted / len(ledger.trials)
        found["judge"] = {axis: None if (cost := getattr(judge, axis)) is None else cost * growth for axis in _AXES}
    return found


def remainder(bills: Values, sizes: Values, left: int) -> Estimate | None:
    """What `left` more units will cost, from some groups' bills and numbers of units. Padded t, on the log scale."""
    if (rate := known(bills.sum() / sizes.sum())) is None:
        return None
    relative = (bills - rate * sizes) / bills.mean() if rate else np.zeros(len(bills))
    count = len(bills) + 2
    scale = float(stdtrit(count - 1, 1 - ALPHA / 2)) * math.sqrt(1 / count + sizes.mean() / max(left, sizes.mean()))
    pads = _PAD_BELOW, _LEAST_PAD_ABOVE + relative.std()  # the more uneven the bills, the dearer the unseen ones
    below, above = (math.exp(scale * np.append(relative, (-pad, pad)).std(ddof=1)) for pad in pads)
    return {"mean": rate * left, "low": rate * left / below, "high": rate * left * above}


def extension(ledger: Ledger, steps: Sequence[Step]) -> Extension | None:
    """None where `ipm extend --limit` could not add enough tasks."""
    info, have = ledger.info, len(ledger.store.tasks)
    if info.kind != "ladder" or info.pack.sealed or info.settings.tasks or info.settings.limit != have:
        return None
    each = have / len({("task", task.id) if task.group is None else task.group for task in ledger.store.tasks.values()})
    limits = [math.ceil(need["tasks"] * each * have / step["tasks"]) for step in steps if (need := step["to_settle"])]
    if not limits or (limit := min(limits)) > (info.pack_tasks or limit) or not (places := _sample(ledger)):
        return None
    sizes, bills = _bills(ledger, places)
    repeats = info.settings.k if info.settings.repeated_tasks is None else 1
    units = (limit - have) * len(info.variants) * repeats
    return {"limit": limit, "cost": dict(zip(_AXES, map(known, bills.sum(axis=0) / sizes.sum() * units), strict=True))}


def _sample(ledger: Ledger) -> range:
    """The groups to forecast from: the latest that finished with no gap before them, and that ran the same rungs."""
    start = max((end for end in ledger.info.ends.values() if end < ledger.unbroken), default=0)
    return range(max(start, ledger.unbroken - _MOST_GROUPS), ledger.unbroken)


def _bills(ledger: Ledger, places: range) -> tuple[Values, Values]:
    """Each group's number of units, and what its calls cost on each axis. A reused call counts as if it were sent."""
    sizes, bills = np.zeros(len(places)), np.zeros((len(places), len(_AXES)))
    for row, place in enumerate(places):
        units = [unit for task in ledger.schedule.groups[place] for unit in ledger.schedule.units(task)]
        calls = (call for unit in units for call in ledger.journal.read(unit).calls)
        figures = [(1, call.reply.usage.input, call.reply.usage.output, _as_sent(call)) for call in calls]
        count, read, written, usd = np.array(figures, dtype=float).reshape(-1, 4).sum(axis=0)
        sizes[row], bills[row] = len(units), (count, read + written, usd)
    return sizes, bills


def _as_sent(call: CallRecord) -> float | None:
    if not call.reused or call.list_usd is None:
        return call.spent_usd
    usage, (read, written, long) = call.reply.usage, call.cache_rates or (0, 0, 0)
    writing = (usage.cache_written or 0) * written + (usage.cache_written_long or 0) * (long - written)
    return call.list_usd + ((usage.cached or 0) * read + writing) / 1e6


def _after(spent: float | None, rest: Estimate | None, each: float = 1.0) -> Estimate | None:
    if spent is None or rest is None:
        return None
    return {"mean": spent + rest["mean"] * each, "low": spent + rest["low"] * each, "high": spent + rest["high"] * each}
