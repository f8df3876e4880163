"""Whether a reply obeys a JSON contract: one object that fits the schema or, where asked for, one plain value."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from ipm.answers.quantities import whole_number
from ipm.answers.shapes import Shape, folded
from ipm.answers.values import TRUTHS
from ipm.errors import InputError

_TYPES: dict[str, tuple[type, ...]] = {"integer": (int,), "number": (int, float), "string": (str,), "boolean": (bool,)}
_LABEL = re.compile(r"\A(?:final )?answer: *+", re.IGNORECASE)
_TYPE_ONLY = [{"type": name} for name in _TYPES]


def fits_schema(text: str, schema_text: str) -> bool:
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError):
        return False
    if not isinstance(value, dict):
        return False
    try:
        return _check(schema_text)(value)
    except (RecursionError, OverflowError):
        return False
    except Exception as error:  # jsonschema does not check a schema before use, and a bad one fails in many ways
        raise InputError(
            f"a task's JSON Schema cannot be used ({str(error).splitlines()[0][:80]}): {schema_text[:120]}; "
            "mend it, and keep every $ref inside the schema itself"
        ) from None


def is_plain_value(shape: Shape, text: str, fields: dict[str, Any]) -> bool:
    """Whether the reply is only the lone field's value, or ends in the line `Answer: VALUE`."""
    if len(shape.properties) != 1 or not fields:
        return False
    [value] = fields.values()
    before, _, last = text.strip().rpartition("\n")
    written, labels = _LABEL.subn("", last.strip())
    if before and not labels:
        return False
    if isinstance(value, bool):
        return TRUTHS.get(written.lower()) is value
    if isinstance(value, str):
        return folded(written) == folded(value)
    return isinstance(value, int | float) and whole_number(written, units=False) is not None


def _without_doubles(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(entries)
    if len(value) < len(entries):
        raise ValueError("a key is doubled")
    return value


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


_DECODER = json.JSONDecoder(object_pairs_hook=_without_doubles, parse_constant=_refuse, parse_float=_number)


@lru_cache(maxsize=256)
def _check(schema_text: str) -> Callable[[Any], bool]:
    schema = json.loads(schema_text)
    # Missing and extra fields are faults, unless the schema itself says otherwise.
    schema = {"required": list(schema["properties"]), "additionalProperties": False} | schema
    return _flat_check(schema) or _full_check(schema)


def _flat_check(schema: dict[str, Any]) -> Callable[[Any], bool] | None:
    """A far quicker check, for a schema that only gives each field a type, as imported tasks' do."""
    fields = schema["properties"]
    flat = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    if {"type": "object"} | schema != flat or not all(field in _TYPE_ONLY for field in fields.values()):
        return None
    types = {name: _TYPES[field["type"]] for name, field in fields.items()}
    return lambda value: value.keys() == types.keys() and all(type(value[name]) in types[name] for name in types)


def _full_check(schema: dict[str, Any]) -> Callable[[Any], bool]:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    dialect = validators.validator_for(schema, default=Draft202012Validator)
    validator = _with_linear_uniqueness(dialect)(schema, registry=Registry())  # an empty registry fetches nothing
    return lambda value: bool(validator.is_valid(value))


@lru_cache
def _with_linear_uniqueness(dialect: Any) -> Any:
    """Replace jsonschema's `uniqueItems`, which compares every pair of items that it cannot sort."""
    from jsonschema import ValidationError, validators

    def unique_items(_validator: Any, wanted: bool, items: Any, _schema: Any) -> Iterator[ValidationError]:
        if wanted and isinstance(items, list) and len({json.dumps(i, sort_keys=True) for i in items}) < len(items):
            yield ValidationError("an item is repeated")

    return validators.extend(dialect, {"uniqueItems": unique_items})  # type: ignore[no-untyped-call]
