"""Stopping: look at the scores now and then, settle what they decide, and drop the rungs that are not needed."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ipm.designs.arrangement import PAIRS, Arrangement, Contrast, Decision
from ipm.designs.schedule import Schedule, Unit
from ipm.designs.study import Figure
from ipm.statistics.fixed import ALPHA
from ipm.statistics.gains import Gain, Leeway, swing

NAME = "stopping"
FIRST_LOOK, _STRIDE = 20, 10  # groups; from 400 on, the stride is about a twentieth of those seen

Leeways = Callable[[Unit, str], Leeway | None]  # of one unit's trial on a rung; None where its mark is not open


class _OpenContrast(NamedTuple):
    contrast: Contrast
    alpha: float
    readings: list[tuple[float, float, float]]  # each group's gain so far: as marked, at worst and at best

    @property
    def gain(self) -> Gain:
        plain, worst, best = np.array(self.readings).reshape(-1, 3).T
        return Gain(plain, (worst, best) if (worst < best).any() else (), looked=True)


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

    def look(self, schedule: Schedule, score: Figure, leeway: Leeways, groups: int) -> Decision:
        """Decide what is settled. Every trial of the first `groups` groups must have finished."""
        now, margin = schedule.arranged, schedule.settings.margin
        unsettled = [each for each in self._watched if each.contrast.key not in now.settled]
        self._count(schedule, score, leeway, groups, unsettled)
        settled = tuple(each.contrast.key for each in unsettled if each.gain.is_settled(each.alpha, margin))
        needed = {rung for each in unsettled if each.contrast.key not in settled for rung, _ in each.contrast.weights}
        if needed:  # a rung that no contrast names runs to the end
            needed |= set(now.names).difference(*(dict(each.contrast.weights) for each in self._watched))
        dropped = tuple(rung for rung in _running(now) if rung not in needed)
        return Decision(design=NAME, groups=groups, measured=self._measured, settled=settled, dropped=dropped)

    def _count(
        self, schedule: Schedule, score: Figure, leeway: Leeways, groups: int, unsettled: list[_OpenContrast]
    ) -> None:
        names = schedule.arranged.names
        for group in schedule.groups[self._groups : groups]:
            tasks = [schedule.units(task) for task in group]
            trials = [(unit, rung) for units in tasks for unit in units for rung in names]
            self._measured += sum(score(*trial) is not None and not leeway(*trial) for trial in trials)
            for each in unsettled:
                if readings := [found for units in tasks if (found := _on_task(each.contrast, units, score, leeway))]:
                    each.readings.append(tuple(np.mean(readings, axis=0)))
        self._groups = groups


def _on_task(
    contrast: Contrast, units: list[Unit], score: Figure, leeway: Leeways
) -> tuple[float, float, float] | None:
    """As in every figure: repeats are averaged, and an unmeasured one is left out."""
    measured = [unit for unit in units if all(score(unit, rung) is not None for rung, _ in contrast.weights)]
    if not measured:
        return None
    trials = [(unit, rung, weight) for unit in measured for rung, weight in contrast.weights]
    total = sum(weight * (score(unit, rung) or 0.0) for unit, rung, weight in trials)
    fall, rise = swing((unit[0], found, weight) for unit, rung, weight in trials if (found := leeway(unit, rung)))
    return total / len(measured), (total + fall) / len(measured), (total + rise) / len(measured)


def _running(now: Arrangement) -> list[str]:
    return [rung for rung in now.names if rung not in now.ends]
