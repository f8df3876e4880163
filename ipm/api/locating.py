"""From a command's options to its run: the design, and the folder that holds it or will."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ipm.analysis.trial import NOT_SCORED
from ipm.api.marking import ScoringSetup, without_marking
from ipm.api.runs import Run
from ipm.engine.progress import Progress
from ipm.engine.resume.folders import earlier_runs, has_same_servers, is_run_of, new_folder
from ipm.engine.setup import Setup, make_setup
from ipm.errors import InputError
from ipm.experiment.importing import Importing
from ipm.experiment.options import Options, read_launch, read_options
from ipm.experiment.settings import DEFAULT_MAX_TOKENS, FIRST_PROMPTS, OPTIONS, Launch
from ipm.store.consent import consented
from ipm.store.identity import differences
from ipm.store.run import RunStore

if TYPE_CHECKING:
    from ipm.publishing.plan import Registered

_DEFAULTS = ("limit_takes", "max_tokens")  # that have changed since a release


@dataclass(frozen=True)
class Located:
    """A run that is worked out and has its folder, before anything is sent."""

    setup: Setup
    folder: Path
    plan: "Registered | None"
    launch: Launch
    scoring_setup: ScoringSetup


def locate(options: Options, progress: Progress, base: RunStore | None = None) -> Located:
    """The same command resumes its unfinished run. Otherwise it makes a new one, since anything may have changed.

    `options` are laid over those of `base`, if there is one.
    """
    launch = read_launch(options)
    scoring_setup = ScoringSetup.of(options)
    options = without_marking(with_data(options | {"scorer": scoring_setup.scorer}, progress))
    options |= scoring_setup.as_settings
    setup, plan = set_up(options, base)
    if setup.workspaces:
        from ipm.api.workspaces import fitted

        setup, scoring_setup.on_files = fitted(setup, progress.notify)

    def as_begun(store: RunStore) -> Setup:
        """A run keeps the defaults that it began with, unless the command says otherwise."""
        stored, asked = store.opening.settings, setup.settings
        kept = {name: getattr(stored, name) for name in _DEFAULTS if name not in options}
        if plan or base or setup.workspaces or all(getattr(asked, name) == value for name, value in kept.items()):
            return setup
        if stored.max_tokens not in (None, DEFAULT_MAX_TOKENS):  # it was no default
            kept.pop("max_tokens", None)
        return set_up(options | kept)[0]

    if launch.out:
        store = RunStore(launch.out)
    else:
        earlier = list(earlier_runs(setup.settings.model))
        same = next((each for each in earlier if is_run_of(each, as_begun(each))), None)
        store = same if same and not (launch.fresh or is_finished(same)) else RunStore(new_folder(setup))
        if not store.exists:
            _name_earlier_run([same] if same else earlier, setup, progress)
    return Located(as_begun(store) if store.exists else setup, store.folder, plan, launch, scoring_setup)


def is_finished(store: RunStore) -> bool:
    """A run that was stopped while it was being scored has all its trials, but not all their scores."""
    if not store.exists:
        return False
    summary = Run(store.folder).summary()
    owes_scores = store.info.local.operation.score and NOT_SCORED in summary["unmeasured_reasons"]
    return bool(summary["status"] == "complete" and not owes_scores)


def refuse_used(folder: Path, finished: bool, fresh: bool) -> None:
    """For a folder that `--out` names."""
    named = shlex.quote(str(folder))
    if finished:
        raise InputError(
            f"{folder} holds a finished run; see it with `ipm report {named}`, or name a new folder with --out to "
            f"measure again, adding --reuse {named} to take its calls if the model has not changed"
        )
    if fresh:
        raise InputError(
            f"{folder} holds an unfinished run; leave out --fresh to resume it, or name a new --out folder"
        )


def _name_earlier_run(earlier: list[RunStore], setup: Setup, progress: Progress) -> None:
    """Say, before anything is paid for, which run's calls this one could take."""
    settings = setup.settings
    if setup.operation.reuse or setup.pack.info.sealed:
        return
    for store in earlier:
        info = store.opening
        same_model = (info.settings.model, info.settings.params) == (settings.model, settings.params)
        if same_model and info.hashes.pack == setup.hashes.pack and has_same_servers(store, setup):
            found = differences(info, setup)
            why = f"as {found[0].plain}" if found else f"though {store.folder} had the same options"
            reuse = f"--reuse {shlex.quote(str(store.folder))}"
            progress.notify(f"This is a new run, {why}. To take the calls already paid for, add {reuse}")
            return


def with_data(options: Options, progress: Progress) -> Options:
    if "data" not in options:
        if stray := [OPTIONS[name].spelling for name in Importing.model_fields if name in options]:
            raise InputError(f"{stray[0]} says how to read --data; give that too, or leave it out")
        return options
    from ipm.api.data import imported

    return imported(options, progress.notify) | {"pack": None}  # not that of a run which is being extended


def set_up(options: Options, base: RunStore | None = None) -> tuple[Setup, "Registered | None"]:
    if base:
        info = base.info
        if info.settings.has_first_prompts:
            raise InputError(f"{base.folder} used {FIRST_PROMPTS}; go on with that, or start a new run")
        local = consented(str(base.folder), info.created, info.settings, info.rungs, info.local, options)
        return make_setup(*read_options(options, info.settings, local.operation, local.scaffolds)), None
    if "plan" not in options:
        return make_setup(*read_options(options)), None
    from ipm.publishing.plan import planned_setup

    return planned_setup(Path(options["plan"]), options)
