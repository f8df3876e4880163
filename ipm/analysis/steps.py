"""Comparisons between rungs: the steps, the whole gain and its ratios, the plan's and the control's."""

import numpy as np

from ipm.analysis.arms import COST_AXES, Arm, average
from ipm.analysis.cheapest import DIGITS, known_axis
from ipm.analysis.contrasts import Weighed, tested
from ipm.analysis.panel import Panel
from ipm.analysis.results import Climb, ControlFigures, Metric, Planned, Results, Step, TestedContrast, ToSettle
from ipm.core.rung import added
from ipm.designs.arrangement import CONTROL, GAIN, PLAN, STEPS
from ipm.statistics import betting
from ipm.statistics.fixed import Estimate, Values, survival_ratio


def step_figures(panel: Panel, metric: str, margin: float) -> Climb:
    first, last = (Arm(panel, panel.ledger.info.climbed[end]) for end in (0, -1))
    steps = steps_of(panel, STEPS, metric, margin)
    if not (overall := next(iter(steps_of(panel, GAIN, metric, margin)), None)):
        return Climb(
            steps=steps, overall=None, gain=None, ssr=None, sdr=None, scm=dict.fromkeys(COST_AXES), scm_exact=[]
        )
    has_bare_model = not (panel.ledger.info.treatment.workspace or panel.ledger.is_ingested)
    ssr = survival_ratio(first.scores(metric), last.scores(metric)) if has_bare_model else None
    scm = last.cost_ratio(first)
    return {
        "steps": steps,
        "gain": overall["delta"],
        "ssr": ssr,
        "sdr": ssr and Estimate(mean=1 - ssr["mean"], low=1 - ssr["high"], high=1 - ssr["low"]),
        "scm": scm,
        "scm_exact": [axis for axis in scm if _in_proportion(first.costs(axis), last.costs(axis), scm[axis])],
        "overall": overall,
    }


def _in_proportion(before: Values, after: Values, ratio: Estimate | None) -> bool:
    return ratio is not None and len(before) > 1 and np.allclose(after, ratio["mean"] * before, rtol=1e-9, atol=0)


def planned_figures(panel: Panel, metric: Metric, margin: float) -> Planned | None:
    plan = panel.ledger.info.plan
    if plan is None:
        return None
    return {
        "hash": plan.get("hash", ""),
        "created": plan.get("created", ""),
        "hypothesis": plan.get("hypothesis", ""),
        "smallest_detectable_gain": plan.get("smallest_detectable_gain"),
        "metric": metric,
        "comparison": next(iter(steps_of(panel, PLAN, metric, margin)), None),
    }


def control_figures(panel: Panel, results: Results) -> ControlFigures | None:
    """None where there can be no vote, or where its size has not been found yet."""
    for step in steps_of(panel, CONTROL, results["metric"], results["margin"]):
        vote, top = (results["rungs"][step[end]]["cost"] for end in ("from", "to"))
        axis = known_axis([vote, top])
        spent, matched = (top[axis], vote[axis]) if axis else (None, None)
        ratio = step["cost_ratio"][axis] if axis else None
        return {
            "samples": next(rung.samples or 1 for rung in panel.ledger.info.rungs if rung.control),
            "tasks": step["tasks"],
            "rung": step["to"],
            "control": step["from"],
            "axis": axis,
            "cost_ratio": matched / spent if spent and matched is not None else None,
            "cost_interval": ratio and Estimate(mean=1 / ratio["mean"], low=1 / ratio["high"], high=1 / ratio["low"]),
            "delta": step["delta"],
            "p": step["p"],
            "verdict": step["verdict"],
            "comparison": step,
        }
    return None


def steps_of(panel: Panel, family: str, metric: str, margin: float) -> list[Step]:
    """For a family in which each contrast is one rung less another."""
    contrasts = panel.ledger.info.family(family)
    return [_as_step(*each, metric, len(contrasts), margin) for each in tested(panel, contrasts, metric, margin)]


def _as_step(weighed: Weighed, figures: TestedContrast, metric: str, comparisons: int, margin: float) -> Step:
    measured, priced = weighed.panel.measured, weighed.panel.costed
    below, above = (measured.ledger.info.rungs[column] for column in weighed.columns)
    content, strict = (weighed.of(measured.scores(name)) for name in ("quality", "strict"))
    moves = np.round(weighed.of(measured.per_task(measured.figure(metric))), DIGITS)
    extra = {axis: average(weighed.of(priced.costs(axis))) for axis in COST_AXES}
    return {
        "from": below.name,
        "to": above.name,
        "adds": added(below, above),
        **figures,
        "better": int((moves > 0).sum()),
        "worse": int((moves < 0).sum()),
        "strict": {"delta": average(strict), "content": average(content), "format": average(strict - content)},
        "extra_cost": extra,
        "yield": {axis: _yield(figures["delta"], cost) for axis, cost in extra.items()},
        "to_settle": _to_settle(weighed.of(measured.scores(metric)), figures, comparisons, margin),
    }


def _yield(delta: Estimate | None, extra: float | None) -> float | None:
    """None for a step that adds no cost: the ratio's sign would call a better and cheaper step a loss."""
    if delta is None or extra is None or not round(extra, DIGITS):
        return None
    if not round(delta["mean"], DIGITS):
        return 0.0
    return delta["mean"] / extra if extra > 0 else None


def _to_settle(differences: Values, change: TestedContrast, comparisons: int, margin: float) -> ToSettle | None:
    """How many tasks (or groups) in all would settle it by betting, as an extension must.

    None if the step is confirmed or known to lie within the margin, or if it needs a judge and not more tasks.
    """
    delta = change["delta"]
    if delta is None or change["verdict"] in ("improves", "worsens") or max(delta["high"], -delta["low"]) <= margin:
        return None
    if change["hangs_on_unsure"]:
        return None
    needed = betting.tasks_to_settle(differences, comparisons, margin)
    return None if needed is None else {"tasks": needed, "change": max(abs(delta["mean"]), margin)}
