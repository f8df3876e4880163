"""What only the evaluator may see."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from ipm.errors import InputError
from ipm.files import Document
from ipm.tasks.manifest import PRIVATE, verify_manifest
from ipm.tasks.suite import CANARY_PREFIX, Pack, read_by_id
from ipm.text import listed


class Expected(Document):
    value: Any
    weight: float = Field(default=1, gt=0)
    tolerance: float | None = Field(default=None, ge=0)  # absolute, for a number


class FieldsKey(Document):
    """Quality is the weighted share of right fields."""

    kind: Literal["fields"] = "fields"
    fields: dict[str, Expected] = Field(min_length=1)
    all_or_nothing: bool = False


class Constraint(Document):
    name: str
    rule: Any  # an expression over the answer's fields; see `rules.py`
    fatal: bool = False


class ConstraintsKey(Document):
    """Quality is the share of constraints satisfied, or 0 if a fatal one is broken."""

    kind: Literal["constraints"] = "constraints"
    constraints: tuple[Constraint, ...] = Field(min_length=1)
    solution: dict[str, Any]


class HiddenTest(Document):
    args: tuple[Any, ...]
    expected: Any


class CodeKey(Document):
    """Quality is the share of hidden tests passed: argument/value pairs, assert programs, or both."""

    kind: Literal["code"] = "code"
    tests: tuple[HiddenTest, ...] = ()
    setup: str = ""  # runs before each of `checks`
    checks: tuple[str, ...] = ()
    all_or_nothing: bool = False
    solution: str | None = None


class Reference(Document):
    format_version: Literal[1] = 1
    canary: str = Field(pattern=f"^{CANARY_PREFIX}")
    id: str
    key: Annotated[FieldsKey | ConstraintsKey | CodeKey, Field(discriminator="kind")]
    notes: dict[str, str] = Field(default_factory=dict)  # such as an original name that gives the answer away


@dataclass(frozen=True)
class References:
    by_task: dict[str, Reference]
    hash: str


def load_references(pack: Pack) -> References:
    """Check the suite's private files against the manifest, then read the pack's."""
    folder = f"{PRIVATE}/{pack.info.name}"
    manifest = verify_manifest(pack.suite, [PRIVATE])
    references = read_by_id(Reference, pack.private_folder / "references")
    if unmatched := sorted(references.keys() ^ pack.tasks.keys()):
        raise InputError(f"{pack.private_folder}: {listed(unmatched)} must have both a task and a reference")
    for task in pack.tasks.values():
        if (task.contract.kind == "code") != isinstance(references[task.id].key, CodeKey):
            raise InputError(
                f"{pack.private_folder}: {task.id} needs a key that fits its {task.contract.kind} contract"
            )
    return References(references, manifest.hash_of(folder))
