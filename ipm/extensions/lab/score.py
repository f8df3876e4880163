"""A play's score against the hidden answer."""

from collections.abc import Iterable, Sequence
from typing import Any

from ipm.extensions.lab.answer import PERIOD, WIDTHS, Hidden
from ipm.extensions.lab.bench import VERDICTS, Bench, LabBudget
from ipm.extensions.lab.setup import lab_id
from ipm.extensions.lab.structures import history
from ipm.extensions.lab.worlds import World


def judged(worlds: Sequence[World], budget: LabBudget, proposals: Iterable[Any]) -> Bench:
    bench = Bench(worlds, budget)
    for proposal in proposals:
        bench.propose(proposal)
    return bench


def score(bench: Bench, hidden: Sequence[Hidden], mode: str | None) -> dict[str, Any]:
    """Count what a play found of the hidden answer. `quality` is null for worlds with nothing to find."""
    structures, laws = certified(bench, hidden), sum(len(each.laws) for each in hidden)
    found, species = sum(each["within_bounds"] for each in structures), sum(len(each.structures) for each in hidden)
    widths = {str(world.states): WIDTHS[world.states] for world in sorted(bench.worlds, key=lambda each: each.states)}
    bounds = {"width": min(widths.values()), "period": PERIOD} | (
        {"width_by_states": widths} if len(widths) > 1 else {}
    )
    return {
        "lab_id": lab_id(bench.worlds),
        "mode": mode,
        "quality": (len(bench.laws) + found) / (laws + species) if laws + species else None,
        "used": bench.used,
        "budget": bench.budget.model_dump(),
        "verdicts": {verdict: bench.verdicts.count(verdict) for verdict in VERDICTS},
        "conservation": {"found": len(bench.laws), "hidden": laws},
        "structures": {
            "found": found,
            "hidden_within_bounds": species,
            "beyond_bounds": len(structures) - found,
            "bounds": bounds,
        },
    }


def certified(bench: Bench, hidden: Sequence[Hidden]) -> list[dict[str, Any]]:
    """Each certified structure, with one period of its rows, so that a report can draw it without the tables."""
    return [
        {
            "world": number,
            **found._asdict(),
            "within_bounds": any(known.species == found.species for known in hidden[number].structures),
            "rows": [*map(list, history(bench.worlds[number], found.background, found.cells, found.period))],
        }
        for number, found in bench.structures
    ]
