"""Trials that could not be marked because of what they did. They may be right or wrong, so intervals cover both."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ipm.analysis.panel import Panel
from ipm.statistics.fixed import Change, Estimate, Values, unconfirmed


class Extremes(NamedTuple):
    """Each group's scores, had every such trial been wrong, and had every one been right."""

    low: Values
    high: Values


def extremes(panel: Panel, score: str, columns: Sequence[int]) -> Extremes | None:
    """None where these rungs have no such trial."""
    if not panel.ledger.has_doubts or not (doubtful := panel.figure("doubtful") == 1)[:, columns].any():
        return None
    values = panel.figure(score)
    kept = (doubtful | ~np.isnan(values))[:, columns].all(axis=1)
    low, high = (np.where(doubtful, fill, values)[kept] for fill in (np.nan_to_num(values), 1.0))
    return Extremes(*map(panel.take(kept).per_group, (low, high)))


def widened(estimate: Estimate | None, *others: Estimate | None) -> Estimate | None:
    if estimate is None:
        return None
    every = [estimate, *filter(None, others)]
    return {
        "mean": estimate["mean"],
        "low": min(each["low"] for each in every),
        "high": max(each["high"] for each in every),
    }


def widened_change(change: Change, worst: Change, best: Change) -> Change:
    every = (change, worst, best)
    if (delta := widened(*(each["delta"] for each in every))) is None:
        return change
    verdict = change["verdict"] if change["verdict"] == worst["verdict"] == best["verdict"] else unconfirmed(delta)
    crosses = delta["low"] <= 0 <= delta["high"] and verdict != change["verdict"]
    return {"delta": delta, "p": 1.0 if crosses else max(each["p"] or 0 for each in every), "verdict": verdict}
