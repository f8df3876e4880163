"""Which tasks need which parts, as far as noisy trials show.

A task passes at a rate of its own unless a cut takes away a part that it needs, and any trial may slip the other way.
The chances come from Gibbs sampling, for all tasks at once. Arrays have a row for each task and a column for each cut.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ipm.designs.trim.table import Flags, TrialTable
from ipm.statistics.fixed import Values

_SLIPS = (0.01, 0.04, 0.1)  # how often a trial may go against its task
_RATES = np.array([1, 0.65, 0.3, 0])  # at which a task may pass when it has all that it needs
_TASKS_OF_RATE = np.array([2, 0.3, 0.3, 1])  # as if seen beforehand
_MOST_FLAKY = 0.25  # the share of tasks with a middling rate, beyond which failures are too dear to trace
_SHARES = np.geomspace(0.01, 0.7, 8)  # of the tasks, that one part may be needed by
_BLAMED_SHARE, _UNBLAMED_NEEDS = (
    0.15,
    0.3,
)  # beforehand: of the tasks for each blamed cut, and needs a task for the rest
_USED, _UNUSED = 4.0, 0.1  # how much likelier a task is to need a part that it was seen to use, or not to
_REFITS, _STEPS_A_REFIT, _STEPS = 4, 4, 50
_SUREST = 0.95  # so few steps cannot show a higher chance

Counts = NDArray[np.intp]  # of passes and of failures, on the last axis


class Needs:
    chances: Values  # that the task needs the part
    rates: Values  # at which each task passes with every part
    lean_rates: Values  # and with only the blamed ones
    evidence: Values  # by cut, the log of the odds that the trials give of its breaking tasks
    losses: Values  # by cut, the score that it is expected to lose

    def __init__(self, table: TrialTable, passed: Flags, blamed: Flags, dice: np.random.Generator) -> None:
        self._blamed, self._dice, self._use = blamed, dice, _odds_from_use(table)
        self._made = table.in_rows(table.made)
        self._results = table.in_rows(np.column_stack([passed, ~passed])).transpose(0, 2, 1)
        self._totals: Counts = self._results.sum(axis=2).astype(np.intp)
        self._was_cut: Flags = np.asarray(self._made.any(axis=1))
        self._weights = _TASKS_OF_RATE / _TASKS_OF_RATE.sum()
        self._assume(_SLIPS[1], _UNBLAMED_NEEDS / len(blamed))

        # One step is enough for a task whose trials all agree, so only the others are sampled at length.
        mixed, unhindered = self._totals.all(axis=1), self._totals.copy()
        # Adding needs one by one would seldom get to a task that has many.
        needs = mixed[:, None] & blamed & self._was_cut & (table.by_task(table.made & passed[:, None]) == 0)
        for _ in range(_REFITS):
            needs[mixed], unhindered[mixed], _ = self._sample(mixed, needs[mixed], _STEPS_A_REFIT)
            self._refit(needs, unhindered)
        found = self._sample(np.ones_like(mixed), np.zeros_like(needs), 1)[2]
        found[mixed] = self._sample(mixed, needs[mixed], _STEPS)[2]
        self.chances, self.rates, self.lean_rates = found[:, :-2], found[:, -2], found[:, -1]
        self.evidence, self.losses = self._pooled()

    @property
    def are_steady(self) -> bool:
        """Whether most tasks nearly always pass or nearly always fail, given their parts."""
        return bool(self._slip == _SLIPS[0] or self._weights[1:-1].sum() < _MOST_FLAKY)

    def _sample(self, tasks: Flags, needs: Flags, steps: int) -> tuple[Flags, Counts, Values]:
        """Each step forgets one need of each task, or none, and draws another in its place, or none.

        Returns the last needs, the results of the trials that had them all, and the mean chances and both rates.
        """
        made, results, priors = self._made[tasks], self._results[tasks], (self._priors * self._was_cut)[tasks]
        sums = np.zeros((len(needs), len(self._blamed) + 2))
        for _ in range(steps):
            needs = needs & (needs.cumsum(axis=1) != self._dice.integers(needs.sum(axis=1, keepdims=True) + 1))
            unhindered = results * (made @ needs[:, :, None].astype(np.float32) == 0).transpose(0, 2, 1)
            every = unhindered.sum(axis=2, keepdims=True)
            # With each cut as a further need and, in the last column, with none.
            counts = np.concatenate([every - unhindered @ made, every], axis=2).astype(np.intp)
            logs, held = self._logs[counts[:, 0], counts[:, 1]], needs.sum(axis=1, keepdims=True)
            odds = np.exp(np.minimum(logs - logs[:, -1:], 200))
            odds[:, :-1] *= priors * ~needs * (held + 1) / (held + 2)  # the last factor undoes the odds of forgetting
            odds /= odds.sum(axis=1, keepdims=True)
            rates = self._mean_rates[counts[:, 0], counts[:, 1]] * odds
            sums[:, :-2] += needs + odds[:, :-1]
            sums[:, -2] += rates.sum(axis=1)
            sums[:, -1] += (rates @ np.append(self._blamed, True)) * ~(needs @ ~self._blamed)
            drawn = (odds.cumsum(axis=1)[:, :-1] < self._dice.random((len(needs), 1))).sum(axis=1)
            needs |= np.arange(len(self._blamed)) == drawn[:, None]
        return needs, counts[np.arange(len(needs)), :, drawn], sums / steps

    def _by_rate(self, counts: Counts, slip: float) -> Values:
        """For each rate, the log of how much likelier these results are than if a needed part had been cut."""
        chances = slip + (1 - 2 * slip) * _RATES
        logs: Values = counts @ np.log([chances / slip, (1 - chances) / (1 - slip)]) + np.log(self._weights)
        return logs

    def _assume(self, slip: float, share: float) -> None:
        """`share` is that of the tasks which need any one unblamed part. The tables are by passes and failures."""
        self._slip, self._priors = slip, np.where(self._blamed, _BLAMED_SHARE, share) * self._use
        logs = self._by_rate(np.moveaxis(np.indices(self._totals.max(axis=0) + 1), 0, -1), slip)
        self._logs, self._mean_rates = _log_sum(logs), _shares_of(logs) @ _RATES

    def _refit(self, needs: Flags, unhindered: Counts) -> None:
        def fit(slip: float) -> float:
            hindered = self._totals.sum(axis=0) @ np.log([slip, 1 - slip])
            return float(hindered + _log_sum(self._by_rate(unhindered, slip)).sum())

        slip, unblamed = max(_SLIPS, key=fit), ~self._blamed
        tasks = _shares_of(self._by_rate(unhindered[unhindered.any(axis=1)], slip)).sum(axis=0) + _TASKS_OF_RATE
        self._weights = tasks / tasks.sum()
        tested = (self._use * self._was_cut)[:, unblamed].sum()
        self._assume(slip, (needs[:, unblamed].sum() + 1) / (tested + len(unblamed) / _UNBLAMED_NEEDS))

    def _pooled(self) -> tuple[Values, Values]:
        """Tasks were sampled apart, since otherwise they all settle on one suspect, whichever it is."""
        chances = np.minimum(self.chances, _SUREST)
        ratios = np.where(self._was_cut, chances / (1 - chances) / self._priors, 1)
        logs = np.log1p(np.minimum(0.9, _SHARES[:, None, None] * self._use) * (ratios - 1)).sum(axis=1).T
        return _log_sum(logs) - math.log(len(_SHARES)), _shares_of(logs) @ _SHARES * self.rates.mean()


def _log_sum(logs: Values) -> Values:
    return np.asarray(np.logaddexp.reduce(logs, axis=-1))


def _shares_of(logs: Values) -> Values:
    return np.exp(logs - _log_sum(logs)[..., None])


def _odds_from_use(table: TrialTable) -> Values:
    odds = np.ones((len(table.tasks), len(table.cuts)))
    if (shown := table.flags({part for trial in table.trials for part in trial.usable})).any():
        odds[np.outer(table.by_task(table.is_whole) > 0, shown)] = _UNUSED
        for task, trial in zip(table.task, table.trials, strict=True):
            if trial.used:
                odds[task, shown & table.flags(trial.used)] = _USED
    return odds
