"""Each rung's own figures."""

import math
from collections import Counter
from functools import cache, partial

import numpy as np

from ipm.analysis import explain
from ipm.analysis.arms import COST_AXES, Arm, average
from ipm.analysis.naming import label, short_name
from ipm.analysis.panel import Panel
from ipm.analysis.released import traced
from ipm.analysis.results import BestAttempt, Costs, RungFigures
from ipm.analysis.spending import known
from ipm.analysis.trial import FULL_MARKS
from ipm.experiment.settings import VERIFIER_ROLES
from ipm.statistics.fixed import Values, score

_COST_PARTS = (
    "list_usd",
    "tokens_in",
    "tokens_out",
    "tokens_cached",
    "tokens_reasoning",
    "tool_calls",
    "peak_memory_bytes",
)
_STEP_AXES = ("calls", "tokens", "usd")
_WASTE_AXES = ("calls", "tokens", "usd", "joules")  # not seconds: candidates are made side by side


def attempts_allowed(panel: Panel) -> int:
    most = max((task.attempts for task in panel.ledger.store.tasks.values()), default=1)
    return min(most, panel.ledger.info.settings.attempts or most)


def encoding_used(panel: Panel) -> str | None:
    """None where the tasks show nothing that could be encoded."""
    shows = any(task.query or task.demonstrations for task in panel.ledger.store.tasks.values())
    return panel.ledger.info.settings.encoding if shows else None


def rung_figures(panel: Panel, metric: str) -> dict[str, RungFigures]:
    info = panel.ledger.info
    # A user's design may run each rung on other tasks. In any other run, every figure rests on the same ones.
    panels = [panel.on([column]) if info.settings.design else panel for column in range(len(info.rungs))]
    all_right = cache(partial(_all_repeats_right, metric=metric))
    return {
        rung.name: _figures(own, metric, column, all_right(own))
        for column, (rung, own) in enumerate(zip(info.rungs, panels, strict=True))
    }


def _figures(panel: Panel, metric: str, column: int, all_right: Values | None) -> RungFigures:
    info, measured, priced = panel.ledger.info, panel.measured, panel.costed
    rung, first = info.rungs[column], info.climbed[0]
    arm, by_step = Arm(panel, column), _cost_by_step(priced, column)
    has_gain = column != first and not info.settings.design
    return {
        "short_name": short_name(rung, info),
        "label": label(rung, info),
        "agent": rung.agent,
        "components": None if rung.components is None else list(rung.components),
        "levels": rung.levels,
        "tasks": measured.tasks,
        "quality": arm.score("quality"),
        "strict": arm.score("strict"),
        "solved": arm.score("solved"),
        "format_ok": None if panel.ledger.is_ingested else score(measured.scores("format_ok")[:, column]),
        "scores": {name: arm.score(name) for name in panel.ledger.score_names},
        "gain": arm.gain(Arm(panel, first), metric).shown_interval() if has_gain else None,
        "mean_over_tasks": average(measured.per_task(measured.figure(metric)[:, [column]])[:, 0]),
        "pass_all": None if all_right is None else score(all_right[:, column]),
        "best_attempt": _best_attempt(measured, column) if attempts_allowed(panel) > 1 else None,
        "cost": arm.cost((*COST_AXES, *_COST_PARTS)),
        "cost_by_step": by_step,
        "verifier_cost": _verifier_cost(by_step, priced) if info.settings.verifier_model else None,
        "caps": {
            "calls": {"most": _most(panel, "calls", column), "cap": rung.max_calls},
            "tool_calls": {"most": _most(panel, "tool_calls", column), "cap": rung.max_tool_calls},
        },
        "outcomes": explain.counted(trial.outcome for trial in panel.trials(column)),
        "unsure": sum(trial.marks.unsure for trial in panel.trials(column)),
        "answers": explain.answers(measured.trials(column)),
        "waste": _waste(priced, column),
        **traced(priced, column),
    }


def _waste(panel: Panel, column: int) -> Costs:
    """An agent that traces only its answer may have thrown any amount away."""
    traced = panel.ledger.info.rungs[column].is_built_in or any(trial.waste for trial in panel.trials(column))
    return {axis: explain.waste(panel, column, axis) if traced else None for axis in _WASTE_AXES}


def _all_repeats_right(panel: Panel, metric: str) -> Values | None:
    """pass^k for each group, over the tasks of the other figures. None if one lacks a repeat: fewer are easier."""
    info, measured = panel.ledger.info, panel.measured
    have = Counter(unit[:2] for unit in measured.units)
    if any(count < info.settings.k for count in have.values()):
        return None
    starts = np.cumsum([0, *have.values()], dtype=np.intp)[:-1]
    worst = np.minimum.reduceat(measured.figure(metric), starts, axis=0)
    one_each = np.zeros(len(measured.rows), dtype=bool)
    one_each[starts] = True
    return measured.take(one_each).per_group((worst >= FULL_MARKS).astype(float))


def _best_attempt(measured: Panel, column: int) -> BestAttempt:
    panel = measured.take(~(np.isnan(measured.figure("best")) & measured.ran).any(axis=1))
    return {
        "quality": score(panel.scores("best")[:, column]),
        "mean_over_tasks": average(panel.per_task(panel.figure("best"))[:, column]),
        "precision": explain.precision_at_best(panel.trials(column)),
    }


def _cost_by_step(panel: Panel, column: int) -> dict[str, Costs]:
    """Each step's part of the cost of a trial. `panel`'s trials must all be finished."""
    charges, trials = panel.ledger.charges, panel.trials(column)
    sizes = np.array([len(trial.charges) for trial in trials], dtype=np.intp)
    at = np.fromiter((each for trial in trials for each in trial.charges), np.intp)
    rows = Counter(unit[0] for unit in panel.units)
    weights = np.repeat([1 / (rows[unit[0]] * len(rows)) for unit in panel.units], sizes)
    names, of_number = np.unique(charges.steps, return_inverse=True)
    steps = of_number[np.asarray(charges.step_numbers)[at]]
    usd = np.asarray(charges.list_usd)[at] + np.asarray(charges.cache_usd)[at]
    figures = dict(zip(_STEP_AXES, (np.ones(len(at)), np.asarray(charges.tokens)[at], usd), strict=True))
    return {
        str(names[step]): {axis: known(math.fsum((each * weights)[steps == step])) for axis, each in figures.items()}
        for step in np.unique(steps)
    }


def _verifier_cost(by_step: dict[str, Costs], panel: Panel) -> Costs:
    if not panel.tasks:
        return dict.fromkeys(_STEP_AXES)
    parts = [cost for step, cost in by_step.items() if step in VERIFIER_ROLES]
    return {axis: known(np.array([cost[axis] for cost in parts], dtype=float).sum()) for axis in _STEP_AXES}


def _most(panel: Panel, axis: str, column: int) -> int | None:
    most = np.fmax.reduce(panel.column(axis, column), initial=math.nan)
    return None if math.isnan(most) else int(most)
