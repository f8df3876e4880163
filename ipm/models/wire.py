"""Reading what a server or a program sent. A reply has been paid for, so oddities in it are tolerated."""

import json
import re
from typing import Any

import msgspec

from ipm.text import printable

Json = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(content: bytes) -> Any:
    """The JSON value in `content`, with every string encodable, or None if there is none."""
    try:
        return msgspec.json.decode(content)
    except (ValueError, RecursionError):
        pass
    try:  # a token limit can split a character, and some servers write NaN
        value = json.loads(content.decode("utf-8-sig", "replace"), strict=False)
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    except (ValueError, RecursionError):
        return None


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def as_count(value: Any) -> int | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**53 else None


def excerpt(text: str, most: int = 300) -> str:
    """Another program's words, fit to stand inside a one-line message."""
    line = " ".join(text.split())
    return printable(line if len(line) <= most else line[:most] + "…").rstrip(".")
