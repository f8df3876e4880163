"""The search for cheaper configurations. It is a heuristic, and makes no claim."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

import numpy as np

from ipm.designs.trim.confirmation import Candidate
from ipm.designs.trim.mending import Mending, leanest, tasks_broken
from ipm.designs.trim.subsets import Subsets
from ipm.designs.trim.table import Flags, TrialTable
from ipm.designs.trim.trials import WHOLE, Cuts, Tried, Wanted, failed_switches, part_of

FIRST_TASKS, _BASELINE_TASKS = 10, 30
_MOST_PRICINGS = 30
_MENDING, _FLAKY_MENDING = 1 / 2, 1 / 6  # the most of the search's trials that mending may take
_CHECKS, _MOST_CHECKS = 30, 120
_SUBSETS = 150  # in a round
_WORTH_A_TEST = 0.03  # of the cost
_PAIRS_HELD_BACK, _MOST_HELD_BACK = 6, 0.75  # the first is divided by the margin; the second is of the budget

Stage = Literal["mending", "retrying", "checking", "pruning", "subsets"]  # pruning needs no trials


@dataclass(frozen=True)
class SearchSpace:
    cuts: Sequence[str]
    tasks: Sequence[str]
    margin: float
    keep: Collection[str] = ()
    visible: Collection[str] = ()  # the parts that a request shows
    unseen: Collection[str] = ()  # the cuts that a program may be ignoring
    metric: str = "quality"
    pair_size: float = 1  # how many tasks the confirmation runs for one of its differences


@dataclass
class Findings:
    """All that the search keeps from one round to the next."""

    stage: Stage = "mending"
    since: int = 0  # how many trials had run when that began
    blamed: dict[str, int] = field(default_factory=dict)  # the cuts that broke tasks, and how many
    untested: dict[str, str] = field(default_factory=dict)  # the cuts that switch nothing, and how that is known
    variance: float = 0.0  # of a task's difference between a lean trial and a whole one
    losses: dict[str, float] = field(default_factory=dict)  # that each blamed cut would cause
    is_explained: bool = False  # mending found a cause for every failure that was not noise
    checks: int = 0  # that sent the search back to mending
    out_of_budget: bool = False
    too_weak: bool = False  # the whole agent scores so little that even an agent that does nothing is within the margin


def most_trials(cuts: int) -> int:
    return round(400 * math.sqrt(cuts))


class Search:
    """One round. It updates `found`."""

    def __init__(self, problem: SearchSpace, trials: Sequence[Tried], found: Findings) -> None:
        self._problem, self._found = problem, found
        self._table = TrialTable(trials, problem.tasks, problem.cuts)
        self._dice = np.random.default_rng(len(trials))
        self._pricing_count = min(_MOST_PRICINGS, 2 * len(problem.cuts))
        self._most = most_trials(len(problem.cuts))
        idle = {cut: why for cut, why in found.untested.items() if cut not in problem.visible}
        found.untested = idle | failed_switches(trials, problem.visible)

    def next_trials(self, spent: float | None) -> list[Wanted]:
        """Nothing once the search is over. `spent` is the share of the budget that is gone."""
        wholes = {trial.task: trial.scores or {} for trial in reversed(self._table.trials) if not trial.cuts}
        own = [
            wholes[task].get(self._problem.metric, 0)
            for task in self._problem.tasks[:_BASELINE_TASKS]
            if task in wholes
        ]
        self._found.too_weak = fmean(own or [0]) <= self._problem.margin
        wanted = self._pricings() or self._baseline() or self._switch_proofs()
        while not wanted and self._allowed and (stage := self._found.stage) != "pruning":
            steps = {"mending": self._mend, "retrying": self._retry, "checking": self._check, "subsets": self._sample}
            wanted = steps[stage]()
            if self._found.stage == stage:
                break
        affordable = wanted[: self._affordable(wanted, spent)] if spent else wanted
        self._found.out_of_budget = bool(wanted) and not affordable
        return affordable

    def candidates(self) -> list[Candidate]:
        """From cautious to bold. Each saves enough over the last to be worth its trials."""
        if self._table.is_whole.all():  # it would be a guess
            return []
        saving, error = self._table.savings
        found: list[Candidate] = []
        choices = {"pruning": self._pruned, "subsets": self._sampled}.get(self._found.stage, self._cut_short)
        for cuts, loss in choices():
            flags = self._table.flags(cuts) & (saving > -2 * error)
            before = self._table.flags(found[-1].cuts if found else WHOLE)
            if saving[flags].sum() - saving[before].sum() > (_WORTH_A_TEST if found else 0):
                found.append(Candidate(cuts=tuple(sorted(self._table.named(flags))), expected_loss=round(loss, 4)))
        return found

    @property
    def _allowed(self) -> list[str]:
        problem, cuts = self._problem, () if self._found.too_weak else self._problem.cuts
        return [cut for cut in cuts if part_of(cut) not in problem.keep and cut not in self._found.untested]

    @property
    def _lean(self) -> Cuts:
        return leanest(self._allowed, self._found.blamed)

    def _begin(self, stage: Stage) -> list[Wanted]:
        self._found.stage, self._found.since = stage, len(self._table.trials)
        self._found.blamed = tasks_broken(self._table, self._found.blamed, self._problem.margin)
        return []

    def _rows_of(self, cuts: Cuts) -> Flags:
        """This stage's trials of one configuration."""
        rows: Flags = (self._table.made == self._table.flags(cuts)).all(axis=1)
        rows[: self._found.since] = False
        return rows

    def _baseline(self) -> list[Wanted]:
        """The whole agent is dear, so it runs on more tasks at once only where something rests on that."""
        done = {trial.task for trial in self._table.trials if not trial.cuts}
        count = _BASELINE_TASKS if self._found.too_weak or self._problem.unseen else FIRST_TASKS
        return [(WHOLE, task) for task in self._problem.tasks[:count] if task not in done]

    def _switch_proofs(self) -> list[Wanted]:
        """Make each cut alone, until it changes something. A trial that changes nothing shares the whole's calls."""
        first = {(trial.cuts, trial.task): trial.conduct for trial in reversed(self._table.trials)}
        tasks, wanted = self._problem.tasks[:_BASELINE_TASKS], []
        for cut in (cut for cut in self._allowed if cut in self._problem.unseen):
            done = [task for task in tasks if (frozenset([cut]), task) in first]
            if all(first[frozenset([cut]), task] == first[WHOLE, task] for task in done):
                wanted += [(frozenset([cut]), task) for task in tasks if task not in done][: 1 + 2 * len(done)]
                if len(done) == len(tasks):
                    self._found.untested[cut] = "switching it changed no request and no answer"
        return wanted

    def _pricings(self) -> list[Wanted]:
        """Random halves of the cuts, to learn what each saves."""
        cuts, tasks = self._allowed, self._problem.tasks[:FIRST_TASKS]
        numbers = range(int((~self._table.is_whole).sum()), self._pricing_count if cuts else 0)
        halves = ([cut for cut in cuts if self._dice.random() < 0.5] for _ in numbers)
        return [
            (leanest(cuts, back) or self._lean, tasks[n % len(tasks)]) for n, back in zip(numbers, halves, strict=True)
        ]

    def _mend(self) -> list[Wanted]:
        table, found = self._table, self._found
        while True:
            mending = self._mending()
            has_room = len(table.trials) < self._most * (_MENDING if mending.needs.are_steady else _FLAKY_MENDING)
            if not (culprit := mending.sure_culprit()):
                if has_room and self._lean and (wanted := mending.next_trials()):
                    return wanted
                if not (culprit := mending.likely_culprit()):
                    break
            found.blamed[culprit] = 0  # counted once its rivals are known
        found.losses = {cut: round(float(mending.needs.losses[table.cuts.index(cut)]), 4) for cut in found.blamed}
        found.is_explained = has_room and mending.needs.are_steady
        return self._begin("retrying" if mending.needs.are_steady else "checking")

    def _retry(self) -> list[Wanted]:
        """Clear the cuts that were blamed for another's failures. One at a time, as two may stand in for each other."""
        found, mending, latest = self._found, self._mending(), len(self._table.trials) - self._found.since
        retrials = {cut: mending.retrial(cut, latest) for cut in found.blamed}
        if cleared := [cut for cut, wanted in retrials.items() if wanted is None]:
            dearest = max(cleared, key=lambda cut: self._table.savings[0][self._table.cuts.index(cut)])
            del found.blamed[dearest], found.losses[dearest]
            return self._retry()
        return [trial for wanted in retrials.values() for trial in wanted or ()] or self._begin("checking")

    def _mending(self) -> Mending:
        """A task that passed in a pricing may have had the dearer of two stand-ins, so those are left out."""
        has_cuts = ~self._table.is_whole
        table = self._table.without(has_cuts & (has_cuts.cumsum() <= self._pricing_count))
        return Mending(table, self._allowed, self._found.blamed, self._problem.margin, self._dice)

    def _check(self) -> list[Wanted]:
        """New trials of the lean agent say whether mending was enough."""
        table, lean, tasks = self._table, self._lean, self._problem.tasks
        if not lean:
            return self._begin("pruning")
        rows, wholes = self._rows_of(lean), table.task_means(table.is_whole)
        if done := int(rows.sum()):
            changes = np.nan_to_num(table.scores[rows] - wholes[table.task[rows]])
            self._found.variance = round(float(changes.var(axis=0).max()), 4)
            ahead = changes.mean(axis=0) + 0.6 * self._problem.margin
            error = changes.std(axis=0) / math.sqrt(done) * (done < min(_MOST_CHECKS, 4 * len(tasks)))
            if (ahead >= (-error if self._found.is_explained else error)).all():  # the benefit of the doubt
                return self._begin("pruning")
            if not self._found.checks:  # these trials may be all that mending lacked
                self._found.checks += 1
                return self._begin("mending")
            if (ahead < -1.5 * error).any():
                return self._begin("subsets")
        places = [place % len(tasks) for place in range(done, done + min(_CHECKS, len(tasks)))]
        unrun = [(WHOLE, tasks[place]) for place in places if np.isnan(wholes[place]).all()]
        return [*unrun, *((lean, tasks[place]) for place in places)]

    def _pruned(self) -> Iterator[tuple[Cuts, float]]:
        """The lean agent, and then with more and more of the blamed cuts made after all."""
        table, kept, loss = self._table, dict(self._found.losses), 0.0
        yield self._lean, loss

        def saving(blamed: Collection[str]) -> float:
            return float(table.savings[0][table.flags(leanest(self._allowed, blamed))].sum())

        more = {cut: saving(kept.keys() - {cut}) - saving(kept) for cut in kept if self._found.blamed[cut]}
        for cut in sorted((cut for cut in more if more[cut] > _WORTH_A_TEST), key=lambda cut: kept[cut] / more[cut]):
            if loss + kept[cut] <= 2 * self._problem.margin:
                loss += kept.pop(cut)
                yield leanest(self._allowed, kept), loss

    def _sample(self) -> list[Wanted]:
        subsets, margin = Subsets(self._table, self._allowed, self._found.blamed), self._problem.margin
        cautious, bold = (subsets.saving(subsets.choice(margin / 2, care)) for care in (2.5, 0))
        is_settled = len(self._table.trials) >= self._found.since + _SUBSETS and cautious >= 0.95 * bold
        count = 0 if is_settled else min(_SUBSETS, self._most - len(self._table.trials))
        return subsets.next_trials(count, self._dice) if count > 0 else []

    def _sampled(self) -> Iterator[tuple[Cuts, float]]:
        subsets = Subsets(self._table, self._allowed, self._found.blamed)
        for care in (1.5, 0.5):
            yield (cuts := subsets.choice(self._problem.margin / 2, care)), subsets.loss(cuts)

    def _cut_short(self) -> Iterator[tuple[Cuts, float]]:
        """The budget ended the search before the lean agent was shown to do."""
        margin, blamed = self._problem.margin, self._found.blamed
        mending = Mending(self._table, self._allowed, blamed, margin, self._dice)
        if not mending.needs.are_steady:
            yield from self._sampled()
            return
        for allowance in (margin / 10, margin / 2):
            yield leanest(self._allowed, [*blamed, *mending.riskiest(allowance)]), allowance

    def _affordable(self, wanted: Sequence[Wanted], spent: float) -> int:
        """How many of these trials leave enough to confirm."""
        table, problem = self._table, self._problem
        whole = table.costs[table.is_whole].mean()
        other = whole if table.is_whole.all() else table.costs[~table.is_whole][-50:].mean()
        budget = table.costs.sum() / spent
        held = min(_PAIRS_HELD_BACK / problem.margin * problem.pair_size * (whole + other), _MOST_HELD_BACK * budget)
        running = np.cumsum([other if cuts else whole for cuts, _ in wanted])
        return int((running <= budget * (1 - spent) - held).sum())
