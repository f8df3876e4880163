"""An arm is one rung on some rows: of a run, a wording or a kind of task. A comparison is a weighted sum of arms."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ipm.analysis.panel import Panel
from ipm.analysis.spending import known
from ipm.analysis.trial import READ_SCORES
from ipm.statistics.fixed import Estimate, Values, cost_multiplier, mean, score
from ipm.statistics.gains import Gain, Leeway, swing, widened

COST_AXES = ("calls", "tokens", "seconds", "usd", "joules", "flops", "wall_seconds")

Costs = dict[str, float | None]  # by axis


class Arm(NamedTuple):
    panel: Panel
    column: int

    def scores(self, name: str) -> Values:
        return self.panel.measured.scores(name)[:, self.column]

    def costs(self, axis: str) -> Values:
        return self.panel.costed.costs(axis)[:, self.column]

    def score(self, name: str) -> Estimate | None:
        return widened(*map(score, weighted([(1, self)], name).as_shown.readings))

    def cost(self, axes: Iterable[str] = COST_AXES) -> Costs:
        """Of one trial. `wall_p95` is the least time within which 95% of them ended."""
        times = self.panel.costed.column("wall_seconds", self.column)
        p95 = known(np.quantile(times, 0.95, method="inverted_cdf")) if len(times) else None
        return {axis: average(self.costs(axis)) for axis in axes} | {"wall_p95": p95}

    def gain(self, over: "Arm", name: str) -> Gain:
        return weighted([(-1, over), (1, self)], name)

    def cost_ratio(self, over: "Arm") -> dict[str, Estimate | None]:
        return {axis: cost_multiplier(over.costs(axis), self.costs(axis)) for axis in COST_AXES}


Terms = Sequence[tuple[float, Arm]]


def average(values: Values) -> float | None:
    return known(mean(values)) if len(values) else None


def weighted(terms: Terms, name: str) -> Gain:
    """A weighted sum of the score of this name. The arms must have measured the same groups."""
    values = np.sum([weight * arm.scores(name) for weight, arm in terms], axis=0)
    is_unsure = name in READ_SCORES and any(1 in panel.column("unsure", column) for _, (panel, column) in terms)
    is_doubtful = any(1 in panel.column("doubtful", column) for _, (panel, column) in terms)
    return Gain(
        values[~np.isnan(values)],
        _extremes(terms, name, is_doubtful) if is_unsure or is_doubtful else (),
        has_unsure=is_unsure,
        has_unmarked=is_doubtful,
        bound=sum(weight for weight, _ in terms if weight > 0),
        looked=any(arm.panel.ledger.info.looked for _, arm in terms),
    )


def _extremes(terms: Terms, name: str, is_doubtful: bool) -> tuple[Values, Values]:
    """Each group's sum, had every open mark gone against it, and had every one gone for it."""
    panels = _with_doubtful_rows([arm for _, arm in terms], name, is_doubtful)
    sums = []
    open_marks: defaultdict[int, list[tuple[int, Leeway, float]]] = defaultdict(list)
    for weight, (whole, column) in terms:
        panel = panels[whole]
        sums.append(weight * panel.per_group(np.nan_to_num(panel.column(name, column))[:, None])[:, 0])
        trials = panel.trials(column)
        for row in np.flatnonzero(panel.column("unsure", column) + panel.column("doubtful", column)):
            if leeway := trials[row].marks.leeway(name):
                task, group, share = panel.places[row]
                open_marks[group].append((task, leeway, weight * share))
    worst, best = np.sum(sums, axis=0), np.sum(sums, axis=0)
    for group, marks in open_marks.items():
        fall, rise = swing(marks)
        worst[group] += fall
        best[group] += rise
    return worst, best


def _with_doubtful_rows(arms: list[Arm], name: str, is_doubtful: bool) -> dict[Panel, Panel]:
    """For each arm's panel, the rows that count once those which could not be marked are let in."""
    found = {arm.panel: arm.panel if is_doubtful else arm.panel.measured for arm in arms}
    for whole, column in arms:
        panel = found[whole]
        found[whole] = panel.take((panel.column("doubtful", column) == 1) | ~np.isnan(panel.column(name, column)))
    shared = list(set.intersection(*(set(panel.group_numbers.tolist()) for panel in found.values())))
    return {whole: panel.take(np.isin(panel.group_numbers, shared)) for whole, panel in found.items()}
