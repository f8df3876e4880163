"""A rung: a named configuration of one agent, as a run stores it."""

import json
from collections.abc import Mapping

from ipm.files import Stored

Level = bool | int | float | str
Parts = Mapping[str, tuple[Level, ...]]  # each part's levels, of which the last is the agent as it stands
Configuration = Mapping[str, Level]  # a level for each part

SWITCH = (False, True)  # the levels of a part that is only off or on


class RungInfo(Stored):
    always_written = ("name", "components", "max_calls", "max_tool_calls", "source_hash")

    name: str
    components: tuple[str, ...] | None  # the parts that are on; None for a lone function, and for graded replies
    off: tuple[str, ...] = ()  # the parts of a user's agent that are off
    levels: dict[str, Level] = {}  # of the parts that are not just off or on
    agent: str | None = None  # whose parts they are; None for the built-in ladder
    max_calls: int | None = None
    max_tool_calls: int | None = None
    source_hash: str | None = None  # of the agent's file, or of a program's command
    files: dict[str, str] = {}  # the hashes of the other files that its code is seen to depend on
    control: bool = False
    samples: int | None = None  # in a control's vote

    @property
    def is_built_in(self) -> bool:
        return self.agent is None and self.components is not None

    @property
    def is_bare(self) -> bool:
        return self.agent is None and self.components == ()


def is_switch(levels: tuple[Level, ...]) -> bool:
    return list(map(repr, levels)) == list(map(repr, SWITCH))  # since 0 and 1 are equal to False and True


def spelt(level: Level) -> str:
    return level if isinstance(level, str) else json.dumps(level)


def setting(part: str, level: Level) -> str:
    """A part at a level, in words, as `top_k=3`."""
    return f"{part}={spelt(level)}"


def added(below: RungInfo, above: RungInfo) -> list[str] | None:
    """What the upper rung adds. None unless it is the lower one with some parts switched on or at other levels."""
    if below.components is None or above.components is None or below.agent != above.agent:
        return None
    if not set(below.components) <= set(above.components):
        return None
    changed = (part for part, level in above.levels.items() if level != below.levels[part])
    levels = [f"{setting(part, above.levels[part])} over {spelt(below.levels[part])}" for part in changed]
    return [*(part for part in above.components if part not in below.components), *levels] or None
