"""A suite is a folder with `manifest.json`, `packs/` and `private_refs/`. This module reads only its public side."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import Field

from ipm.errors import InputError
from ipm.files import Document, Stored, read_document, read_documents
from ipm.tasks.manifest import MANIFEST, PRIVATE, PUBLIC, SANDBOX, verify_manifest
from ipm.tasks.task import Task
from ipm.tasks.workspace import LAYERS
from ipm.text import listed

CANARY_PREFIX = "IPM-PRIVATE-"
DEFAULT_PACK = "xa02"
PACK_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"

_PACKAGE = Path(__file__).resolve().parent.parent
BUILT_IN = _PACKAGE / "_suite" if (_PACKAGE / "_suite").is_dir() else _PACKAGE.parent

R = TypeVar("R", bound=Document)


class PackInfo(Stored):
    """`packs/NAME/pack.json`."""

    always_written = ("format_version", "name", "version", "description", "source", "sealed")

    format_version: Literal[1] = 1
    name: str = Field(pattern=PACK_NAME)
    version: str = "1"
    description: str = ""
    source: str | None = None  # where imported tasks came from, and in which version
    sealed: bool = False
    landmarks: tuple[str, ...] = ()  # some files of the repository that its tasks came from, by which a copy is known


@dataclass(frozen=True)
class Pack:
    suite: Path
    info: PackInfo
    tasks: dict[str, Task]
    hash: str

    @property
    def images(self) -> Path:
        return self.suite / PUBLIC / self.info.name / "images"

    @property
    def layers(self) -> Path:
        return self.suite / PUBLIC / self.info.name / LAYERS

    @property
    def changes_files(self) -> bool:
        """Whether its tasks are done in a workspace."""
        return any(task.workspace for task in self.tasks.values())

    @property
    def private_folder(self) -> Path:
        return self.suite / PRIVATE / self.info.name

    def select(self, ids: Sequence[str] = (), limit: int | None = None, takes: str = "sample") -> list[Task]:
        """The tasks with these ids, or all, in the pack's order. A limit keeps the first of the seeded order."""
        if unknown := [task_id for task_id in ids if task_id not in self.tasks]:
            raise InputError(
                f"pack {self.info.name} has no task {listed(unknown)}; its ids are {listed(list(self.tasks))}"
            )
        wanted = set(ids)
        tasks = [task for task in self.tasks.values() if not wanted or task.id in wanted]
        if limit is None:
            return tasks
        places = defaultdict[str, Iterator[int]](count)
        ranked = sorted(tasks, key=seeded_rank if takes == "sample" else lambda task: next(places[task.family]))
        kept = {task.id for task in ranked[:limit]}
        return [task for task in tasks if task.id in kept]


def seeded_rank(task: Task) -> bytes:
    """A task's place in a fixed shuffle, which more tasks never change. The tasks of a group share theirs."""
    name = f"task {task.id}" if task.group is None else f"group {task.group}"
    return hashlib.sha256(name.encode(errors="replace")).digest()[:8]


def find_suite(folder: str | Path | None) -> Path:
    if folder is None:
        return BUILT_IN
    if not (Path(folder) / MANIFEST).is_file():
        raise InputError(f"{folder} is not a suite, as it has no {MANIFEST}; `ipm pack import` makes one")
    return Path(folder).resolve()


def pack_names(suite: Path) -> list[str]:
    return sorted(path.parent.name for path in (suite / PUBLIC).glob("*/pack.json"))


def load_pack(suite: str | Path | None = None, name: str | None = None) -> Pack:
    """Check the suite's public files against the manifest, then read the pack. A suite's only pack needs no name."""
    root = find_suite(suite)
    names = pack_names(root)
    if not name and len(names) > 1 and DEFAULT_PACK not in names:
        raise InputError(f"{root} has several packs; choose --pack from: {listed(names, 20)}")
    name = name or (names[0] if len(names) == 1 else DEFAULT_PACK)
    manifest = verify_manifest(root, [PUBLIC, SANDBOX])
    if name not in names:
        raise InputError(f"{root} has no pack named {name}; choose --pack from: {listed(names, 20) or 'none'}")
    folder = root / PUBLIC / name
    info = read_document(PackInfo, folder / "pack.json")
    if info.name != name:
        raise InputError(f'{folder / "pack.json"}: name is "{info.name}"; make it match the folder, "{name}"')
    tasks = read_by_id(Task, folder / "tasks")
    if not tasks:
        raise InputError(f"{folder / 'tasks'} holds no task; add .json or .jsonl files")
    return Pack(root, info, tasks, manifest.hash_of(f"{PUBLIC}/{name}"))


def read_by_id(model: type[R], folder: Path) -> dict[str, R]:
    """Read a folder's `.json` and `.jsonl` records, in the order of their file names."""
    records: dict[str, R] = {}
    for path in sorted([*folder.glob("*.json"), *folder.glob("*.jsonl")], key=lambda path: path.name):
        for place, record in read_documents(model, path):
            record_id = record.id  # type: ignore[attr-defined]
            if record_id in records:
                raise InputError(f"{place}: the id {record_id} is used twice; give each task its own")
            records[record_id] = record
    return records
