"""From a command's options to its run: the design, and the folder that holds it or will."""

import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ipm.api.marking import Examiner, without_marking
from ipm.engine.design import Design, make_design
from ipm.engine.earlier.folders import earlier_runs, has_same_tools, is_done, is_run_of, new_folder
from ipm.engine.earlier.kin import with_kin
from ipm.engine.earlier.rehearsal import changed_behaviour
from ipm.engine.earlier.stamps import changed_model, stamps_of
from ipm.engine.progress import Progress
from ipm.errors import InputError
from ipm.experiment.importing import Importing
from ipm.experiment.options import Options, read_launch, read_options
from ipm.experiment.settings import OPTIONS, Launch
from ipm.store.identity import differences
from ipm.store.run import RunInfo, RunStore

if TYPE_CHECKING:
    from ipm.publishing.plan import Registered


@dataclass(frozen=True)
class Located:
    """A run that is worked out and has its folder, before anything is sent."""

    design: Design
    folder: Path
    plan: "Registered | None"
    launch: Launch
    examiner: Examiner
    done: bool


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
        warn_of_changes(store, chosen, progress, rehearse=bool(launch.out))
    elif not (launch.out or launch.fresh or plan or outdated):
        chosen = with_kin(design, under, progress.notify)
    return Located(chosen, store.folder, plan, launch, examiner, done)


def warn_of_changes(store: RunStore, design: Design, progress: Progress, rehearse: bool) -> None:
    """A folder that the user has named is taken at their word."""
    if store.info.kind != "ladder" or differences(store.info, design):  # it will be refused
        return
    change = changed_model(store.info, stamps_of(design.settings)) or (rehearse and changed_behaviour(store, design))
    if change:
        progress.notify(f"Warning: {change}, so the trials in {store.folder} are not of what you have now.")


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
