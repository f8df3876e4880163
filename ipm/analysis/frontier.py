"""Several models on the same tasks: which model and rung no other beats on both quality and cost."""

from collections.abc import Sequence
from typing import TypedDict

from ipm.analysis.cheapest import cheapest_of, further_scores, known_axis
from ipm.analysis.comparison import Cell, common_rows, described_cell
from ipm.analysis.ledger import Ledger
from ipm.analysis.pairing import Side
from ipm.analysis.results import Metric
from ipm.analysis.rungs import COST_AXES
from ipm.analysis.summary import Summary
from ipm.statistics.fixed import Estimate

_DIGITS = 12  # so that equal means, added in another order, still tie


class Pair(TypedDict):
    model: str
    rung: str


class Match(TypedDict):
    """The cheapest pair that is shown to come within the margin of the best."""

    cheapest: Pair | None  # None where there are too few tasks to say
    best: Pair
    tied: list[Pair]  # with the best score, cheapest first
    delta: Estimate | None
    undecided: list[Pair]  # cheaper pairs that may do as well


class Frontier(TypedDict):
    tasks: int  # measured on every model and rung; the figures below use only those
    axis: str | None
    cells: dict[str, dict[str, Cell]]  # by model and rung
    frontier: list[Pair]  # cheapest first
    match: Match | None


class ModelsSummary(Frontier):
    format_version: int
    status: str
    synthetic: bool
    metric: Metric
    margin: float
    models: dict[str, Summary]
    not_started: list[str]
    page: str


def frontier(ledgers: Sequence[Ledger], metric: Metric, margin: float) -> Frontier:
    sides = [side for side in map(Side, ledgers) if side.measured.tasks]
    if not sides or not set.intersection(*(set(side.measured.task_ids) for side in sides)):
        return {"tasks": 0, "axis": None, "cells": {}, "frontier": [], "match": None}
    panels = common_rows(sides, [{task: task for task in side.ledger.store.tasks} for side in sides])
    cells: dict[str, dict[str, Cell]] = {}
    pairs, columns, further = {}, {}, {}
    for side, panel in zip(sides, panels, strict=True):
        model, scores = side.ledger.info.settings.model, panel.scores(metric)
        costs = {axis: panel.costs(axis) for axis in COST_AXES}
        cells[model] = {
            name: described_cell(side, panel, at, metric, scores, costs) for at, name in enumerate(side.names)
        }
        for place, rung in enumerate(side.names):
            pairs[f"{model}\n{rung}"], columns[f"{model}\n{rung}"] = Pair(model=model, rung=rung), scores[:, place]
            further[f"{model}\n{rung}"] = further_scores(panel, place)
    axis = known_axis(cell["cost"] for rungs in cells.values() for cell in rungs.values())
    if axis is None:
        return {"tasks": panels[0].tasks, "axis": None, "cells": cells, "frontier": [], "match": None}
    cost = {name: round(cells[pair["model"]][pair["rung"]]["cost"][axis] or 0, _DIGITS) for name, pair in pairs.items()}
    quality = {name: round(float(column.mean()), _DIGITS) for name, column in columns.items()}

    def beats(one: str, other: str) -> bool:
        as_good = quality[one] >= quality[other] and cost[one] <= cost[other]
        return as_good and (quality[one], cost[one]) != (quality[other], cost[other])

    unbeaten = sorted((name for name in pairs if not any(beats(other, name) for other in pairs)), key=cost.__getitem__)
    info = max((side.ledger.info for side in sides), key=lambda each: each.looked)  # any that stopped on its scores
    found = cheapest_of(info, columns, further, cost, axis, margin)
    return {
        "tasks": panels[0].tasks,
        "axis": axis,
        "cells": cells,
        "frontier": [pairs[name] for name in unbeaten],
        "match": {
            "cheapest": pairs[found["rung"]] if found["rung"] else None,
            "best": pairs[found["best"]],
            "tied": [pairs[name] for name in found["tied"]],
            "delta": found["delta"],
            "undecided": [pairs[name] for name in found["undecided"]],
        },
    }
