"""Several models, or wordings, on the same tasks: which of their rungs no other beats, and which one to use."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from ipm.analysis.arms import Arm, Costs, average
from ipm.analysis.cheapest import DIGITS, choose, known_axis, top_scorers
from ipm.analysis.ledger import Ledger
from ipm.analysis.naming import label, short_name
from ipm.analysis.panel import Panel, on_same_tasks
from ipm.analysis.results import Choice, Metric
from ipm.statistics.fixed import Estimate, Values
from ipm.statistics.gains import TestedGain, judge

Pair = dict[str, str]  # a "model" or a "variant", and then its "rung"
Arms = dict[tuple[str, str], Arm]  # by the same two names


class Cell(TypedDict):
    """One rung, on the tasks in common. It has the one score that is the metric."""

    label: str
    short_name: str
    cost: Costs
    quality: NotRequired[Estimate | None]
    strict: NotRequired[Estimate | None]
    solved: NotRequired[Estimate | None]


class Match(Choice[Pair]):
    cheapest: Pair | None  # of those shown to come within the margin; None where there are too few tasks to say


class Frontier(TypedDict):
    tasks: int  # measured on every rung of every model or wording; the figures below use only those
    axis: str | None
    cells: dict[str, dict[str, Cell]]  # by model or wording, and then by rung
    frontier: list[Pair]  # those that no other beats on both quality and cost, cheapest first
    match: Match | None


class Lead(TestedGain):
    over: str


class BestVariant(Frontier):
    variant: str
    rung: str
    lead: Lead  # on this rung, over the variant that it is least sure to beat


def cell_of(arm: Arm, metric: Metric) -> Cell:
    info = arm.panel.ledger.info
    rung = info.rungs[arm.column]
    cell = Cell(label=label(rung, info), short_name=short_name(rung, info), cost=arm.cost())
    cell[metric] = arm.score(metric)
    return cell


def frontier(ledgers: Sequence[Ledger], metric: Metric, margin: float) -> Frontier:
    """Of several models' runs."""
    panels = {ledger.info.settings.model: Panel.of(ledger) for ledger in ledgers}
    base = max(panels.values(), key=lambda panel: panel.measured.tasks > 0)
    ids = {task: task for task in base.ledger.store.tasks}
    return _frontier(_arms({model: panel.like(base, ids) for model, panel in panels.items()}), "model", metric, margin)


def best_variant(panels: Mapping[str, Panel], metric: Metric, margin: float) -> BestVariant | None:
    """Which wording and rung to use together. An average over wordings describes no set-up that anyone would run."""
    arms = _arms(panels)
    if len({name for name, _ in arms}) < max(2, len(panels)):
        return None
    found = _frontier(arms, "variant", metric, margin)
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


def _arms(panels: Mapping[str, Panel]) -> Arms:
    """Every rung of each panel that has a result, on the tasks that they all measured."""
    measured = {name: panel for name, panel in panels.items() if panel.measured.tasks}
    return {
        (name, rung): Arm(panel, column)
        for name, panel in zip(measured, on_same_tasks(list(measured.values())), strict=True)
        if panel.measured.tasks
        for column, rung in enumerate(panel.ledger.info.names)
    }


def _frontier(arms: Arms, by: str, metric: Metric, margin: float) -> Frontier:
    cells: dict[str, dict[str, Cell]] = {}
    for (name, rung), arm in arms.items():
        cells.setdefault(name, {})[rung] = cell_of(arm, metric)
    tasks = next((arm.panel.measured.tasks for arm in arms.values()), 0)
    if not (axis := known_axis(cells[name][rung]["cost"] for name, rung in arms)):
        return {"tasks": tasks, "axis": None, "cells": cells, "frontier": [], "match": None}
    pairs = [{by: name, "rung": rung} for name, rung in arms]
    points = [(_rounded(arm.costs(axis)), -_rounded(arm.scores(metric))) for arm in arms.values()]  # less is better
    unbeaten = [at for at, own in enumerate(points) if not any(_beats(other, own) for other in points)]
    cheapest, choice = choose(pairs, list(arms.values()), axis, metric, margin)
    return {
        "tasks": tasks,
        "axis": axis,
        "cells": cells,
        "frontier": [pairs[at] for at in sorted(unbeaten, key=points.__getitem__)],
        "match": {"cheapest": cheapest, **choice},
    }


def _rounded(values: Values) -> float:
    return round(average(values) or 0.0, DIGITS)


def _beats(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return one != other and one[0] <= other[0] and one[1] <= other[1]
