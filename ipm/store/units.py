"""A journal regrouped into its units of work. Only the unfinished ones are held, so memory stays small."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

from ipm.store import journal
from ipm.store.records import CallRecord, JournalRecord, StartRecord, ToolRecord, TrialRecord, Unit, unit_of
from ipm.store.run import RunStore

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
    offset: int
    record: JournalRecord
    recorded: Recorded | None = None  # its unit, with the record in it; None where it belongs to no unit
    repeats: int | None = None  # the earlier line that holds the same call or trial, or 0 if that is not known


class UnitReader:
    """A call that returned after its unit's trials had ended comes in a whole unit of its own, with no trial."""

    def __init__(self, store: RunStore) -> None:
        self._store = store
        self.unfinished: dict[Unit, Recorded] = {}
        self.finished: set[Unit] = set()

    def __iter__(self) -> Iterator[Entry]:
        info = self._store.info
        rungs, build = {rung.name for rung in info.rungs}, info.hashes.build
        for line, offset, record in journal.scan(self._store.journal, *_KINDS):
            if isinstance(record, StartRecord):
                build = record.build
            if not isinstance(record, CallRecord | ToolRecord | TrialRecord) or not record.task:
                yield Entry(line, offset, record)
                continue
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
                repeats, recorded.trials[record.rung] = None, Finished(line, record, build)
                if recorded.trials.keys() >= rungs:
                    recorded.whole = True
                    self.finished.add(self.unfinished.pop(unit).unit)
            yield Entry(line, offset, record, recorded, repeats)
