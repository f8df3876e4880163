"""From a run's options to its agents."""

from pathlib import Path

from ipm.agents.function import check_parts
from ipm.agents.lineup import Code, Lineup
from ipm.agents.program.agent import Program
from ipm.agents.program.command import CommandLine
from ipm.agents.program.folder import Folder
from ipm.core import sources
from ipm.core.plugins import Plugin
from ipm.core.rung import Parts
from ipm.errors import InputError
from ipm.experiment.settings import AUTO, RUNS, Operation, Settings
from ipm.files import hash_value
from ipm.tasks.manifest import PRIVATE
from ipm.tasks.origins import origins
from ipm.tasks.suite import BUILT_IN


def load_lineup(settings: Settings, operation: Operation, code: Code) -> Lineup:
    _check(settings, operation)
    lineup = Lineup(settings.scaffold, code, sources.named(operation.sources))
    if settings.is_program:
        program = _program(settings, operation)
        lineup.studied = program.command.name
        plugin = Plugin(lineup.studied, program, None, hash_value(program.command.identity))
        lineup.add(plugin, program, program.command.files())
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


def _check(settings: Settings, operation: Operation) -> None:
    if settings.is_program and not operation.program:
        raise InputError(f"this run measured the program `{settings.agent}`; give its command with --program")
    if operation.program and operation.batch:
        raise InputError("a program would not wait the hours that a batch can take; leave out --batch")
    if not settings.is_program and (settings.parts or settings.trial_calls is not None):
        raise InputError("--parts and --trial-calls are for --program; a function declares them with @ipm.agent(...)")
    if settings.is_program and settings.encoding == "image":
        raise InputError("a program is given its task as text; leave out --encoding image")


def _program(settings: Settings, operation: Operation) -> Program:
    command = CommandLine.read(operation.program or "", (operation.program_dir or Path()).resolve())
    declared = [part for part in settings.parts if part != AUTO]
    parts = (*declared, *(part for part in settings.found_parts or () if part not in declared))
    check_parts("--parts", parts)
    hashes = sources.hashes_of(files := command.files())
    known = {files[name]: hashes[name] for name in files}
    keys = (operation.api_key_env,) if operation.api_key_env else ()
    return Program(
        command,
        Folder.survey(command.folder, _private(operation)),
        parts,
        settings.switches,
        settings.trial_calls,
        known,
        keys,
    )


def _private(operation: Operation) -> list[Path]:
    """The references, the files that the tasks were imported from, and the default place of runs."""
    suite = operation.suite or BUILT_IN
    return [suite / PRIVATE, *origins(suite), RUNS, *operation.reuse]
