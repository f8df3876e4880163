"""Each rung's own figures."""

import math
from collections import Counter

import numpy as np

from ipm.analysis import explain, looks
from ipm.analysis.ladder import is_built_in, label
from ipm.analysis.panel import Panel
from ipm.analysis.released import traced_keys
from ipm.analysis.results import BestAttempt, Costs, RungFigures
from ipm.analysis.spending import known
from ipm.analysis.trial import FULL_MARKS
from ipm.statistics.fixed import Values, mean, score

COST_AXES = ("calls", "tokens", "seconds", "usd", "joules", "flops")
_COST_PARTS = ("tokens_in", "tokens_out", "tokens_cached", "tokens_reasoning", "tool_calls", "peak_memory_bytes")
_WASTE_AXES = ("calls", "tokens", "usd", "joules")  # not seconds: candidates are made side by side


def costed(panel: Panel) -> Panel:
    """The rows that costs are taken over: the measured ones or, in a run with no scores, the finished ones."""
    return panel.measured if panel.measured.tasks else panel.finished


def average(values: Values) -> float | None:
    return known(mean(values)) if len(values) else None


def attempts_allowed(panel: Panel) -> int:
    most = max((task.attempts for task in panel.ledger.store.tasks.values()), default=1)
    return min(most, panel.ledger.info.settings.attempts or most)


def encoding_used(panel: Panel) -> str | None:
    """None where the tasks show nothing that could be encoded."""
    shows = any(task.query or task.demonstrations for task in panel.ledger.store.tasks.values())
    return panel.ledger.info.settings.encoding if shows else None


def rung_figures(panel: Panel, metric: str, first: int) -> dict[str, RungFigures]:
    """`first` is the place of the rung that gains are measured from."""
    info, measured, priced = panel.ledger.info, panel.measured, costed(panel)
    scores = {name: measured.scores(name) for name in ("quality", "strict", "solved", "format_ok")}
    costs = {axis: priced.costs(axis) for axis in (*COST_AXES, *_COST_PARTS)}
    over_tasks = measured.per_task(measured.figure(metric))
    all_right = _all_repeats_right(panel, metric)
    attempts = attempts_allowed(panel)
    figures: dict[str, RungFigures] = {}
    for column, rung in enumerate(info.rungs):
        finished, trials = panel.trials(column), priced.trials(column)
        figures[rung.name] = {
            "label": label(rung, info),
            "agent": rung.agent,
            "components": None if rung.components is None else list(rung.components),
            "tasks": measured.tasks,
            "quality": score(scores["quality"][:, column]),
            "strict": score(scores["strict"][:, column]),
            "solved": score(scores["solved"][:, column]),
            "format_ok": score(scores["format_ok"][:, column]),
            "gain": None
            if column == first
            else looks.difference(info, scores[metric][:, column] - scores[metric][:, first]),
            "mean_over_tasks": average(over_tasks[:, column]),
            "pass_all": None if all_right is None else score(all_right[:, column]),
            "best_attempt": _best_attempt(measured, column) if attempts > 1 else None,
            "cost": {axis: average(values[:, column]) for axis, values in costs.items()},
            "verifier_cost": _verifier_cost(priced, column) if info.settings.verifier_model else None,
            "caps": {
                "calls": {"most": _most(panel, "calls", column), "cap": rung.max_calls},
                "tool_calls": {"most": _most(panel, "tool_calls", column), "cap": rung.max_tool_calls},
            },
            "outcomes": explain.counted(trial.outcome for trial in finished),
            "answers": explain.answers(measured.trials(column)),
            "waste": _waste(priced, column),
            **traced_keys(
                rung,
                explain.votes(priced, column),
                explain.verifier(trials),
                explain.tool_use(trials),
                explain.revisions(trials),
            ),
        }
    return figures


def _waste(panel: Panel, column: int) -> Costs:
    """An agent that traces only its answer may have thrown any amount away."""
    traced = is_built_in(panel.ledger.info.rungs[column]) or any(trial.waste for trial in panel.trials(column))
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
    panel = measured.take(~np.isnan(measured.figure("best")).any(axis=1))
    return {
        "quality": score(panel.scores("best")[:, column]),
        "mean_over_tasks": average(panel.per_task(panel.figure("best"))[:, column]),
        "precision": explain.precision_at_best(panel.trials(column)),
    }


def _verifier_cost(panel: Panel, column: int) -> Costs:
    charges = np.array([panel.ledger.verifier_charge(trial) for trial in panel.trials(column)]).reshape(-1, 3)
    return dict(zip(("calls", "tokens", "usd"), map(average, panel.per_task(charges).T), strict=True))


def _most(panel: Panel, axis: str, column: int) -> int | None:
    most = np.fmax.reduce(panel.figure(axis)[:, column], initial=math.nan)
    return None if math.isnan(most) else int(most)
