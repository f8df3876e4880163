"""A pack before it is written: what every importer and generator returns."""

import hashlib
from collections.abc import MutableMapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ipm.core.scorer import AnswerKey
from ipm.files import hash_value
from ipm.tasks.manifest import PRIVATE, PUBLIC
from ipm.tasks.task import JsonContract, Task, TaskEnvironment
from ipm.workspaces.coding.layers import Layers


@dataclass(frozen=True)
class Item:
    task: Task
    key: AnswerKey
    notes: dict[str, str] = field(default_factory=dict)  # private
    hidden: Any = None  # the JSON value that the task's environment is built from
    row: dict[str, Any] = field(default_factory=dict)  # private, for further scorers


def object_contract(properties: dict[str, Any], unordered: tuple[str, ...] = ()) -> JsonContract:
    """Asks for one JSON object with all of these fields, and no others."""
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return JsonContract(schema=schema, unordered=unordered)


def with_environment(item: Item, /, hidden: Any, **public: Any) -> Item:
    environment = TaskEnvironment.model_validate(public | {"digest": hash_value(hidden)})
    return replace(item, task=item.task.model_copy(update={"environment": environment}), hidden=hidden)


@dataclass
class PackDraft:
    items: list[Item] = field(default_factory=list)
    description: str = ""
    source: str | None = None
    images: MutableMapping[str, bytes] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    private_files: dict[str, bytes] = field(default_factory=dict)  # by name, for a scorer: a database, say
    landmarks: tuple[str, ...] = ()  # as in `PackInfo`
    has_candidates: bool = False  # those of its items that fail their self-test are no tasks
    _scratch: TemporaryDirectory[str] | None = None

    def layers(self, side: str) -> Layers:
        """Those of its workspace tasks, on the public or the private side. They may be large, so they lie on disk."""
        self._scratch = self._scratch or TemporaryDirectory(prefix="ipm-draft-")
        return Layers(Path(self._scratch.name, side))

    def add_layer(self, layer: bytes, hidden: bool = False) -> str:
        return self.layers(PRIVATE if hidden else PUBLIC).add(layer)

    def add_image(self, png: bytes) -> str:
        """Store a picture once, and return the name for `Exhibit.image`."""
        name = f"{hashlib.sha256(png).hexdigest()}.png"
        self.images[name] = png
        return name
