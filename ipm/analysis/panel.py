"""A run as a table: a row for each task, variant and repeat, and a column for each rung."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipm.analysis.ledger import Ledger
from ipm.analysis.trial import Trial, reader_of
from ipm.statistics.fixed import Values
from ipm.store.records import Cost, Unit

Rows = NDArray[np.intp]

_COSTS = (*Cost.__struct_fields__, "tokens")


class _Whole:
    """The columns of the whole run, made once and shared by every part of it."""

    def __init__(self, ledger: Ledger) -> None:
        self.trials = [[ledger.trials.get((unit, rung.name)) for rung in ledger.info.rungs] for unit in ledger.units]
        self._width = len(ledger.info.rungs)
        self._figures: dict[str, Values] = {}

    def figure(self, name: str) -> Values:
        if name not in self._figures:
            read = attrgetter(f"cost.{name}") if name in _COSTS else reader_of(name)
            values = [trial and read(trial) for row in self.trials for trial in row]
            self._figures[name] = np.array(values, dtype=float).reshape(-1, self._width)
        return self._figures[name]


@dataclass(frozen=True, eq=False)
class Panel:
    """Some of a run's rows. An unknown value is NaN, and makes every mean that includes it NaN."""

    ledger: Ledger
    rows: Rows
    _whole: _Whole
    _task: Rows  # the number of each of the run's rows' task
    _group: Rows  # the number of each task's group
    _needed: list[int] | None = None  # the columns that a row must have to count; None for all
    _unpaired: Sequence[int] = ()  # the rows that do not count, because another panel has not measured their like

    @classmethod
    def of(cls, ledger: Ledger) -> "Panel":
        """A user's design may run each rung on other tasks, so its run as a whole is judged by its climb alone."""
        needed = ledger.info.climbed if ledger.info.settings.design else None
        tasks = ledger.store.tasks
        numbers = _task_numbers(ledger, {task: task for task in tasks}, ledger)
        groups = _numbered(("task", task.id) if task.group is None else task.group for task in tasks.values())
        return cls(ledger, np.arange(len(ledger.units)), _Whole(ledger), numbers, groups, needed)

    def like(self, base: "Panel", ids: Mapping[str, str]) -> "Panel":
        """Its tasks that `base`'s run has too, in that run's order and groups. `ids` leads from its ids to those."""
        task = _task_numbers(self.ledger, ids, base.ledger)
        rows = self.rows[task[self.rows] >= 0]
        return replace(self, rows=rows[np.argsort(task[rows], kind="stable")], _task=task, _group=base._group)

    @cached_property
    def units(self) -> list[Unit]:
        return [self.ledger.units[row] for row in self.rows.tolist()]

    @cached_property
    def measured(self) -> "Panel":
        """The rows that have a score on every rung: the only ones that figures use."""
        lacking = np.isnan(self.figure("quality")[:, self._needed or slice(None)]).any(axis=1)
        return self.take(~(lacking | np.isin(self.rows, self._unpaired)))

    @cached_property
    def ran(self) -> NDArray[np.bool_]:
        """Whether each row's trial on each rung has finished."""
        trials = [trial is not None for row in self.rows.tolist() for trial in self._whole.trials[row]]
        return np.array(trials, dtype=bool).reshape(-1, len(self.ledger.info.rungs))

    @cached_property
    def costed(self) -> "Panel":
        """The rows that costs are taken over: the measured ones or, in a run with no scores, the finished ones."""
        if self.measured.tasks or self._unpaired:
            return self.measured
        return self.take(self.ran[:, self._needed or slice(None)].all(axis=1))

    @property
    def tasks(self) -> int:
        return len(self._task_starts)

    @property
    def groups(self) -> int:
        return int(self._group_of_task.max(initial=-1)) + 1

    @property
    def task_ids(self) -> list[str]:
        return [self.units[start][0] for start in self._task_starts.tolist()]

    @property
    def group_numbers(self) -> Rows:
        """For each row, the number of its group in the run."""
        return self._group[self._task[self.rows]]

    @cached_property
    def places(self) -> list[tuple[int, int, float]]:
        """For each row, the number of its task, its group's row in `scores`, and its share of that group's mean."""
        sizes, groups = np.diff(self._task_starts, append=len(self.rows)), self._group_of_task
        by_task = (self._task[self.rows[self._task_starts]], groups, 1 / (sizes * np.bincount(groups)[groups]))
        return list(zip(*(np.repeat(each, sizes).tolist() for each in by_task), strict=True))

    def take(self, keep: ArrayLike) -> "Panel":
        return replace(self, rows=self.rows[np.asarray(keep, dtype=bool)])

    def on(self, columns: Sequence[int]) -> "Panel":
        """The same rows, but a row now counts as measured if it has a score on these rungs alone."""
        return replace(self, _needed=list(columns))

    @cached_property
    def on_every_rung(self) -> "Panel":
        """The rows from before the stopping rule first dropped a rung."""
        schedule, ends = self.ledger.schedule, self.ledger.info.ends
        if not ends:
            return self
        return self.take([schedule.places[unit[0]] < min(ends.values()) for unit in self.units])

    def only(self, tasks: Container[str]) -> "Panel":
        return self.take([unit[0] in tasks for unit in self.units])

    def split(self, label: Callable[[Unit], str | None]) -> dict[str, "Panel"]:
        """A panel for each label, in the order of their first rows. A row with no label is left out."""
        parts: dict[str, list[int]] = {}
        for row, unit in zip(self.rows.tolist(), self.units, strict=True):
            if (name := label(unit)) is not None:
                parts.setdefault(name, []).append(row)
        return {name: replace(self, rows=np.array(rows)) for name, rows in parts.items()}

    def trials(self, column: int) -> list[Trial]:
        """One rung's finished trials."""
        return [trial for row in self.rows.tolist() if (trial := self._whole.trials[row][column])]

    def figure(self, name: str) -> Values:
        """A score or a cost, row by row."""
        return self._whole.figure(name)[self.rows]

    def column(self, name: str, column: int) -> Values:
        """The same, of one rung."""
        return self._whole.figure(name)[:, column][self.rows]

    def per_task(self, values: Values) -> Values:
        """The mean of each task's rows. `values` has a column for each rung, or for anything else."""
        sizes = np.diff(self._task_starts, append=len(self.rows))
        return np.add.reduceat(values, self._task_starts, axis=0) / sizes[:, None]

    def per_group(self, values: Values) -> Values:
        """The mean of each group's task means. A task with no group is a group of one."""
        return self._group_sums(values) / np.bincount(self._group_of_task)[:, None]

    def scores(self, name: str) -> Values:
        return self._remembered(name, lambda: self.per_group(self.figure(name)))

    def costs(self, axis: str) -> Values:
        """One row a group, weighted by its size, so that a column's mean is the cost of a trial."""
        return self._remembered(axis, lambda: self._group_sums(self.figure(axis)) * (self.groups / max(1, self.tasks)))

    def _remembered(self, name: str, work_out: Callable[[], Values]) -> Values:
        if name not in self._by_group:
            self._by_group[name] = work_out()
        return self._by_group[name]

    @cached_property
    def _by_group(self) -> dict[str, Values]:
        return {}

    def _group_sums(self, values: Values) -> Values:
        sums = np.zeros((self.groups, values.shape[1]))
        np.add.at(sums, self._group_of_task, self.per_task(values))
        return sums

    @cached_property
    def _task_starts(self) -> Rows:
        return np.flatnonzero(np.diff(self._task[self.rows], prepend=-1))

    @cached_property
    def _group_of_task(self) -> Rows:
        return np.unique(self.group_numbers[self._task_starts], return_inverse=True)[1]


def on_same_tasks(panels: Sequence[Panel]) -> list[Panel]:
    """Each, measured only on the tasks that all have measured and, if they have variants in common, only in those."""
    for width in (2, 1):

        def posed(panel: Panel, width: int = width) -> list[tuple[object, ...]]:
            return [(panel._task[row], panel.ledger.units[row][1])[:width] for row in panel.rows.tolist()]

        if common := _in_all(posed(panel.measured) for panel in panels):
            break
    shared = _in_all(map(posed, panels))  # a row that could not be marked stays, since it widens the intervals
    kept = [panel.take([key in shared for key in posed(panel)]) for panel in panels]
    return [replace(each, _unpaired=each.rows[[key not in common for key in posed(each)]].tolist()) for each in kept]


def _in_all(lists: Iterable[list[tuple[object, ...]]]) -> set[tuple[object, ...]]:
    return set.intersection(*[set(each) for each in lists] or [set()])


def _task_numbers(ledger: Ledger, ids: Mapping[str, str], base: Ledger) -> Rows:
    """For each of a run's rows, its task's place in `base`, or -1."""
    places = {task: place for place, task in enumerate(base.store.tasks)}
    return np.array([places[ids[task]] if task in ids else -1 for task, _, _ in ledger.units], dtype=np.intp)


def _numbered(labels: Iterable[object]) -> Rows:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.intp)
