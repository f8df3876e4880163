"""A journal regrouped into its units of work. Only the unfinished ones are held, so memory stays small."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, get_args

from ipm.store import journal
from ipm.store.records import CallRecord, JournalRecord, LookRecord, StartRecord, ToolRecord, TrialRecord, Unit, unit_of
from ipm.store.run import RunStore
from ipm.store.schedule import Schedule

Effect = CallRecord | ToolRecord

_KINDS: tuple[Any, ...] = get_args(JournalRecord)


class Finished(NamedTuple):
    line: int
    record: TrialRecord
    build: str  # of the sitting that wrote it

    @property
    def place(self) -> str:
        trial = self.record
        variant = f", {trial.variant}" if trial.variant else ""
        return f"journal.jsonl, line {self.line} ({trial.task}{variant}, {trial.rung}, repeat {trial.repeat})"


@dataclass(slots=True)
class Recorded:
    """One unit's records so far."""

    unit: Unit
    effects: dict[str, Effect] = field(default_factory=dict)  # by key, in the journal's order
    lines: dict[str, int] = field(default_factory=dict)
    trials: dict[str, Finished] = field(default_factory=dict)  # by rung
    whole: bool = False  # no more of it will follow


class Entry(NamedTuple):
    line: int
    record: JournalRecord
    recorded: Recorded | None = None  # its unit, with the record in it; None where it belongs to no unit
    repeats: int | None = None  # the earlier line that holds the same call or trial, or 0 if that is not known


class Units:
    """Groups records by unit. A call that returned after its unit had ended becomes a unit with no trial."""

    def __init__(self, store: RunStore) -> None:
        self._build = store.info.hashes.build
        self.schedule = Schedule.of(store)
        self.unfinished: dict[Unit, Recorded] = {}
        self.finished: set[Unit] = set()

    def read(self, file: Path) -> Iterator[Entry]:
        return (self.add(record, line) for line, _, record in journal.scan(file, *_KINDS))

    def add(self, record: JournalRecord, line: int = 0) -> Entry:
        """For a caller that reads the journal itself, and passes on every record in order."""
        if isinstance(record, StartRecord):
            self._build = record.build
        elif isinstance(record, LookRecord):
            self.schedule.see(record)
        if not isinstance(record, CallRecord | ToolRecord | TrialRecord) or not record.task:
            return Entry(line, record)
        unit = unit_of(record)
        if (recorded := self.unfinished.get(unit)) is None:
            recorded = Recorded(unit, whole=unit in self.finished)
            if not recorded.whole:
                self.unfinished[unit] = recorded
        if not isinstance(record, TrialRecord):
            repeats = recorded.lines.get(record.key)
            recorded.effects[record.key], recorded.lines[record.key] = record, line
        elif recorded.whole or record.rung in recorded.trials:
            repeats = 0 if recorded.whole else recorded.trials[record.rung].line
        else:
            repeats, recorded.trials[record.rung] = None, Finished(line, record, self._build)
            if recorded.trials.keys() >= self.schedule.rungs(record.task):
                recorded.whole = True
                self.finished.add(self.unfinished.pop(unit).unit)
        return Entry(line, record, recorded, repeats)
