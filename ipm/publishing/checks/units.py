"""A journal read one unit of work at a time, so that memory does not grow with the run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ipm.publishing.checks.check import Check
from ipm.store import journal
from ipm.store.records import CallRecord, StartRecord, StopRecord, ToolRecord, TrialRecord, Unit, unit_of
from ipm.store.run import RunStore
from ipm.text import plural

Effect = CallRecord | ToolRecord

KINDS: list[Any] = [StartRecord, CallRecord, ToolRecord, TrialRecord, StopRecord]


@dataclass(frozen=True, slots=True)
class Finished:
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
    """One unit's records. It has fewer trials than the run has rungs only where the run is incomplete."""

    unit: Unit
    effects: dict[str, Effect] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    trials: dict[str, Finished] = field(default_factory=dict)


@dataclass
class UnitReader:
    """Fails `check` for a record that the run has no place for. `see` is shown every record that passes."""

    store: RunStore
    check: Check
    see: Callable[[int, Effect | TrialRecord], None]
    trials: int = 0
    sittings: int = 0

    def __iter__(self) -> Iterator[Recorded]:
        info = self.store.info
        rungs, build = {rung.name for rung in info.rungs}, info.hashes.build
        unfinished: dict[Unit, Recorded] = {}
        finished: set[Unit] = set()
        for line, _, record in journal.scan(self.store.journal, *KINDS):
            place = f"journal.jsonl, line {line}"
            if isinstance(record, StartRecord):
                build, self.sittings = record.build, self.sittings + 1
            elif isinstance(record, StopRecord):
                if record.reason is None and self.trials != info.trials:
                    left = plural(abs(info.trials - self.trials), "trial")
                    self.check.fail(f"{place}: the run finished here, but the journal is out by {left}")
            elif isinstance(record, CallRecord) and record.role == "preflight":
                self.see(line, record)
            elif not self._belongs(unit := unit_of(record)):
                self.check.fail(f"{place}: the run has no task {record.task} with that variant and repeat")
            elif isinstance(record, TrialRecord):
                recorded = None if unit in finished else unfinished.setdefault(unit, Recorded(unit))
                if recorded is None or record.rung in recorded.trials or record.rung not in rungs:
                    self.check.fail(f"{place}: a second trial of {record.task} on {record.rung}, or a rung not run")
                    continue
                self.see(line, record)
                self.trials += 1
                recorded.trials[record.rung] = Finished(line, record, build)
                if len(recorded.trials) == len(rungs):
                    finished.add(unit)
                    yield unfinished.pop(unit)
            elif unit in finished:
                self.see(line, record)
                yield Recorded(unit, {record.key: record}, {record.key: line})
            else:
                recorded = unfinished.setdefault(unit, Recorded(unit))
                if record.key in recorded.effects:
                    self.check.fail(f"{place}: the call on line {recorded.lines[record.key]} is there twice")
                self.see(line, record)
                recorded.effects[record.key], recorded.lines[record.key] = record, line
        for recorded in unfinished.values():
            # Its other calls belong to the trials that are pending.
            used = {key for trial in recorded.trials.values() for key in trial.record.calls}
            recorded.effects = {key: effect for key, effect in recorded.effects.items() if key in used}
            yield recorded

    def _belongs(self, unit: Unit) -> bool:
        info, task = self.store.info, self.store.tasks.get(unit[0])
        posed = task and any(variant.name == unit[1] and variant.applies_to(task) for variant in info.variants)
        return bool(posed) and (info.kind == "graded" or 0 <= unit[2] < info.settings.k)
