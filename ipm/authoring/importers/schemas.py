"""One JSON Schema for all of a file's answers, so that a task's contract says nothing of its own."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ipm.answers.shapes import KINDS

Types = tuple[str, ...]


def types_of(values: Iterable[Any]) -> Types:
    """Whole numbers are "number" too: "integer" would tell the model something about the answer."""
    return tuple(sorted({KINDS.get(type(value), "null") for value in values}, key=lambda kind: (kind == "null", kind)))


def type_schema(types: Types) -> dict[str, Any]:
    return {} if types in ((), ("null",)) else {"type": list(types) if types[1:] else types[0]}


def schema_for(values: list[Any], outermost: bool = True) -> dict[str, Any]:
    schema = type_schema(types_of(values))
    if items := [item for value in values if isinstance(value, list) for item in value]:
        schema["items"] = schema_for(items, False)
    objects, by_name = [value for value in values if isinstance(value, dict)], defaultdict(list)
    for name, item in (entry for each in objects for entry in each.items()):
        by_name[name].append(item)
    # Where most keys stand in one object alone, they are data, as in {"Alice": 3}, and would give answers away.
    are_data = sum(len(items) == 1 for items in by_name.values()) > 2 / 3 * len(by_name)
    if are_data and not outermost and sum(map(bool, objects)) > 1:
        schema["additionalProperties"] = schema_for([item for each in objects for item in each.values()], False)
    elif by_name:
        schema["properties"] = {name: schema_for(items, False) for name, items in by_name.items()}
        schema["required"] = [name for name, items in by_name.items() if len(items) == len(objects)]
        schema["additionalProperties"] = False
    return schema
