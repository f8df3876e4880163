"""Does the run have a place for each record of its journal?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ipm.publishing.checks.check import Check
from ipm.store.records import CallRecord, LookRecord, StartRecord, StopRecord, ToolRecord, TrialRecord, Unit, unit_of
from ipm.store.run import RunStore
from ipm.store.schedule import Schedule
from ipm.store.units import Effect, Recorded, Units
from ipm.text import plural


@dataclass
class CheckedUnits:
    """Fails `check` for a record that the run has no place for. `see` is shown every record that passes."""

    store: RunStore
    check: Check
    see: Callable[[int, Effect | TrialRecord], None]
    trials: int = 0
    sittings: int = 0

    def __iter__(self) -> Iterator[Recorded]:
        info = self.store.info
        units = Units(self.store)
        schedule = units.schedule
        for line, record, recorded, repeats in units.read(self.store.journal):
            place = f"journal.jsonl, line {line}"
            self.sittings += isinstance(record, StartRecord)
            if isinstance(record, LookRecord) and not info.settings.until_settled:
                self.check.fail(f"{place}: a look at the scores, in a run with no stopping rule")
            finished = isinstance(record, StopRecord) and record.reason is None
            if finished and (short := schedule.wanted(info.trials) - self.trials):
                left = plural(abs(short), "trial")
                self.check.fail(f"{place}: the run finished here, but the journal is out by {left}")
            if not isinstance(record, CallRecord | ToolRecord | TrialRecord):
                continue
            if recorded is None and isinstance(record, CallRecord) and record.role == "preflight":
                self.see(line, record)
            elif recorded is None or not self._belongs(recorded.unit, schedule):
                self.check.fail(f"{place}: the run has no task {record.task} with that variant and repeat")
                units.unfinished.pop(unit_of(record), None)
            elif isinstance(record, TrialRecord) and (
                repeats is not None or record.rung not in schedule.rungs(record.task)
            ):
                self.check.fail(f"{place}: a second trial of {record.task} on {record.rung}, or a rung not run")
                if record.rung not in schedule.rungs(record.task):
                    recorded.trials.pop(record.rung, None)
            else:
                if repeats is not None:
                    self.check.fail(f"{place}: the call on line {repeats} is there twice")
                self.see(line, record)
                self.trials += isinstance(record, TrialRecord)
                if recorded.whole:
                    yield recorded
        for recorded in units.unfinished.values():
            # Its other calls belong to the trials that are pending.
            used = {key for trial in recorded.trials.values() for key in trial.record.calls}
            recorded.effects = {key: effect for key, effect in recorded.effects.items() if key in used}
            yield recorded

    def _belongs(self, unit: Unit, schedule: Schedule) -> bool:
        info, task = self.store.info, self.store.tasks.get(unit[0])
        posed = task and any(variant.name == unit[1] and variant.applies_to(task) for variant in info.variants)
        return bool(posed) and (info.kind == "graded" or 0 <= unit[2] < schedule.repeats(unit[0]))
