"""What a stored run has done already, and whether it is the run that is now being asked for."""

import sys
from collections import Counter
from collections.abc import Iterable

from ipm.core.rung import RungInfo
from ipm.engine.resume.folders import changed_texts
from ipm.engine.resume.stamps import changed_model, stamps_of
from ipm.engine.setup import Setup
from ipm.errors import InputError
from ipm.experiment.settings import FIRST_PROMPTS
from ipm.store.bill import Bill
from ipm.store.identity import differences
from ipm.store.jobs import Jobs
from ipm.store.records import CallRecord, StartRecord, ToolRecord, TrialRecord, Unit, unit_of
from ipm.store.run import RunStore
from ipm.store.units import Units
from ipm.text import listed
from ipm.workspaces.opening import HOW_TO_ALLOW, choose_backend, code_exec_allowed


class History:
    """Reads the run's journal, if it has one."""

    def __init__(self, store: RunStore) -> None:
        self.units, self.jobs, self.bill = Units(store.journal), Jobs(), Bill()
        self.trials: Counter[str] = Counter()  # that have finished, by rung
        self.asked_for: str | None = None  # the model name that the agent's requests have used
        self._store = store
        self._finished: dict[Unit, tuple[str, ...]] = {}  # rungs
        if store.exists:
            self._read()

    @property
    def finished(self) -> int:
        return sum(map(self.trials.__getitem__, self._store.info.names)) if self._store.exists else 0

    @property
    def complete(self) -> bool:
        return self._store.exists and self.finished == self._store.trials_wanted and not self._store.info.waiting

    def left_of(self, unit: Unit, rungs: Iterable[RungInfo]) -> tuple[RungInfo, ...]:
        done = self._finished.get(unit, ())
        return tuple(rung for rung in rungs if rung.name not in done)

    def catch_up(self) -> None:
        """Take in the trials that have finished since the journal was read."""
        for line, _, record in self.units.scan():
            if isinstance(record, TrialRecord):
                self._see_trial(record, line)

    def _read(self) -> None:
        store, run_hash = self._store, self._store.run_hash()
        orphans: list[str] = []
        keys: set[int] = set()
        for line, _, record in self.units.scan():
            self.jobs.see(record)
            self.bill.see(record)
            if isinstance(record, StartRecord) and record.run_hash != run_hash:
                raise InputError(f"{store.info_file} was edited after the run began; undo the edit, or start a new run")
            if isinstance(record, TrialRecord):
                self._see_trial(record, line)
                if not keys.issuperset(map(hash, record.calls)):
                    orphans.append(str(line))
            elif isinstance(record, CallRecord | ToolRecord):
                keys.add(hash(record.key))
                if isinstance(record, CallRecord) and not record.reused:
                    self.asked_for = self.asked_for or record.asked_for
        if orphans:
            raise InputError(
                f"{store.journal}, lines {listed(orphans, 40)}: these trials rest on a call that is missing; "
                "delete these lines too, and resume"
            )

    def _see_trial(self, trial: TrialRecord, line: int) -> None:
        if trial.rung in (done := self._finished.get(unit_of(trial), ())):
            raise InputError(f"{self._store.journal}, line {line}: this trial is there twice; delete the line")
        self._finished[unit_of(trial)] = (*done, sys.intern(trial.rung))
        self.trials[trial.rung] += 1


def check_same_run(store: RunStore, setup: Setup) -> None:
    if store.info.kind != "ladder":
        raise InputError(f"{store.folder} holds graded replies, and has no calls to resume; name another folder")
    if store.info.settings.has_first_prompts:
        raise InputError(f"{store.folder} used {FIRST_PROMPTS}; go on with that, or name a new --out folder")
    found = list(dict.fromkeys(difference.plain for difference in differences(store.opening, setup)))
    found += [f"{name} has changed" for name in changed_texts(store, setup)]
    if found := found or list(filter(None, [changed_model(store.info, stamps_of(setup.settings))])):
        raise InputError(
            f"{store.folder} holds a different run: {listed(found)}; undo that, or name a new --out folder "
            "(`ipm extend` or --reuse then keeps the calls that still fit)"
        )


def check_same_tools(store: RunStore, setup: Setup) -> None:
    """The tools are part of the treatment, so the rest of a run must have those that its start had."""
    treatment, choice = store.info.treatment, setup.operation.sandbox
    if setup.workspaces and (setup.workspaces.kind, setup.workspaces.network) != (
        treatment.workspace,
        treatment.network,
    ):
        network = "with" if treatment.network else "without"
        raise InputError(
            f"{store.folder} began on --workspace {treatment.workspace}, {network} --network; keep to that"
        )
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
