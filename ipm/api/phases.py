"""Carrying out a designed run in its folder: the calls, then scoring, then the report."""

import shlex
from collections import Counter
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ipm.api.keys import check_run_keys
from ipm.api.locating import Located
from ipm.api.marking import JUDGE, ScoringSetup, judges_spending
from ipm.api.results_so_far import ResultsSoFar
from ipm.api.runs import Run
from ipm.api.scoring import RunScoring
from ipm.engine.creating import Admitted
from ipm.engine.interrupting import run_to_a_stop
from ipm.engine.progress import Progress
from ipm.engine.resume.folders import holding
from ipm.engine.resume.history import History
from ipm.engine.run import PILOT, Runner
from ipm.engine.sending.budget import Budget, caps_to_raise
from ipm.engine.setup import Setup
from ipm.errors import InputError, Unfinished
from ipm.experiment.settings import TRIM
from ipm.scoring.references import load_references
from ipm.seams import extension
from ipm.store.run import RunStore
from ipm.text import listed, plural
from ipm.workspaces.opening import HOW_TO_ALLOW, code_exec_allowed


@dataclass(frozen=True)
class Ending:
    run: Run
    unfinished: str | None  # why the run is incomplete, and how to go on


def carry_out(located: Located, progress: Progress) -> Ending:
    setup, scoring_setup = located.setup, located.scoring_setup
    operation = setup.operation
    unscorable = _prepare_scoring(located, progress) if operation.score else {}
    if setup.settings.control and not setup.designs.can_vote:
        progress.notify("There is no control: answers in free text cannot be put to a vote.")
    check_run_keys(setup, scoring_setup.judge)
    if setup.settings.model == "scripted" and setup.script is None:
        progress.notify(f"The scripted model has no script for {setup.pack.info.name}, so it will answer nothing.")
    budget = Budget(operation.max_calls, operation.max_usd, *judges_spending(located.folder))
    with (
        extension("cluster", "join")(operation.ray) if operation.ray else nullcontext(),
        holding(located.folder) as store,
        closing(RunScoring(store, setup.pack, scoring_setup, operation, progress, budget)) as scoring,
    ):
        try:
            admitted = _admitted(located, store, progress)
            _check_scores_are_to_be_had(setup, store, unscorable)
            spread = extension("cluster", "spread") if operation.ray else None
            results, pilot = ResultsSoFar(scoring), located.launch.pilot
            reason = run_to_a_stop(Runner(setup, admitted, progress, budget, results, unscorable, pilot, spread))
            store.forget()
            if reason == PILOT:
                progress.notify("The pilot is done. The same command without --pilot goes on from here.")
                reason = None
            run = _scored_and_reported(located, store, scoring)
        except KeyboardInterrupt:
            if store.exists:
                progress.notify(f"Interrupted. To go on: {_resume_command(store, scoring_setup)}")
            raise
        for warning in run.summary()["warnings"]:
            if warning["code"] == "over_budget":
                progress.notify(f"Warning: {warning['message']}")
        if reason:
            command = _resume_command(store, scoring_setup, reason)
            return Ending(run, f"The run is incomplete: {reason}. To go on: {command}")
        return Ending(run, unscored(run, scoring_setup) if operation.score else None)


def _prepare_scoring(located: Located, progress: Progress) -> dict[str, str]:
    """Done first, so that a bad reference stops the command before any call. Returns why any task gets no score."""
    setup, scoring_setup = located.setup, located.scoring_setup
    scoring_setup.require(setup.settings.further_scores)
    references = load_references(setup.pack)
    if setup.workspaces and not scoring_setup.on_files:
        from ipm.api.workspaces import tester

        scoring_setup.on_files = tester(setup.pack, references, setup.workspaces)
    scoring_setup.prepare(references, located.folder / JUDGE, setup.operation, setup.settings.model)
    unscorable = scoring_setup.unscored(setup.tasks)
    for why, count in Counter(unscorable.values()).items():
        tasks = plural(count, "code task" if why == HOW_TO_ALLOW else "task")
        progress.notify(f"{tasks} will be asked but not scored; {why}.")
    return unscorable


def _admitted(located: Located, store: RunStore, progress: Progress) -> Admitted:
    setup, deviation = located.setup, located.launch.deviation
    if not (located.plan or deviation or setup.pack.info.sealed or (store.exists and store.info.plan)):
        return Admitted(store)
    from ipm.publishing.admission import admit

    return admit(setup, store, progress, located.plan, deviation)


def _scored_and_reported(located: Located, store: RunStore, scoring: RunScoring) -> Run:
    setup, command = located.setup, _resume_command(store, located.scoring_setup)
    try:
        if setup.operation.score:
            scoring.finish()
            _note_suite(store, setup.operation.suite)
        return reported(store, setup)
    except InputError as error:
        raise Unfinished(f"{error}. The calls are safe; to go on: {command}") from None
    except OSError as error:
        raise Unfinished(
            f"{store.folder} has its calls so far, but its scores and report could not be written "
            f"({error.filename or store.folder}: {error.strerror}); free some space, then: {command}"
        ) from None


def _check_scores_are_to_be_had(setup: Setup, store: RunStore, unscorable: dict[str, str]) -> None:
    """For a run whose scores decide its next trials."""
    design = setup.settings.design and ("a trim" if setup.settings.design == TRIM else "--design")
    if not (flag := design or (setup.settings.until_settled and "--until-settled")):
        return
    if store.exists and History(store).complete:
        return
    if not setup.operation.score:
        raise InputError(f"{flag} goes by the scores, so it cannot go with --no-score; leave one out")
    if len(unscorable) == len(setup.tasks):
        raise InputError(f"{flag} needs scores, and no task would have one; {next(iter(unscorable.values()))}")
    if store.exists and store.info.order and (lost := unscorable.keys() - store.info.order.last):
        raise InputError(f"{store.folder} goes by its scores, and some would now be missing; {unscorable[min(lost)]}")


def _note_suite(store: RunStore, suite: Path | None) -> None:
    """A finished run may be scored against corrected answers, which later commands must then find."""
    if (local := store.info.local).operation.suite != suite:
        store.set_local(local.model_copy(update={"operation": local.operation.model_copy(update={"suite": suite})}))


def reported(store: RunStore, setup: Setup | None = None) -> Run:
    run = Run(store)
    run.write_report()
    if store.info.settings.design == TRIM:
        from ipm.api.trim_files import write_trimmed

        write_trimmed(run, setup)
    return run


def unscored(run: Run, scoring_setup: ScoringSetup) -> str | None:
    """Why trials that have finished give no whole result, and how to go on."""
    command, summary = f"ipm score {shlex.quote(str(run.folder))}", run.summary()
    if (
        (stopped := scoring_setup.unfinished(command))
        or summary["status"] == "complete"
        or summary["pending"]
        or summary["stopped"]
    ):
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
