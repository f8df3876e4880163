"""One JSON Schema for all of a file's answers, so that a task's contract says nothing of its own."""

from collections import Counter
from typing import Any

from ipm.answers.shapes import KINDS


def schema_for(values: list[Any], outermost: bool = True) -> dict[str, Any]:
    kinds = sorted({KINDS.get(type(value), "null") for value in values}, key=lambda kind: (kind == "null", kind))
    if kinds in ([], ["null"]):
        return {}
    schema: dict[str, Any] = {"type": kinds[0] if len(kinds) == 1 else kinds}
    if items := [item for value in values if isinstance(value, list) for item in value]:
        schema["items"] = schema_for(items, False)
    objects = [value for value in values if isinstance(value, dict) and value]
    uses = Counter(name for each in objects for name in each)
    # Where most keys stand in one object alone, they are data, as in {"Alice": 3}, and would give answers away.
    if not outermost and len(objects) > 1 and sum(count == 1 for count in uses.values()) > 2 / 3 * len(uses):
        schema["additionalProperties"] = schema_for([item for each in objects for item in each.values()], False)
    elif uses:
        by_name: dict[str, list[Any]] = {name: [] for name in uses}
        for each in objects:
            for name, item in each.items():
                by_name[name].append(item)
        everywhere = sum(isinstance(value, dict) for value in values)
        schema["properties"] = {name: schema_for(items, False) for name, items in by_name.items()}
        schema["required"] = [name for name, count in uses.items() if count == everywhere]
        schema["additionalProperties"] = False
    return schema
