"""What a stored run has done already, and whether it is the run that is now being asked for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from ipm.engine.resume.stamps import changed_model, stamps_of
from ipm.engine.setup import Setup
from ipm.engine.trial.effects import Work
from ipm.errors import InputError
from ipm.experiment.settings import FIRST_PROMPTS
from ipm.sandbox.opening import HOW_TO_ALLOW, choose_backend, code_exec_allowed
from ipm.store.bill import Bill
from ipm.store.identity import differences
from ipm.store.jobs import Jobs
from ipm.store.records import CallRecord, LookRecord, StartRecord, ToolRecord, TrialRecord, Unit, unit_of
from ipm.store.run import RunStore
from ipm.store.schedule import Schedule
from ipm.store.units import Units
from ipm.text import listed


@dataclass
class History:
    units: Units
    jobs: Jobs = field(default_factory=Jobs)
    finished: defaultdict[Unit, set[str]] = field(default_factory=lambda: defaultdict(set))  # rungs, by unit
    trials: int = 0
    wanted: int = 0  # by a complete run
    rungs: set[str] = field(default_factory=set)  # those that have a trial
    bill: Bill = field(default_factory=Bill)
    asked_for: str | None = None  # the model name that the agent's requests have used
    schedule: Schedule | None = None

    @property
    def complete(self) -> bool:
        return self.trials == self.wanted

    def remaining(self, units: Iterable[Work]) -> Iterator[Work]:
        for work in units:
            done = self.finished.get(work.unit, set())
            if not (self.schedule and done >= self.schedule.rungs(work.task.id)):
                yield replace(work, finished=frozenset(done), recorded=self.units.read(work.unit).effects)


def read_history(store: RunStore) -> History:
    history, run_hash, schedule = History(Units(store.journal)), store.run_hash(), Schedule.of(store)
    orphans: list[str] = []
    keys: set[int] = set()
    for line, _, record in history.units.scan():
        history.jobs.see(record)
        history.bill.see(record)
        if isinstance(record, StartRecord) and record.run_hash != run_hash:
            raise InputError(f"{store.info_file} was edited after the run began; undo the edit, or start a new run")
        if isinstance(record, LookRecord):
            schedule.see(record)
        elif isinstance(record, TrialRecord):
            if record.rung in (done := history.finished[unit_of(record)]):
                raise InputError(f"{store.journal}, line {line}: this trial is there twice; delete the line")
            if not keys.issuperset(map(hash, record.calls)):
                orphans.append(str(line))
            done.add(record.rung)
            history.trials += 1
            history.rungs.add(record.rung)
        elif isinstance(record, CallRecord | ToolRecord):
            keys.add(hash(record.key))
            if isinstance(record, CallRecord) and not record.reused:
                history.asked_for = history.asked_for or record.asked_for
    if orphans:
        raise InputError(
            f"{store.journal}, lines {listed(orphans, 40)}: these trials rest on a call that is missing; "
            "delete these lines too, and resume"
        )
    history.wanted, history.schedule = schedule.wanted(store.info.trials), schedule
    return history


def check_same_run(store: RunStore, setup: Setup) -> None:
    if store.info.kind != "ladder":
        raise InputError(f"{store.folder} holds graded replies, and has no calls to resume; name another folder")
    if store.info.settings.has_first_prompts:
        raise InputError(f"{store.folder} used {FIRST_PROMPTS}; go on with that, or name a new --out folder")
    found = list(dict.fromkeys(difference.plain for difference in differences(store.info, setup)))
    if found := found or list(filter(None, [changed_model(store.info, stamps_of(setup.settings))])):
        raise InputError(
            f"{store.folder} holds a different run: {listed(found)}; undo that, or name a new --out folder "
            "(`ipm extend` or --reuse then keeps the calls that still fit)"
        )


def check_same_tools(store: RunStore, setup: Setup) -> None:
    """The tools are part of the treatment, so the rest of a run must have those that its start had."""
    treatment, choice = store.info.treatment, setup.operation.sandbox
    if not setup.has_code_tool:
        return
    if treatment.sandbox and not code_exec_allowed():
        raise InputError(f"{store.folder} began with the Python tool, which is now off; {HOW_TO_ALLOW}")
    if not treatment.sandbox and code_exec_allowed():
        raise InputError(
            f"{store.folder} began with the calculator as its only tool; resume it without IPM_ALLOW_CODE_EXEC=1, "
            "and then score its code with `ipm score`, or start afresh with a new --out folder"
        )
    if treatment.sandbox and choose_backend(treatment.sandbox if choice == "auto" else choice) != treatment.sandbox:
        raise InputError(
            f"{store.folder} began with its tools on {treatment.sandbox}; use --sandbox {treatment.sandbox}"
        )
