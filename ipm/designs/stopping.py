"""Stopping: look at the scores now and then, settle what they decide, and drop the rungs that are not needed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ipm.designs.arrangement import PAIRS, Arrangement, Contrast, Decision
from ipm.designs.schedule import Schedule
from ipm.designs.study import Figure
from ipm.statistics import betting
from ipm.statistics.fixed import ALPHA

NAME = "stopping"
FIRST_LOOK, _STRIDE = 20, 10  # groups; from 400 on, the stride is about a twentieth of those seen


class _OpenContrast(NamedTuple):
    contrast: Contrast
    alpha: float
    differences: list[float]  # one a group, so far


def look_places(schedule: Schedule) -> Iterator[int]:
    """The numbers of groups after which the rule looks. Groups that cannot be scored are left out."""
    last = set(schedule.order.last if schedule.order else ())
    scorable = sum(not last.issuperset(task.id for task in group) for group in schedule.groups)
    place = FIRST_LOOK
    while place < scorable:
        yield place
        place += _STRIDE * max(1, place // (20 * _STRIDE))
    if FIRST_LOOK <= scorable < len(schedule.groups):
        yield scorable


def next_look(schedule: Schedule) -> int | None:
    now = schedule.arranged
    last = max((look.groups for look in now.looks), default=0)
    return next((place for place in look_places(schedule) if place > last), None) if _running(now) else None


class StoppingRule:
    """It counts each group once, so one of these should take all of a run's looks, in order."""

    def __init__(self, arranged: Arrangement) -> None:
        self._watched = [
            _OpenContrast(contrast, ALPHA / len(arranged.family(contrast.family)), [])
            for contrast in arranged.contrasts
            if contrast.family != PAIRS and not contrast.variants
        ]
        self._groups = self._measured = 0

    def look(self, schedule: Schedule, score: Figure, groups: int) -> Decision:
        """Decide what is settled. Every trial of the first `groups` groups must have finished."""
        now, margin = schedule.arranged, schedule.settings.margin
        unsettled = [each for each in self._watched if each.contrast.key not in now.settled]
        self._count(schedule, score, groups, unsettled)
        settled = tuple(
            each.contrast.key
            for each in unsettled
            if betting.verdict(np.array(each.differences), each.alpha, margin) != "inconclusive"
        )
        needed = {rung for each in unsettled if each.contrast.key not in settled for rung, _ in each.contrast.weights}
        if needed:  # a rung that no contrast names runs to the end
            needed |= set(now.names).difference(*(dict(each.contrast.weights) for each in self._watched))
        dropped = tuple(rung for rung in _running(now) if rung not in needed)
        return Decision(design=NAME, groups=groups, measured=self._measured, settled=settled, dropped=dropped)

    def _count(self, schedule: Schedule, score: Figure, groups: int, unsettled: list[_OpenContrast]) -> None:
        """As in every figure: repeats are averaged, then a group's tasks, and an unmeasured repeat is left out."""
        names = schedule.arranged.names
        sums = [([names.index(rung) for rung, _ in each.contrast.weights], each) for each in unsettled]
        for group in schedule.groups[self._groups : groups]:
            units = filter(None, map(schedule.units, group))
            tasks = [np.array([[score(unit, rung) for rung in names] for unit in own], dtype=float) for own in units]
            self._measured += sum(int((~np.isnan(rows)).sum()) for rows in tasks)
            for columns, each in sums:
                changes = (rows[:, columns] @ [weight for _, weight in each.contrast.weights] for rows in tasks)
                if means := [known.mean() for change in changes if len(known := change[~np.isnan(change)])]:
                    each.differences.append(sum(means) / len(means))
        self._groups = groups


def _running(now: Arrangement) -> list[str]:
    return [rung for rung in now.names if rung not in now.ends]
