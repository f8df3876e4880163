"""Which variant and rung to use together. An average over wordings describes no set-up that anyone would run."""

from typing import TypedDict

from ipm.analysis import looks
from ipm.analysis.cheapest import cheapest_of, further_scores, known_axis
from ipm.analysis.panel import Panel
from ipm.analysis.rungs import average
from ipm.statistics.fixed import Change, Estimate, score


class Pairing(TypedDict):
    variant: str
    rung: str


class Lead(Change):
    over: str


class BestVariant(Pairing):
    tasks: int  # that have every variant; the figures use only those
    score: Estimate | None
    cost: float | None
    axis: str | None
    best: Pairing  # by score alone
    undecided: list[Pairing]  # cheaper ones that may do as well
    tied: list[str]  # the other variants with the same score on this rung
    lead: Lead  # on this rung, over the variant that it is least sure to beat


def best_variant(parts: dict[str, Panel], metric: str, margin: float) -> BestVariant | None:
    common = set.intersection(*(set(part.measured.task_ids) for part in parts.values())) if len(parts) > 1 else None
    if not common or (info := next(iter(parts.values())).ledger.info).settings.design:
        return None
    panels = {name: part.measured.only(common) for name, part in parts.items()}
    places = {
        f"{variant}\n{rung.name}": (variant, column) for variant in panels for column, rung in enumerate(info.rungs)
    }
    scores = {key: panels[variant].scores(metric)[:, column] for key, (variant, column) in places.items()}
    costs = {
        key: {axis: average(panels[variant].costs(axis)[:, column]) for axis in ("usd", "tokens", "calls")}
        for key, (variant, column) in places.items()
    }
    axis = known_axis(costs.values())
    cost = {key: (each[axis] if axis else None) or 0.0 for key, each in costs.items()}
    further = {key: further_scores(panels[variant], column) for key, (variant, column) in places.items()}
    found = cheapest_of(info, scores, further, cost, axis or "", margin)
    chosen = min(found["tied"][0], found["rung"] or found["tied"][0], key=cost.__getitem__)

    def pairing(key: str) -> Pairing:
        return Pairing(variant=places[key][0], rung=info.names[places[key][1]])

    # It wins only if it beats every other, so each test stands alone and the weakest decides.
    leads = [
        Lead(over=variant, **looks.changes(info, [scores[chosen] - scores[key]], margin)[0])
        for key, (variant, column) in places.items()
        if key != chosen and column == places[chosen][1]
    ]
    return {
        **pairing(chosen),
        "tasks": len(common),
        "score": score(scores[chosen]),
        "cost": cost[chosen] if axis else None,
        "axis": axis,
        "best": pairing(chosen if chosen in found["tied"] else found["tied"][0]),
        "undecided": [pairing(key) for key in found["undecided"] if cost[key] < cost[chosen]],
        "tied": [lead["over"] for lead in leads if lead["delta"] and not round(lead["delta"]["mean"], 12)],
        "lead": min(leads, key=lambda lead: (lead["verdict"] == "improves", lead["delta"] and lead["delta"]["mean"])),
    }
