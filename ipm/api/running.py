"""Running a ladder: phase 1, then scoring, then the report."""

import shlex
from collections import Counter
from collections.abc import Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipm.api.course import open_sources, set_course
from ipm.api.marking import JUDGE, Examiner, judges_spending, scoring_operation, without_marking
from ipm.api.runs import Run
from ipm.api.scoring import RunScoring
from ipm.api.scouting import estimated, scouted
from ipm.cluster.nodes import joined
from ipm.engine.course import PILOT
from ipm.engine.design import Design, make_design
from ipm.engine.folders import earlier_runs, has_same_tools, holding, is_done, is_run_of, new_folder
from ipm.engine.interrupting import run_to_a_stop
from ipm.engine.progress import NoticesOnly, Progress
from ipm.engine.rehearsal import changed_behaviour
from ipm.engine.runner import Runner
from ipm.engine.stamps import changed_model, stamps_of
from ipm.errors import InputError, Unfinished
from ipm.experiment.file import gather
from ipm.experiment.importing import Importing
from ipm.experiment.options import Options, by_field, read_launch, read_options
from ipm.experiment.settings import OPTIONS, Launch
from ipm.sandbox.base import BackendChoice
from ipm.sandbox.opening import HOW_TO_ALLOW, code_exec_allowed
from ipm.scoring.references import load_references
from ipm.store.identity import differences
from ipm.store.run import RunInfo, RunStore
from ipm.tasks.suite import load_pack
from ipm.text import listed, plural

if TYPE_CHECKING:
    from ipm.publishing.plan import Registered


@dataclass(frozen=True)
class Ending:
    run: Run
    unfinished: str | None  # why the run is incomplete, and how to go on


@dataclass(frozen=True)
class Located:
    """A run that is worked out and has its folder, before anything is sent."""

    design: Design
    folder: Path
    plan: "Registered | None"
    launch: Launch
    examiner: Examiner
    done: bool


def run_ladder(model: str | None = None, *, experiment: str | Path | None = None, **options: Any) -> Run:
    """Run a ladder, score it and write its report. `options` are the flags of `ipm run`, with `_` for `-`.

    `experiment` names a TOML file of options, which these override.
    """
    options = only_run(experiment, {"model": model, **options})
    if options.get("dry_run"):
        raise InputError("dry_run makes no run to return; use `ipm run --dry-run`")
    return announced(start(options, NoticesOnly()))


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
    pack = load_pack(suite or store.info.local.operation.suite, store.info.pack.name)
    if changed := [task.id for task in store.tasks.values() if pack.tasks.get(task.id) != task]:
        raise InputError(
            f"{listed(changed)} in {pack.suite} is not the task that {folder} was asked; "
            "name the suite as it was with --suite"
        )
    examiner, info = Examiner.of(options), store.info
    operation = scoring_operation(info.local.operation, options).model_copy(update={"sandbox": options["sandbox"]})
    served = None if "base_urls" in options else info.settings.model
    examiner.prepare(load_references(pack), store.folder / JUDGE, operation, served)
    with store.locked():
        RunScoring(store, pack, examiner, operation, progress).finish()
        return Ending(_reported(store), examiner.unfinished(f"ipm score {shlex.quote(str(folder))}"))


def only_run(experiment: str | Path | None, options: Mapping[str, Any]) -> Options:
    first, *others = gather(experiment, options)
    if others:
        raise InputError("this takes one model; name one. `ipm run` and `ipm.run_models` take several")
    return first


def dry_run(options: Options, base: RunInfo | None = None) -> dict[str, Any]:
    design, _ = designed(without_marking(with_data(options, NoticesOnly())), base)
    reusable = max((source.calls for source in open_sources(design, None, NoticesOnly())), default=0)
    return estimated(design) | {"reusable_calls": reusable}


def start(options: Options, progress: Progress, base: RunInfo | None = None) -> Ending:
    return carry_out_located(locate(options, progress, base), progress)


def carry_out_located(located: Located, progress: Progress) -> Ending:
    design, launch = located.design, located.launch
    ending = carry_out(design, located.folder, progress, located.plan, launch.deviation, located.examiner, launch.pilot)
    if located.done:
        how = "name a new --out folder" if launch.out else "add --fresh"
        advice = "" if design.pack.info.sealed else f" To pay for a fresh one, {how}."
        progress.notify(f"{located.folder} had finished already, so no call of it was sent again.{advice}")
    return ending


def locate(options: Options, progress: Progress, base: RunInfo | None = None) -> Located:
    """The same command finds its run again, under the prompts that it began with, so no call is paid twice.

    `options` are laid over those of `base`, if there is one.
    """
    launch = read_launch(options)
    examiner = Examiner.of(options)
    options = without_marking(with_data(options | {"scorer": examiner.scorer}, progress))
    design, plan = designed(options, base)

    @cache
    def under(version: int) -> Design:
        settled = plan or base or "prompt_version" in options or version == design.settings.prompt_version
        return design if settled else designed(options | {"prompt_version": version})[0]

    def is_same(earlier: RunStore) -> bool:
        """A finished run under another plan, or with other tools, is passed over. An unfinished one is refused."""
        if not is_run_of(earlier, asked := under(earlier.info.settings.prompt_version)):
            return False
        if not is_done(earlier):
            change = earlier.info.order and changed_behaviour(earlier, asked)
            if change and not launch.fresh:
                raise InputError(
                    f"{earlier.folder} is unfinished, and {change}; add --fresh for a new run, "
                    f"or go on all the same with `ipm resume {shlex.quote(str(earlier.folder))}`"
                )
            return not change
        planned = plan is None or plan.plan.hash == (earlier.info.plan or {}).get("hash")
        if not (planned and has_same_tools(earlier, asked) and earlier.info.local.stamps == stamps_of(asked.settings)):
            return False
        if not launch.fresh and (change := changed_behaviour(earlier, asked)):
            outdated.append(f"This is not the run in {earlier.folder}: {change}.")
            return False
        return True

    outdated: list[str] = []
    if launch.out:
        store = RunStore(launch.out)
    else:
        same = next(filter(is_same, earlier_runs(design.settings.model)), None)
        store = same if same and not (launch.fresh and is_done(same)) else RunStore(new_folder(design))
        if outdated and not same:
            progress.notify(outdated[0])
    if (done := is_done(store)) and launch.fresh:
        raise InputError(f"{store.folder} holds a finished run; for --fresh, name a new folder with --out")
    chosen = under(store.info.settings.prompt_version) if store.exists else design
    if store.exists:
        _warn_of_changes(store, chosen, progress, rehearse=bool(launch.out))
    return Located(chosen, store.folder, plan, launch, examiner, done)


def _warn_of_changes(store: RunStore, design: Design, progress: Progress, rehearse: bool) -> None:
    """A folder that the user has named is taken at their word."""
    if store.info.kind != "ladder" or differences(store.info, design):  # it will be refused
        return
    change = changed_model(store.info, stamps_of(design.settings)) or (rehearse and changed_behaviour(store, design))
    if change:
        progress.notify(f"Warning: {change}, so the trials in {store.folder} are not of what you have now.")


def resume(folder: str | Path, options: Options, progress: Progress) -> Ending:
    info = (store := RunStore.open(folder)).info
    if info.kind != "ladder":
        raise InputError(f"{folder} holds graded replies, and has no calls to resume; use `ipm score`")
    examiner, options = Examiner.of(options), without_marking(options)
    design, _ = designed(options, info)
    _warn_of_changes(store, design, progress, rehearse=True)
    return carry_out(design, Path(folder), progress, None, read_launch(options).deviation, examiner)


def with_data(options: Options, progress: Progress) -> Options:
    if "data" not in options:
        if stray := [OPTIONS[name].spelling for name in Importing.model_fields if name in options]:
            raise InputError(f"{stray[0]} says how to read --data; give that too, or leave it out")
        return options
    from ipm.api.data import imported

    return imported(options, progress.notify) | {"pack": None}  # not that of a run which is being extended


def designed(options: Options, base: RunInfo | None = None) -> tuple[Design, "Registered | None"]:
    if base:
        return make_design(*read_options(options, base.settings, base.local.operation, base.local.scaffolds)), None
    if "plan" not in options:
        return make_design(*read_options(options)), None
    from ipm.publishing.plan import planned_design

    return planned_design(Path(options["plan"]), options)


@dataclass
class _Sittings:
    """Runs phase 1 for one command. It runs more than once if the first trials decide the rest of the run."""

    store: RunStore
    progress: Progress
    plan: "Registered | None"
    deviation: str | None
    scoring: RunScoring
    unscorable: dict[str, str]
    begun: bool = False

    def run(self, design: Design, pilot: int | None) -> str | None:
        runner, scores = self._runner(design), self.scoring.scores_from
        if design.operation.ray:
            from ipm.cluster.driver import open_cluster

            runner.spread = open_cluster
        runner.traffic.budget.add(*judges_spending(self.store.folder))
        self.scoring.budget = runner.traffic.budget
        runner.set_course = partial(set_course, design, self.store, self.unscorable, scores, self.progress, pilot)
        runner.goes_on, self.begun = self.begun, True
        return run_to_a_stop(runner)

    def _runner(self, design: Design) -> Runner:
        store = self.store
        if not (self.plan or self.deviation or design.pack.info.sealed or (store.exists and store.info.plan)):
            return Runner(design, store, self.progress)
        from ipm.publishing.admission import admit

        return admit(design, store, self.progress, self.plan, self.deviation)


def carry_out(
    design: Design,
    folder: Path,
    progress: Progress,
    plan: "Registered | None" = None,
    deviation: str | None = None,
    examiner: Examiner | None = None,
    pilot: int | None = None,
) -> Ending:
    # Read first, so that a bad reference stops the command before any call is paid for.
    examiner, unscorable = examiner or Examiner.of({}), {}
    if design.operation.score:
        examiner.prepare(load_references(design.pack), folder / JUDGE, design.operation, design.settings.model)
        unscorable = examiner.unscored(design.tasks)
        for why, count in Counter(unscorable.values()).items():
            tasks = plural(count, "code task" if why == HOW_TO_ALLOW else "task")
            progress.notify(f"{tasks} will be asked but not scored; {why}.")
    if design.settings.model == "scripted" and design.script is None:
        progress.notify(f"The scripted model has no script for {design.pack.info.name}, so it will answer nothing.")
    cluster = joined(design.operation.ray) if design.operation.ray else nullcontext()
    with (
        cluster,
        holding(folder) as store,
        closing(RunScoring(store, design.pack, examiner, design.operation, progress)) as scoring,
    ):
        try:
            run = _Sittings(store, progress, plan, deviation, scoring, unscorable).run
            design, reason = scouted(design, store, progress, run, pilot)
            reason = reason or run(design, pilot)
            if reason == PILOT:
                progress.notify("The pilot is done. The same command without --pilot goes on from here.")
                reason = None
            unfinished = (
                reason and f"The run is incomplete: {reason}. To go on: {_resume_command(store, examiner, reason)}"
            )
            try:
                if design.operation.score:
                    scoring.finish()
                    _note_suite(store, design.operation.suite)
                unjudged = examiner.unfinished(f"ipm score {shlex.quote(str(store.folder))}")
                return Ending(_reported(store), unfinished or unjudged)
            except InputError as error:
                raise Unfinished(f"{error}. The calls are safe; to go on: {_resume_command(store, examiner)}") from None
            except OSError as error:
                raise Unfinished(
                    f"{store.folder} has its calls so far, but its scores and report could not be written "
                    f"({error.filename or store.folder}: {error.strerror}); "
                    f"free some space, then: {_resume_command(store, examiner)}"
                ) from None
        except KeyboardInterrupt:
            if store.exists:
                progress.notify(f"Interrupted. To go on: {_resume_command(store, examiner)}")
            raise


def _note_suite(store: RunStore, suite: Path | None) -> None:
    """A finished run may be scored against corrected answers, which later commands must then find."""
    if (local := store.info.local).operation.suite != suite:
        store.set_local(local.model_copy(update={"operation": local.operation.model_copy(update={"suite": suite})}))


def _reported(store: RunStore) -> Run:
    run = Run(store)
    run.write_report()
    return run


def _resume_command(store: RunStore, examiner: Examiner, reason: str = "") -> str:
    switch = "IPM_ALLOW_CODE_EXEC=1 " if code_exec_allowed() else ""
    caps = "".join(f" {flag} MORE" for flag in ("--max-calls", "--max-usd") if f"pass {flag}" in reason)
    environment = f" --environment {shlex.quote(named)}" if (named := store.info.settings.environment) else ""
    return f"{switch}ipm resume {shlex.quote(str(store.folder))}{caps}{examiner.flags()}{environment}"


def announced(ending: Ending) -> Run:
    if ending.unfinished:
        NoticesOnly().notify(ending.unfinished)
    return ending.run
