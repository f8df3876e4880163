"""A trim, round by round: from its finished trials to the next ones. It knows nothing of the engine."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from pydantic import Field

from ipm.designs.trim.confirmation import Confirmation, Split, Terms
from ipm.designs.trim.search import Findings, Search, SearchSpace
from ipm.designs.trim.trials import SEARCH, Cuts, Tried, cost_axis, failed_switches, score_names
from ipm.files import Document, validate

_NEARLY_SPENT = 0.9  # of the budget, since a call in flight holds its worst case


class Notes(Document):
    found: Findings = Field(default_factory=Findings)
    terms: Terms | None = None  # once the search is over


def read_notes(stored: Mapping[str, Any]) -> Notes:
    return validate(Notes, dict(stored), "the trim's notes in journal.jsonl")


def next_round(
    problem: SearchSpace, split: Split, notes: Notes, trials: Sequence[Tried], most_repeats: int, spent: float | None
) -> tuple[Notes, list[tuple[Cuts, str, int]]]:
    """Returns the notes to keep, and the trials to run. `spent` is the share of the budget that is gone."""
    if notes.terms is None:
        tasks = set(problem.tasks)
        own = [trial for trial in trials if trial.rung.startswith(SEARCH) and trial.task in tasks]
        search = Search(problem, own, notes.found)
        if wanted := search.next_trials(spent):
            # Every configuration begins at a task's first repeat, where it shares the calls that others have made.
            done, numbered = Counter((trial.cuts, trial.task) for trial in own), []
            for cuts, task in wanted:
                numbered.append((cuts, task, done[cuts, task]))
                done[cuts, task] += 1
            return notes, numbered
        enough = 7 * notes.found.variance / problem.margin**2
        is_fresh = split.scope == "fresh tasks"
        terms = Terms(
            candidates=tuple(search.candidates()),
            scores=tuple(score_names(own)),
            first_repeat=0 if is_fresh else 1 + max(trial.repeat for trial in trials),
            repeats=min(most_repeats, max(1, round(enough / sum(map(len, split.groups))))) if is_fresh else 1,
        )
        notes = Notes(found=notes.found, terms=terms)
    assert notes.terms
    found = confirmation_of(problem, split, notes.terms, trials)
    pairs = found.next_trials()
    # With a claim in hand, it is better to finish than to be stopped by the budget in a bolder one.
    is_too_dear = len(found.attempts) > 1 and spent and spent * (1 + _share_of(trials, len(pairs))) > _NEARLY_SPENT
    return notes, [] if is_too_dear else pairs


def _share_of(trials: Sequence[Tried], more: int) -> float:
    """The most that so many more trials should cost, as a share of what these have."""
    axis = cost_axis(trials)
    costs = [(trial.costs[axis] or 0) if axis else 1 for trial in trials]
    return more * fmean(cost for cost, trial in zip(costs, trials, strict=True) if not trial.cuts) / sum(costs)


def confirmation_of(problem: SearchSpace, split: Split, terms: Terms, trials: Sequence[Tried]) -> Confirmation:
    own = [trial for trial in trials if trial.is_scored and not trial.is_retired]
    untested = failed_switches(trials, problem.visible)
    return Confirmation(terms, split.draws(terms, problem.margin), problem.margin, own, untested)
