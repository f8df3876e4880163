"""The stopping rule: which comparisons a look settles, and which rungs are then no longer needed."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ipm.analysis.attribution import contrast
from ipm.analysis.ladder import chain, control_pair, step_pairs, subset_columns
from ipm.analysis.trial import marks_of
from ipm.scoring.scores import TrialScore
from ipm.statistics import betting
from ipm.statistics.fixed import ALPHA, Values
from ipm.store.records import Compared, LookRecord, Unit
from ipm.store.run import RunInfo
from ipm.store.schedule import Schedule


class _Comparison(NamedTuple):
    columns: list[int]
    weights: Values
    differences: list[float]  # one a group, so far


def comparisons(info: RunInfo) -> dict[Compared, Values]:
    """The comparisons to settle, each as a weight for every rung.

    They are the steps, the gain, a plan's comparison, the control's, and the Shapley values.
    """
    names, climbed, each = [rung.name for rung in info.rungs], chain(info), np.eye(len(info.rungs))
    planned = [names.index(name) for name in (info.plan or {}).get("comparison") or () if name in names]
    alone = [[(ends[0], ends[-1])] for ends in (climbed, planned, control_pair(info) or ()) if len(ends) > 1]
    found = {
        (names[below], names[above], len(family)): each[above] - each[below]
        for family in (step_pairs(info), *alone)
        for below, above in family
    }
    if info.layout == "factorial":
        found |= {("", part, len(info.parts)): contrast(each, subset_columns(info), [part]) for part in info.parts}
    return found


class StoppingRule:
    """Takes scores in any order, but counts tasks only up to the first unfinished one in the run's order."""

    def __init__(self, info: RunInfo, schedule: Schedule) -> None:
        self._settings, self._schedule = info.settings, schedule
        self._columns = {rung.name: column for column, rung in enumerate(info.rungs)}
        self._all = {
            name: _Comparison(np.flatnonzero(weights).tolist(), weights[weights != 0], [])
            for name, weights in comparisons(info).items()
        }
        self._rows: defaultdict[Unit, Values] = defaultdict(lambda: np.full(len(info.rungs), np.nan))
        self._groups = self._measured = 0

    def add(self, scores: Iterable[TrialScore]) -> None:
        for score in scores:
            value = getattr(marks_of(score), self._settings.metric)
            self._rows[score.task, score.variant, score.repeat][self._columns[score.rung]] = value

    def look(self, groups: int) -> LookRecord:
        """Decide what is settled, given the earlier looks. Every trial of the first `groups` groups must be added."""
        before = [look for look in self._schedule.looks if look.groups < groups]
        earlier = {name for look in before for name in look.settled}
        unsettled = {name: each for name, each in self._all.items() if name not in earlier}
        self._count(groups, unsettled.values())
        settled = tuple(
            name
            for name, each in unsettled.items()
            if betting.verdict(np.array(each.differences), ALPHA / name[2], self._settings.margin) != "inconclusive"
        )
        needed = {column for name in unsettled.keys() - settled for column in self._all[name].columns}
        if needed:  # a rung that no comparison names runs to the end
            needed |= set(self._columns.values()).difference(*(each.columns for each in self._all.values()))
        running = (rung for rung in self._columns if not any(rung in look.dropped for look in before))
        dropped = tuple(rung for rung in running if self._columns[rung] not in needed)
        return LookRecord(groups, self._measured, settled, dropped)

    def _count(self, groups: int, unsettled: Iterable[_Comparison]) -> None:
        """As in every figure: repeats are averaged, then a group's tasks, and an unmeasured repeat is left out."""
        for group in self._schedule.groups[self._groups : groups]:
            units = [self._schedule.units(task) for task in group]
            tasks = [np.array([self._rows[unit] for unit in own]) for own in units if own]
            self._measured += sum(int((~np.isnan(rows)).sum()) for rows in tasks)
            for comparison in unsettled:
                changes = (rows[:, comparison.columns] @ comparison.weights for rows in tasks)
                if means := [known.mean() for each in changes if len(known := each[~np.isnan(each)])]:
                    comparison.differences.append(sum(means) / len(means))
        self._groups = groups
