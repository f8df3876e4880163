"""What a stored run has done already, and whether it is the run that is now being asked for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ipm.engine.design import Design
from ipm.engine.effects import Work
from ipm.errors import InputError
from ipm.sandbox.opening import HOW_TO_ALLOW, choose_backend, code_exec_allowed
from ipm.store import journal
from ipm.store.identity import differences
from ipm.store.records import BilledRecord, CallRecord, StartRecord, ToolRecord, TrialRecord, Unit, unit_of
from ipm.store.run import RunStore
from ipm.text import listed


@dataclass
class History:
    """Holds offsets, and only for unfinished units, so that memory does not grow with the run."""

    trials: int = 0
    calls: int = 0
    usd: float = 0.0
    held_usd: float = 0.0  # for failed attempts that may have been billed
    overrun_usd: float = 0.0  # the dearest call that was billed beyond its token limit
    unpriced: list[int] = field(default_factory=list)  # offsets of calls whose usage the server left out
    finished_units: set[Unit] = field(default_factory=set)
    finished_rungs: defaultdict[Unit, set[str]] = field(default_factory=lambda: defaultdict(set))
    offsets: defaultdict[Unit, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))

    def remaining(self, store: RunStore, units: Iterable[Work]) -> Iterator[Work]:
        for work in units:
            unit = work.unit
            if unit in self.offsets or unit in self.finished_rungs:
                records = journal.read_at(store.journal, list(self.offsets[unit].values()))
                recorded = {record.key: record for record in records if isinstance(record, CallRecord | ToolRecord)}
                yield replace(work, finished=frozenset(self.finished_rungs[unit]), recorded=recorded)
            elif unit not in self.finished_units:
                yield work


def read_history(store: RunStore) -> History:
    history, run_hash, rungs = History(), store.run_hash(), len(store.info.rungs)
    orphans: list[str] = []
    kinds: list[Any] = [StartRecord, CallRecord, BilledRecord, ToolRecord, TrialRecord]
    for line, offset, record in journal.scan(store.journal, *kinds):
        if isinstance(record, StartRecord):
            if record.run_hash != run_hash:
                raise InputError(f"{store.info_file} was edited after the run began; undo the edit, or start a new run")
            continue
        if isinstance(record, BilledRecord):
            history.usd += record.spent_usd or 0
            history.held_usd += record.held_usd or 0
            continue
        unit = unit_of(record)
        if isinstance(record, TrialRecord):
            if unit in history.finished_units or record.rung in history.finished_rungs[unit]:
                raise InputError(f"{store.journal}, line {line}: this trial is there twice; delete the line")
            if not history.offsets[unit].keys() >= set(record.calls):
                orphans.append(str(line))
            history.trials += 1
            history.finished_rungs[unit].add(record.rung)
            if len(history.finished_rungs[unit]) == rungs:
                history.finished_units.add(unit)
                del history.finished_rungs[unit], history.offsets[unit]
            continue
        if unit not in history.finished_units:
            history.offsets[unit][record.key] = offset
        if isinstance(record, CallRecord):
            history.calls += 1
            history.usd += record.spent_usd or 0
            if record.spent_usd is None:
                history.unpriced.append(offset)
            elif (record.reply.usage.output or 0) > record.request.max_tokens:
                history.overrun_usd = max(history.overrun_usd, record.spent_usd)
    if orphans:
        raise InputError(
            f"{store.journal}, lines {listed(orphans, 40)}: these trials rest on a call that is missing; "
            "delete these lines too, and resume"
        )
    return history


def check_same_run(store: RunStore, design: Design) -> None:
    if store.info.kind != "ladder":
        raise InputError(f"{store.folder} holds graded replies, and has no calls to resume; name another folder")
    if found := list(dict.fromkeys(difference.plain for difference in differences(store.info, design))):
        raise InputError(
            f"{store.folder} holds a different run: {listed(found)}; undo that, or name a new --out folder"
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
