"""Wording helpers shared by every message."""

import re
from collections.abc import Mapping, Sequence

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that cannot steer a terminal: control characters are shown as escapes."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def by_value(causes: Mapping[str, str]) -> dict[str, list[str]]:
    """The names that have each cause, so that a message gives a cause once."""
    found: dict[str, list[str]] = {}
    for name, cause in causes.items():
        found.setdefault(cause, []).append(name)
    return found
