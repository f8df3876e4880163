"""Tasks and keys for imported rows."""

import keyword
from functools import lru_cache
from typing import Any, TypeGuard

from ipm.authoring.draft import Item, object_contract
from ipm.authoring.importers.rows import BadRow, Rows, SourceRow, quoted
from ipm.authoring.importers.schemas import Types, type_schema, types_of
from ipm.scoring.references import CodeKey, Expected, FieldsKey
from ipm.tasks.suite import CANARY_PREFIX
from ipm.tasks.task import CodeContract, JsonContract, Task
from ipm.text import printable

DEFAULT_FIELD = "answer"
DEFAULT_FAMILY = "general"


def new_id(rows: Rows, row: SourceRow, written: Any) -> str:
    task_id = label(written, "id") or str(row.number or len(rows.ids) + 1)
    if printable(task_id) != task_id:
        raise BadRow(f"the id {quoted(task_id)} holds a line break or control character; remove it")
    if first := rows.ids.get(task_id):
        raise BadRow(f"duplicate id {quoted(task_id)}, first on {rows.at([first])}; give each task its own")
    rows.ids[task_id] = row.place
    return task_id


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def are_objects(given: Any) -> TypeGuard[list[dict[str, Any]]]:
    return isinstance(given, list) and bool(given) and all(isinstance(item, dict) for item in given)


def as_list(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [] if given is None else [given]


def label(value: Any, what: str) -> str | None:
    if is_blank(value):
        return None
    if not isinstance(value, str) and not is_number(value):
        raise BadRow(f"the {what} is not text or a number; write it as one")
    return str(value).strip()


def text(value: Any, what: str) -> str:
    if is_blank(value):
        raise BadRow(f"the {what} is empty; fill it in or delete the row")
    if not isinstance(value, str):
        raise BadRow(f"the {what} is not text; write it as one JSON string")
    if CANARY_PREFIX in value:
        raise BadRow(f"the {what} holds {CANARY_PREFIX}, which marks private files and stops a run; remove it")
    return value


def fields_item(
    fields: dict[str, Expected], unordered: tuple[str, ...] = (), *, types: dict[str, Types] | None = None, **task: Any
) -> Item:
    """A task that asks for these fields. `task` holds the rest of `Task`: at least id, family and prompt."""
    types = types or {name: types_of([expected.value]) for name, expected in fields.items()}
    quality = "1 if the answer is right, else 0." if len(fields) == 1 else "The weighted share of right fields."
    contract = _contract(tuple(types.items()), unordered)
    return Item(Task(contract=contract, quality=quality, **task), FieldsKey(fields=fields))


@lru_cache(maxsize=256)
def _contract(types: tuple[tuple[str, Types], ...], unordered: tuple[str, ...]) -> JsonContract:
    return object_contract({name: type_schema(kinds) for name, kinds in types}, unordered)


def code_item(function: str, key: CodeKey, stub: str | None = None, **task: Any) -> Item:
    if not function.isidentifier() or keyword.iskeyword(function):
        raise BadRow(f"the function {quoted(function)} is not a Python name; give only its name, such as add")
    quality = "1 if every hidden test passes, else 0." if key.all_or_nothing else "The share of hidden tests passed."
    return Item(Task(contract=CodeContract(function=function, stub=stub), quality=quality, **task), key)
