"""What the scorers of JSON answers share: checking a reference against its schema, and making a wrong value."""

import json
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from ipm.core.scorer import EMPTY_REPLY, RIGHT_VALUE, Control, Secret
from ipm.tasks.task import JsonContract, Task
from ipm.text import listed

NO_FIELDS = Control("the reply {}", "{}", 0)


def json_controls(task: Task, answer: dict[str, Any], wrong: Iterable[Control]) -> list[Control]:
    assert isinstance(task.contract, JsonContract)
    # A contract may ask for fields that are not scored, such as an explanation. The key has no value for those.
    whole = answer.keys() >= set(task.contract.fields)
    right = Control("the reference answer", json.dumps(answer), 1, well_formed=True if whole else None)
    if list(answer.values()) in ([{}], ["{}"]):  # a lone field may be given bare, so here {} is right
        return [right, *wrong, EMPTY_REPLY]
    return [right, *wrong, EMPTY_REPLY, NO_FIELDS]


def right_values(answer: dict[str, Any]) -> list[Secret]:
    return [Secret(RIGHT_VALUE, value, name) for name, value in answer.items()]


def unlike(value: Any, tolerance: float = 0) -> Any:
    """A value that no fair comparison takes for `value`: of its type, and close to it where that is safe."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + math.ceil(tolerance * 1.01) + 1
    if isinstance(value, float):
        return 2 * math.ceil(abs(value)) + math.ceil(tolerance * 1.01) + 1
    if isinstance(value, list) and value:
        return [*value[:-1], unlike(value[-1], tolerance)]
    if isinstance(value, dict) and value:
        last = next(reversed(value))
        return value | {last: unlike(value[last], tolerance)}
    if isinstance(value, list | dict):
        return [0] if value == [] else {"extra": 0}
    return "other" if "wrong" in str(value).casefold() else "wrong"


def contract_faults(task: Task, answer: dict[str, Any]) -> Iterator[str]:
    from jsonschema import SchemaError
    from referencing.exceptions import Unresolvable

    contract = task.contract
    assert isinstance(contract, JsonContract)
    fields = contract.fields
    if unknown := [name for name in (*answer, *contract.unordered) if name not in fields]:
        yield f"the schema has no field named {listed(unknown)}"
        return
    try:
        errors = list(_validator(contract.schema_text).iter_errors(answer))
    except SchemaError as error:
        yield f"the schema is not valid at {error.json_path}: {error.message}"
        return
    except (Unresolvable, RecursionError):
        yield "the schema has a $ref that leads nowhere, or outside the schema"
        return
    for misfit in errors:
        lacks_unscored_field = misfit.validator == "required" and not misfit.path and len(answer) < len(fields)
        if not lacks_unscored_field:
            place = misfit.path[0] if misfit.path else "the answer"
            yield f'the reference breaks the schema\'s "{misfit.validator}" in {place}'


@lru_cache(maxsize=1024)
def _validator(schema_text: str) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    schema = json.loads(schema_text)
    kind = validator_for(schema, default=Draft202012Validator)
    kind.check_schema(schema)
    return kind(schema, registry=Registry())  # an empty registry fetches nothing
