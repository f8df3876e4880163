"""Writing a draft into a suite: the public side, the private side with its canary, and the manifest."""

import hashlib
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from filelock import FileLock

from ipm.authoring.draft import PackDraft
from ipm.errors import InputError
from ipm.files import FORMAT_VERSION, write_bytes, write_json
from ipm.scoring.scorers.workspace import WorkspaceKey
from ipm.tasks.hidden import HIDDEN_FILE
from ipm.tasks.manifest import MANIFEST, PRIVATE, PUBLIC, Manifest, read_manifest, write_manifest
from ipm.tasks.suite import CANARY_PREFIX, PACK_NAME, Pack, PackInfo
from ipm.tasks.task import Task
from ipm.tasks.workspace import LAYERS
from ipm.text import listed


def check_destination(suite: Path, name: str, replace: bool) -> None:
    """Raise unless a pack of this name may be written. It is cheap, so call it before making a draft."""
    if not re.fullmatch(PACK_NAME, name):
        raise InputError(
            f'"{name}" cannot name a pack; use up to 64 letters, digits, ".", "_" and "-", '
            "starting with a letter or digit"
        )
    if suite.exists() and not suite.is_dir():
        raise InputError(f"{suite} is a file; give --suite a folder")
    if (suite / MANIFEST).exists():
        try:
            read_manifest(suite)
        except InputError as error:
            raise InputError(f"{error}; if this folder is not a suite, give --suite another") from None
    if not replace and any((suite / side / name).exists() for side in (PUBLIC, PRIVATE)):
        raise InputError(f"{suite} already has a pack named {name}; choose another --name, or add --replace")


def write_pack(suite: Path, name: str, draft: PackDraft, *, replace: bool = False, sealed: bool = False) -> Pack:
    """Write the pack whole or not at all. The same name and draft always give the same bytes."""
    check_destination(suite, name, replace)
    tasks = _tasks_by_id(draft)
    info = PackInfo(
        name=name, description=draft.description, source=draft.source, sealed=sealed, landmarks=draft.landmarks
    )
    keys = (
        {"id": item.task.id, "key": item.key.model_dump(), "notes": item.notes}
        | ({"row": item.row} if item.row else {})
        for item in draft.items
    )
    public, private = _json_lines(map(_task_record, tasks.values())), _private_lines(name, keys)
    hidden = [{"id": item.task.id, "hidden": item.hidden} for item in draft.items if item.task.environment]
    if CANARY_PREFIX.encode() in public:
        raise InputError(f"a task holds the text {CANARY_PREFIX}, which marks private files and stops a run; remove it")

    suite.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=suite) as temporary:
        stage = Path(temporary)
        _write(stage / PUBLIC / "tasks" / "tasks.jsonl", public)
        _write(stage / PRIVATE / "references" / "references.jsonl", private)
        if hidden:
            _write(stage / PRIVATE / HIDDEN_FILE, _private_lines(name, hidden))
        write_json(stage / PUBLIC / "pack.json", info.model_dump())
        for image, png in draft.images.items():
            _write(stage / PUBLIC / "images" / image, png)
        for file, content in draft.private_files.items():
            _write(stage / PRIVATE / "files" / file, content)
        for item in draft.items:
            if item.task.workspace and isinstance(item.key, WorkspaceKey):
                for side, names in ((PUBLIC, item.task.workspace.layers), (PRIVATE, item.key.layers)):
                    for layer in names:
                        _write(stage / side / LAYERS / layer, draft.layers(side).read(layer))
        with FileLock(suite / ".manifest.lock"):  # two imports at once would each drop the other's entries
            check_destination(suite, name, replace)
            manifest = _move_in(stage, suite, name)
    return Pack(suite.resolve(), info, tasks, manifest.hash_of(f"{PUBLIC}/{name}"))


def rehash_suite(suite: Path) -> tuple[int, list[str]]:
    """Write the manifest afresh. Return how many files it lists, and those added, changed or dropped."""
    if not (suite / PUBLIC).is_dir():
        raise InputError(f"{suite} is not a suite, as it has no {PUBLIC} folder; check --suite")
    try:
        before = read_manifest(suite).files
    except InputError:
        before = {}  # a lost or damaged manifest is one reason to write it again
    after = write_manifest(suite).files
    return len(after), sorted({name for name, _ in before.items() ^ after.items()})


def _tasks_by_id(draft: PackDraft) -> dict[str, Task]:
    if not draft.items:
        raise InputError("there is no task to write; check that the source holds some")
    counts = Counter(item.task.id for item in draft.items)
    if doubled := [task_id for task_id, count in counts.items() if count > 1]:
        raise InputError(f"these ids are used twice: {listed(doubled)}; give each task its own")
    return {item.task.id: item.task for item in draft.items}


def _task_record(task: Task) -> dict[str, Any]:
    return {key: value for key, value in task.model_dump().items() if value not in (None, {}, ())}


def _private_lines(name: str, records: Iterable[dict[str, Any]]) -> bytes:
    """JSON Lines, each with the canary. That is a hash of all the rest, so the same draft gets the same one."""
    lines = _json_lines(records)
    canary = CANARY_PREFIX + hashlib.sha256(name.encode() + lines).hexdigest()[:32]
    opening = f'{{"format_version": {FORMAT_VERSION}, "canary": "{canary}", '.encode()
    return b"".join(opening + line.removeprefix(b"{") for line in lines.splitlines(keepends=True))


def _json_lines(records: Iterable[dict[str, Any]]) -> bytes:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    return b"".join(f"{encode(record)}\n".encode() for record in records)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, content)


def _move_in(stage: Path, suite: Path, name: str) -> Manifest:
    """Swap the staged folders for the suite's. Any failure, Ctrl-C included, puts back what was there."""
    with ExitStack() as undo:

        def move(source: Path, target: Path) -> None:
            source.rename(target)
            undo.callback(target.rename, source)

        for side in (PRIVATE, PUBLIC):
            folder = suite / side / name
            folder.parent.mkdir(exist_ok=True)
            if folder.exists():
                move(folder, stage / f"replaced-{side}")
            move(stage / side, folder)
        manifest = write_manifest(suite, [f"{PUBLIC}/{name}", f"{PRIVATE}/{name}"])
        undo.pop_all()
    return manifest
