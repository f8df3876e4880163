"""Which trials a run has, and the order in which it takes its tasks."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

from ipm.experiment.settings import Settings
from ipm.store.records import LookRecord, Unit
from ipm.store.run import Order, RungInfo, RunStore, Variant
from ipm.tasks.suite import seeded_rank
from ipm.tasks.task import Task

FIRST_LOOK, _STRIDE = 20, 10  # groups; from 400 on, the stride is about a twentieth of those seen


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
    """It starts with every trial that the settings allow. A look of the stopping rule may take later ones away."""

    def __init__(
        self,
        tasks: Collection[Task],
        variants: Sequence[Variant],
        settings: Settings,
        rungs: Sequence[RungInfo],
        order: Order | None,
    ) -> None:
        self._tasks, self._variants, self._settings, self._order = tasks, variants, settings, order
        self._rungs = frozenset(rung.name for rung in rungs)
        self.looks: list[LookRecord] = []
        self.ends: dict[str, int] = {}  # for each dropped rung, how many groups it ran

    @classmethod
    def of(cls, store: RunStore) -> "Schedule":
        info = store.info
        return cls(store.tasks.values(), info.variants, info.settings, info.rungs, info.order)

    def see(self, look: LookRecord) -> None:
        self.looks.append(look)
        self.ends = dict.fromkeys(look.dropped, look.groups) | self.ends

    @cached_property
    def groups(self) -> list[list[Task]]:
        return in_order(self._tasks, self._order)

    @cached_property
    def places(self) -> dict[str, int]:
        """Each task's group, by its place in the order."""
        return {task.id: place for place, group in enumerate(self.groups) for task in group}

    @cached_property
    def repeated(self) -> frozenset[str] | None:
        """The tasks that are repeated, where not all are."""
        count = self._settings.repeated_tasks
        return None if count is None else frozenset(task.id for task in islice(chain(*self.groups), count))

    def repeats(self, task: str) -> int:
        return self._settings.k if self.repeated is None or task in self.repeated else 1

    def rungs(self, task: str) -> frozenset[str]:
        if not self.ends:
            return self._rungs
        place = self.places.get(task, 0)
        return self._rungs.difference(rung for rung, end in self.ends.items() if place >= end)

    def units(self, task: Task) -> list[Unit]:
        repeats = range(self.repeats(task.id) if self.rungs(task.id) else 0)
        return [(task.id, each.name, repeat) for each in self._variants if each.applies_to(task) for repeat in repeats]

    @property
    def trials(self) -> int:
        return self.trials_of(self._tasks)

    def wanted(self, most: int) -> int:
        """How many trials make the run complete. `most` is the number in `run.json`."""
        return self.trials if self.ends else most

    def trials_of(self, tasks: Collection[Task]) -> int:
        return sum(len(self.units(task)) * len(self.rungs(task.id)) for task in tasks)

    def look_places(self) -> Iterator[int]:
        """The numbers of groups after which the stopping rule looks. Groups that cannot be scored are left out."""
        if not (self._settings.until_settled and self._order):
            return
        last = set(self._order.last)
        scorable = sum(not last.issuperset(task.id for task in group) for group in self.groups)
        place = FIRST_LOOK
        while place < scorable:
            yield place
            place += _STRIDE * max(1, place // (20 * _STRIDE))
        if FIRST_LOOK <= scorable < len(self.groups):
            yield scorable
