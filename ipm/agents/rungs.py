"""Reading `--ladder` and `--agent`: which agent each rung runs, and with which of its parts on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Literal

from ipm.agents.function import as_agent
from ipm.agents.ladder.caps import LadderCaps
from ipm.agents.ladder.climbing import LADDER, ladder
from ipm.agents.ladder.config import ScaffoldConfig
from ipm.core import plugins
from ipm.core.agent import Agent
from ipm.core.caps import Caps
from ipm.core.plugins import Plugin
from ipm.core.tool import AnyTool
from ipm.errors import InputError
from ipm.files import hash_value

Code = Mapping[str, Path | Plugin]  # where users' code is, by its name in the run
Layout = Literal["steps", "leave-one-out", "factorial"]

GROUP = "ipm.scaffolds"
DEFAULT_LADDER = "A0..A5"
MOST_FACTORIAL_PARTS = 8
RUNAWAY = 1000  # calls, or tool calls, in one trial of an agent that sets no cap of its own
_NAMES = {parts: name for name, parts in LADDER.items()}


@dataclass(frozen=True)
class Rung:
    name: str
    agent: Agent
    parts: tuple[str, ...]  # those that are on
    tools: tuple[AnyTool, ...]
    caps: Caps
    plugin: Plugin | None = None  # the user's code that it runs
    whole: bool = False  # it was named as FILE.py:FUNCTION, and stands alone
    control: bool = False
    files: Mapping[str, str] = field(default_factory=dict)  # the hashes of the other files that its code depends on

    @property
    def tools_hash(self) -> str | None:
        """Of the code behind its tools, where that is a user's."""
        if not (self.plugin and self.tools and self.tools != ladder.tools):
            return None
        return hash_value([self.plugin.source_hash, self.files]) if self.files else self.plugin.source_hash


@dataclass(frozen=True)
class StudiedAgent:
    """The agent whose parts a run switches."""

    config: ScaffoldConfig
    agent: Agent = ladder
    plugin: Plugin | None = None

    def rung(self, on: Sequence[str]) -> Rung:
        parts = tuple(part for part in self.agent.parts if part in on)
        if self.plugin is None:
            caps = LadderCaps(parts, self.config)
            return Rung(name_of(parts, built_in=True), ladder, parts, ladder.tools if caps.has_tools else (), caps)
        return Rung(
            name_of(parts, built_in=False), self.agent, parts, tuple(self.agent.tools), self._caps(), self.plugin
        )

    def whole(self) -> Rung:
        assert self.plugin
        agent = self.agent
        return Rung(self.plugin.name, agent, tuple(agent.parts), tuple(agent.tools), self._caps(), self.plugin, True)

    def _caps(self) -> Caps:
        calls, tool_calls = (getattr(self.agent, cap, None) for cap in ("max_calls", "max_tool_calls"))
        return Caps(RUNAWAY if calls is None else calls, RUNAWAY if tool_calls is None else tool_calls)


def name_of(parts: tuple[str, ...], built_in: bool) -> str:
    return (_NAMES.get(parts) if built_in else None) or "+".join(parts) or "base"


def load_agent(agent: str | None, config: ScaffoldConfig, code: Code) -> StudiedAgent:
    if agent is None:
        return StudiedAgent(config)
    plugin = plugins.load(agent, GROUP, code.get(plugins.portable(agent)))
    return StudiedAgent(config, as_agent(plugin), plugin)


def parse_ladder(text: str, subject: StudiedAgent | None = None, code: Code | None = None) -> tuple[Rung, ...]:
    subject = subject or StudiedAgent(ScaffoldConfig())
    items = [item.strip() for item in text.split(",") if item.strip()]
    rungs = [rung for item in items for rung in _parse(item, subject, code or {})]
    if not rungs:
        raise InputError(f"--ladder names no rung; try {DEFAULT_LADDER}")
    names = [rung.name for rung in rungs]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"--ladder has the rung {repeated} twice; name each once")
    if subject.plugin and not any(rung.plugin is subject.plugin for rung in rungs):
        raise InputError(
            f"--ladder {text} never runs {subject.plugin.name}; leave it out, or add base or one of its parts"
        )
    return tuple(rungs)


def layout_of(text: str, subject: StudiedAgent, rungs: Sequence[Rung]) -> Layout:
    subsets, parts = sum(rung.plugin is subject.plugin and not rung.control for rung in rungs), len(subject.agent.parts)
    if "leave-one-out" in text.lower() and subsets > parts > 0:  # not while the parts are still being found
        return "leave-one-out"
    # With one part or none, the plain steps are every subset too.
    return "factorial" if parts and subsets == 2**parts and (parts > 1 or "factorial" in text.lower()) else "steps"


def names_own_code(ladder: object) -> bool:
    """Whether `--ladder` has a rung that is a user's function."""
    if not isinstance(ladder, str):
        return True
    return bool(ladder) and any(":" in item or item.strip() in plugins.installed(GROUP) for item in ladder.split(","))


def portable(text: str) -> str:
    """The same ladder, with each file named without its folder."""
    return ",".join(plugins.portable(item) for item in text.split(",") if item.strip())


def _parse(item: str, subject: StudiedAgent, code: Code) -> Iterator[Rung]:
    parts, built_in = tuple(subject.agent.parts), StudiedAgent(subject.config)
    spelt = {part.lower(): part for part in parts}
    words = [word if word in parts else spelt.get(word.lower()) for word in map(str.strip, item.split("+"))]
    if (subsets := _subsets(item.lower(), parts)) is not None:
        if subject.plugin or () not in subsets:
            yield built_in.rung(())
        yield from map(subject.rung, subsets)
    elif (span := re.fullmatch(r"A([0-5])(?:\.\.A([0-5]))?", item.upper())) and span[1] <= (span[2] or span[1]):
        yield from (built_in.rung(LADDER[f"A{height}"]) for height in range(int(span[1]), int(span[2] or span[1]) + 1))
    elif all(words) or (subject.plugin and item.lower() == "base"):
        yield subject.rung([word for word in words if word])
    elif (
        ".py:" in item.lower()
        or Path(item.rpartition(":")[0]).is_file()
        or item in code
        or item in plugins.installed(GROUP)
    ):
        yield load_agent(item, subject.config, code).whole()
    else:
        own = "base, " * bool(subject.plugin) + (f"any of {', '.join(parts)} joined by +, " if parts else "")
        raise InputError(
            f"--ladder: {item} is no rung; use A0 to A5, a rising range such as A0..A3, {own}"
            "leave-one-out, factorial or FILE.py:FUNCTION"
        )


def _subsets(layout: str, parts: tuple[str, ...]) -> list[tuple[str, ...]] | None:
    if layout == "steps":
        return [parts[:height] for height in range(len(parts) + 1)]
    if layout not in ("leave-one-out", "factorial"):
        return None
    if not parts:
        raise InputError(
            f"--ladder {layout} needs an agent with parts; declare them with @ipm.agent(parts=[...]), "
            "or for a program with --parts"
        )
    if layout == "leave-one-out":
        return [*(tuple(part for part in parts if part != left_out) for left_out in parts), parts]
    if len(parts) > MOST_FACTORIAL_PARTS:
        raise InputError(
            f"--ladder factorial takes at most {MOST_FACTORIAL_PARTS} parts, and this agent's {len(parts)} "
            f"would make {2 ** len(parts):,} rungs; use --ladder leave-one-out"
        )
    return [subset for size in range(len(parts) + 1) for subset in combinations(parts, size)]
