"""Starting, resuming and scoring a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ipm.analysis.ledger import INGESTED
from ipm.api.locating import Located, is_finished, locate, refuse_used, set_up, with_data
from ipm.api.marking import JUDGE, ScoringSetup, scoring_operation, spending_of, without_marking
from ipm.api.phases import Ending, carry_out, reported, unscored
from ipm.api.runs import Run
from ipm.api.scoring import RunScoring
from ipm.engine.estimate import estimate
from ipm.engine.progress import NoticesOnly, Progress
from ipm.engine.resume.reuse import Reuse
from ipm.engine.sending.budget import Budget
from ipm.errors import InputError
from ipm.experiment.file import gather
from ipm.experiment.options import Options, by_field, read_launch
from ipm.experiment.settings import TRIM, Launch, Operation
from ipm.models.providers.endpoints import key_variables
from ipm.redaction import find_secrets
from ipm.scoring.references import load_references
from ipm.store.consent import own_local
from ipm.store.run import RunStore
from ipm.tasks.suite import load_pack
from ipm.text import listed
from ipm.workspaces.base import BackendChoice


def run_ladder(model: str | None = None, *, experiment: str | Path | None = None, **options: Any) -> Run:
    """Run a ladder, score it and write its report. `options` are the flags of `ipm run`, with `_` for `-`.

    `experiment` names a TOML file of options, which these override.
    """
    return started(only_run(experiment, {"model": model, **options}), "run")


def trim(model: str | None = None, *, experiment: str | Path | None = None, **options: Any) -> Run:
    """Find the cheapest configuration that loses at most `margin` on every score, and confirm it on new trials.

    `options` are the flags of `ipm trim`, with `_` for `-`. The result is under "trim" in the run's summary.
    """
    return started(trimming(only_run(experiment, {"model": model, **options}), options), "trim")


def trimming(options: Options, given: Mapping[str, Any]) -> Options:
    """An experiment's file may lay out `ipm run` too, so its layout is passed over unless it is `given` again."""
    if options.get("design", TRIM) != TRIM:
        raise InputError("a trim is a design of its own; leave out --design")
    layout = {"ladder", "control", "until_settled"} - given.keys()
    return {name: value for name, value in options.items() if name not in layout} | {"design": TRIM}


def resume_run(folder: str | Path, **options: Any) -> Run:
    """Finish a run. `options` may change how it is carried out, but not what it measures."""
    return announced(resume(folder, by_field(options), NoticesOnly()))


def score_run(
    folder: str | Path, *, suite: str | Path | None = None, sandbox: BackendChoice = "auto", **options: Any
) -> Run:
    """Score a run again from its journal, and rewrite its report. `options` are `scorer`, `judge` and the like.

    No model is called, except a judge, and that only for answers that it has not yet seen.
    """
    return announced(rescore(folder, suite, by_field(options | {"sandbox": sandbox}), NoticesOnly()))


def rescore(folder: str | Path, suite: str | Path | None, options: Options, progress: Progress) -> Ending:
    store = RunStore.open(folder)
    if store.info.settings.ladder == INGESTED and store.info.kind == "graded":
        raise InputError(f"{folder} was ingested with its scores, and has no replies to score; ingest new ones instead")
    pack = load_pack(suite or store.info.local.operation.suite, store.info.pack.name)
    if changed := [task.id for task in store.tasks.values() if pack.tasks.get(task.id) != task]:
        raise InputError(
            f"{listed(changed)} in {pack.suite} is not the task that {folder} was asked; "
            "name the suite as it was with --suite"
        )
    scoring_setup, info = ScoringSetup.of(options), store.info
    find_secrets(variables=key_variables(scoring_setup.options.judge_api_key_env))
    operation = scoring_operation(own_local(info.created, info.settings, info.local).operation, options).model_copy(
        update={"sandbox": options["sandbox"]}
    )
    served = None if "base_urls" in options else info.settings.model
    if pack.changes_files:
        from ipm.api.workspaces import tester_for

        scoring_setup.on_files = tester_for(store, pack, options, progress.notify)
    scoring_setup.prepare(load_references(pack), store.folder / JUDGE, operation, served)
    with store.locked():
        budget = _budget_left(store, operation) if scoring_setup.judge else None
        RunScoring(store, pack, scoring_setup, operation, progress, budget).finish()
        run = reported(store)
        return Ending(run, unscored(run, scoring_setup))


def _budget_left(store: RunStore, operation: Operation) -> Budget:
    budget = Budget(operation.max_calls, operation.max_usd)
    for calls, usd in spending_of(store):
        budget.add(calls, usd)
    return budget


def only_run(experiment: str | Path | None, options: Mapping[str, Any]) -> Options:
    first, *others = gather(experiment, options)
    if others:
        raise InputError("this takes one model; name one. `ipm run` and `ipm.run_models` take several")
    return first


def dry_run(options: Options, base: RunStore | None = None) -> dict[str, Any]:
    measured = without_marking(with_data(options, NoticesOnly())) | ScoringSetup.of(options).as_settings
    setup, plan = set_up(measured, base)
    if plan:
        from ipm.publishing.plan import departures

        if found := departures(plan.plan, setup):
            NoticesOnly().notify(f"This departs from the plan, so it would need --deviation: {listed(found, 8)}.")
    reusable = max((source.calls for source in Reuse(setup, None, NoticesOnly()).sources), default=0)
    return estimate(setup) | {"reusable_calls": reusable, "judge_left_out": bool(options.get("judge"))}


def start(options: Options, progress: Progress, base: RunStore | None = None) -> Ending:
    launch = read_launch(options)
    if launch.out and (store := RunStore(launch.out)).exists:
        refuse_used(launch.out, is_finished(store), launch.fresh)
    return carry_out(locate(options, progress, base), progress)


def started(options: Options, command: str, base: RunStore | None = None) -> Run:
    """`start`, for a caller in Python."""
    if options.get("dry_run"):
        raise InputError(f"dry_run makes no run to return; use `ipm {command} --dry-run`")
    return announced(start(options, NoticesOnly(), base))


def resume(folder: str | Path, options: Options, progress: Progress) -> Ending:
    info = (store := RunStore.open(folder)).info
    if info.kind != "ladder":
        raise InputError(f"{folder} holds graded replies, and has no calls to resume; use `ipm score`")
    scoring_setup, options = ScoringSetup.of(options), without_marking(options)
    setup, _ = set_up(options | scoring_setup.as_settings, store)
    launch = Launch(deviation=read_launch(options).deviation)
    return carry_out(Located(setup, Path(folder), None, launch, scoring_setup), progress)


def announced(ending: Ending) -> Run:
    if ending.unfinished:
        NoticesOnly().notify(ending.unfinished)
    return ending.run
