"""From any contrast to an estimate and a verdict, for each score and for cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ipm.analysis import looks
from ipm.analysis.arms import COST_AXES, Arm, weighted
from ipm.analysis.panel import Panel
from ipm.analysis.results import TestedContrast
from ipm.analysis.worth import worth
from ipm.core.rung import RungInfo
from ipm.designs.arrangement import STEPS, Contrast
from ipm.statistics.fixed import Estimate, Values, cost_multiplier, padded_t, unconfirmed
from ipm.statistics.gains import Gain, TestedGain, judge


@dataclass(frozen=True)
class Weighed:
    """A contrast, on the rows that it counts."""

    contrast: Contrast
    panel: Panel
    is_exploratory: bool  # every task that it has was seen by the design that asked it

    @classmethod
    def on(cls, panel: Panel, contrast: Contrast) -> "Weighed":
        """A design may have chosen the contrast for how it did on the tasks that it saw, so those are left out."""
        ledger = panel.ledger
        panel = looks.compared_on(panel, contrast)
        if not contrast.after_seeing:
            return cls(contrast, panel, False)
        seen = {ledger.schedule.places[task] for task in ledger.info.seen[: contrast.after_seeing]}
        fresh = panel.take([ledger.schedule.places[unit[0]] not in seen for unit in panel.units])
        return cls(contrast, fresh, False) if fresh.measured.tasks else cls(contrast, panel, True)

    @cached_property
    def columns(self) -> list[int]:
        return [self.panel.ledger.info.names.index(rung) for rung, _ in self.contrast.weights]

    @cached_property
    def weights(self) -> Values:
        return np.array([weight for _, weight in self.contrast.weights])

    def of(self, values: Values) -> Values:
        """The weighted sum of each row. `values` has a column for every rung."""
        return values[:, self.columns] @ self.weights

    def gain(self, score: str) -> Gain:
        arms = (Arm(self.panel, column) for column in self.columns)
        return weighted(list(zip(self.weights.tolist(), arms, strict=True)), score)


def tested(
    panel: Panel, family: Sequence[Contrast], metric: str, margin: float
) -> list[tuple[Weighed, TestedContrast]]:
    found = _measured(panel, family, metric, margin)
    parts = [
        (each.contrast, figures)
        for each, figures in found
        if len(each.contrast.parts) == 1 or each.contrast.family == STEPS
    ]
    removals = [_removal(contrast, panel.ledger.info.rungs) for contrast, _ in parts]
    without = found if removals == list(family) else _measured(panel, removals, metric, margin)
    for (_, figures), (each, removal) in zip(parts, without, strict=True):
        (lower, _), (upper, _) = each.contrast.weights
        if figures["verdict"] is None or panel.ledger.conduct.idle.lies_between(lower, upper):
            continue
        axis = next((axis for axis in ("usd", "tokens", "calls") if removal["cost_ratio"][axis]), None)
        gains, losses = ([one, *one["scores"].values()] for one in (figures, removal))
        figures["worth"] = worth(gains, losses, removal["cost_ratio"], axis, upper, margin)
    return found


def _removal(contrast: Contrast, rungs: Sequence[RungInfo]) -> Contrast:
    """A Shapley value is an average, and may be small for a part that the whole cannot do without.

    So a removal is judged on its fullest rung and that rung's counterpart.
    """
    if contrast.ends:
        return contrast
    sizes = {rung.name: len(rung.components or ()) for rung in rungs}
    lower, upper = (
        max((name for name, weight in contrast.weights if weight * sign > 0), key=sizes.__getitem__) for sign in (-1, 1)
    )
    return contrast.model_copy(update={"weights": ((lower, -1.0), (upper, 1.0))})


def _measured(
    panel: Panel, family: Sequence[Contrast], metric: str, margin: float
) -> list[tuple[Weighed, TestedContrast]]:
    weighed = [Weighed.on(panel, contrast) for contrast in family]
    changes = _changes(weighed, metric, margin)
    others = {name: _changes(weighed, name, margin) for name in panel.ledger.score_names}
    found = []
    for place, each in enumerate(weighed):
        contrast, priced = each.contrast, (each.panel if panel.ledger.info.settings.design else panel).costed
        figures: TestedContrast = {
            "family": contrast.family,
            "name": contrast.name,
            "ends": list(contrast.ends) if contrast.ends else None,
            "tasks": each.panel.measured.tasks,
            "exploratory": each.is_exploratory,
            **changes[place],
            "scores": {name: other[place] for name, other in others.items()},
            "cost": {axis: _extra_cost(each, priced.costs(axis)) for axis in COST_AXES},
            "cost_ratio": {axis: _cost_ratio(each, priced.costs(axis)) for axis in COST_AXES},
            "worth": None,
        }
        found.append((each, figures))
    return found


def _changes(family: Sequence[Weighed], score: str, margin: float) -> list[TestedGain]:
    return list(map(_as_far_as_shown, family, judge([each.gain(score) for each in family], margin)))


def _as_far_as_shown(weighed: Weighed, change: TestedGain) -> TestedGain:
    if weighed.panel.ledger.conduct.switches.spoil(weighed.contrast):
        return TestedGain(delta=None, as_marked=None, widest=None, p=None, verdict=None, hangs_on_unsure=False)
    if change["delta"] is None or not weighed.is_exploratory:
        return change
    return {**change, "p": None, "verdict": unconfirmed(change["delta"]), "hangs_on_unsure": False}


def _extra_cost(weighed: Weighed, costs: Values) -> Estimate | None:
    """A cost has no natural range, so the padding is the largest change that the contrast saw in any cost."""
    own, weights = costs[:, weighed.columns], weighed.weights
    if not len(own) or np.isnan(own).any():
        return None
    pairs = min((weights > 0).sum(), (weights < 0).sum())
    moves, values = own[:, weights > 0][:, :pairs] - own[:, weights < 0][:, :pairs], weighed.of(costs)
    widest = float(max(np.abs(moves).max(), np.abs(values).max()))
    return padded_t(values, -widest, widest)


def _cost_ratio(weighed: Weighed, costs: Values) -> Estimate | None:
    """What the positive weights cost, over what the negative ones do."""
    own, weights = costs[:, weighed.columns], weighed.weights
    return cost_multiplier(own @ np.maximum(-weights, 0), own @ np.maximum(weights, 0))
