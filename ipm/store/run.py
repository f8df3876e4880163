"""A run's folder, and `run.json`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Final, Literal

from filelock import FileLock, Timeout
from pydantic import Field

from ipm.core.messages import Request, ToolSpec
from ipm.core.rung import RungInfo
from ipm.core.signs import Signs
from ipm.designs.arrangement import Arrangement, Decision
from ipm.designs.schedule import Order, Schedule
from ipm.errors import InputError
from ipm.experiment.settings import Operation, Settings
from ipm.files import (
    Document,
    Stored,
    hash_value,
    read_document,
    read_documents,
    read_json,
    replacing,
    validate,
    write_json,
)
from ipm.models.gateway.fresh_ids import without_fresh_ids
from ipm.store import journal
from ipm.store.migrations import as_decision, with_contrasts
from ipm.store.records import RUN_FORMAT, DecisionRecord, LookRecord
from ipm.tasks.suite import PackInfo
from ipm.tasks.task import Task
from ipm.tasks.workspace import LAYERS
from ipm.workspaces.base import Backend, WorkspaceKind

KEY_VERSION: Final = 3  # under earlier ones, rungs shared the results of a user's tools, and keys covered fresh ids


class Treatment(Stored):
    """The tools that the rungs were given."""

    always_written = ("tools", "protocol", "sandbox")

    tools: tuple[str, ...] = ()
    protocol: Literal["native", "text"] | None = None
    sandbox: Backend | None = None
    workspace: WorkspaceKind | None = None
    network: bool = False  # in a workspace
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
    design: str | None = None
    overlay: str | None = None


class Local(Document):
    """What is true only of this machine. It is outside the run's hash, and is never published."""

    operation: Operation = Field(default_factory=Operation)
    scaffolds: dict[str, Path] = {}  # the file of each piece of the user's code
    servers: dict[str, tuple[str, ...]] = {}  # by model
    texts: dict[str, str] = {}  # the hashes of the files that may be a program's prompts or data
    stamps: dict[str, str] = {}  # of each model that can change under its name


class RunInfo(Arrangement):
    """`run.json`."""

    format_version: Literal[1, 2] = RUN_FORMAT
    id: str
    created: str
    kind: Literal["ladder", "graded"] = "ladder"
    synthetic: bool = False
    settings: Settings
    pack: PackInfo
    key_version: Literal[1, 2, 3] = 1
    trials: int  # how many it opens with; a decision may add some, or take some away
    order: Order | None = None  # None: it takes its tasks as the pack lists them
    pack_tasks: int | None = None
    treatment: Treatment = Field(default_factory=Treatment)
    signs: dict[str, Signs] = {}  # of each part that is a file
    hashes: Hashes
    context_tokens: int | None = None
    energy_meter: str | None = None  # what was metered, in words
    deviations: tuple[str, ...] = ()
    plan: dict[str, Any] | None = None
    local: Local = Field(default_factory=Local)

    def is_program(self, rung: RungInfo) -> bool:
        return self.settings.is_program and rung.agent is not None

    @property
    def looked(self) -> bool:
        """Whether its number of tasks depends on its scores."""
        return self.settings.until_settled or bool(self.seen or (self.order and self.order.looked))

    @property
    def is_ragged(self) -> bool:
        """Whether its rungs may have run different tasks."""
        return self.settings.until_settled or bool(self.settings.design)

    def keyed(self, role: str, request: Request) -> tuple[str, dict[str, Any], Request]:
        """What the key of a call in this role covers: the model, its parameters and the request."""
        settings = self.settings
        model = settings.model_for(role)
        params = settings.params if model == settings.model else settings.verifier_params
        return model, params, request if self.key_version < 3 else without_fresh_ids(request)


def decision_in(record: object, now: Arrangement, place: str) -> Decision:
    if isinstance(record, LookRecord):
        return as_decision(record, now)
    assert isinstance(record, DecisionRecord)
    return validate(Decision, record.decision, place)


def _checked(info: RunInfo, place: str) -> RunInfo:
    named = {*info.climb, *(rung for contrast in info.contrasts for rung, _ in contrast.weights)}
    if not (info.climb and info.variants and named <= set(info.names)) or len(set(info.names)) < len(info.rungs):
        raise InputError(f"{place}: a rung or a variant is missing, or a rung is there twice; restore it from a copy")
    return info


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
    def preflight(self) -> Path:
        """The journal of the calls that are made before there is a run. The run's own journal then takes them over."""
        return self.folder / "preflight.jsonl"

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
    def layers(self) -> Path:
        """The folder of what each trial changed in its workspace."""
        return self.folder / LAYERS

    @property
    def reviews(self) -> Path:
        """The private folder of each end state's diff, and of what its tests printed."""
        return self.folder / "reviews"

    @property
    def lock_file(self) -> Path:
        return self.folder / ".lock"

    @cached_property
    def opening(self) -> RunInfo:
        """The run as it began."""
        info = read_document(RunInfo, self.info_file)
        return _checked(info if info.climb else with_contrasts(info, info.settings, info.plan), str(self.info_file))

    @cached_property
    def info(self) -> RunInfo:
        """The run after every decision in its journal."""
        info = self.opening
        if info.waiting or info.settings.until_settled:
            # Damage is reported by whatever reads the trials.
            for line, _, record in journal.scan(self.journal, DecisionRecord, LookRecord, damaged=lambda _: None):
                place = f"{self.journal}, line {line}"
                info = _checked(info.after(decision_in(record, info, place)), place)
        return info

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(self.tasks.values(), self.info.settings, self.info.order, self.info)

    @property
    def trials_wanted(self) -> int:
        """How many trials the run has, so far as that is decided."""
        return self.schedule.trials if self.info.decisions else self.info.trials

    def see(self, decision: Decision) -> None:
        """For a caller that has just put this in the journal."""
        info = self.info.after(decision)
        self.__dict__.update(schedule=self.schedule.under(info), info=info)

    def forget(self) -> None:
        """Read the run's files again when they are next needed."""
        for name in ("opening", "info", "schedule"):
            self.__dict__.pop(name, None)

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
        write_json(self.info_file, info.model_dump(mode="json"))
        self.forget()
        self.remember_tasks(tasks)

    def remember_tasks(self, tasks: list[Task]) -> None:
        """For a caller that holds the run's very tasks already, so that a second copy is not read."""
        self.__dict__["tasks"] = {task.id: task for task in tasks}

    def set_local(self, local: Local) -> None:
        write_json(self.info_file, read_json(self.info_file) | {"local": local.model_dump(mode="json")})
        self.forget()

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
