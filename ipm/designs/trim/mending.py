"""Where tasks need parts: make every cut, and where a task then fails, find the part that mends it.

Each task is taken to be steady, passing at some rate whatever is cut, or to need one or more parts. A cut is blamed
only where it explains the trials far better than "some cut or other" does.
"""

import math
from collections.abc import Collection

import numpy as np

from ipm.designs.trim.table import Flags, Table, places
from ipm.designs.trim.trials import WHOLE, Cuts, Wanted, part_of
from ipm.statistics.fixed import Values

_SLIPS = (0.01, 0.04, 0.1)  # how often a trial may go against its task's kind
_RATES = np.array([1, 0.65, 0.3, 0])  # at which a steady task passes
_NEEDS = np.array([1, 2, 4])  # how many parts another needs
_KINDS = np.array([2, 0.3, 0.3, 1, 1, 0.4, 0.2])  # tasks of each of those kinds, as if seen beforehand
_SHARES = np.array([0.01, 0.03, 0.07, 0.15, 0.3, 0.7])  # of the tasks, that one part may be needed by
_USED, _UNUSED = 4.0, 0.1  # how much likelier a task is to need a part that it was seen to use, or not to
_NEEDS_TWO = 0.5  # against needing one
_DRAWN = 16  # sets of parts, from which two probes are picked
_AT_ONCE, _NEW_TASKS, _MOST_PROBES = 5, 16, 20


class Mending:
    def __init__(self, table: Table, lean: Cuts, margin: float) -> None:
        """`lean` makes all the cuts that are not yet blamed."""
        self._table, self._lean, self._margin = table, table.flags(lean), margin
        self._passed = as_good_as_the_whole(table, margin)
        # A failure that a blamed cut may have caused says nothing of the others.
        is_cleared = table.by_task(table.made & self._passed[:, None]) > 0
        self._counts = np.asarray(~(table.made & ~self._lean & ~is_cleared[table.task]).any(axis=1))
        self._odds = self._odds_from_use() * self._lean
        odds = self._odds[table.task]
        self._restored = (odds * ~table.made).sum(axis=1) / odds.sum(axis=1)
        _, self._slip, weights, likelihoods = max(map(self._fit, _SLIPS), key=lambda fit: fit[0])
        overall = np.logaddexp.reduce(likelihoods + np.log(weights), axis=1, keepdims=True)
        self._kinds = np.exp(likelihoods + np.log(weights) - overall)
        self._ratios = self._ratios_by_cut(weights[len(_RATES) :], overall)

    @property
    def is_steady(self) -> bool:
        """Whether a trial seldom goes against its task's kind."""
        return self._slip == _SLIPS[0]

    def blamed(self, odds: float) -> str | None:
        """A cut that these odds show to break tasks."""
        shares = np.minimum(0.9, _SHARES[:, None, None] * self._odds)
        evidence = np.logaddexp.reduce(np.log1p(shares * (self._ratios - 1)).sum(axis=1)) - math.log(len(_SHARES))
        column = int(np.where(self._lean, evidence, -np.inf).argmax())
        return self._table.cuts[column] if evidence[column] >= math.log(odds) else None

    def next_trials(self, dice: np.random.Generator) -> list[Wanted]:
        """Nothing once every task has been tried, and what still fails is too little to matter or cannot be traced."""
        table, lean = self._table, self._table.named(self._lean)
        is_lean = self._counts & table.made[:, self._lean].all(axis=1)
        wholes, leans = table.by_task(table.is_whole), table.by_task(is_lean)
        failures = table.by_task(self._counts & ~self._passed & ~table.is_whole)
        probes = table.by_task(self._counts & ~table.is_whole)
        needs = self._kinds[:, len(_RATES) :].sum(axis=1) * (failures > 0)
        untried = places((leans == 0) & (table.by_task(table.is_whole & ~self._passed) == 0))
        wanted = [(WHOLE, table.tasks[task]) for task in places((failures > 0) & (wholes == 0))]
        is_open = (wholes > 0) & (needs > 0.15) & (probes < _MOST_PROBES)
        if len(untried) or needs[is_open].sum() > self._margin / 4 * len(table.tasks):
            for task in sorted(places(is_open), key=lambda task: -probes[task] - needs[task])[:_AT_ONCE]:
                is_sure = leans[task] > 1 or (leans[task] and needs[task] > 0.8)
                sets = self._probes(task, dice) if is_sure else [~self._lean]
                wanted += [(table.named(self._lean & ~back), table.tasks[task]) for back in sets]
        return wanted + [(lean, table.tasks[task]) for task in untried[: _NEW_TASKS * (is_open.sum() < _AT_ONCE)]]

    def _probes(self, task: int, dice: np.random.Generator) -> list[Flags]:
        """Two sets of parts to put back, whose results would say most about which the task needs."""
        blame = self._ratios * self._odds
        blame /= blame.sum(axis=1, keepdims=True) + 10 * self._lean.sum()
        prior = self._odds[task] * (0.1 + blame.sum(axis=0) - blame[task])
        if self._kinds[task, -1] > 0.6:
            chances = prior * self._ratios[task]
            return list(dice.random((2, len(prior))) < np.where(chances > chances.max() / 6, 0.85, 0.4))
        prior /= prior.sum()
        chances = np.exp((logs := self._pairs(task)) - logs.max())
        chances *= np.diag(prior) + np.outer(prior, prior) * _NEEDS_TWO
        chances /= chances.sum()
        back = np.zeros((_DRAWN, len(prior)), dtype=bool)
        for row, size in zip(back, np.geomspace(1, 1.5 * len(prior), _DRAWN).astype(int), strict=True):
            row[np.concatenate(np.divmod(dice.choice(chances.size, size, p=chances.ravel()), len(prior)))] = True
        passes = ((back @ chances) * back).sum(axis=1)
        first = int(np.abs(passes - 0.5).argmin())
        if passes[first] > 0.8:  # one answer stands out, so try it alone, and then everything else
            others = np.arange(len(prior)) != dice.choice(places(back[first]))
            return [back[first], others & (back[first] | (dice.random(len(prior)) < 0.5))]
        both = (((shared := back & back[first]) @ chances) * shared).sum(axis=1)
        cells = np.array([both, passes - both, passes[first] - both, 1 - passes - passes[first] + both])
        return [back[first], back[int((cells**2).sum(axis=0).argmin())]]

    def _pairs(self, task: int) -> Values:
        """The log of the chance of the task's trials if it needs two parts or, on the diagonal, one."""
        rows = (self._table.task == task) & self._counts
        back, passed = ~self._table.made[rows], self._passed[rows]
        gains = np.where(passed, 1, -1) * math.log(1 / self._slip - 1)
        logs: Values = (back.T * gains) @ back + np.log(np.where(passed, self._slip, 1 - self._slip)).sum()
        return logs

    def _odds_from_use(self) -> Values:
        table = self._table
        odds = np.ones((len(table.tasks), len(table.cuts)))
        if (shown := table.flags({part for trial in table.trials for part in trial.usable})).any():
            odds[np.outer(table.by_task(table.is_whole) > 0, shown)] = _UNUSED
            for task, trial in zip(table.task, table.trials, strict=True):
                if trial.used:
                    odds[task, shown & table.flags(trial.used)] = _USED
        return odds

    def _logs(self, rates: Values, slip: float) -> Values:
        """The log of the chance of each trial's result, with a column for each rate of passing."""
        chances = slip + (1 - 2 * slip) * rates
        return np.log(np.where(self._passed[:, None], chances, 1 - chances)) * self._counts[:, None]

    def _fit(self, slip: float) -> tuple[float, float, Values, Values]:
        """The share of each kind of task, by expectation maximisation."""
        rates = np.column_stack([np.tile(_RATES, (len(self._restored), 1)), self._restored[:, None] ** _NEEDS])
        logs = self._table.by_task(self._logs(rates, slip))
        seen = logs[self._table.by_task(self._counts) > 0]
        likelihoods, weights = np.exp(seen - (peaks := seen.max(axis=1, keepdims=True))), _KINDS / _KINDS.sum()
        for _ in range(12):
            counts = weights * ((1 / (likelihoods @ weights)) @ likelihoods) + _KINDS
            weights = counts / counts.sum()
        return float(np.log(likelihoods @ weights).sum() + peaks.sum()), slip, weights, logs

    def _ratios_by_cut(self, weights: Values, overall: Values) -> Values:
        """By task and cut, how much likelier the task's trials are if it needs that part."""
        table = self._table
        broken = self._logs(np.zeros((len(table.task), 1)), self._slip)
        others = self._logs(self._restored[:, None] ** (_NEEDS - 1), self._slip)
        logs = np.array([table.by_task(np.where(table.made, broken, each[:, None])) for each in others.T])
        for task in places(table.by_task(self._counts & (self._restored > 0) & (self._restored < 1)) > 0):
            odds = self._odds[task] / self._odds[task].sum()
            logs[1, task] = np.log(np.exp(self._pairs(task)) @ odds + 1e-300)
        ratios: Values = np.tensordot(weights / weights.sum(), np.exp(np.clip(logs - overall, -50, 50)), 1)
        return ratios


def leanest(cuts: Collection[str], blamed: Collection[str]) -> Cuts:
    """For each part, the first of its cuts that is not blamed."""
    return frozenset({part_of(cut): cut for cut in reversed(list(cuts)) if cut not in blamed}.values())


def tasks_broken(table: Table, blamed: Collection[str], margin: float) -> dict[str, int]:
    counts = broken_by(table, blamed, margin).sum(axis=0)
    return {cut: int(counts[table.cuts.index(cut)]) for cut in blamed}


def broken_by(table: Table, blamed: Collection[str], margin: float) -> Flags:
    """By task and blamed cut, whether it passed only without that, and failed where no other could be at fault."""
    passed = as_good_as_the_whole(table, margin)
    is_cleared = table.by_task(table.made & passed[:, None]) > 0
    suspects = table.made & table.flags(blamed) & ~is_cleared[table.task]
    alone = suspects & (~passed & (suspects.sum(axis=1) == 1))[:, None]
    return (table.by_task(alone) > 0) & (table.by_task(passed) > 0)[:, None]


def as_good_as_the_whole(table: Table, margin: float) -> Flags:
    """A task that the whole agent has not run, or got nowhere with, passes only with full marks."""
    bar = table.task_means(table.is_whole)
    bar[~(bar > 0).any(axis=1)] = 1
    return np.asarray(~(table.scores < bar[table.task] - margin).any(axis=1))
