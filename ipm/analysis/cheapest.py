"""The cheapest choice that will do: among a run's rungs, and among the rungs of several wordings or models."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, NotRequired, TypedDict, TypeVar

from ipm.analysis.arms import Arm, Costs, average
from ipm.analysis.naming import label, short_name
from ipm.analysis.panel import Panel, on_same_tasks
from ipm.analysis.results import Cheapest, Metric, RungFigures, Step
from ipm.statistics.fixed import Estimate, Values, score
from ipm.statistics.gains import Judged, judge

K = TypeVar("K")
Pair = dict[str, str]  # a "rung", with its "model" or its "variant"

_DIGITS = 12  # of a score; beyond them lies the rounding of sums
_CHEAPER_BY = ("usd", "tokens", "calls")


class Match(TypedDict, Generic[K]):
    use: K  # the cheapest with the best score, unless a cheaper one is shown to come within the margin
    cheapest: K | None  # of those shown to come within the margin; None where there are too few tasks to say
    best: K
    tied: list[K]  # with the best score, cheapest first
    delta: Estimate | None
    undecided: list[K]  # cheaper ones that may do as well


class Cell(TypedDict):
    """One rung, on the tasks in common. It has the one score that is the metric."""

    label: str
    short_name: str
    cost: Costs
    quality: NotRequired[Estimate | None]
    strict: NotRequired[Estimate | None]
    solved: NotRequired[Estimate | None]


class Frontier(TypedDict):
    tasks: int  # measured on every rung of every model or wording; the figures below use only those
    axis: str | None
    cells: dict[str, dict[str, Cell]]  # by model or wording, and then by rung
    frontier: list[Pair]  # those that no other beats on both quality and cost, cheapest first
    match: Match[Pair] | None


class Lead(Judged):
    over: str


class BestVariant(Frontier):
    variant: str
    rung: str
    lead: Lead  # on this rung, over the variant that it is least sure to beat


def cost_axis(rungs: Mapping[str, RungFigures]) -> str | None:
    """What "cheaper" means in this run."""
    return known_axis(rung["cost"] for rung in rungs.values())


def known_axis(costs: Iterable[Costs]) -> str | None:
    """Dollars where every cost has them, else tokens, else calls."""
    every = list(costs)
    for axis in _CHEAPER_BY:
        values = [cost[axis] for cost in every]
        if None not in values and any(values):
            return axis
    return None


def top_scorers(scores: Mapping[K, Estimate | None]) -> list[K]:
    """Those that share the highest score."""
    means = {name: round(estimate["mean"], _DIGITS) for name, estimate in scores.items() if estimate}
    highest = max(means.values(), default=None)
    return [name for name, mean in means.items() if mean == highest]


def cell_of(arm: Arm, metric: Metric) -> Cell:
    info = arm.panel.ledger.info
    rung = info.rungs[arm.column]
    cell = Cell(label=label(rung, info), short_name=short_name(rung, info), cost=arm.cost())
    cell[metric] = arm.score(metric)
    return cell


def cheapest_rung(panel: Panel, axis: str | None, steps: Sequence[Step], metric: str, margin: float) -> Cheapest | None:
    info = panel.ledger.info
    if axis is None or len(info.rungs) < 2 or not panel.measured.tasks or info.settings.design:
        return None
    arms = {name: Arm(panel, column) for column, name in enumerate(info.names)}
    # Some went on after the stopping rule had dropped another rung, and so know more.
    longer = sorted((step for step in steps if step["tasks"] > panel.measured.tasks), key=lambda step: step["tasks"])
    found = _match(arms, axis, metric, margin, [(step["from"], step["to"], step) for step in longer])
    return {
        "use": found["use"],
        "rung": found["cheapest"],
        "best": found["best"],
        "tied": found["tied"],
        "axis": axis,
        "delta": found["delta"],
        "undecided": found["undecided"],
    }


def frontier(panels: Mapping[str, Panel], by: str, metric: Metric, margin: float) -> Frontier:
    """`panels` has one for each "model", or for each "variant", as `by` says. They number their tasks alike."""
    arms = _arms(panels)
    cells: dict[str, dict[str, Cell]] = {}
    for (name, rung), arm in arms.items():
        cells.setdefault(name, {})[rung] = cell_of(arm, metric)
    tasks = next((arm.panel.measured.tasks for arm in arms.values()), 0)
    if not (axis := known_axis(cells[name][rung]["cost"] for name, rung in arms)):
        return {"tasks": tasks, "axis": None, "cells": cells, "frontier": [], "match": None}

    def pair(key: tuple[str, str]) -> Pair:
        return {by: key[0], "rung": key[1]}

    points = {key: (_rounded(arm.costs(axis)), -_rounded(arm.scores(metric))) for key, arm in arms.items()}
    beaten = {key for key, own in points.items() for other in points.values() if _dominates(other, own)}
    found = _match(arms, axis, metric, margin)
    return {
        "tasks": tasks,
        "axis": axis,
        "cells": cells,
        "frontier": [pair(key) for key in sorted(points, key=points.__getitem__) if key not in beaten],
        "match": {
            "use": pair(found["use"]),
            "cheapest": found["cheapest"] and pair(found["cheapest"]),
            "best": pair(found["best"]),
            "tied": list(map(pair, found["tied"])),
            "delta": found["delta"],
            "undecided": list(map(pair, found["undecided"])),
        },
    }


def best_variant(panels: Mapping[str, Panel], metric: Metric, margin: float) -> BestVariant | None:
    """Which wording and rung to use together. An average over wordings describes no set-up that anyone would run."""
    arms = _arms(panels)
    if len({name for name, _ in arms}) < max(2, len(panels)) or next(iter(panels.values())).ledger.info.settings.design:
        return None
    found = frontier(panels, "variant", metric, margin)
    variant, rung = top_scorers({key: arm.score(metric) for key, arm in arms.items()})[0]
    if match := found["match"]:
        variant, rung = match["use"].values()
    # It wins only if it beats every other, so each test stands alone and the weakest decides.
    leads = [
        Lead(over=other, **judge([arms[variant, rung].gain(arms[other, rung], metric)], margin)[0])
        for other in panels
        if other != variant
    ]
    lead = min(leads, key=lambda lead: (lead["verdict"] == "improves", lead["delta"] and lead["delta"]["mean"]))
    return {**found, "variant": variant, "rung": rung, "lead": lead}


def _arms(panels: Mapping[str, Panel]) -> dict[tuple[str, str], Arm]:
    """Every rung of each panel that has a result, on the tasks that they all measured."""
    measured = {name: panel for name, panel in panels.items() if panel.measured.tasks}
    return {
        (name, rung): Arm(panel, column)
        for name, panel in zip(measured, on_same_tasks(list(measured.values())), strict=True)
        if panel.measured.tasks
        for column, rung in enumerate(panel.ledger.info.names)
    }


def _rounded(values: Values) -> float:
    return round(average(values) or 0.0, _DIGITS)


def _dominates(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return one != other and one[0] <= other[0] and one[1] <= other[1]


def _match(
    arms: Mapping[K, Arm], axis: str, metric: str, margin: float, longer: Sequence[tuple[K, K, Judged]] = ()
) -> Match[K]:
    """The cheapest arm whose interval rules out losing more than `margin` against the best one, on every score.

    `longer` holds gains from one arm to another on more tasks than the arms have, which overrule. The longest is last.
    """
    cost = {name: average(arm.costs(axis)) or 0.0 for name, arm in arms.items()}
    beaten = {lower for lower, _, gain in longer if gain["verdict"] == "improves"}
    beaten |= {upper for _, upper, gain in longer if gain["verdict"] == "worsens"}
    standing = [name for name in arms if name not in beaten] or list(arms)
    tied = sorted(top_scorers({name: score(arms[name].scores(metric)) for name in standing}), key=cost.__getitem__)

    def on_further(name: K, over: K) -> list[Estimate]:
        both = (each for each in arms[name].panel.ledger.score_names if each in arms[over].panel.ledger.score_names)
        return [found for each in both if (found := arms[name].gain(arms[over], each).interval())]

    # Among arms that tie for best, the others are compared with the one whose further scores are best, or the dearest.
    best = max(reversed(tied), key=lambda name: round(sum(each["mean"] for each in on_further(name, tied[0])), _DIGITS))
    further = {name: on_further(name, best) for name in arms if name != best}
    tied = [name for name in tied if all(round(each["mean"], _DIGITS) >= 0 for each in further.get(name, ()))]
    against = {name: arms[name].gain(arms[best], metric).interval() for name in further}
    for lower, upper, gain in longer:
        if (rise := gain["delta"]) and lower == best:
            against[upper] = rise
        elif rise and upper == best:
            against[lower] = Estimate(mean=-rise["mean"], low=-rise["high"], high=-rise["low"])
    changes = {name: [delta, *further[name]] for name, delta in against.items() if delta}
    close = [name for name, own in changes.items() if all(each["low"] >= -margin for each in own)]
    chosen = min([*close, best], key=cost.__getitem__)
    undecided = [
        name
        for name, own in changes.items()
        if all(each["high"] >= -margin for each in own) and cost[name] < cost[chosen]
    ]
    return {
        "use": min(tied[0], chosen, key=cost.__getitem__),
        "cheapest": None if chosen == best and undecided else chosen,
        "best": best,
        "tied": tied,
        "delta": against.get(chosen),
        "undecided": sorted(undecided, key=cost.__getitem__),
    }
