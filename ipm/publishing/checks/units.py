"""Does the run have a place for each record of its journal?"""

from collections.abc import Iterator
from dataclasses import dataclass

from ipm.publishing.checks.check import Check
from ipm.store.records import CallRecord, LookRecord, StartRecord, StopRecord, ToolRecord, TrialRecord, Unit, unit_of
from ipm.store.run import RunStore
from ipm.store.schedule import Schedule
from ipm.store.units import Recorded, Units
from ipm.text import plural


@dataclass
class CheckedUnits:
    """Yields each unit, and fails `check` for a record that the run has no place for."""

    store: RunStore
    check: Check
    trials: int = 0
    sittings: int = 0

    def __iter__(self) -> Iterator[Recorded]:
        info, units, schedule = self.store.info, Units(self.store.journal), Schedule.of(self.store)
        self._schedule = schedule
        for line, _, record in units.scan():
            place = f"journal.jsonl, line {line}"
            if isinstance(record, StartRecord):
                self.sittings += 1
            elif isinstance(record, LookRecord):
                schedule.see(record)
                if not info.settings.until_settled:
                    self.check.fail(f"{place}: a look at the scores, in a run with no stopping rule")
            elif isinstance(record, StopRecord) and record.reason is None:
                if short := schedule.wanted(info.trials) - self.trials:
                    left = plural(abs(short), "trial")
                    self.check.fail(f"{place}: the run finished here, but the journal is out by {left}")
            elif isinstance(record, CallRecord | ToolRecord | TrialRecord):
                is_preflight = isinstance(record, CallRecord) and (record.task, record.role) == ("", "preflight")
                if not (is_preflight or self._belongs(unit_of(record), schedule)):
                    self.check.fail(f"{place}: the run has no task {record.task} with that variant and repeat")
                elif isinstance(record, TrialRecord):
                    self.trials += 1
                    if record.rung not in schedule.rungs(record.task):
                        self.check.fail(f"{place}: a trial of {record.task} on {record.rung}, which is a rung not run")
        for recorded in map(units.read, units) if not self.check.failures else ():
            for first, second in recorded.twice if recorded.unit[0] else ():
                self.check.fail(f"journal.jsonl, line {second}: the call or trial on line {first} is there twice")
            yield recorded

    def is_whole(self, recorded: Recorded) -> bool:
        return bool(recorded.unit[0]) and recorded.trials.keys() >= self._schedule.rungs(recorded.unit[0])

    def _belongs(self, unit: Unit, schedule: Schedule) -> bool:
        info, task = self.store.info, self.store.tasks.get(unit[0])
        posed = task and any(variant.name == unit[1] and variant.applies_to(task) for variant in info.variants)
        return bool(posed) and (info.kind == "graded" or 0 <= unit[2] < schedule.repeats(unit[0]))
