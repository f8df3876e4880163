"""Each component's share of the gain and of the cost, from a run of all 32 subsets."""

from collections.abc import Sequence
from itertools import combinations
from math import factorial
from typing import Any

import numpy as np

from ipm.agents.ladder.climbing import COMPONENTS
from ipm.analysis.ladder import subset_columns
from ipm.analysis.panel import Panel
from ipm.analysis.statistics import Estimate, Values, changes, padded_t

Columns = dict[frozenset[str], int]


def attribution(panel: Panel, metric: str, cost_axes: Sequence[str]) -> dict[str, Any] | None:
    columns = subset_columns(panel.ledger.info.rungs)
    if columns is None:
        return None
    quality = panel.scores(metric)
    costs = {axis: panel.costs(axis) for axis in cost_axes}
    pairs = list(combinations(COMPONENTS, 2))
    values = changes([contrast(quality, columns, [name]) for name in COMPONENTS])
    interactions = changes([contrast(quality, columns, pair) for pair in pairs], bound=2.0)
    return {
        "components": {
            name: {**value, "cost": {axis: _cost_value(cost, columns, name) for axis, cost in costs.items()}}
            for name, value in zip(COMPONENTS, values, strict=True)
        },
        "interactions": [{"pair": list(pair), **change} for pair, change in zip(pairs, interactions, strict=True)],
    }


def contrast(values: Values, columns: Columns, members: Sequence[str]) -> Values:
    """Row by row, the Shapley value of one component, or the Shapley interaction index of several."""
    others = [name for name in COMPONENTS if name not in members]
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


def _cost_value(costs: Values, columns: Columns, name: str) -> Estimate | None:
    """A cost has no natural range, so the padding is the most that the component was seen to change one."""
    effects = np.array([_effect(costs, columns, subset, [name]) for subset in columns if name not in subset])
    if not effects.size or np.isnan(effects).any():
        return None
    widest = float(np.abs(effects).max())
    return padded_t(contrast(costs, columns, [name]), -widest, widest)
