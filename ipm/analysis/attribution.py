"""Each part's share of the gain and of the cost, in a factorial or leave-one-out run."""

from collections.abc import Sequence
from itertools import combinations
from math import factorial

import numpy as np

from ipm.analysis import looks
from ipm.analysis.ladder import Columns, subset_columns
from ipm.analysis.panel import Panel
from ipm.analysis.results import Attribution, Step
from ipm.statistics.fixed import Change, Estimate, Values, padded_t


def attribution(
    whole: Panel, metric: str, cost_axes: Sequence[str], steps: Sequence[Step], margin: float
) -> Attribution | None:
    info, panel = whole.ledger.info, whole.measured
    if info.layout == "steps":
        return None
    parts, columns = info.parts, subset_columns(info)
    quality, costs = panel.scores(metric), {axis: panel.costs(axis) for axis in cost_axes}
    if info.layout == "factorial":
        pairs = list(combinations(parts, 2))
        own = {part: looks.compared_on(whole, ("", part, len(parts)), list(columns.values())) for part in parts}
        shares = [contrast(own[part].measured.scores(metric), columns, [part]) for part in parts]
        values = looks.changes(info, shares, margin)
    else:  # the steps are these very comparisons
        pairs = []
        values = [Change(delta=step["delta"], p=step["p"], verdict=step["verdict"]) for step in steps]
    interactions = looks.changes(info, [contrast(quality, columns, pair) for pair in pairs], margin, bound=2.0)

    def cost_of(part: str, cost: Values) -> Estimate | None:
        """A cost has no natural range, so the padding is the largest change that the part made to any cost."""
        others = frozenset(parts) - {part}
        without = [subset for subset in columns if part not in subset] if info.layout == "factorial" else [others]
        effects = np.array([_effect(cost, columns, subset, [part]) for subset in without])
        if not effects.size or np.isnan(effects).any():
            return None
        widest = float(np.abs(effects).max())
        return padded_t(contrast(cost, columns, [part]) if info.layout == "factorial" else effects[0], -widest, widest)

    return {
        "components": {
            part: {**value, "cost": {axis: cost_of(part, cost) for axis, cost in costs.items()}}
            for part, value in zip(parts, values, strict=True)
        },
        "interactions": [{"pair": list(pair), **change} for pair, change in zip(pairs, interactions, strict=True)],
    }


def contrast(values: Values, columns: Columns, members: Sequence[str]) -> Values:
    """Row by row, the Shapley value of one part, or the Shapley interaction index of several."""
    parts = [part for subset in columns if len(subset) == 1 for part in subset]
    others = [part for part in parts if part not in members]
    result = np.zeros(len(values))
    for size in range(len(others) + 1):
        weight = factorial(size) * factorial(len(others) - size) / factorial(len(others) + 1)
        for present in combinations(others, size):
            result += weight * _effect(values, columns, frozenset(present), members)
    return result


def _effect(values: Values, columns: Columns, present: frozenset[str], members: Sequence[str]) -> Values:
    if not members:
        return values[:, columns[present]]
    first, *rest = members
    return _effect(values, columns, present | {first}, rest) - _effect(values, columns, present, rest)
