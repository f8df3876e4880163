"""Which trials a run has, and the order in which it takes its tasks."""

from collections.abc import Collection
from copy import copy
from functools import cached_property
from itertools import accumulate, chain, islice

from ipm.core.rung import RungInfo
from ipm.designs.arrangement import Arrangement
from ipm.experiment.settings import Settings
from ipm.files import Document
from ipm.tasks.suite import seeded_rank
from ipm.tasks.task import Task

Unit = tuple[str, str, int]  # the unit of work: a task, a variant and a repeat


class Order(Document):
    """How a run's seeded order of tasks departs from the plain one."""

    first: tuple[str, ...] = ()  # the tasks of a run that it reuses, in that run's order
    last: tuple[str, ...] = ()  # those that could not be scored when it began
    looked: bool = False  # its tasks were chosen after some of their scores had been seen


def in_order(tasks: Collection[Task], order: Order | None) -> list[list[Task]]:
    """Groups of related tasks, shuffled by a hash of their names, so that more tasks never reorder the others."""
    if order is None:
        return [[task] for task in tasks]
    groups: dict[bytes, list[Task]] = {}
    for task in tasks:
        groups.setdefault(seeded_rank(task), []).append(task)
    first, last = {task: place for place, task in enumerate(order.first)}, set(order.last)

    def rank(name: bytes) -> tuple[bool, int, bytes]:
        ids = [task.id for task in groups[name]]
        return last.issuperset(ids), min(first.get(task, len(first)) for task in ids), name

    return [groups[name] for name in sorted(groups, key=rank)]


class Schedule:
    def __init__(self, tasks: Collection[Task], settings: Settings, order: Order | None, arranged: Arrangement) -> None:
        self.settings, self.order = settings, order
        self._tasks = {task.id: task for task in tasks}
        self._arrange(arranged)

    def under(self, arranged: Arrangement) -> "Schedule":
        """The same tasks in the same order, after a decision."""
        (later := copy(self))._arrange(arranged)
        return later

    def _arrange(self, arranged: Arrangement) -> None:
        self.arranged = arranged
        self._only = {rung: frozenset(tasks) for rung, tasks in arranged.tasks_of.items()}
        self._asked: dict[str, dict[int, list[RungInfo]]] = {}  # by task and repeat, where the design names each trial
        for rung in arranged.rungs:
            for task, repeat in arranged.units_of.get(rung.name, ()):
                self._asked.setdefault(task, {}).setdefault(repeat, []).append(rung)

    @cached_property
    def groups(self) -> list[list[Task]]:
        return in_order(self._tasks.values(), self.order)

    @cached_property
    def places(self) -> dict[str, int]:
        """Each task's group, by its place in the order."""
        return {task.id: place for place, group in enumerate(self.groups) for task in group}

    @property
    def shuffled(self) -> list[str]:
        """The tasks' ids in the plain seeded order, which is the same in every run."""
        return [task.id for task in chain(*in_order(self._tasks.values(), Order()))]

    @cached_property
    def repeated(self) -> frozenset[str] | None:
        """The tasks that are repeated, where not all are."""
        count = self.settings.repeated_tasks
        return None if count is None else frozenset(task.id for task in islice(chain(*self.groups), count))

    @property
    def trials(self) -> int:
        if self.arranged.units_of:
            return sum(len(rungs) for repeats in self._asked.values() for rungs in repeats.values())
        return self.trials_of(self._tasks.values())

    def task(self, name: str) -> Task:
        return self._tasks[name]

    def groups_holding(self, tasks: int | None) -> int:
        """How many groups, from the start of the order, hold this many tasks. For None, all of them."""
        counts = enumerate(accumulate(map(len, self.groups)), 1)
        return next((place for place, held in counts if tasks and held >= tasks), len(self.groups))

    def repeats(self, task: str) -> int:
        return self.settings.k if self.repeated is None or task in self.repeated else 1

    def has(self, task: str, repeat: int) -> bool:
        """Whether the run has a place for this repeat, if only on a rung that is now retired."""
        if self.arranged.units_of:
            return any((task, repeat) in units for units in self.arranged.units_of.values())
        return 0 <= repeat < self.repeats(task)

    def rungs(self, task: str, repeat: int | None = None) -> tuple[RungInfo, ...]:
        """Those that run this repeat of the task, or else any repeat."""
        if self.arranged.units_of:
            asked = self._asked.get(task, {})
            if repeat is not None:
                return tuple(asked.get(repeat, ()))
            return tuple({rung.name: rung for rungs in asked.values() for rung in rungs}.values())
        rungs, ends = self.arranged.rungs, self.arranged.ends
        if not (ends or self._only):
            return rungs
        place = self.places.get(task, 0)
        running = (rung for rung in rungs if place < ends.get(rung.name, place + 1))
        return tuple(rung for rung in running if rung.name not in self._only or task in self._only[rung.name])

    def units(self, task: Task) -> list[Unit]:
        repeats: Collection[int] = sorted(self._asked.get(task.id, ()))
        if not self.arranged.units_of:
            repeats = range(self.repeats(task.id) if self.rungs(task.id) else 0)
        variants = (variant for variant in self.arranged.variants if variant.applies_to(task))
        return [(task.id, variant.name, repeat) for variant in variants for repeat in repeats]

    def trials_of(self, tasks: Collection[Task]) -> int:
        return sum(len(self.units(task)) * len(self.rungs(task.id)) for task in tasks)

    def is_whole(self, task: str, finished: Collection[str], repeat: int | None = None) -> bool:
        """Whether a unit of this task is done, once these rungs have finished it."""
        return task in self._tasks and all(rung.name in finished for rung in self.rungs(task, repeat))
