"""The search's trials as arrays, with a row for each trial."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ipm.designs.trim.trials import Tried, cost_axis, score_names
from ipm.statistics.fixed import Values

Flags = NDArray[np.bool_]

_PRIOR_SAVING, _SAVING_SPREAD = 0.005, 0.2  # of a cut, beforehand
_RUNAWAY = 3  # times what the whole agent costs on the task


def places(flags: Flags | np.bool_) -> list[int]:
    return list(np.flatnonzero(flags).tolist())


class TrialTable:
    def __init__(self, trials: Sequence[Tried], tasks: Sequence[str], cuts: Sequence[str]) -> None:
        self.trials, self.tasks, self.cuts = trials, tasks, cuts
        numbers, columns = ({name: place for place, name in enumerate(names)} for names in (tasks, cuts))
        self.task = np.array([numbers[trial.task] for trial in trials], dtype=np.intp)
        self.made: Flags = np.zeros((len(trials), len(cuts)), dtype=bool)
        for row, trial in zip(self.made, trials, strict=True):
            row[[columns[cut] for cut in trial.cuts]] = True
        self.is_whole: Flags = np.asarray(~self.made.any(axis=1))
        names = score_names(trials) or [""]
        # A trial that could not be marked counts as a failure. A score that a task does not have is NaN.
        rows = [[trial.score(name) if trial.scores else 0.0 for name in names] for trial in trials]
        self.scores: Values = np.array(rows, dtype=float).reshape(-1, len(names))

    def without(self, rows: Flags) -> "TrialTable":
        """Its savings are still those that all the trials show."""
        table = TrialTable([self.trials[row] for row in places(~rows)], self.tasks, self.cuts)
        table.savings = self.savings
        return table

    def flags(self, cuts: Collection[str]) -> Flags:
        return np.array([cut in cuts for cut in self.cuts], dtype=bool)

    def named(self, flags: Flags) -> frozenset[str]:
        return frozenset(self.cuts[column] for column in places(flags))

    def by_task(self, values: Values | Flags) -> Values:
        """The sum of each task's rows."""
        sums = np.zeros((len(self.tasks), *values.shape[1:]))
        order, starts, tasks = self._runs
        sums[tasks] = np.add.reduceat(values[order], starts, axis=0, dtype=float)
        return sums

    def in_rows(self, flags: Flags) -> NDArray[np.float32]:
        """By task, its own rows, padded with zeros to the same number."""
        order, starts, _ = self._runs
        own = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
        padded = np.zeros((len(self.tasks), own.max() + 1, flags.shape[1]), dtype=np.float32)
        padded[self.task[order], own] = flags[order]
        return padded

    def task_means(self, rows: Flags) -> Values:
        """Each task's mean scores over some rows. NaN where it has none."""
        counted = rows[:, None] & ~np.isnan(self.scores)
        counts = self.by_task(counted)
        return self.by_task(np.where(counted, self.scores, 0)) / np.where(counts, counts, np.nan)

    @cached_property
    def costs(self) -> Values:
        axis = cost_axis(self.trials)
        return np.array([trial.costs[axis] if axis else 1 for trial in self.trials], dtype=float)

    @cached_property
    def most_costs(self) -> Values:
        """By trial, the cost beyond which it has run away, as in an endless loop."""
        wholes = self.by_task(self.is_whole)
        usual = self.by_task(self.costs * self.is_whole) / np.maximum(wholes, 1)
        usual[wholes == 0] = self.costs[self.is_whole].mean()
        return _RUNAWAY * usual[self.task]

    @cached_property
    def savings(self) -> tuple[Values, Values]:
        """The share of the whole agent's cost that each cut saves, and the standard error of that."""
        costs = np.minimum(self.costs, self.most_costs)  # or one such trial would hide what every other cut saves
        both = np.column_stack([self.made, -costs / (self.costs[self.is_whole].mean() or self.costs.mean())])
        both -= self.by_task(both)[self.task] / np.bincount(self.task)[self.task, None]
        # Costs do not quite add up, and repeating a configuration repeats its misfit. So each counts once.
        repeats = Counter(trial.cuts for trial in self.trials)
        both /= np.sqrt([repeats[trial.cuts] for trial in self.trials])[:, None]
        made, fall = both[:, :-1], both[:, -1] - _PRIOR_SAVING * both[:, :-1].sum(axis=1)
        gram, noise = made.T @ made, float(fall.var()) + 1e-6
        for _ in range(5):
            inverse = np.linalg.inv(gram + np.eye(len(gram)) * noise / _SAVING_SPREAD**2)
            found = inverse @ (made.T @ fall)
            freedom = max(1.0, len(repeats) - 1 - float((inverse * gram).sum()))
            noise = float(((fall - made @ found) ** 2).sum()) / freedom + 1e-6
        return found + _PRIOR_SAVING, np.sqrt(np.diag(inverse) * noise)

    @cached_property
    def _runs(self) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
        order = np.argsort(self.task, kind="stable")
        tasks, starts = np.unique(self.task[order], return_index=True)
        return order, starts, tasks
