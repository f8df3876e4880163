"""Ways through a reply's text that several readers share."""

import re

FENCE_LINE = re.compile(r"^[ \t]*+```\w*+[ \t\r]*+$", re.MULTILINE)


def skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Where the pattern's match at `start` ends. The pattern must be one that can match nothing."""
    match = pattern.match(text, start)
    assert match
    return match.end()
