"""A run worked out from its options, before anything is sent or written."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ipm.agents.ladder.climbing import ladder
from ipm.agents.ladder.contracts import worded
from ipm.agents.ladder.sample import approach_lines
from ipm.agents.lineup import Code, Lineup, Rung
from ipm.agents.program.agent import Program
from ipm.answers.reader import can_vote
from ipm.core.rung import RungInfo, is_switch
from ipm.core.sections import SECTION
from ipm.core.signs import MCP, SKILL
from ipm.core.tool import AnyTool, SandboxTool
from ipm.designs import own, wordings
from ipm.designs.arrangement import Arrangement
from ipm.designs.chosen import Designs
from ipm.designs.listed import portable
from ipm.designs.schedule import Order, Schedule
from ipm.engine.build import build_hash
from ipm.engine.progress import NoticesOnly
from ipm.engine.trial.environments import Environments, find_environments
from ipm.errors import InputError
from ipm.experiment.agents import load_lineup, overlay_of, studied_parts, workspaces_of
from ipm.experiment.settings import DEFAULT_MARGIN, OPTIONS, TRIM, Operation, Settings
from ipm.files import hash_file, hash_value
from ipm.models.gateway.parts import SYSTEM
from ipm.models.gateway.varying import models_in
from ipm.models.providers.endpoints import DEFAULT_URLS, key_variables
from ipm.redaction import find_secrets, redacted
from ipm.store.run import Hashes, hash_tasks
from ipm.tasks.statement import exhibits, needs_pictures, statement, text_of
from ipm.tasks.suite import Pack, load_pack
from ipm.tasks.task import Task
from ipm.text import listed

if TYPE_CHECKING:
    from ipm.workspaces.coding.opening import Workspaces

MIN_REPEATS = 3
LEAST_TRIM_MARGIN = 0.001


@dataclass(frozen=True)
class Setup:
    settings: Settings
    operation: Operation
    pack: Pack
    tasks: list[Task]
    designs: Designs
    opening: Arrangement
    runnable: tuple[Rung, ...]  # the opening's rungs, and some like any that a design may add
    script: Path | None
    environments: Environments
    workspaces: "Workspaces | None" = None  # for tasks that change files
    overlay: bytes | None = None

    @property
    def rungs(self) -> tuple[RungInfo, ...]:
        return self.opening.rungs

    @property
    def lineup(self) -> Lineup:
        return self.designs.lineup

    def schedule(self, order: Order | None = None) -> Schedule:
        return Schedule(self.tasks, self.settings, order or Order(), self.opening)

    @property
    def deviations(self) -> Iterator[str]:
        """From the XA-02 protocol."""
        if self.settings.temperature != 0:
            yield "The server's default temperature was used in place of 0."
        if (repeated := self.settings.repeated_tasks) and repeated < len(self.tasks):
            yield f"With -k auto only the first {repeated} tasks are repeated, where XA-02 repeats every task."

    @property
    def tools(self) -> list[AnyTool]:
        own = self.environments.tools if any(rung.tools or rung.plugin for rung in self.runnable) else []
        return [*{tool.spec.name: tool for rung in self.runnable for tool in rung.tools}.values(), *own]

    @property
    def has_code_tool(self) -> bool:
        return any(isinstance(tool, SandboxTool) for rung in self.runnable for tool in rung.tools)

    @property
    def largest_reply(self) -> int:
        return self.settings.reply_limit(max(rung.caps.reply_factor for rung in self.runnable))

    @property
    def code_files(self) -> dict[str, Path]:
        plugins = filter(None, [*self.lineup.plugins.values(), self.designs.own])
        return {plugin.name: plugin.file for plugin in plugins if plugin.file}

    @property
    def program_texts(self) -> dict[str, str]:
        programs = (plugin.value for plugin in self.lineup.plugins.values() if isinstance(plugin.value, Program))
        return next((program.folder.text_hashes for program in programs), {})

    @cached_property
    def hashes(self) -> Hashes:
        """The prompts' hash covers the wording of this run's agents, at their version, and of no other."""
        tools = [(tool.spec.name, tool.spec.description) for tool in (*ladder.tools, *self.tools)]
        prompts = self.settings.scaffold.prompts.model_dump()
        return Hashes(
            pack=self.pack.hash,
            tasks=hash_tasks(self.tasks),
            prompts=hash_value(
                [
                    prompts,
                    list(dict.fromkeys(tools)),
                    text_of(statement(worded(self.tasks[0], self.settings.scaffold.prompts))),
                ]
            ),
            build=build_hash(plugin.source_hash for plugin in self.lineup.plugins.values()),
            script=hash_file(self.script) if self.script else None,
            environment=self.environments.plugin.hash_with_imports() if self.environments.plugin else None,
            design=self.designs.own.hash_with_imports() if self.designs.own else None,
            overlay=hashlib.sha256(self.overlay).hexdigest() if self.overlay else None,
        )


def make_setup(settings: Settings, operation: Operation, code: Code) -> Setup:
    """Check the options and the pack's public files. `code` says where users' code is, if not where it is named."""
    _check_settings(settings)
    if settings.isolate and operation.ray:
        raise InputError("--isolate measures one trial at a time on this machine; leave out --ray")
    pack = load_pack(operation.suite, settings.pack)
    tasks = chosen_tasks(pack, settings)
    variants = wordings.variants(settings, tasks)
    tasks = [task for task in tasks if any(variant.applies_to(task) for variant in variants)]
    if settings.encoding == "image" and not any(item.image for task in tasks for item in exhibits(task)):
        raise InputError(f"pack {pack.info.name} has no pictures; leave out --encoding image")
    if settings.encoding == "text" and any(map(needs_pictures, tasks)):
        raise InputError(f"the puzzles of {pack.info.name} are only pictures; add --encoding image")
    if settings.attempts and settings.attempts > (allowed := max(task.attempts for task in tasks)):
        raise InputError(f"--attempts is {settings.attempts}, but the tasks of {pack.info.name} allow {allowed}")
    lineup = load_lineup(settings, operation, code, pack.info, pack.changes_files)
    design = own.load(settings.design, code) if settings.design and settings.design != TRIM else None
    overlay = overlay_of(operation, pack.info)
    if pack.changes_files and settings.parts:
        _find_file_parts(lineup, settings, pack, tasks, overlay)
    parts = studied_parts(settings, lineup)
    resolved = {
        "pack": pack.info.name,
        "agent": lineup.studied,
        "design": design.name if design else settings.design,
        "share": settings.share and not settings.isolate,
        "routes": _routes_to(models_in(settings.vary), settings.model) | settings.routes,
    }
    settings = settings.model_copy(update=resolved)
    designs = Designs(lineup, design, all(can_vote(task.contract) for task in tasks))
    levels = {part: each for part, each in parts.items() if not is_switch(each)}
    switches = tuple(part for part in parts if part not in levels)
    blank = Schedule(
        tasks, settings, Order(), Arrangement(agent=lineup.studied, parts=switches, levels=levels, variants=variants)
    )
    opening = designs.opening(blank)
    rungs = tuple(map(lineup.runnable, [*opening.rungs, *designs.later_rungs(blank)]))
    environments = find_environments(pack, tasks, rungs, settings.environment, code)
    if environments.classes and operation.ray:
        raise InputError("these tasks bring their own tools, whose hidden side stays on this machine; leave out --ray")
    if settings.until_settled and len(opening.rungs) < 2 and not opening.waiting:
        raise InputError("--until-settled stops on the difference between rungs; give --ladder two or more")
    if operation.sources and not lineup.plugins:
        raise InputError("--source names files of your own agent, and this run has none; leave it out")
    if unknown := settings.route_prices.keys() - settings.routes.keys():
        raise InputError(f"--route-price: no --route names {min(unknown)}; add one, or check the spelling")
    script = _script(settings, operation, pack)
    folders = [operation.program_dir, *(plugin.file.parent for plugin in lineup.plugins.values() if plugin.file)]
    find_secrets(filter(None, folders), key_variables(operation.api_key_env))
    _refuse_secrets(settings, operation)
    named = {"ladder": portable(settings.ladder), "environment": environments.plugin and environments.plugin.name}
    settings, operation = settings.model_copy(update=named), operation.with_paths(Path.resolve)
    workspaces = workspaces_of(pack, operation, NoticesOnly().notify) if pack.changes_files else None
    return Setup(settings, operation, pack, tasks, designs, opening, rungs, script, environments, workspaces, overlay)


def chosen_tasks(pack: Pack, settings: Settings) -> list[Task]:
    chosen = pack.select(settings.tasks, settings.limit, settings.limit_takes)
    return [task for task in chosen if task.id not in settings.unfit]


def _find_file_parts(lineup: Lineup, settings: Settings, pack: Pack, tasks: list[Task], overlay: bytes | None) -> None:
    from ipm.agents.coding.file_parts import find_file_parts
    from ipm.workspaces.coding.layers import Layers

    program = lineup.plugins[lineup.studied or ""].value
    lineup.file_parts = find_file_parts(program.recipe, tasks, Layers(pack.layers), overlay)
    is_a_file = (SKILL, MCP, *([SECTION, SYSTEM] if program.is_harness else []))
    for part in settings.parts:
        if part.startswith(is_a_file) and part not in (*lineup.file_parts, *settings.switches):
            known = listed(list(lineup.file_parts), 40) or "none"
            raise InputError(f"--parts: {lineup.studied} has no {part}; the parts in its files are: {known}")


def _routes_to(models: Iterable[str], own_model: str) -> dict[str, str]:
    """A level of `--vary model=...` that names no provider is a model of the same provider as --model."""
    provider = own_model.partition("/")[0]
    return {name: name if name.partition("/")[0] in DEFAULT_URLS else f"{provider}/{name}" for name in models}


def _check_settings(settings: Settings) -> None:
    if settings.k < MIN_REPEATS and not settings.dev:
        raise InputError(f"-k {settings.k} is too few repeats to publish; use {MIN_REPEATS} or more, or add --dev")
    if settings.design == TRIM:
        _check_trim(settings)
    elif settings.keep:
        raise InputError("--keep protects a part from `ipm trim`; use that command, or leave it out")
    if settings.design and (settings.until_settled or settings.control):
        raise InputError("a --design chooses its own rungs and when to stop; leave out --until-settled and --control")
    if both := [name for name in settings.params if name in settings.vary]:
        raise InputError(f"--vary and --param both set {both[0]}; leave out the --param")
    own_model = str(settings.vary.get("model", [""])[-1]) if settings.is_program else ""
    if (
        own_model
        and (routed := (_routes_to([own_model], settings.model) | settings.routes)[own_model]) != settings.model
    ):
        raise InputError(
            f"the last level of --vary model is the agent's own model, so the bare model must be that one too; "
            f"give --model {routed}"
        )
    if settings.margin != DEFAULT_MARGIN and not settings.until_settled and settings.design != TRIM:
        raise InputError("--margin is for --until-settled and `ipm trim`; for any other run, give it to `ipm report`")
    most_samples = 1 + len(set(approach_lines(settings.scaffold.prompts.approaches)))
    if settings.sample_temperature is None and settings.scaffold.samples > most_samples:
        raise InputError(
            f"{settings.scaffold.samples} samples would repeat a prompt at temperature 0, as the approach lines give "
            f"{most_samples}; add lines, or use --sample-temperature"
        )
    if settings.verifier_model == settings.model:
        raise InputError("--verifier-model is the same as --model, which does the checking anyway; leave it out")
    if not settings.verifier_model and (settings.verifier_price or settings.verifier_params):
        raise InputError("--verifier-price and --verifier-param need --verifier-model")
    if any(shown < 0 for shown in settings.demonstrations):
        raise InputError("--demonstrations takes numbers from 0 up")


def _check_trim(settings: Settings) -> None:
    for name in ("ladder", "until_settled", "control", "variants"):
        if getattr(settings, name):
            raise InputError(f"a trim chooses its own trials; leave out {OPTIONS[name].spelling}")
    if len(settings.demonstrations) > 1:
        raise InputError("a trim poses each task in one way; give --demonstrations one number")
    if not LEAST_TRIM_MARGIN <= settings.margin < 1:
        raise InputError(
            f"--margin is {settings.margin:g}; give the loss that you could bear, from {LEAST_TRIM_MARGIN} to under 1"
        )


def _refuse_secrets(settings: Settings, operation: Operation) -> None:
    options = settings.model_dump(mode="json") | operation.model_dump(mode="json", include={"program", "base_urls"})
    for name, value in options.items():
        if redacted(written := json.dumps(value).encode()) != written:
            raise InputError(
                f"{OPTIONS.get(name, OPTIONS['parts' if name == 'switches' else 'config']).spelling} holds the value "
                "of a secret variable, and options are stored with the run; let the agent read that variable itself"
            )


def _script(settings: Settings, operation: Operation, pack: Pack) -> Path | None:
    if "scripted" not in (settings.model, settings.verifier_model):
        if operation.script:
            raise InputError("--script is for --model scripted alone; leave it out")
        return None
    built_in = pack.private_folder / "script.json"
    return operation.script or (built_in if built_in.is_file() else None)
