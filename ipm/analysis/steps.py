"""Comparisons between rungs: the steps, the whole gain and its ratios, and the cheapest rung that will do."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from ipm.analysis import looks
from ipm.analysis.ladder import added, chain, control_pair, step_pairs
from ipm.analysis.panel import Panel
from ipm.analysis.results import Cheapest, Climb, Costs, Metric, Planned, RungFigures, Step, ToSettle
from ipm.analysis.rungs import COST_AXES, average, costed
from ipm.statistics import betting
from ipm.statistics.fixed import (
    Change,
    Estimate,
    Values,
    cost_multiplier,
    difference,
    score,
    survival_ratio,
)

_DIGITS = 12  # of a score; beyond them lies the rounding of sums


def step_figures(panel: Panel, metric: str, margin: float) -> Climb:
    climbed = chain(panel.ledger.info)
    first, last = climbed[0], climbed[-1]
    steps = tested(panel, metric, step_pairs(panel.ledger.info), margin)
    if first == last:
        return Climb(
            steps=steps, overall=None, gain=None, ssr=None, sdr=None, scm=dict.fromkeys(COST_AXES), scm_exact=[]
        )
    [overall] = tested(panel, metric, [(first, last)], margin)
    scores = panel.measured.scores(metric)
    ssr = survival_ratio(scores[:, first], scores[:, last])
    costs = {axis: costed(panel).costs(axis)[:, [first, last]].T for axis in COST_AXES}
    scm = {axis: cost_multiplier(*pair) for axis, pair in costs.items()}
    return {
        "steps": steps,
        "gain": overall["delta"],
        "ssr": ssr,
        "sdr": ssr and Estimate(mean=1 - ssr["mean"], low=1 - ssr["high"], high=1 - ssr["low"]),
        "scm": scm,
        "scm_exact": [
            axis for axis, ratio in scm.items() if ratio and in_proportion(*costs[axis], ratio=ratio["mean"])
        ],
        "overall": overall,
    }


def in_proportion(before: Values, after: Values, *, ratio: float) -> bool:
    return len(before) > 1 and np.allclose(after, ratio * before, rtol=1e-9, atol=0)


def planned_figures(panel: Panel, metric: Metric, margin: float) -> Planned | None:
    """A plan's main comparison was chosen before the results, so it is tested alone."""
    plan = panel.ledger.info.plan
    if plan is None:
        return None
    names = [rung.name for rung in panel.ledger.info.rungs]
    columns = [names.index(name) for name in plan.get("comparison") or () if name in names]
    return {
        "hash": plan.get("hash", ""),
        "created": plan.get("created", ""),
        "hypothesis": plan.get("hypothesis", ""),
        "smallest_detectable_gain": plan.get("smallest_detectable_gain"),
        "metric": metric,
        "comparison": tested(panel, metric, [(columns[0], columns[1])], margin)[0] if len(columns) == 2 else None,
    }


def tested(panel: Panel, metric: str, pairs: Sequence[tuple[int, int]], margin: float) -> list[Step]:
    """Each pair's second rung against its first, as one family."""
    info = panel.ledger.info
    names = [(info.rungs[below].name, info.rungs[above].name, len(pairs)) for below, above in pairs]
    parts = [looks.compared_on(panel, name, pair) for name, pair in zip(names, pairs, strict=True)]
    tables = {part: _Tables(part, metric) for part in set(parts)}
    family = [_rise(tables[part].scores[metric], pair) for part, pair in zip(parts, pairs, strict=True)]
    changes = looks.changes(info, family, margin)
    steps: list[Step] = []
    for pair, part, differences, change in zip(pairs, parts, family, changes, strict=True):
        below, above = (info.rungs[column] for column in pair)
        content, strict = (_rise(tables[part].scores[name], pair) for name in ("quality", "strict"))
        moves = np.round(_rise(tables[part].by_task, pair), _DIGITS)
        extra = {axis: average(_rise(cost, pair)) for axis, cost in tables[part].costs.items()}
        steps.append(
            {
                "from": below.name,
                "to": above.name,
                "adds": added(below, above),
                "tasks": part.measured.tasks,
                **change,
                "better": int((moves > 0).sum()),
                "worse": int((moves < 0).sum()),
                "strict": {
                    "delta": average(strict),
                    "content": average(content),
                    "format": average(strict - content),
                },
                "extra_cost": extra,
                "yield": {axis: _yield(change["delta"], cost) for axis, cost in extra.items()},
                "to_settle": _to_settle(differences, change, len(pairs), margin),
            }
        )
    return steps


class _Tables:
    def __init__(self, panel: Panel, metric: str) -> None:
        measured = panel.measured
        self.scores = {name: measured.scores(name) for name in {"quality", "strict", metric}}
        self.by_task = measured.per_task(measured.figure(metric))
        self.costs = {axis: costed(panel).costs(axis) for axis in COST_AXES}


def _yield(delta: Estimate | None, extra: float | None) -> float | None:
    """None for a step that adds no cost: the ratio's sign would call a better and cheaper step a loss."""
    if delta is None or extra is None or not round(extra, _DIGITS):
        return None
    if not round(delta["mean"], _DIGITS):
        return 0.0
    return delta["mean"] / extra if extra > 0 else None


def _rise(values: Values, pair: tuple[int, int]) -> Values:
    return values[:, pair[1]] - values[:, pair[0]]


def _to_settle(differences: Values, change: Change, comparisons: int, margin: float) -> ToSettle | None:
    """How many tasks (or groups) in all would settle it by betting, as an extension must.

    None if the step is confirmed, or known to lie within the margin.
    """
    delta = change["delta"]
    if delta is None or change["verdict"] in ("improves", "worsens") or max(delta["high"], -delta["low"]) <= margin:
        return None
    needed = betting.tasks_to_settle(differences, comparisons, margin)
    return None if needed is None else {"tasks": needed, "change": max(abs(delta["mean"]), margin)}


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
    panel: Panel, metric: Metric, rungs: dict[str, RungFigures], climb: Climb, margin: float
) -> Cheapest | None:
    """The cheapest rung whose interval rules out losing more than `margin` against the best one."""
    axis = cost_axis(rungs)
    if axis is None or len(rungs) < 2 or not panel.measured.tasks:
        return None
    scores = panel.measured.scores(metric)
    column = {name: scores[:, place] for place, name in enumerate(rungs)}
    cost = {name: rung["cost"][axis] or 0.0 for name, rung in rungs.items()}
    interval = partial(looks.difference, panel.ledger.info)
    return cheapest_of(column, cost, axis, margin, interval, _ran_longer(panel, metric, climb, margin))


def _ran_longer(panel: Panel, metric: Metric, climb: Climb, margin: float) -> list[Step]:
    """The comparisons that went on after the stopping rule had dropped some other rung, and so know more."""
    info = panel.ledger.info
    if not info.settings.until_settled:
        return []
    against_control = tested(panel, metric, [pair], margin) if (pair := control_pair(info)) else []
    steps = filter(None, [*climb["steps"], climb["overall"], *against_control])
    return sorted((step for step in steps if step["tasks"] > panel.measured.tasks), key=lambda step: step["tasks"])


def cheapest_of(
    column: Mapping[str, Values],
    cost: Mapping[str, float],
    axis: str,
    margin: float,
    interval: Callable[[Values], Estimate | None] = difference,
    longer: Sequence[Step] = (),
) -> Cheapest:
    """`longer` holds comparisons on more tasks than `column` has, which overrule it. The longest comes last."""
    beaten = {step["from"] for step in longer if step["verdict"] == "improves"}
    beaten |= {step["to"] for step in longer if step["verdict"] == "worsens"}
    standing = [name for name in column if name not in beaten] or list(column)
    tied = sorted(top_scorers({name: score(column[name]) for name in standing}), key=cost.__getitem__)
    # Among rungs that tie for best, the others are compared with the dearest.
    best = tied[-1]
    against = {name: interval(column[name] - column[best]) for name in column if name != best}
    for step in longer:
        if (rise := step["delta"]) and step["from"] == best:
            against[step["to"]] = rise
        elif rise and step["to"] == best:
            against[step["from"]] = Estimate(mean=-rise["mean"], low=-rise["high"], high=-rise["low"])
    close = [name for name, delta in against.items() if delta and delta["low"] >= -margin]
    chosen = min([*close, best], key=cost.__getitem__)
    undecided = [
        name for name, delta in against.items() if delta and delta["high"] >= -margin and cost[name] < cost[chosen]
    ]
    return {
        "rung": None if chosen == best and undecided else chosen,
        "best": best,
        "tied": tied,
        "axis": axis,
        "delta": against.get(chosen),
        "undecided": sorted(undecided, key=cost.__getitem__),
    }
