"""What happened inside a rung's trials, as their traces tell it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypedDict

import numpy as np

from ipm.analysis.panel import Panel
from ipm.analysis.trial import FULL_MARKS, Review, Trial, cost_on
from ipm.statistics.fixed import Estimate, score

_REASON = re.compile(r"[\w.-]{1,40}")  # a name; anything longer is a reply, and stays out of aggregates


class Answers(TypedDict):
    right: int
    partial: int
    wrong: int
    unreadable: int
    refused: dict[str, int]  # by reason
    precision: float | None


class Votes(TypedDict):
    candidates: int
    single: Estimate | None  # the quality of one candidate
    vote_at: list[Estimate | None]  # of a vote among the first 1, 2, ...
    ceiling: Estimate | None  # of the best candidate
    votes: int
    distinct: float
    tied: int
    one_answer: int
    no_answer: int


class Reviews(TypedDict):
    trials: int
    asked: int
    fixed: int | None
    broken: int | None
    unusable: int


class Revisions(Reviews):
    rejected: int
    revisions: int


class ToolUse(TypedDict):
    trials: int
    offered: int
    used: int | None  # these two are None where the agent runs its own tools, which ipm does not see
    calls: int | None
    failed: int


def counted(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items()))


def share(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 and not math.isnan(part) else None


def answers(trials: Sequence[Trial]) -> Answers:
    results = Counter(trial.result for trial in trials)
    reasons = (trial.reason or "" for trial in trials if trial.result == "refused")
    return {
        "right": results["right"],
        "partial": results["partial"],
        "wrong": results["wrong"],
        "unreadable": results["unreadable"],
        "refused": counted(reason if _REASON.fullmatch(reason) else "unnamed" for reason in reasons),
        "precision": share(results["right"], results.total() - results["refused"] - results["unmeasured"]),
    }


def precision_at_best(trials: Sequence[Trial]) -> float | None:
    answered = [trial.marks.best for trial in trials if trial.outcome != "refused" and trial.marks.best is not None]
    return share(sum(best >= FULL_MARKS for best in answered), len(answered))


def waste(panel: Panel, column: int, axis: str) -> float | None:
    wasted = math.fsum(cost_on(trial.waste, axis) for trial in panel.trials(column) if trial.waste)
    return share(wasted, math.fsum(panel.column(axis, column).tolist()))


def votes(panel: Panel, column: int) -> Votes | None:
    """`panel`'s trials must all be finished."""
    trials = panel.trials(column)
    held = [trial.sampling for trial in trials if trial.sampling]
    if not held:
        return None
    size = max(vote.size for vote in held)
    usable = [trial.sampling is not None and len(trial.sampling.candidates) == size > 0 for trial in trials]
    scored = [vote for vote in held if len(vote.candidates) == size > 0]
    rows = [(sum(vote.candidates) / size, max(vote.candidates), *vote.vote_at) for vote in scored]
    single, ceiling, *vote_at = map(score, panel.take(usable).per_group(np.array(rows).reshape(-1, size + 2)).T)
    return {
        "candidates": size,
        "single": single,
        "vote_at": vote_at,
        "ceiling": ceiling,
        "votes": len(held),
        "distinct": sum(vote.distinct for vote in held) / len(held),
        "tied": sum(vote.tied for vote in held),
        "one_answer": sum(vote.distinct == 1 for vote in held),
        "no_answer": sum(vote.distinct == 0 for vote in held),
    }


def verifier(trials: Sequence[Trial]) -> Reviews:
    return _reviews(trials, [trial.verifier for trial in trials if trial.verifier])


def revisions(trials: Sequence[Trial]) -> Revisions:
    reviews = [trial.checked for trial in trials if trial.checked]
    return {
        **_reviews(trials, reviews),
        "rejected": sum(review.rejected for review in reviews),
        "revisions": sum(review.revisions for review in reviews),
    }


def tool_use(trials: Sequence[Trial]) -> ToolUse:
    known = all(trial.cost.tool_calls is not None for trial in trials)
    return {
        "trials": len(trials),
        "offered": sum(trial.tools_offered for trial in trials),
        "used": sum(bool(trial.cost.tool_calls) for trial in trials) if known else None,
        "calls": sum(trial.cost.tool_calls or 0 for trial in trials) if known else None,
        "failed": sum(trial.tool_failures for trial in trials),
    }


def _reviews(trials: Sequence[Trial], reviews: Sequence[Review]) -> Reviews:
    scored = all(trial.marks.quality is not None for trial in trials)
    return {
        "trials": len(trials),
        "asked": len(reviews),
        "fixed": sum(review.change > 0 for review in reviews) if scored else None,
        "broken": sum(review.change < 0 for review in reviews) if scored else None,
        "unusable": sum(review.unusable for review in reviews),
    }
