"""The cheapest rung that will do."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from ipm.analysis import looks
from ipm.analysis.doubt import widened
from ipm.analysis.panel import Panel
from ipm.analysis.results import Cheapest, Costs, Metric, RungFigures, Step
from ipm.analysis.rungs import difference_of
from ipm.analysis.unsure import either_way
from ipm.statistics.fixed import Estimate, Values, score
from ipm.store.run import RunInfo

_DIGITS = 12  # of a score; beyond them lies the rounding of sums


def cost_axis(rungs: Mapping[str, RungFigures]) -> str | None:
    """What "cheaper" means in this run."""
    return known_axis(rung["cost"] for rung in rungs.values())


def known_axis(costs: Iterable[Costs]) -> str | None:
    """Dollars where every cost has them, else tokens, else calls."""
    every = list(costs)
    for axis in ("usd", "tokens", "calls"):
        values = [cost[axis] for cost in every]
        if None not in values and any(values):
            return axis
    return None


def top_scorers(scores: Mapping[str, Estimate | None]) -> list[str]:
    """The names that share the highest score."""
    means = {name: round(estimate["mean"], _DIGITS) for name, estimate in scores.items() if estimate}
    highest = max(means.values(), default=None)
    return [name for name, mean in means.items() if mean == highest]


def cheapest_rung(
    panel: Panel, metric: Metric, rungs: dict[str, RungFigures], steps: Sequence[Step], margin: float
) -> Cheapest | None:
    """The cheapest rung whose interval rules out losing more than `margin` against the best one, on every score."""
    axis, info = cost_axis(rungs), panel.ledger.info
    if axis is None or len(rungs) < 2 or not panel.measured.tasks or info.settings.design:
        return None
    column = dict(zip(rungs, panel.measured.scores(metric).T, strict=True))
    cost = {name: rung["cost"][axis] or 0.0 for name, rung in rungs.items()}
    # Some went on after the stopping rule had dropped another rung, and so know more.
    longer = sorted((step for step in steps if step["tasks"] > panel.measured.tasks), key=lambda step: step["tasks"])

    def gain(name: str, over: str) -> Estimate | None:
        """Wide enough to hold whichever way the unsure replies are marked."""
        lower, upper = info.names.index(over), info.names.index(name)
        low, high = map(panel.measured.per_group, either_way(panel.measured, metric, [lower, upper]))
        ends = (looks.difference(info, one[:, upper] - other[:, lower]) for one, other in ((low, high), (high, low)))
        return widened(difference_of(panel, metric, lower, upper), *ends)

    further = {name: further_scores(panel.measured, place) for place, name in enumerate(rungs)}
    return cheapest_of(info, column, further, cost, axis, margin, gain, longer)


def further_scores(panel: Panel, column: int) -> dict[str, Values]:
    return {name: panel.scores(name)[:, column] for name in panel.ledger.score_names}


def cheapest_of(
    info: RunInfo,
    column: Mapping[str, Values],
    further: Mapping[str, Mapping[str, Values]],
    cost: Mapping[str, float],
    axis: str,
    margin: float,
    gain: Callable[[str, str], Estimate | None] | None = None,
    longer: Sequence[Step] = (),
) -> Cheapest:
    """`longer` holds comparisons on more tasks than `column` has, which overrule it. The longest comes last."""
    beaten = {step["from"] for step in longer if step["verdict"] == "improves"}
    beaten |= {step["to"] for step in longer if step["verdict"] == "worsens"}
    standing = [name for name in column if name not in beaten] or list(column)
    tied = sorted(top_scorers({name: score(column[name]) for name in standing}), key=cost.__getitem__)

    def on_further(name: str, over: str) -> list[Estimate]:
        changes = (own - further[over][each] for each, own in further[name].items() if each in further[over])
        return [found for each in changes if (found := looks.difference(info, each[~np.isnan(each)]))]

    # Among rungs that tie for best, the others are compared with the one whose further scores are best, or the dearest.
    best = max(reversed(tied), key=lambda name: round(sum(each["mean"] for each in on_further(name, tied[0])), _DIGITS))
    others = {name: on_further(name, best) for name in column}
    tied = [name for name in tied if all(round(each["mean"], _DIGITS) >= 0 for each in others[name])]
    gain = gain or (lambda name, over: looks.difference(info, column[name] - column[over]))
    against = {name: gain(name, best) for name in column if name != best}
    for step in longer:
        if (rise := step["delta"]) and step["from"] == best:
            against[step["to"]] = rise
        elif rise and step["to"] == best:
            against[step["from"]] = Estimate(mean=-rise["mean"], low=-rise["high"], high=-rise["low"])
    changes = {name: [delta, *others[name]] for name, delta in against.items() if delta}
    close = [name for name, own in changes.items() if all(each["low"] >= -margin for each in own)]
    chosen = min([*close, best], key=cost.__getitem__)
    undecided = [
        name
        for name, own in changes.items()
        if all(each["high"] >= -margin for each in own) and cost[name] < cost[chosen]
    ]
    return {
        "rung": None if chosen == best and undecided else chosen,
        "best": best,
        "tied": tied,
        "axis": axis,
        "delta": against.get(chosen),
        "undecided": sorted(undecided, key=cost.__getitem__),
    }
