"""Whether a reply obeys a JSON contract: one object that fits the schema or, where asked for, one plain value."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ipm.answers.places import less_label
from ipm.answers.quantities import whole_number
from ipm.answers.shapes import folded
from ipm.answers.types import literal_of
from ipm.answers.values import TRUTHS
from ipm.errors import InputError


def fits_schema(text: str, schema_text: str) -> bool:
    try:
        value = json.loads(text, object_pairs_hook=_without_doubles, parse_constant=int)  # which refuses NaN
    except (ValueError, RecursionError):
        return False
    try:
        return isinstance(value, dict) and bool(_validator(schema_text).is_valid(value))
    except (RecursionError, OverflowError):
        return False
    except Exception as error:  # jsonschema does not check a schema before use, and a bad one fails in many ways
        raise InputError(
            f"a task's JSON Schema cannot be used ({str(error).splitlines()[0][:80]}): {schema_text[:120]}; "
            "mend it, and keep every $ref inside the schema itself"
        ) from None


def is_plain_value(text: str, value: Any) -> bool:
    """Whether the reply is only this value, or ends in the line `Answer: VALUE`."""
    before, _, last = text.strip().rpartition("\n")
    if (written := less_label(last)) == last.strip() and before:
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


@lru_cache(maxsize=256)
def _validator(schema_text: str) -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    def unique_items(_validator: Any, wanted: bool, items: Any, _schema: Any) -> Iterator[ValidationError]:
        """In place of jsonschema's own, which compares every pair of items that it cannot sort."""
        if wanted and isinstance(items, list) and len(set(map(literal_of, items))) < len(items):
            yield ValidationError("an item is repeated")

    schema = json.loads(schema_text)
    # Missing and extra fields are faults, unless the schema itself says otherwise.
    schema = {"required": list(schema["properties"]), "additionalProperties": False} | schema
    dialect = validators.validator_for(schema, default=Draft202012Validator)
    dialect = validators.extend(dialect, {"uniqueItems": unique_items})  # type: ignore[no-untyped-call]
    return dialect(schema, registry=Registry())  # an empty registry fetches nothing
