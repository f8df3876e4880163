"""What tasks' environments are built from. It is the one private file that the engine reads, and holds no reference."""

from collections.abc import Iterable
from typing import Any, Literal

from ipm.errors import CheckFailed, InputError
from ipm.files import Document, hash_value, read_documents
from ipm.tasks.suite import Pack
from ipm.tasks.task import Task

HIDDEN_FILE = "environments.jsonl"


class _Line(Document):
    format_version: Literal[1] = 1
    canary: str
    id: str
    hidden: Any


def read_hidden(pack: Pack, tasks: Iterable[Task]) -> dict[str, Any]:
    """By task id. Each is checked against its task's digest, so no other private file needs to be there."""
    path = pack.private_folder / HIDDEN_FILE
    if not path.is_file():
        raise InputError(f"{path} is missing, and the tasks' own tools need it; copy it there, even under --no-score")
    stored = {line.id: line.hidden for _, line in read_documents(_Line, path)}
    found = {}
    for task in tasks:
        if task.environment:
            if task.id not in stored or hash_value(stored[task.id]) != task.environment.digest:
                raise CheckFailed(f"{path} is not what {task.id} was made with; restore it, or make the pack again")
            found[task.id] = stored[task.id]
    return found
