"""Does the run have a place for each record of its journal?"""

from collections.abc import Iterator
from dataclasses import dataclass

from ipm.designs.schedule import Schedule
from ipm.publishing.checks.check import Check
from ipm.store.records import CallRecord, StartRecord, StopRecord, ToolRecord, TrialRecord, Unit, unit_of
from ipm.store.run import RunStore
from ipm.store.units import Recorded, Units
from ipm.text import plural


@dataclass
class CheckedUnits:
    """Yields each unit, and fails `check` for a record that the run has no place for."""

    store: RunStore
    check: Check
    trials: int = 0
    starts: int = 0

    def __iter__(self) -> Iterator[Recorded]:
        info, units, schedule = self.store.info, Units(self.store.journal), self.store.schedule
        retired = [rung.name for rung in info.retired]
        for line, _, record in units.scan():
            place = f"journal.jsonl, line {line}"
            if isinstance(record, StartRecord):
                self.starts += 1
            elif isinstance(record, StopRecord) and record.reason is None:
                if (short := self.store.trials_wanted - self.trials) or info.waiting:
                    left = plural(abs(short), "trial") if short else "a decision"
                    self.check.fail(f"{place}: the run finished here, but the journal is out by {left}")
            elif isinstance(record, CallRecord | ToolRecord | TrialRecord):
                is_preflight = isinstance(record, CallRecord) and (record.task, record.role) == ("", "preflight")
                if not (is_preflight or self._belongs(unit_of(record), schedule)):
                    self.check.fail(f"{place}: the run has no task {record.task} with that variant and repeat")
                elif isinstance(record, TrialRecord) and record.rung not in retired:
                    self.trials += 1
                    if all(rung.name != record.rung for rung in schedule.rungs(record.task, record.repeat)):
                        self.check.fail(f"{place}: a trial of {record.task} on {record.rung}, which is a rung not run")
        for recorded in units.read_each() if not self.check.failures else ():
            for first, second in recorded.twice if recorded.unit[0] else ():
                self.check.fail(f"journal.jsonl, line {second}: the call or trial on line {first} is there twice")
            yield recorded

    def _belongs(self, unit: Unit, schedule: Schedule) -> bool:
        info, task = self.store.info, self.store.tasks.get(unit[0])
        posed = task and any(variant.name == unit[1] and variant.applies_to(task) for variant in info.variants)
        return bool(posed) and (info.kind == "graded" or schedule.has(unit[0], unit[2]))
