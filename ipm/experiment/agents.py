"""From a run's options to the agent under study and its rungs."""

from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import get_args

from ipm.agents.control import control_rung
from ipm.agents.function import check_parts
from ipm.agents.program.agent import Program
from ipm.agents.program.command import Command
from ipm.agents.program.folder import Folder
from ipm.agents.rungs import Code, Layout, Rung, StudiedAgent, load_agent, parse_ladder
from ipm.core import sources
from ipm.core.plugins import Plugin
from ipm.errors import InputError
from ipm.experiment.settings import AUTO, RUNS, Operation, Settings
from ipm.files import hash_value
from ipm.tasks.manifest import PRIVATE
from ipm.tasks.origins import origins
from ipm.tasks.suite import BUILT_IN


def agent_and_rungs(
    settings: Settings, operation: Operation, code: Code, can_vote: bool
) -> tuple[StudiedAgent, tuple[Rung, ...]]:
    _check(settings, operation)
    subject = (
        _program(settings, operation) if settings.is_program else load_agent(settings.agent, settings.scaffold, code)
    )
    rungs = _while_finding_parts(settings, subject, code) if settings.seeks_parts else None
    rungs = rungs or parse_ladder(settings.ladder, subject, code)
    plugins = {rung.plugin.name: rung.plugin for rung in rungs if rung.plugin}
    if operation.sources and not plugins:
        raise InputError("--source names files of your own agent, and this run has none; leave it out")
    named = sources.named(operation.sources)
    files = {name: sources.hashes_of(_imported(plugin) | named) for name, plugin in plugins.items()}
    _check_namesakes(files)
    rungs = tuple(replace(rung, files=files[rung.plugin.name]) if rung.plugin else rung for rung in rungs)
    if settings.control and can_vote:
        rungs += (control_rung(settings.scaffold, settings.control_samples or 1),)
    return subject, rungs


def _check(settings: Settings, operation: Operation) -> None:
    if settings.is_program and not operation.program:
        raise InputError(f"this run measured the program `{settings.agent}`; give its command with --program")
    if operation.program and operation.batch:
        raise InputError("a program would not wait the hours that a batch can take; leave out --batch")
    if not settings.is_program and (settings.parts or settings.trial_calls is not None):
        raise InputError("--parts and --trial-calls are for --program; a function declares them with @ipm.agent(...)")
    if settings.is_program and settings.encoding == "image":
        raise InputError("a program is given its task as text; leave out --encoding image")
    if unknown := settings.route_prices.keys() - settings.routes.keys():
        raise InputError(f"--route-price: no --route names {min(unknown)}; add one, or check the spelling")


def _check_namesakes(files: dict[str, dict[str, str]]) -> None:
    """One process has one module of each name."""
    for (one, ones), (other, others) in combinations(files.items(), 2):
        if differing := [name for name in ones if others.get(name, ones[name]) != ones[name]]:
            raise InputError(
                f"{one} and {other} both import {differing[0]}, but not the same one; "
                "rename one, or run each alone and use `ipm compare`"
            )


def _program(settings: Settings, operation: Operation) -> StudiedAgent:
    command = Command.read(operation.program or "", (operation.program_dir or Path()).resolve())
    declared = [part for part in settings.parts if part != AUTO]
    parts = (*declared, *(part for part in settings.found_parts or () if part not in declared))
    check_parts("--parts", parts)
    hashes = sources.hashes_of(files := command.files())
    known = {files[name]: hashes[name] for name in files}
    keys = (operation.api_key_env,) if operation.api_key_env else ()
    program = Program(
        command,
        Folder.survey(command.folder, _private(operation)),
        parts,
        settings.switches,
        settings.trial_calls,
        known,
        keys,
    )
    return StudiedAgent(settings.scaffold, program, Plugin(command.name, program, None, hash_value(command.identity)))


def _private(operation: Operation) -> list[Path]:
    """The references, the files that the tasks were imported from, and the default place of runs."""
    suite = operation.suite or BUILT_IN
    return [suite / PRIVATE, *origins(suite), RUNS, *operation.reuse]


def _imported(plugin: Plugin) -> sources.Files:
    if isinstance(plugin.value, Program):
        return plugin.value.command.files()
    return sources.imported_by(plugin.file) if plugin.file else {}


def _while_finding_parts(settings: Settings, subject: StudiedAgent, code: Code) -> tuple[Rung, ...]:
    """The program as it is, after any rungs that are not its own."""
    others: list[Rung] = []
    for item in settings.ladder.split(","):
        with suppress(InputError):  # it may name parts that are still to be found
            others += (
                ()
                if item.strip().lower() in get_args(Layout)
                else parse_ladder(item, StudiedAgent(settings.scaffold), code)
            )
    return (*others, subject.rung(subject.agent.parts))
