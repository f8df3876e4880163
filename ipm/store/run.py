"""A run's folder, and `run.json`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Final, Literal

from filelock import FileLock, Timeout
from pydantic import Field, model_validator

from ipm.agents.ladder.contracts import worded
from ipm.core.messages import ToolSpec
from ipm.errors import InputError
from ipm.experiment.settings import Operation, Settings
from ipm.files import Document, Stored, hash_value, read_document, read_documents, read_json, replacing, write_json
from ipm.sandbox.base import Backend
from ipm.store.migrations import migrated
from ipm.store.records import RUN_FORMAT
from ipm.tasks.statement import pose
from ipm.tasks.suite import PackInfo
from ipm.tasks.task import Task

KEY_VERSION: Final = 3  # under earlier ones, the rungs of a run shared the results of a user's tools


class RungInfo(Stored):
    always_written = ("name", "components", "max_calls", "max_tool_calls", "source_hash")

    name: str
    components: tuple[str, ...] | None  # the parts that are on; None for a lone function, and for graded replies
    agent: str | None = None  # whose parts they are; None for the built-in ladder
    max_calls: int | None = None
    max_tool_calls: int | None = None
    source_hash: str | None = None  # of a custom scaffold's file, or a program's command
    files: dict[str, str] = {}  # the hashes of the other files that its code is seen to depend on
    control: bool = False


class Variant(Document):
    """One way of posing the tasks. A run without variants has one, whose name is empty."""

    name: str = ""
    wording: str | None = None
    demonstrations: int | None = None

    def applies_to(self, task: Task) -> bool:
        return self.wording is None or self.wording in task.variants

    def pose(self, task: Task, settings: Settings) -> Task:
        """The task as the run's agents are given it."""
        task = task.model_copy(update={"system": settings.system}) if settings.system else task
        posed = pose(task, self.wording, settings.encoding, self.demonstrations)
        return posed if settings.has_first_prompts else worded(posed, settings.scaffold.prompts)


class Treatment(Stored):
    """The tools that the rungs were given."""

    always_written = ("tools", "protocol", "sandbox")

    tools: tuple[str, ...] = ()
    protocol: Literal["native", "text"] | None = None
    sandbox: Backend | None = None
    # What a model is told of each environment's tools. It is kept, so that a replay needs none of their code.
    environments: dict[str, tuple[dict[str, Any], ...]] = Field(default_factory=dict)

    def brought_by(self, task: Task) -> tuple[ToolSpec, ...]:
        described = self.environments.get(task.environment.name, ()) if task.environment else ()
        return tuple(ToolSpec(**spec) for spec in described)


class Hashes(Stored):
    always_written = ("pack", "tasks", "prompts", "build", "script")

    pack: str
    tasks: str  # of this run's `tasks.jsonl`
    prompts: str
    build: str
    script: str | None = None
    environment: str | None = None  # of the file that --environment names


class Order(Document):
    """How a run's seeded order of tasks departs from the plain one."""

    first: tuple[str, ...] = ()  # the tasks of a run that it reuses, in that run's order
    last: tuple[str, ...] = ()  # those that could not be scored when it began
    looked: bool = False  # its tasks were chosen after some of their scores had been seen


class Local(Document):
    """What is true only of this machine. It is outside the run's hash, and is never published."""

    operation: Operation = Field(default_factory=Operation)
    scaffolds: dict[str, Path] = {}  # the file of each piece of the user's code
    servers: dict[str, tuple[str, ...]] = {}  # by model
    stamps: dict[str, str] = {}  # of each model that can change under its name


class RunInfo(Document):
    """`run.json`."""

    format_version: Literal[1, 2] = RUN_FORMAT
    id: str
    created: str
    kind: Literal["ladder", "graded"] = "ladder"
    synthetic: bool = False
    settings: Settings
    pack: PackInfo
    rungs: tuple[RungInfo, ...]
    agent: str | None = None  # the agent under study; None for the built-in ladder
    parts: tuple[str, ...] = ()  # all of that agent's, in its order
    layout: Literal["steps", "leave-one-out", "factorial"] = "steps"
    key_version: Literal[1, 2, 3] = 1
    variants: tuple[Variant, ...] = Field(default_factory=lambda: (Variant(),))
    trials: int  # how many a complete run has, unless its stopping rule drops some
    order: Order | None = None  # None: it takes its tasks as the pack lists them
    pack_tasks: int | None = None
    treatment: Treatment = Field(default_factory=Treatment)
    hashes: Hashes
    context_tokens: int | None = None
    energy_meter: str | None = None  # what was metered, in words
    deviations: tuple[str, ...] = ()
    plan: dict[str, Any] | None = None
    local: Local = Field(default_factory=Local)

    _migrated = model_validator(mode="before")(migrated)

    def is_program(self, rung: RungInfo) -> bool:
        return self.settings.is_program and rung.agent is not None

    @property
    def looked(self) -> bool:
        """Whether its number of tasks depends on its scores."""
        return self.settings.until_settled or bool(self.order and self.order.looked)

    def keyed_model(self, role: str) -> tuple[str, dict[str, Any]]:
        """The model and the parameters that the key of a call in this role covers."""
        settings = self.settings
        model = settings.model_for(role)
        return model, settings.params if model == settings.model else settings.verifier_params


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def hash_tasks(tasks: Iterable[Task]) -> str:
    return hash_value([_task_line(task) for task in tasks])


def _task_line(task: Task) -> str:
    return task.model_dump_json(exclude={name for name, value in vars(task).items() if not value and value != ""})


@dataclass(frozen=True)
class RunStore:
    folder: Path

    @classmethod
    def open(cls, folder: str | Path) -> "RunStore":
        store = cls(Path(folder))
        if not store.exists:
            if inside := min(store.folder.glob("*/run.json"), default=None):
                raise InputError(f"{folder} is not a run, but a folder of them; name one, such as {inside.parent}")
            raise InputError(f"{folder} is not a run, as it has no run.json; name a folder that `ipm run` printed")
        return store

    @property
    def exists(self) -> bool:
        return self.info_file.is_file()

    @property
    def info_file(self) -> Path:
        return self.folder / "run.json"

    @property
    def tasks_file(self) -> Path:
        return self.folder / "tasks.jsonl"

    @property
    def journal(self) -> Path:
        return self.folder / "journal.jsonl"

    @property
    def scores(self) -> Path:
        return self.folder / "scores.jsonl"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def judge(self) -> Path:
        """The folder of a judge's private journal."""
        return self.folder / "judge"

    @property
    def images(self) -> Path:
        return self.folder / "images"

    @property
    def lock_file(self) -> Path:
        return self.folder / ".lock"

    @cached_property
    def info(self) -> RunInfo:
        return read_document(RunInfo, self.info_file)

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """The run's own copy of its public tasks, so that it can be shown and replayed without the pack."""
        return {task.id: task for _, task in read_documents(Task, self.tasks_file)}

    def run_hash(self) -> str:
        """The hash of the file as stored, and not of `info`, so that fields added by a later ipm do not change it."""
        return hash_value({key: value for key, value in read_json(self.info_file).items() if key != "local"})

    def create(self, info: RunInfo, tasks: list[Task]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.tasks_file) as file:
            file.writelines(_task_line(task).encode() + b"\n" for task in tasks)
        self.replace_info(info)
        self.remember_tasks(tasks)

    def remember_tasks(self, tasks: list[Task]) -> None:
        """For a caller that holds the run's very tasks already, so that a second copy is not read."""
        self.__dict__["tasks"] = {task.id: task for task in tasks}

    def replace_info(self, info: RunInfo) -> None:
        write_json(self.info_file, info.model_dump(mode="json"))
        self.__dict__["info"] = info

    def set_local(self, local: Local) -> None:
        write_json(self.info_file, read_json(self.info_file) | {"local": local.model_dump(mode="json")})
        self.__dict__.pop("info", None)

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = FileLock(self.lock_file, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.folder} is in use by another ipm; wait for it to end, or stop it") from None
        try:
            yield
        finally:
            lock.release()
