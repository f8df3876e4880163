"""From a run's options to its agents."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ipm.agents.function import check_parts
from ipm.agents.lineup import Code, Lineup, names_own_code
from ipm.agents.program.agent import Program
from ipm.agents.program.command import CommandLine
from ipm.agents.program.folder import Folder
from ipm.core import sources
from ipm.core.plugins import Plugin
from ipm.core.rung import Parts
from ipm.errors import InputError
from ipm.experiment.settings import AUTO, FOR_A_WORKSPACE, OPTIONS, RUNS, Operation, Settings
from ipm.files import hash_value
from ipm.tasks.manifest import PRIVATE, PUBLIC
from ipm.tasks.origins import origins
from ipm.tasks.suite import BUILT_IN, Pack, PackInfo

if TYPE_CHECKING:
    from ipm.workspaces.coding.mounts import Private
    from ipm.workspaces.coding.opening import Workspaces


def load_lineup(settings: Settings, operation: Operation, code: Code, pack: PackInfo, in_workspace: bool) -> Lineup:
    _check(settings, operation, in_workspace)
    lineup = Lineup(settings.scaffold, code, sources.named(operation.sources), in_workspace=in_workspace)
    if settings.is_program:
        plugin, files = _in_workspace(settings, operation, pack) if in_workspace else _program(operation)
        program = replace(
            plugin.value, parts=_parts(settings), switches=settings.switches, max_calls=settings.trial_calls
        )
        lineup.studied = plugin.name
        lineup.add(replace(plugin, value=program), program, files)
    elif settings.agent:
        lineup.studied = lineup.load(settings.agent)
    return lineup


def studied_parts(settings: Settings, lineup: Lineup) -> Parts:
    parts = lineup.parts_of(lineup.studied)
    if not settings.is_program and (
        unknown := [part for part in settings.vary if not (settings.agent and part in parts)]
    ):
        raise InputError(
            f"--vary: {unknown[0]} is no part of your agent; declare it with @ipm.agent(parts={{...}}) and read it "
            "from context.levels. Only a --program has its requests varied for it"
        )
    return {**parts, **settings.vary}


def workspaces_of(pack: Pack, operation: Operation, notify: Callable[[str], None]) -> "Workspaces":
    from ipm.workspaces.coding.layers import Layers
    from ipm.workspaces.coding.opening import Workspaces

    tasks = [task.workspace for task in pack.tasks.values() if task.workspace]
    private = private_of(operation.model_copy(update={"suite": pack.suite}), pack.info)
    chosen = (operation.workspace, operation.mounts, operation.variables, operation.network)
    return Workspaces(Layers(pack.layers), tasks, private, notify, *chosen)


def overlay_of(operation: Operation, pack: PackInfo) -> bytes | None:
    if not operation.overlay:
        return None
    from ipm.agents.coding.loading import read_overlay

    return read_overlay(operation.overlay, private_of(operation, pack))


def private_of(operation: Operation, pack: PackInfo) -> "Private":
    from ipm.workspaces.coding.mounts import Private

    return Private(_private_paths(operation), pack.landmarks)


def _private_paths(operation: Operation) -> list[Path]:
    """The references, the files that the tasks were imported from, and the default place of runs."""
    suite = operation.suite or BUILT_IN
    return [path.resolve() for path in (suite / PRIVATE, suite / PUBLIC, *origins(suite), RUNS, *operation.reuse)]


def _check(settings: Settings, operation: Operation, in_workspace: bool) -> None:
    if in_workspace and not (settings.is_program or settings.agent or names_own_code(settings.ladder)):
        raise InputError("these tasks change files, which a bare model cannot; add --harness, --program or --agent")
    asked = [
        name for name in ("harness", "overlay", *FOR_A_WORKSPACE) if getattr(operation, name) != OPTIONS[name].default
    ]
    if asked and not in_workspace:
        raise InputError(f"{OPTIONS[asked[0]].spelling} is for tasks that change files; give --data a folder of those")
    if settings.is_program and not (operation.program or operation.harness):
        raise InputError(f"this run measured `{settings.agent}`; name it again with --program or --harness")
    if settings.is_program and operation.batch:
        raise InputError("a program would not wait the hours that a batch can take; leave out --batch")
    if not settings.is_program and (settings.parts or settings.trial_calls is not None):
        raise InputError("--parts and --trial-calls are for --program; a function declares them with @ipm.agent(...)")
    if settings.is_program and settings.encoding == "image":
        raise InputError("a program is given its task as text; leave out --encoding image")


def _parts(settings: Settings) -> tuple[str, ...]:
    declared = [part for part in settings.parts if part != AUTO]
    parts = (*declared, *(part for part in settings.found_parts or () if part not in declared))
    check_parts("--parts", parts)
    return parts


def _command(operation: Operation) -> CommandLine:
    return CommandLine.read(operation.program or "", (operation.program_dir or Path()).resolve())


def _program(operation: Operation) -> tuple[Plugin, sources.Files]:
    command = _command(operation)
    hashes = sources.hashes_of(files := command.files())
    known = {files[name]: hashes[name] for name in files}
    keys = (operation.api_key_env,) if operation.api_key_env else ()
    folder = Folder.survey(command.folder, _private_paths(operation))
    return Plugin(command.name, Program(command, folder, known, keys), None, hash_value(command.identity)), files


def _in_workspace(settings: Settings, operation: Operation, pack: PackInfo) -> tuple[Plugin, sources.Files]:
    from ipm.agents.coding.loading import of_harness, of_program

    model, files = (operation.stands_in_for or settings.model).split("/", 1)[-1], {}
    if operation.harness:
        program = of_harness(operation.harness, model)
        name = " ".join(filter(None, [Path(operation.harness).stem.lower(), program.version]))
        identity: object = program.recipe.model_dump(mode="json")
    else:
        command = _command(operation)
        program = of_program(command, model, private_of(operation, pack))
        name, identity, files = command.name, command.identity, command.files()
    return Plugin(name, program, None, hash_value(identity)), files
