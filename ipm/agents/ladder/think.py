"""A1, `think`: the model works first, and gives its answer after a marker."""

import re
from functools import cache

from ipm.agents.ladder.prompts import Prompts, fill
from ipm.answers.thinking import strip_thinking


@cache
def think_instruction(prompts: Prompts) -> str:
    return fill(prompts.think, marker=prompts.marker)


def after_marker(reply: str, marker: str) -> str:
    """Cut off the working. With no marker, the whole reply stands."""
    visible = strip_thinking(reply)
    found = find_marker(visible, marker)
    if found is None:
        return reply
    # The answer's first line keeps its indentation, which matters for a function's body.
    answer = re.sub(r"\A\s*\n", "", visible[found.end() :].lstrip(" \t")).rstrip()
    return answer.removesuffix("**") if found[0].count("**") == 1 else answer  # the marker's own bold ends here


def find_marker(text: str, marker: str) -> re.Match[str] | None:
    """The last marker of the surest kind: starting a line, then within one, then in another letter case."""
    for pattern in _patterns(marker):
        if matches := list(pattern.finditer(text)):
            return matches[-1]
    return None


@cache
def _patterns(marker: str) -> tuple[re.Pattern[str], ...]:
    words = re.escape(marker.removesuffix(":"))
    colon = ":" if marker.endswith(":") else ""
    emphasised = rf"(?P<bold>\*\*|__){words}(?:(?P=bold){colon}|{colon}(?P=bold))"
    written = rf"(?:{emphasised}|(?:\*\*|__)?{words}{colon})"
    return (
        re.compile(rf"^(?:#{{1,6}} )?{written}", re.M),
        re.compile(rf"(?<![\"'`]){written}"),  # a quoted one is data, or an echo of the instruction
        re.compile(rf"^(?:#{{2,6}} )?{written}", re.I | re.M),  # one # would take a comment in code for a marker
    )
