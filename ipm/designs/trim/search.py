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
from ipm.designs.trim.swapping import Swapping
from ipm.designs.trim.table import Flags, Table, places
from ipm.designs.trim.trials import WHOLE, Cuts, Tried, Wanted, failed_switches, part_of
from ipm.statistics.fixed import Values

FIRST_TASKS, _BASELINE_TASKS = 10, 30
_SURE, _LIKELY = 0.25, 0.04  # the odds at which a cut is blamed, for each cut that might be
_CHECKS, _MOST_CHECKS = 30, 120
_PRUNES, _MOST_PRUNES, _PRUNED_PARTS = 10, 30, 3
_SUBSETS = 150  # in a round
_WORTH_A_TEST = 0.03  # of the cost
_PAIRS_HELD_BACK, _MOST_HELD_BACK = 8, 0.75  # the first is divided by the margin; the second is of the budget

Stage = Literal["mending", "checking", "swapping", "pruning", "subsets"]


@dataclass(frozen=True)
class Problem:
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
    checks: int = 0  # that sent the search back to mending
    unswapped: tuple[str, ...] = ()  # the blamed cuts, before cheaper parts stood in for some
    out_of_budget: bool = False
    too_weak: bool = False  # the whole agent scores so little that even an agent that does nothing is within the margin


def most_trials(cuts: int) -> int:
    return round(400 * math.sqrt(cuts))


class Search:
    """One round. It updates `found`."""

    def __init__(self, problem: Problem, trials: Sequence[Tried], found: Findings) -> None:
        self._problem, self._found = problem, found
        self._table = Table(trials, problem.tasks, problem.cuts)
        self._dice = np.random.default_rng(len(trials))
        self._most = most_trials(len(problem.cuts))
        idle = {cut: why for cut, why in found.untested.items() if cut not in problem.visible}
        found.untested = idle | failed_switches(trials, problem.visible)

    def next_trials(self, spent: float | None) -> list[Wanted]:
        """Nothing once the search is over. `spent` is the share of the budget that is gone."""
        if not (wanted := self._baseline()):
            own = [(trial.scores or {}).get(self._problem.metric, 0) for trial in self._table.trials if not trial.cuts]
            self._found.too_weak = fmean(own[:_BASELINE_TASKS]) <= self._problem.margin
        wanted = wanted or self._switch_proofs()
        while not wanted and self._allowed:
            stage = self._found.stage
            step = {
                "mending": self._mend,
                "checking": self._check,
                "swapping": self._swap,
                "pruning": self._prune,
                "subsets": self._sample,
            }
            wanted = step[stage]()
            if self._found.stage == stage:
                break
        affordable = wanted[: self._affordable(wanted, spent)] if spent else wanted
        self._found.out_of_budget = bool(wanted) and not affordable
        return affordable

    def candidates(self) -> list[Candidate]:
        """From cautious to bold. Each saves enough over the last to be worth its trials."""
        saving, error = self._table.savings
        found: list[Candidate] = []
        for cuts, loss in self._pruned() if self._found.stage in ("swapping", "pruning") else self._sampled():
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
        done = {trial.task for trial in self._table.trials if not trial.cuts}
        return [(WHOLE, task) for task in self._problem.tasks[:_BASELINE_TASKS] if task not in done]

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

    def _mend(self) -> list[Wanted]:
        rivals = max(30, len(self._allowed))
        while lean := self._lean:
            mending = Mending(self._table, lean, self._problem.margin)
            if not (blamed := mending.blamed(_SURE * rivals)):
                if len(self._table.trials) < self._most / 2 and (wanted := mending.next_trials(self._dice)):
                    return wanted
                # Keeping an idle part costs little, and dropping a needed one loses the whole claim.
                if not (blamed := mending.blamed(_LIKELY * rivals)):
                    return self._begin("checking")
            self._found.blamed[blamed] = 0  # counted once its rivals are known
        return self._begin("pruning")

    def _check(self) -> list[Wanted]:
        """New trials of the lean agent say whether mending was enough."""
        table, lean, tasks = self._table, self._lean, self._problem.tasks
        rows, wholes = self._rows_of(lean), table.task_means(table.is_whole)
        if done := int(rows.sum()):
            changes = np.nan_to_num(table.scores[rows] - wholes[table.task[rows]])
            self._found.variance = round(float(changes.var(axis=0).max()), 4)
            ahead = changes.mean(axis=0) + 0.6 * self._problem.margin
            error = changes.std(axis=0) / math.sqrt(done) * (done < min(_MOST_CHECKS, 4 * len(tasks)))
            if (ahead >= error).all():
                # Among noisy trials, proving a swap makes a long study longer.
                swaps = not self._found.unswapped and Mending(table, lean, self._problem.margin).is_steady
                return self._begin("swapping" if swaps else "pruning")
            if not self._found.checks and not self._found.unswapped:  # these trials may be all that mending lacked
                self._found.checks += 1
                return self._begin("mending")
            if (ahead < -1.5 * error).any():
                if not self._found.unswapped:
                    return self._begin("subsets")
                self._found.blamed = dict.fromkeys(self._found.unswapped, 0)  # a stand-in mended only some tasks
                return self._begin("pruning")
        places = [place % len(tasks) for place in range(done, done + min(_CHECKS, len(tasks)))]
        unrun = [(WHOLE, tasks[place]) for place in places if np.isnan(wholes[place]).all()]
        return [*unrun, *((lean, tasks[place]) for place in places)]

    def _swap(self) -> list[Wanted]:
        found = self._found
        swapping = Swapping(self._table, found.since, self._allowed, found.blamed, self._problem.margin)
        if swapping.wanted:
            return swapping.wanted
        if not swapping.swaps:
            return self._begin("pruning")
        found.unswapped = tuple(found.blamed)
        found.blamed = {swapping.swaps.get(cut, cut): 0 for cut in found.blamed}
        return self._begin("checking")

    def _prune(self) -> list[Wanted]:
        """Measure the dearest parts that were kept, as one that few tasks need may fit within the margin."""
        table, wanted = self._table, []
        solved = places((self._lean_scores() > 0).any(axis=1))
        for cuts in self._bolder():
            rows = self._rows_of(cuts)
            if (
                rows.sum() < _MOST_PRUNES
                and self._further_loss(cuts) * min(1, rows.sum() / 20) < 2 * self._problem.margin
            ):
                left = [table.tasks[task] for task in solved if task not in table.task[rows]]
                wanted += [(cuts, task) for task in left[:_PRUNES]]
        return wanted

    def _bolder(self) -> list[Cuts]:
        """The lean agent, with one blamed cut made after all."""
        table, blamed = self._table, self._found.blamed
        earlier = Table(table.trials[: self._found.since], table.tasks, table.cuts)
        saving, lean = earlier.savings[0], self._lean
        options = [leanest(self._allowed, blamed.keys() - {cut}) for cut in blamed]
        more = {cuts: saving[table.flags(cuts)].sum() - saving[table.flags(lean)].sum() for cuts in options}
        return sorted((cuts for cuts in more if more[cuts] > _WORTH_A_TEST), key=lambda c: -more[c])[:_PRUNED_PARTS]

    def _lean_scores(self) -> Values:
        """By task, over the trials that made no blamed cut or, failing those, over all before this stage."""
        table = self._table
        rows = np.asarray(~table.made[:, table.flags(self._found.blamed)].any(axis=1))
        earlier = table.task_means(np.arange(len(rows)) < self._found.since)
        return np.where(np.isnan(found := table.task_means(rows)), earlier, found)

    def _further_loss(self, cuts: Cuts) -> float:
        table, rows, lean = self._table, self._rows_of(cuts), self._lean_scores()
        lost = (
            np.nansum(lean[table.task[rows]] - table.scores[rows], axis=0).max() - self._found.variance / 2 * rows.sum()
        )
        share = (lean > 0).any(axis=1).mean()
        return float(share * (max(0, lost) + 0.3) / (rows.sum() + 1))

    def _pruned(self) -> Iterator[tuple[Cuts, float]]:
        lean, loss, margin = self._lean, 0.0, self._problem.margin
        yield lean, loss
        saving = self._table.savings[0]
        losses = {cuts: self._further_loss(cuts) for cuts in self._bolder() if self._rows_of(cuts).any()}
        made: set[str] = set()
        for cuts in sorted(losses, key=lambda cuts: losses[cuts] / saving[self._table.flags(cuts - lean)].sum()):
            if losses[cuts] + loss <= 2 * margin:
                made, loss = made | (cuts - lean), loss + losses[cuts]
                yield leanest(self._allowed, self._found.blamed.keys() - made), loss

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
        if self._found.stage == "checking":  # the budget ended it before the lean agent was shown to do
            yield self._lean, subsets.loss(self._lean)

    def _affordable(self, wanted: Sequence[Wanted], spent: float) -> int:
        """How many of these trials leave enough to confirm."""
        table, problem = self._table, self._problem
        whole = table.costs[table.is_whole].mean()
        other = whole if table.is_whole.all() else table.costs[~table.is_whole][-50:].mean()
        budget = table.costs.sum() / spent
        held = min(_PAIRS_HELD_BACK / problem.margin * problem.pair_size * (whole + other), _MOST_HELD_BACK * budget)
        running = np.cumsum([other if cuts else whole for cuts, _ in wanted])
        return int((running <= budget * (1 - spent) - held).sum())
