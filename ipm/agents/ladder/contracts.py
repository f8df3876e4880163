"""A task's output contract in words: the last thing that every request for an answer says."""

import json
from functools import lru_cache
from typing import Any

from ipm.agents.ladder.prompts import BUILT_IN_PROMPTS, Forms, Prompts, fill
from ipm.tasks.task import (
    CODE_INSTRUCTION,
    JSON_INSTRUCTION,
    TYPED_FORMS,
    CodeContract,
    Contract,
    JsonContract,
    Task,
    TextContract,
)


def worded(task: Task, prompts: Prompts = BUILT_IN_PROMPTS) -> Task:
    """The task, with `statement` giving the bare call's words under these prompts."""
    request = closing(task.contract, prompts, marked=False)
    return task if request == task.request else task.model_copy(update={"request": request})


@lru_cache(maxsize=1024)
def closing(contract: Contract, prompts: Prompts, *, marked: bool, lead: str = "") -> str:
    """`marked` asks for the answer after the marker. `lead` opens the last paragraph."""
    forms, form = prompts.forms, _form(contract, prompts.forms, marked)
    if marked:
        last = fill(prompts.marked_answer, marker=prompts.marker, form=form or forms.free)
    else:
        last = form and fill(prompts.answer, form=form)
    return "\n\n".join(filter(None, [*_conditions(contract, forms), f"{lead} {last}".strip()]))


def _form(contract: Contract, forms: Forms, marked: bool) -> str:
    """Empty for text that may take any form, or whose task says which."""
    if isinstance(contract, CodeContract):
        return fill(forms.code, function=contract.function)
    if isinstance(contract, TextContract):
        known = {"choice": forms.choice, "short": forms.short, "math": forms.math, "sql": forms.sql}
        return (known | TYPED_FORMS).get(contract.form, "") if contract.instruction is None else ""
    match contract.plain_type:
        case "integer" | "number":
            return forms.number if marked else forms.number_line
        case "boolean":
            return forms.boolean if marked else forms.boolean_line
        case "string":
            return forms.string if marked else forms.string_line
    return fill(forms.object, shape=_shape(contract.json_schema, []))


def _conditions(contract: Contract, forms: Forms) -> list[str]:
    """What the form cannot say: the rest of a schema, and an instruction that the task's author wrote."""
    conditions = []
    if isinstance(contract, JsonContract):
        unshown: list[str] = []
        _shape(contract.json_schema, unshown)
        if unshown:
            conditions.append(fill(forms.full_schema, schema=contract.schema_text))
    if contract.instruction and contract.instruction not in (JSON_INSTRUCTION, CODE_INSTRUCTION):
        conditions.append(contract.instruction)
    return conditions


def _shape(schema: Any, unshown: list[str]) -> str:
    """Such as {"cells": [<integer>, ...]}, which is no JSON, so a copy of it is never taken for an answer.

    The keywords that it leaves unsaid are added to `unshown`.
    """
    if not isinstance(schema, dict):
        schema = {} if schema is True else {"not": {}}
    kind, shown = schema.get("type"), {"type"}
    if isinstance(fields := schema.get("properties"), dict):
        shape = "{" + ", ".join(f"{_json(name)}: {_shape(field, unshown)}" for name, field in fields.items()) + "}"
        shown |= {"properties", "additionalProperties"}
        if isinstance(required := schema.get("required"), list) and all(name in required for name in fields):
            shown.add("required")
    elif kind == "array":
        shape = f"[{_shape(schema.get('items', {}), unshown)}, ...]"
        shown.add("items")
    elif isinstance(choices := schema.get("enum"), list):
        shape = f"<one of {', '.join(map(_json, choices))}>"
        shown.add("enum")
    elif {"minimum", "maximum"} <= schema.keys():
        shape = f"<{_kinds(kind)} from {schema['minimum']} to {schema['maximum']}>"
        shown |= {"minimum", "maximum"}
    else:
        shape = f"<{_kinds(kind)}>"
    unshown += schema.keys() - shown
    return shape


def _kinds(kind: Any) -> str:
    return " or ".join(map(str, kind)) if isinstance(kind, list) else str(kind or "value")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
