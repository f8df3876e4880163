"""What only the evaluator may see."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field, SerializeAsAny, field_validator

from ipm.core.scorer import AnswerKey, Scorer
from ipm.errors import InputError
from ipm.files import Document
from ipm.scoring.scorers import scorer_named, scorer_of
from ipm.scoring.scorers.constraints import Constraint, ConstraintsKey
from ipm.scoring.scorers.fields import Expected, FieldsKey
from ipm.scoring.scorers.tests import CodeKey, HiddenTest
from ipm.tasks.manifest import PRIVATE, verify_manifest
from ipm.tasks.suite import CANARY_PREFIX, Pack, read_by_id
from ipm.text import listed

# The keys that generators and importers build are offered here too.
__all__ = [
    "CodeKey",
    "Constraint",
    "ConstraintsKey",
    "Expected",
    "FieldsKey",
    "HiddenTest",
    "Reference",
    "References",
    "load_references",
]


class Reference(Document):
    format_version: Literal[1] = 1
    canary: str = Field(pattern=f"^{CANARY_PREFIX}")
    id: str
    key: SerializeAsAny[AnswerKey]
    notes: dict[str, str] = Field(default_factory=dict)  # such as an original name that gives the answer away
    row: dict[str, Any] = Field(default_factory=dict)  # as it was imported, where further scorers need it

    @field_validator("key", mode="before")
    @classmethod
    def _in_its_scorers_shape(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("kind"), str):
            return given
        try:
            return scorer_named(given["kind"]).key.model_validate(given)
        except InputError as error:
            raise ValueError(str(error)) from None


@dataclass(frozen=True)
class References:
    by_task: dict[str, Reference]
    hash: str
    given: Mapping[str, Scorer[Any]] = field(default_factory=dict)  # by kind: those that only the user can supply
    further: Mapping[str, Scorer[Any]] = field(default_factory=dict)  # by the name of the score that each gives

    def scorer(self, task_id: str) -> Scorer[Any]:
        kind = self.by_task[task_id].key.kind
        return self.given.get(kind) or scorer_named(kind)


def load_references(pack: Pack) -> References:
    """Check the suite's private files against the manifest, then read the pack's."""
    folder = f"{PRIVATE}/{pack.info.name}"
    manifest = verify_manifest(pack.suite, [PRIVATE])
    references = read_by_id(Reference, pack.private_folder / "references")
    if unmatched := sorted(references.keys() ^ pack.tasks.keys()):
        raise InputError(f"{pack.private_folder}: {listed(unmatched)} must have both a task and a reference")
    for task in pack.tasks.values():
        scorer = scorer_of(references[task.id].key)
        if scorer.form and task.contract.form not in (scorer.form, *getattr(scorer, "other_forms", ())):
            raise InputError(
                f"{pack.private_folder}: {task.id} needs a key that fits its {task.contract.form} contract"
            )
    return References(references, manifest.hash_of(folder))
