"""A run worked out from its options, before anything is sent or written."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path

from ipm.agents.ladder.climbing import ladder
from ipm.agents.ladder.contracts import worded
from ipm.agents.ladder.sample import approach_lines
from ipm.agents.rungs import Code, Rung, StudiedAgent, portable
from ipm.answers.reader import can_vote
from ipm.core.plugins import Plugin
from ipm.core.tool import AnyTool, SandboxTool
from ipm.engine.build import build_hash
from ipm.engine.trial.effects import Work
from ipm.engine.trial.environments import Environments, find_environments
from ipm.errors import InputError
from ipm.experiment.agents import agent_and_rungs
from ipm.experiment.settings import DEFAULT_MARGIN, OPTIONS, Operation, Settings
from ipm.files import hash_file, hash_value
from ipm.providers.endpoints import key_variables
from ipm.redaction import find_secrets, redacted
from ipm.store.identity import FOUND
from ipm.store.run import Hashes, Order, RungInfo, Variant, hash_tasks
from ipm.store.schedule import Schedule
from ipm.tasks.statement import exhibits, needs_pictures, statement, text_of
from ipm.tasks.suite import Pack, load_pack
from ipm.tasks.task import Task
from ipm.text import listed

MIN_REPEATS = 3


@dataclass(frozen=True)
class Setup:
    settings: Settings
    operation: Operation
    pack: Pack
    tasks: list[Task]
    subject: StudiedAgent
    runnable: tuple[Rung, ...]
    variants: tuple[Variant, ...]
    script: Path | None
    environments: Environments

    @cached_property
    def trials(self) -> int:
        return self.schedule(Order()).trials

    def schedule(self, order: Order) -> Schedule:
        return Schedule(self.tasks, self.variants, self.settings, self.rungs, order)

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
    def plugins(self) -> dict[str, Plugin]:
        return {rung.plugin.name: rung.plugin for rung in self.runnable if rung.plugin}

    @property
    def code_files(self) -> dict[str, Path]:
        return {name: plugin.file for name, plugin in self.plugins.items() if plugin.file}

    @cached_property
    def rungs(self) -> tuple[RungInfo, ...]:
        return tuple(map(rung_info, self.runnable))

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
            build=build_hash(plugin.source_hash for plugin in self.plugins.values()),
            script=hash_file(self.script) if self.script else None,
            environment=self.environments.plugin.hash_with_imports() if self.environments.plugin else None,
        )

    def with_settings(self, **found: object) -> "Setup":
        """With what its first trials have shown."""
        settings, voting = self.settings.model_copy(update=found), any(rung.control for rung in self.runnable)
        subject, rungs = agent_and_rungs(settings, self.operation, self.plugins, voting)
        return replace(self, settings=settings, subject=subject, runnable=rungs)

    def as_found_by(self, stored: Settings) -> "Setup":
        found = {name: value for name in FOUND if (value := getattr(stored, name)) is not None}
        return self.with_settings(**found) if found else self

    def units(self) -> Iterator[Work]:
        return units_of(self.tasks, self.variants, self.settings, self.schedule(Order()), count())


def units_of(
    tasks: list[Task], variants: tuple[Variant, ...], settings: Settings, schedule: Schedule, numbers: Iterator[int]
) -> Iterator[Work]:
    """A task's repeats follow one another, so that a server's prefix cache still holds their prompt."""
    for task in (task for task in tasks if schedule.rungs(task.id)):
        for variant in variants:
            if variant.applies_to(task):
                posed = variant.pose(task, settings)
                for repeat in range(schedule.repeats(task.id)):
                    yield Work(next(numbers), posed, variant.name, repeat)


def make_setup(settings: Settings, operation: Operation, code: Code) -> Setup:
    """Check the options and the pack's public files. `code` says where users' code is, if not where it is named."""
    _check_settings(settings)
    if settings.isolate and operation.ray:
        raise InputError("--isolate measures one trial at a time on this machine; leave out --ray")
    pack = load_pack(operation.suite, settings.pack)
    tasks = pack.select(settings.tasks, settings.limit, settings.limit_takes)
    variants = _variants(settings, tasks)
    tasks = [task for task in tasks if any(variant.applies_to(task) for variant in variants)]
    if settings.encoding == "image" and not any(item.image for task in tasks for item in exhibits(task)):
        raise InputError(f"pack {pack.info.name} has no pictures; leave out --encoding image")
    if settings.encoding == "text" and any(map(needs_pictures, tasks)):
        raise InputError(f"the puzzles of {pack.info.name} are only pictures; add --encoding image")
    if settings.attempts and settings.attempts > (allowed := max(task.attempts for task in tasks)):
        raise InputError(f"--attempts is {settings.attempts}, but the tasks of {pack.info.name} allow {allowed}")
    subject, rungs = agent_and_rungs(settings, operation, code, all(can_vote(task.contract) for task in tasks))
    environments = find_environments(pack, tasks, rungs, settings.environment, code)
    if environments.classes and operation.ray:
        raise InputError("these tasks bring their own tools, whose hidden side stays on this machine; leave out --ray")
    if settings.until_settled and len(rungs) < 2:
        raise InputError("--until-settled stops on the difference between rungs; give --ladder two or more")
    resolved = {
        "pack": pack.info.name,
        "ladder": portable(settings.ladder),
        "agent": subject.plugin and subject.plugin.name,
        "environment": environments.plugin and environments.plugin.name,
        "share": settings.share and not settings.isolate,
    }
    script = _script(settings, operation, pack)
    folders = [operation.program_dir, *(rung.plugin.file.parent for rung in rungs if rung.plugin and rung.plugin.file)]
    find_secrets(filter(None, folders), key_variables(operation.api_key_env))
    _refuse_secrets(settings, operation)
    return Setup(
        settings.model_copy(update=resolved),
        operation.with_paths(Path.resolve),
        pack,
        tasks,
        subject,
        rungs,
        variants,
        script,
        environments,
    )


def _check_settings(settings: Settings) -> None:
    if settings.k < MIN_REPEATS and not settings.dev:
        raise InputError(f"-k {settings.k} is too few repeats to publish; use {MIN_REPEATS} or more, or add --dev")
    if settings.margin != DEFAULT_MARGIN and not settings.until_settled:
        raise InputError("--margin is for --until-settled; for any other run, give it to `ipm report`")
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


def _variants(settings: Settings, tasks: list[Task]) -> tuple[Variant, ...]:
    counts: list[int | None] = [*dict.fromkeys(settings.demonstrations)] or [None]
    if settings.demonstrations and not any(task.demonstrations for task in tasks):
        raise InputError("these tasks have no demonstrations; leave out --demonstrations")
    variants = []
    for name in _wordings(settings.variants, tasks) or [""]:
        for shown in counts:
            label = " ".join(filter(None, [name, f"demonstrations={shown}" if len(counts) > 1 else ""]))
            variants.append(Variant(name=label, wording=None if name in ("", "base") else name, demonstrations=shown))
    return tuple(variants)


def _wordings(asked: tuple[str, ...], tasks: list[Task]) -> list[str]:
    """`base` is the task's own prompt, a set's name is all its wordings, and `all` is everything."""
    known = ["base", *dict.fromkeys(name for task in tasks for name in task.variants)] if asked else []
    chosen: list[str] = []
    for item in asked:
        matches = [name for name in known if item in ("all", name, name.partition("/")[0])]
        if not matches or len(known) == 1:
            sets = list(dict.fromkeys(name.partition("/")[0] for name in known))
            choices = f"choose from all, {listed(sets, 20)}" if len(known) > 1 else "they have none, so leave it out"
            raise InputError(f"--variants: these tasks have no wordings named {item}; {choices}")
        chosen += matches
    return list(dict.fromkeys(chosen))


def rung_info(rung: Rung) -> RungInfo:
    return RungInfo(
        name=rung.name,
        components=None if rung.whole else rung.parts,
        agent=rung.plugin.name if rung.plugin and not rung.whole else None,
        max_calls=rung.caps.calls,
        max_tool_calls=rung.caps.tool_calls,
        source_hash=rung.plugin.source_hash if rung.plugin else None,
        files=dict(rung.files),
        control=rung.control,
    )
