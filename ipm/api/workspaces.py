"""Self-testing tasks that change files: for a new pack, for `ipm selftest`, and before a run pays for a call."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ipm.authoring.draft import PackDraft
from ipm.authoring.selftest import SelfTest, TaskResult
from ipm.engine.setup import Setup, make_setup
from ipm.errors import InputError
from ipm.experiment.agents import workspaces_of
from ipm.experiment.options import Options
from ipm.experiment.settings import FOR_A_WORKSPACE, Operation
from ipm.files import validate
from ipm.scoring.end_states import EndStates
from ipm.scoring.references import References, load_references
from ipm.scoring.scorers.workspace import WorkspaceKey
from ipm.store.consent import own_local
from ipm.store.run import RunStore
from ipm.tasks.manifest import DERIVED, PRIVATE, PUBLIC
from ipm.tasks.suite import Pack
from ipm.tasks.workspace import LAYERS
from ipm.text import by_value, listed, plural
from ipm.workspaces.coding.layers import Layers
from ipm.workspaces.coding.mounts import Private
from ipm.workspaces.coding.opening import Workspaces
from ipm.workspaces.opening import HOW_TO_ALLOW, code_exec_allowed

Notify = Callable[[str], None]


def with_workspace_options(operation: Operation, options: Mapping[str, Any]) -> Operation:
    given = {name: options[name] for name in FOR_A_WORKSPACE if options.get(name) is not None}
    return validate(Operation, dict(operation) | given, "the options")


def tester(pack: Pack, references: References, workspaces: Workspaces) -> EndStates:
    _ = workspaces.kind  # options that cannot work are refused now
    keys = {task: cast(WorkspaceKey, reference.key) for task, reference in references.by_task.items()}
    return EndStates(workspaces, Layers(pack.private_folder / LAYERS), pack.tasks, keys)


def tester_for(store: RunStore, pack: Pack, options: Options, notify: Notify) -> EndStates | None:
    """For a stored run: on its own kind of workspace, with only those of its options that this user has named."""
    if not code_exec_allowed():
        return None
    info = store.info
    operation = own_local(info.created, info.settings, info.local).operation
    if operation.workspace == "auto" and info.treatment.workspace in ("docker", "bubblewrap"):
        operation = operation.model_copy(update={"workspace": info.treatment.workspace})
    return tester(pack, load_references(pack), workspaces_of(pack, with_workspace_options(operation, options), notify))


def fitted(setup: Setup, notify: Notify) -> tuple[Setup, EndStates | None]:
    """Leave out each task that fails its self-test. Under --no-score, only those that cannot even start are known."""
    if not (workspaces := setup.workspaces):
        return setup, None
    tests = tester(setup.pack, load_references(setup.pack), workspaces) if setup.operation.score else None
    notify(f"Workspace: {workspaces.kind}. Checking {plural(len(setup.tasks), 'task')} before any call is paid for.")
    if tests:
        unfit = tests.unfit(task.id for task in setup.tasks)
    else:
        unfit = {task.id: why for task in setup.tasks if task.workspace and (why := workspaces.unfit(task.workspace))}
    _say_left_out(unfit, notify)
    if tests:
        _save_output(tests, setup.pack, notify)
    if len(unfit) == len(setup.tasks):
        raise InputError(f"no task can be run: {next(iter(unfit.values()))}; {_advice(workspaces, unfit.values())}")
    if unfit:
        settings = setup.settings.model_copy(update={"unfit": setup.settings.unfit | unfit})
        code = dict(setup.lineup.code) | setup.code_files
        setup = replace(make_setup(settings, setup.operation, code), workspaces=workspaces)
    return setup, tests


def selftest_of(pack: Pack, references: References, options: Options, notify: Notify) -> SelfTest:
    blank = SelfTest(pack.info.name, pack.hash, references.hash)
    if not code_exec_allowed():
        return replace(blank, results=[TaskResult(task, "not_run", (HOW_TO_ALLOW,)) for task in pack.tasks])
    tests = tester(pack, references, workspaces_of(pack, with_workspace_options(Operation(), options), notify))
    unfit = tests.unfit(pack.tasks)
    _save_output(tests, pack, notify)
    return _as_selftest(blank, pack.tasks, unfit, tests)


def keep_sound(draft: PackDraft, source: Path, name: str, options: Options, notify: Notify) -> SelfTest:
    """Drop the candidates that fail their self-test, which then need not be made again."""
    chosen, tasks = with_workspace_options(Operation(), options), {item.task.id: item.task for item in draft.items}
    starts = [task.workspace for task in tasks.values() if task.workspace]
    flags = (chosen.workspace, chosen.mounts, chosen.variables, chosen.network)
    workspaces = Workspaces(draft.layers(PUBLIC), starts, Private([source.resolve()], draft.landmarks), notify, *flags)
    notify(f"Workspace: {workspaces.kind}. Running the tests of {plural(len(tasks), 'commit')}, before and after each.")
    keys = {item.task.id: cast(WorkspaceKey, item.key) for item in draft.items}
    unfit = (tests := EndStates(workspaces, draft.layers(PRIVATE), tasks, keys)).unfit(tasks)
    _say_left_out(unfit, notify)
    draft.items = [item for item in draft.items if item.task.id not in unfit]
    if not draft.items:
        for line in next(iter(tests.selftest_output.values()), "").strip().splitlines()[-10:]:
            notify(f"  | {line}")
        raise InputError(f"no commit of {source} makes a task; {_advice(workspaces, unfit.values())}")
    return _as_selftest(SelfTest(name), [item.task.id for item in draft.items], {}, tests)


def _as_selftest(blank: SelfTest, tasks: Iterable[str], unfit: Mapping[str, str], tests: EndStates) -> SelfTest:
    results = [
        TaskResult(task, "failed", (unfit[task],)) if task in unfit else TaskResult(task, "passed") for task in tasks
    ]
    return replace(
        blank, results=results, replies_scored=2 * (len(results) - len(unfit)), sandbox=tests.workspaces.kind
    )


def _say_left_out(unfit: Mapping[str, str], notify: Notify) -> None:
    for why, tasks in by_value(unfit).items():
        notify(f"Left out {listed(tasks, 20)}: {why}.")


def _save_output(tests: EndStates, pack: Pack, notify: Notify) -> None:
    if tests.selftest_output:
        with suppress(OSError):  # a suite may be read-only
            (file := pack.suite / PRIVATE / DERIVED / f"{pack.info.name}-selftest.txt").parent.mkdir(exist_ok=True)
            file.write_text("".join(f"=== {task}\n{said}\n" for task, said in tests.selftest_output.items()), "utf-8")
            notify(f"What their tests printed is in {file}.")


def _advice(workspaces: Workspaces, causes: Iterable[str]) -> str:
    if any("the network" in why for why in causes):
        return "put what is downloaded into the image, or add --network"
    return f"if a {workspaces.kind} workspace lacks something, give it with --mount, or try another --workspace"
