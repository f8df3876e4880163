"""A run as a table: a row for each task, variant and repeat, and a column for each rung."""

from collections.abc import Callable, Container, Iterable, Sequence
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
        tasks = [ledger.store.tasks[task] for task, _, _ in ledger.units]
        self.task = _numbered(task.id for task in tasks)
        self.group = _numbered(("task", task.id) if task.group is None else task.group for task in tasks)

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
    _needed: list[int] | None = None  # the columns that a row must have to count; None for all

    @classmethod
    def of(cls, ledger: Ledger) -> "Panel":
        """A user's design may run each rung on other tasks, so its run as a whole is judged by its climb alone."""
        needed = ledger.info.climbed if ledger.info.settings.design else None
        return cls(ledger, np.arange(len(ledger.units)), _Whole(ledger), needed)

    @cached_property
    def units(self) -> list[Unit]:
        return [self.ledger.units[row] for row in self.rows.tolist()]

    @cached_property
    def measured(self) -> "Panel":
        """The rows that have a score on every rung: the only ones that figures use."""
        return self.take(~np.isnan(self.figure("quality")[:, self._needed or slice(None)]).any(axis=1))

    @cached_property
    def ran(self) -> NDArray[np.bool_]:
        """Whether each row's trial on each rung has finished."""
        trials = [trial is not None for row in self.rows.tolist() for trial in self._whole.trials[row]]
        return np.array(trials, dtype=bool).reshape(-1, len(self.ledger.info.rungs))

    @cached_property
    def finished(self) -> "Panel":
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
    def group_numbers(self) -> list[int]:
        """For each row of `scores`, the number of its group in the run."""
        return sorted(set(self._whole.group[self.rows].tolist()))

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
        return self._remembered(axis, lambda: self.group_costs(self.figure(axis)))

    def group_costs(self, values: Values) -> Values:
        """One row a group, weighted by its size, so that a column's mean is the cost of a trial."""
        return self._group_sums(values) * (self.groups / max(1, self.tasks))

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
        return np.flatnonzero(np.diff(self._whole.task[self.rows], prepend=-1))

    @cached_property
    def _group_of_task(self) -> Rows:
        return np.unique(self._whole.group[self.rows[self._task_starts]], return_inverse=True)[1]


def _numbered(labels: Iterable[object]) -> Rows:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.intp)
