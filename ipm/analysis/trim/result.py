"""A trim's decision, with the evidence for each part. The claim is derived from the scores, and never read."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Literal, TypedDict

import numpy as np

from ipm.analysis.ledger import Ledger
from ipm.analysis.trim.reading import TrialReader
from ipm.core.rung import Level
from ipm.designs.trim.confirmation import Attempt, Confirmation, Scope, Split
from ipm.designs.trim.design import problem_of, split_of
from ipm.designs.trim.rounds import Notes, confirmation_of, read_notes
from ipm.designs.trim.search import most_trials
from ipm.designs.trim.table import TrialTable
from ipm.designs.trim.trials import SEARCH, WHOLE, Cuts, Tried, cost_axis, cuts_in, cuts_of, failed_switches, part_of
from ipm.statistics import betting
from ipm.statistics.fixed import Estimate, cost_multiplier, mean
from ipm.store.bill import Bill

_SURE = 8  # standard errors, so that a part's saving is given only to within about a quarter

Reason = Literal["trimmed", "protected", "unproved", "needed", "saves_nothing", "undecided"]


class PartFound(TypedDict):
    decision: Literal["keep", "remove", "lower"]
    reason: Reason
    unproved: str | None  # why its switch is not proved
    broke: int | None  # the tasks of the search that failed without it, and passed with it
    used: int | None  # in how many of the `on_in` trials; None where a trial cannot show that
    on_in: int
    saving: float | None  # the share of a trial's cost that its cut saves, as the search estimates it


class Configuration(TypedDict):
    cuts: list[str]
    trials: int
    score: float | None  # a plain mean, on tasks that the search chose
    cost: float | None


class TestedCandidate(TypedDict):
    rung: str | None  # None until it has run
    cuts: list[str]
    pairs: int
    confirmed: bool
    unproved: bool
    changes: dict[str, float | None]  # by score, its mean less the whole agent's
    bounds: dict[str, float]  # the most that each score may lose
    score: float | None  # this and the next are means over its pairs, with unknown scores left out
    cost: float | None
    whole_score: float | None
    whole_cost: float | None


class PairsToSettle(TypedDict):
    pairs: int  # more
    cost: float | None


class Trim(TypedDict):
    keep: list[str]  # these three give the best candidate, whether or not it is `confirmed`
    drop: list[str]
    levels: dict[str, Level]
    cost_ratio: Estimate | None  # trimmed over whole
    max_loss: float | None
    confirmed: bool
    scope: Scope
    search_trials: int
    confirm_trials: int
    stage: Literal["searching", "confirming", "done"]
    margin: float
    metric: str
    axis: str | None  # of every cost here
    tasks: int  # that the chosen candidate was tested on
    of_tasks: int  # that it could have been
    chosen: int | None  # a place in `candidates`
    candidates: list[TestedCandidate]
    has_groups: bool  # of related tasks
    unknown_pairs: int  # which count against the claim
    out_of_budget: bool  # that ended the search
    too_weak: bool  # the whole agent scored no more than the margin, so nothing was tried
    study_cost: float | None
    repaid_after: int | None  # trials
    to_settle: PairsToSettle | None
    forecast: (
        tuple[float, float] | None
    )  # the least and the most that a study may cost, until a search has run its course
    parts: dict[str, PartFound]
    tried: list[Configuration]


def trim_result(ledger: Ledger) -> Trim:
    info, split, margin = ledger.info, split_of(ledger.schedule), ledger.info.settings.margin
    notes, trials = read_notes(info.notes), TrialReader(ledger.store, ledger.price).read()
    problem = problem_of(ledger.schedule, split, info.signs)
    found = confirmation_of(problem, split, notes.terms, trials) if notes.terms else None
    chosen, searched = found and found.chosen, [trial for trial in trials if trial.is_retired]
    cuts, meanings = chosen.cuts if chosen else WHOLE, cuts_in(info)
    axis = cost_axis([trial for trial in trials if trial.scores is not None] or trials)
    pairs = [pair for draw in chosen.pairs for pair in draw] if chosen else []
    tested = [_tested(attempt, ledger, axis) for attempt in found.attempts] if found else []
    place = next((place for place, each in enumerate(found.attempts if found else ()) if each is chosen), None)
    whole, lean = (None, None) if place is None else (tested[place]["whole_cost"], tested[place]["cost"])
    study = _study_cost(ledger, axis)
    is_as_good = bool(chosen and chosen.is_confirmed)
    costs_more = whole is not None and lean is not None and lean > whole
    return {
        "keep": [part for part in info.parts if part not in cuts],
        "drop": [part for part in info.parts if part in cuts],
        "levels": {part: each[-1] for part, each in info.levels.items()}
        | dict(meanings[cut] for cut in sorted(cuts) if cut not in info.parts),
        "cost_ratio": _cost_ratio(chosen, axis) if chosen else None,
        "max_loss": found.max_loss if found else None,
        "confirmed": is_as_good and not costs_more,
        "scope": split.scope,
        "search_trials": len(searched),
        "confirm_trials": len(trials) - len(searched),
        "stage": "searching" if not found else "confirming" if info.waiting else "done",
        "margin": margin,
        "metric": info.settings.metric,
        "axis": axis,
        "tasks": len({trial.task for trial, _ in pairs}),
        "of_tasks": sum(map(len, split.groups)),
        "chosen": place,
        "candidates": tested,
        "unknown_pairs": sum(a.scores is None or b.scores is None or a.unsure != b.unsure for a, b in pairs),
        "has_groups": max(map(len, split.groups)) > 1,
        "out_of_budget": notes.found.out_of_budget,
        "too_weak": notes.found.too_weak,
        "study_cost": study,
        "repaid_after": math.ceil(study / (whole - lean))
        if study and whole and lean is not None and lean < whole
        else None,
        "to_settle": None if is_as_good else _to_settle(found, margin, axis),
        "forecast": _forecast(trials, axis, len(problem.cuts), margin, problem.pair_size)
        if not found or notes.found.out_of_budget
        else None,
        "parts": _parts(ledger, notes, split, trials, cuts, failed_switches(trials, problem.visible)),
        "tried": _configurations(searched, info.settings.metric, axis),
    }


def _mean_cost(trials: Sequence[Tried], axis: str | None) -> float | None:
    costs = [cost for trial in trials if axis and (cost := trial.costs[axis]) is not None]
    return fmean(costs) if costs and len(costs) == len(trials) else None


def _mean_score(trials: Sequence[Tried], metric: str) -> float | None:
    scores = [trial.scores[metric] for trial in trials if trial.scores]
    return fmean(scores) if scores else None


def _tested(attempt: Attempt, ledger: Ledger, axis: str | None) -> TestedCandidate:
    info = ledger.info
    whole, own = ([pair[side] for draw in attempt.pairs for pair in draw] for side in (0, 1))
    return {
        "rung": next((rung.name for rung in info.rungs if cuts_of(rung, info) == attempt.cuts), None),
        "cuts": sorted(attempt.cuts),
        "pairs": len(own),
        "confirmed": attempt.is_confirmed,
        "unproved": attempt.is_untested,
        "changes": {name: mean(each) if len(each) else None for name, each in attempt.changes.items()},
        "bounds": attempt.bounds,
        "score": _mean_score(own, info.settings.metric),
        "cost": _mean_cost(own, axis),
        "whole_score": _mean_score(whole, info.settings.metric),
        "whole_cost": _mean_cost(whole, axis),
    }


def _cost_ratio(attempt: Attempt, axis: str | None) -> Estimate | None:
    if not (axis and attempt.pairs):
        return None
    costs = [np.array([[trial.costs[axis] for trial in pair] for pair in draw], dtype=float) for draw in attempt.pairs]
    whole, trimmed = np.array([each.sum(axis=0) for each in costs]).T
    return cost_multiplier(whole, trimmed)


def _study_cost(ledger: Ledger, axis: str | None) -> float | None:
    """What was really spent, with a judge's dollars."""
    spent = ledger.spending.summary()
    if axis != "usd":
        return spent["tokens"] if axis == "tokens" else spent["calls"] if axis else None
    return spent["usd"] and spent["usd"] + Bill.of(ledger.store.judge / "journal.jsonl").spent_usd


def _to_settle(found: Confirmation | None, margin: float, axis: str | None) -> PairsToSettle | None:
    """None where it loses so much that no number of pairs is likely to."""
    if not (chosen := found and found.chosen) or not chosen.pairs or chosen.is_untested:
        return None
    draws = 0
    for changes in (each for each in chosen.changes.values() if not betting.rules_out_loss(each, margin)):
        if not len(changes) or not (needed := betting.pairs_to_rule_out(changes, margin)):
            return None
        draws = max(draws, math.ceil((needed / len(changes) - 1) * len(chosen.pairs)))
    trials = [trial for draw in chosen.pairs for pair in draw for trial in pair]
    pairs, each = math.ceil(draws * len(trials) / 2 / len(chosen.pairs)), _mean_cost(trials, axis)
    return {"pairs": pairs, "cost": each and 2 * pairs * each}


def _forecast(
    trials: Sequence[Tried], axis: str | None, cuts: int, margin: float, pair_size: float
) -> tuple[float, float] | None:
    """From a confirmation in which no pair differs, to the longest search and a confirmation of noisy trials."""
    if not (whole := _mean_cost([trial for trial in trials if not trial.cuts], axis)):
        return None
    fewest = (betting.pairs_to_rule_out(np.zeros(1), margin) or 0) * pair_size
    return whole * fewest, whole * (most_trials(cuts) + 2 * max(fewest, 1.5 / margin**2))


def _parts(
    ledger: Ledger, notes: Notes, split: Split, trials: Sequence[Tried], cuts: Cuts, failed: dict[str, str]
) -> dict[str, PartFound]:
    info, every, tasks = ledger.info, list(cuts_in(ledger.info)), set(split.searched)
    searched = [trial for trial in trials if trial.rung.startswith(SEARCH) and trial.task in tasks]
    savings: dict[str, float] = {}
    if cost_axis(searched) and not all(trial.cuts for trial in searched):
        table = TrialTable(searched, split.searched, every)
        for cut, made, saving, error in zip(every, table.made.T, *table.savings, strict=True):
            if made.any() and abs(saving) > _SURE * error:
                savings[cut] = float(saving)
    untested, found = notes.found.untested | (failed if trials else {}), {}
    for part in (*info.parts, *info.levels):
        own = [cut for cut in every if part_of(cut) == part]
        made = next((cut for cut in own if cut in cuts), None)
        unproved = next((untested[cut] for cut in ([made] if made else own) if cut in untested), None)
        broke = max((notes.found.blamed[cut] for cut in own if cut in notes.found.blamed), default=None)
        on, saving = [trial for trial in trials if part not in trial.cuts], savings.get(made or own[0])
        reasons: list[tuple[Reason, object]] = [
            ("protected", part in info.settings.keep),
            ("unproved", unproved),
            ("trimmed", made),
            ("needed", broke),
            ("saves_nothing", saving is not None and saving < 0),
        ]
        found[part] = PartFound(
            decision="keep" if not made else "remove" if made == part else "lower",
            reason=next((reason for reason, holds in reasons if holds), "undecided"),
            unproved=unproved,
            broke=broke,
            used=sum(part in trial.used for trial in on) if any(part in trial.usable for trial in on) else None,
            on_in=len(on),
            saving=saving,
        )
    return found


def _configurations(trials: Sequence[Tried], metric: str, axis: str | None) -> list[Configuration]:
    by_cuts = defaultdict(list)
    for trial in trials:
        by_cuts[trial.cuts].append(trial)
    return [
        {"cuts": sorted(cuts), "trials": len(own), "score": _mean_score(own, metric), "cost": _mean_cost(own, axis)}
        for cuts, own in by_cuts.items()
    ]
