"""Ways through a reply's text that several readers share."""

import re

FENCE_LINE = re.compile(r"^[ \t]*+```\w*+[ \t\r]*+$", re.MULTILINE)
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)


def skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Where the pattern's match at `start` ends. The pattern must be one that can match nothing."""
    match = pattern.match(text, start)
    assert match
    return match.end()


def closing_brace(text: str, start: int, limit: int) -> int | None:
    """The place of the brace that closes one opened just before `start`."""
    depth = 1
    for brace in _BRACE.finditer(text, start, limit):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth == 0:
            return brace.start()
    return None
