"""Carrying out a designed run in its folder: the calls, then scoring, then the report."""

import shlex
from collections import Counter
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ipm.api.course import set_course
from ipm.api.keys import check_run_keys
from ipm.api.marking import JUDGE, ScoringSetup, judges_spending
from ipm.api.runs import Run
from ipm.api.scoring import RunScoring
from ipm.api.scouting import scouted
from ipm.cluster.nodes import joined
from ipm.engine.course import PILOT
from ipm.engine.interrupting import run_to_a_stop
from ipm.engine.progress import Progress
from ipm.engine.resume.folders import holding
from ipm.engine.run import Runner
from ipm.engine.sending.budget import caps_to_raise
from ipm.engine.setup import Setup
from ipm.errors import InputError, Unfinished
from ipm.sandbox.opening import HOW_TO_ALLOW, code_exec_allowed
from ipm.scoring.references import load_references
from ipm.store.run import RunStore
from ipm.text import listed, plural

if TYPE_CHECKING:
    from ipm.publishing.plan import Registered


@dataclass(frozen=True)
class Ending:
    run: Run
    unfinished: str | None  # why the run is incomplete, and how to go on


@dataclass
class _Sittings:
    """Runs the engine for one command: more than once, if the first trials decide the rest of the run."""

    store: RunStore
    progress: Progress
    plan: "Registered | None"
    deviation: str | None
    scoring: RunScoring
    unscorable: dict[str, str]
    begun: bool = False

    def run(self, setup: Setup, pilot: int | None) -> str | None:
        runner, scores = self._runner(setup), self.scoring.scores_from
        if setup.operation.ray:
            from ipm.cluster.driver import open_cluster

            runner.spread = open_cluster
        runner.traffic.budget.add(*judges_spending(self.store.folder))
        self.scoring.budget = runner.traffic.budget
        runner.set_course = partial(set_course, setup, self.store, self.unscorable, scores, self.progress, pilot)
        runner.goes_on, self.begun = self.begun, True
        return run_to_a_stop(runner)

    def _runner(self, setup: Setup) -> Runner:
        store = self.store
        if not (self.plan or self.deviation or setup.pack.info.sealed or (store.exists and store.info.plan)):
            return Runner(setup, store, self.progress)
        from ipm.publishing.admission import admit

        return admit(setup, store, self.progress, self.plan, self.deviation)


def carry_out(
    setup: Setup,
    folder: Path,
    progress: Progress,
    plan: "Registered | None" = None,
    deviation: str | None = None,
    scoring_setup: ScoringSetup | None = None,
    pilot: int | None = None,
) -> Ending:
    # Read first, so that a bad reference stops the command before any call is paid for.
    scoring_setup, unscorable = scoring_setup or ScoringSetup.of({}), {}
    if setup.operation.score:
        scoring_setup.prepare(load_references(setup.pack), folder / JUDGE, setup.operation, setup.settings.model)
        unscorable = scoring_setup.unscored(setup.tasks)
        for why, count in Counter(unscorable.values()).items():
            tasks = plural(count, "code task" if why == HOW_TO_ALLOW else "task")
            progress.notify(f"{tasks} will be asked but not scored; {why}.")
    check_run_keys(setup, scoring_setup.judge)
    if setup.settings.model == "scripted" and setup.script is None:
        progress.notify(f"The scripted model has no script for {setup.pack.info.name}, so it will answer nothing.")
    cluster = joined(setup.operation.ray) if setup.operation.ray else nullcontext()
    with (
        cluster,
        holding(folder) as store,
        closing(RunScoring(store, setup.pack, scoring_setup, setup.operation, progress)) as scoring,
    ):
        try:
            run = _Sittings(store, progress, plan, deviation, scoring, unscorable).run
            setup, reason = scouted(setup, store, progress, run, pilot)
            reason = reason or run(setup, pilot)
            if reason == PILOT:
                progress.notify("The pilot is done. The same command without --pilot goes on from here.")
                reason = None
            unfinished = (
                reason and f"The run is incomplete: {reason}. To go on: {_resume_command(store, scoring_setup, reason)}"
            )
            try:
                if setup.operation.score:
                    scoring.finish()
                    _note_suite(store, setup.operation.suite)
                result = reported(store)
                for warning in result.summary()["warnings"]:
                    if warning["code"] == "over_budget":
                        progress.notify(f"Warning: {warning['message']}")
                return Ending(
                    result, unfinished or (unscored(result, scoring_setup) if setup.operation.score else None)
                )
            except InputError as error:
                raise Unfinished(
                    f"{error}. The calls are safe; to go on: {_resume_command(store, scoring_setup)}"
                ) from None
            except OSError as error:
                raise Unfinished(
                    f"{store.folder} has its calls so far, but its scores and report could not be written "
                    f"({error.filename or store.folder}: {error.strerror}); "
                    f"free some space, then: {_resume_command(store, scoring_setup)}"
                ) from None
        except KeyboardInterrupt:
            if store.exists:
                progress.notify(f"Interrupted. To go on: {_resume_command(store, scoring_setup)}")
            raise


def _note_suite(store: RunStore, suite: Path | None) -> None:
    """A finished run may be scored against corrected answers, which later commands must then find."""
    if (local := store.info.local).operation.suite != suite:
        store.set_local(local.model_copy(update={"operation": local.operation.model_copy(update={"suite": suite})}))


def reported(store: RunStore) -> Run:
    run = Run(store)
    run.write_report()
    return run


def unscored(run: Run, scoring_setup: ScoringSetup) -> str | None:
    """Why trials that have finished give no whole result, and how to go on."""
    command, summary = f"ipm score {shlex.quote(str(run.folder))}", run.summary()
    if (stopped := scoring_setup.unfinished(command)) or summary["status"] == "complete" or summary["pending"]:
        return stopped
    reasons = listed(list(summary["unmeasured_reasons"]), 2)
    if summary["tasks"]:
        return f"The run is incomplete: {reasons}. To ask again: {command}{scoring_setup.flags()}"
    return f"No task has a score on every rung: {reasons}. Once that is mended: {command}{scoring_setup.flags()}"


def _resume_command(store: RunStore, scoring_setup: ScoringSetup, reason: str = "") -> str:
    switch = "IPM_ALLOW_CODE_EXEC=1 " if code_exec_allowed() else ""
    environment = f" --environment {shlex.quote(named)}" if (named := store.info.settings.environment) else ""
    flags = f"{caps_to_raise(reason)}{scoring_setup.flags()}{environment}"
    return f"{switch}ipm resume {shlex.quote(str(store.folder))}{flags}"
