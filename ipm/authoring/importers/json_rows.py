"""JSON and JSON Lines as rows."""

import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

from ipm.authoring.importers.rows import BadRow, Rows, quoted
from ipm.files import parse_json

MAX_DEPTH = 50
_OPENS_ONE_DOCUMENT = re.compile(r"\{|\[.*|.*\[")


def json_rows(path: Path, text: str) -> Rows:
    """Read one object a line, an array of objects, or an object that wraps one such array."""
    try:
        whole = _decode(text)
    except (ValueError, RecursionError):
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        opening = [line.strip() for _, line in lines[:2]]
        if any(map(_OPENS_ONE_DOCUMENT.fullmatch, opening)) and opening[0][0] + opening[0][-1] != "{}":
            parse_json(text, str(path))  # raises, with the place
        rows = Rows(path)
        for number, line in lines:
            rows.add(number, parse_record, line)
        return rows
    records = _records_in(whole)
    rows = Rows(path, unit="line" if records is None else "item")
    for position, record in enumerate([whole] if records is None else records, 1):
        rows.add(position, lambda record: _record(_checked(record)), record)
    return rows


def parse_value(text: str) -> Any:
    try:
        return _checked(_decode(text))
    except json.JSONDecodeError as error:
        raise BadRow(f"not valid JSON ({error.msg}, column {error.colno}); mend it there") from None
    except (ValueError, RecursionError):
        raise BadRow("a number is too long or the nesting too deep; shorten it") from None


def _records_in(whole: Any) -> list[Any] | None:
    if isinstance(whole, list):
        return whole
    if not isinstance(whole, dict) or "function" in whole:
        return None
    arrays = [whole[key] for key in ("data", "rows", "tasks", "items", "examples", "questions") if key in whole]
    return arrays[0] if len(arrays) == 1 and isinstance(arrays[0], list) and "prompt" not in whole else None


def parse_record(line: str) -> dict[str, Any]:
    return _record(parse_value(line))


def _record(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise BadRow('not a JSON object; write each task as {"prompt": ..., "answer": ...}')
    return record


def _checked(value: Any, depth: int = 0) -> Any:
    """Refuse what Python's parser takes but a pack could not store faithfully."""
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise BadRow("holds half of a surrogate pair, which is not text; mend its \\u escape") from None
    elif isinstance(value, float) and not math.isfinite(value):
        raise BadRow("holds NaN or an infinite number, which JSON does not allow; write null or a finite number")
    elif isinstance(value, BadRow):
        raise value
    elif isinstance(value, list | dict):
        if depth > MAX_DEPTH:
            raise BadRow(f"nested more than {MAX_DEPTH} deep; flatten it")
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _checked(part, depth + 1)
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | BadRow:
    """A doubled key's fault is kept in the object's place, not raised, so that it falls on its row."""
    if len(members := dict(pairs)) == len(pairs):
        return members
    return BadRow(f"the key {quoted(Counter(key for key, _ in pairs).most_common(1)[0][0])} is given twice; keep one")


_decode = json.JSONDecoder(object_pairs_hook=_object).decode
