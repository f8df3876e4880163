"""What a stored run has done already, and whether it is the run that is now being asked for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from ipm.engine.design import Design
from ipm.engine.trial.effects import Work
from ipm.errors import InputError
from ipm.sandbox.opening import HOW_TO_ALLOW, choose_backend, code_exec_allowed
from ipm.store.identity import differences
from ipm.store.jobs import Jobs
from ipm.store.records import BilledRecord, CallRecord, StartRecord, TrialRecord
from ipm.store.run import RunStore
from ipm.store.units import Units
from ipm.text import listed


@dataclass
class History:
    units: Units | None = None  # None for a new run
    jobs: Jobs = field(default_factory=Jobs)
    trials: int = 0
    wanted: int = 0  # by a complete run
    rungs: set[str] = field(default_factory=set)  # those that have a trial
    calls: int = 0
    usd: float = 0.0
    held_usd: float = 0.0  # for failed attempts that may have been billed
    overrun_usd: float = 0.0  # the dearest call that was billed beyond its token limit
    unpriced: list[CallRecord] = field(default_factory=list)  # under a dollar budget, calls with no count of tokens

    @property
    def complete(self) -> bool:
        return self.trials == self.wanted

    def remaining(self, units: Iterable[Work]) -> Iterator[Work]:
        for work in units:
            if self.units is None:
                yield work
            elif begun := self.units.unfinished.pop(work.unit, None):
                yield replace(work, finished=frozenset(begun.trials), recorded=begun.effects)
            elif work.unit not in self.units.finished:
                yield work


def read_history(store: RunStore, keep_unpriced: bool = False) -> History:
    units, run_hash = Units(store), store.run_hash()
    history = History(units)
    orphans: list[str] = []
    for line, record, recorded, repeats in units.read(store.journal):
        history.jobs.see(record)
        if isinstance(record, StartRecord) and record.run_hash != run_hash:
            raise InputError(f"{store.info_file} was edited after the run began; undo the edit, or start a new run")
        if isinstance(record, BilledRecord):
            history.usd += record.spent_usd or 0
            history.held_usd += record.held_usd or 0
        elif isinstance(record, TrialRecord) and recorded:
            if repeats is not None:
                raise InputError(f"{store.journal}, line {line}: this trial is there twice; delete the line")
            if not recorded.effects.keys() >= set(record.calls):
                orphans.append(str(line))
            history.trials += 1
            history.rungs.add(record.rung)
        elif isinstance(record, CallRecord) and not record.reused:
            history.calls += 1
            history.usd += record.spent_usd or 0
            if record.spent_usd is None:
                history.unpriced += [record] * keep_unpriced
            elif (record.reply.usage.output or 0) > record.request.max_tokens:
                history.overrun_usd = max(history.overrun_usd, record.spent_usd)
    if orphans:
        raise InputError(
            f"{store.journal}, lines {listed(orphans, 40)}: these trials rest on a call that is missing; "
            "delete these lines too, and resume"
        )
    history.wanted = units.schedule.wanted(store.info.trials)
    return history


def check_same_run(store: RunStore, design: Design) -> None:
    if store.info.kind != "ladder":
        raise InputError(f"{store.folder} holds graded replies, and has no calls to resume; name another folder")
    if found := list(dict.fromkeys(difference.plain for difference in differences(store.info, design))):
        raise InputError(
            f"{store.folder} holds a different run: {listed(found)}; undo that, or name a new --out folder "
            "(`ipm extend` or --reuse then keeps the calls that still fit)"
        )


def check_same_tools(store: RunStore, design: Design) -> None:
    """The tools are part of the treatment, so the rest of a run must have those that its start had."""
    treatment, choice = store.info.treatment, design.operation.sandbox
    if not design.has_code_tool:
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
