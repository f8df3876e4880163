"""Running the agents again over the recorded replies: does each submitted answer follow from them?"""

import asyncio
import sys
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

from ipm.agents.lineup import Lineup
from ipm.core.messages import Request, ToolCall
from ipm.core.provider import Call
from ipm.core.rung import RungInfo
from ipm.engine.build import build_hash
from ipm.engine.trial.effects import CallLost, Work
from ipm.engine.trial.sharing import digest
from ipm.engine.trial.unit import run_unit
from ipm.errors import IpmError
from ipm.experiment.settings import FIRST_PROMPTS
from ipm.files import hash_file
from ipm.publishing.checks.accounting import differing_costs
from ipm.publishing.checks.check import Check
from ipm.store.records import CallRecord, ToolRecord, TrialRecord
from ipm.store.run import RunInfo, RunStore
from ipm.store.units import Effect, Recorded
from ipm.text import listed, plural

_COMPARED = ("submissions", "outcome", "reason", "calls", "evidence", "trace")


def this_build(info: RunInfo) -> str:
    """The hash that the run would have, had this ipm made it with the same agents."""
    return build_hash(rung.source_hash for rung in info.rungs if rung.source_hash)


def archived_source(rung: RungInfo) -> str:
    return f"scaffolds/{rung.source_hash}.py"


def source_file(store: RunStore, rung: RungInfo) -> Path | None:
    """The file that the rung ran, if it is still to be had."""
    files = (store.folder / archived_source(rung), store.info.local.scaffolds.get(rung.agent or rung.name))
    return next((file for file in files if file and file.is_file() and hash_file(file) == rung.source_hash), None)


class Replayer:
    def __init__(self, store: RunStore, check: Check, run_scaffolds: bool, loop: asyncio.AbstractEventLoop) -> None:
        info = store.info
        self._store, self._check, self._loop, self._build = store, check, loop, this_build(info)
        self._variants = {variant.name: variant for variant in info.variants}
        self._left_out: Counter[str] = Counter()
        self._replayed = 0
        self._rungs = {rung.name: rung for rung in (*info.rungs, *info.retired)}
        files = {rung.agent or rung.name: file for rung in info.rungs if (file := source_file(store, rung))}
        self._lineup = Lineup(info.settings.scaffold, files)
        self._why_not = {name: self._obstacle(rung, run_scaffolds) for name, rung in self._rungs.items()}

    def see_unit(self, recorded: Recorded, holds_together: bool) -> None:
        wanted = {}
        for name, trial in recorded.trials.items():
            if why_not := self._why_not.get(name) or (not holds_together and "their records do not add up"):
                self._left_out[why_not] += 1
            else:
                wanted[name] = trial
        if not wanted:
            return
        task, variant, repeat = recorded.unit
        posed = self._variants[variant].pose(self._store.tasks[task], self._store.info.settings)
        work = Work(0, posed, variant, repeat, tuple(rung for name, rung in self._rungs.items() if name in wanted))
        effects = _LookUp(recorded)
        with redirect_stdout(sys.stderr):  # a user's agent may print
            try:
                self._loop.run_until_complete(run_unit(self._store.info, self._lineup, work, effects))
            except Exception as error:  # settings or replies that no run of this build could have had
                effects.problems.append(f"the agent cannot run on these records ({type(error).__name__}: {error})")
        for name, trial in wanted.items():
            problem = None
            if name not in effects.trials:
                problem = effects.problems[0] if effects.problems else "it did not finish"
            elif differing := _differing(trial.record, effects.trials[name]):
                problem = f"replaying its calls gives another {listed(differing)}"
            if problem and trial.build != self._build:  # the build that made it may rightly have done otherwise
                builds = f"made by {trial.build[:12]}; this is {self._build[:12]}"
                self._left_out[f"they do not replay under another build ({builds})"] += 1
                continue
            self._replayed += 1
            if problem:
                self._check.fail(f"{trial.place}: {problem}")

    def close(self) -> None:
        if self._replayed:
            self._check.covered = f"the answers of {plural(self._replayed, 'trial')} follow from the recorded calls"
        self._check.skipped += [
            f"{plural(count, 'trial')} not replayed: {why}" for why, count in self._left_out.items()
        ]

    def _obstacle(self, rung: RungInfo, run_scaffolds: bool) -> str | None:
        """Why the rung cannot be replayed. If it can, its code has been loaded."""
        info, name = self._store.info, rung.agent or rung.name
        if info.kind == "graded":
            return "the replies were made elsewhere"
        if info.settings.has_first_prompts:
            return f"the run used {FIRST_PROMPTS}"
        if info.treatment.workspace:
            return "they worked in a workspace, which is never made again to check them"
        if info.is_program(rung):
            return f"{name} is a program, which is never run to check it"
        if not rung.source_hash:
            return None
        if not run_scaffolds:
            return f"{name} is its author's own code; read it, then add --run-scaffolds to run it on this machine"
        if name in self._lineup.code or ":" not in name:
            try:
                with redirect_stdout(sys.stderr):
                    if self._lineup.plugins[self._lineup.load(name)].source_hash == rung.source_hash:
                        return None
            except IpmError as error:
                return f"{name} cannot be loaded ({error})"
        return f"{name} is not here as it ran"


@dataclass
class _LookUp:
    """Effects that send nothing and run no tool."""

    recorded: Recorded
    trials: dict[str, TrialRecord] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    stopping: bool = False

    def check_model_name(self, name: str) -> None:
        pass

    def note_loss(self, loss: Exception) -> None:
        self.problems.append(str(loss))

    async def call_model(self, key: str, work: Work, request: Request, call: Call) -> CallRecord:
        record = self.recorded.effects.get(key)
        if isinstance(record, CallRecord) and digest(record.request) == digest(request) and _is_for(record, call):
            return record
        raise self._lost(key, call)

    async def call_tool(self, key: str, work: Work, tool_call: ToolCall, call: Call, offered: object) -> ToolRecord:
        record = self.recorded.effects.get(key)
        if isinstance(record, ToolRecord) and digest(record.call) == digest(tool_call) and _is_for(record, call):
            return record
        raise self._lost(key, call)

    def opener(self, task: object) -> None:
        return None

    def begin_trial(self) -> None:
        pass

    def finish_trial(self, trial: TrialRecord) -> None:
        self.trials[trial.rung] = trial

    def _lost(self, key: str, call: Call) -> CallLost:
        if key in self.recorded.lines:
            self.problems.append(f"the request on line {self.recorded.lines[key]} is not the one that the agent makes")
        else:
            self.problems.append(
                f"with the settings in run.json and the earlier replies, the agent makes a call ({call.role}, "
                f"sample {call.sample}, step {call.step}) that the journal lacks"
            )
        return CallLost()


def _is_for(record: Effect, call: Call) -> bool:
    return (record.role, record.sample, record.step) == (call.role, call.sample, call.step)


def _differing(stored: TrialRecord, replayed: TrialRecord) -> list[str]:
    differing = [name for name in _COMPARED if digest(getattr(stored, name)) != digest(getattr(replayed, name))]
    if stored.outcome == replayed.outcome == "scaffold_error" and "reason" in differing:
        differing.remove("reason")  # an error's words may hold a path or an address
    costs = differing_costs(stored.cost, replayed.cost, "cost") + differing_costs(stored.waste, replayed.waste, "waste")
    return [name.replace("submissions", "submitted answer") for name in differing] + costs
