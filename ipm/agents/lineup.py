"""The agents of a run: the built-in ladder, the user's agent under study, and any lone functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ipm.agents.function import as_agent
from ipm.agents.ladder.caps import LadderCaps
from ipm.agents.ladder.climbing import LADDER, Ladder, ladder
from ipm.agents.ladder.config import LadderConfig
from ipm.core import plugins, sources
from ipm.core.agent import Agent
from ipm.core.caps import Caps
from ipm.core.plugins import Plugin
from ipm.core.rung import SWITCH, Configuration, Level, Parts, RungInfo, is_switch, setting
from ipm.core.signs import Signs
from ipm.core.tool import AnyTool
from ipm.errors import InputError
from ipm.files import hash_value

Code = Mapping[str, Path | Plugin]  # where users' code is, by its name in the run

GROUP = "ipm.scaffolds"  # the entry points of installed agents
RUNAWAY = 1000  # calls, or tool calls, in one trial of an agent that sets no cap of its own

_VOTE = LADDER["A2"]  # the parts of the control
_LADDER_NAMES = {parts: name for name, parts in LADDER.items()}


@dataclass(frozen=True)
class Rung:
    """A rung with the code that runs it."""

    info: RungInfo
    agent: Agent
    levels: Configuration
    tools: tuple[AnyTool, ...]
    caps: Caps
    plugin: Plugin | None = None  # the user's code

    @property
    def name(self) -> str:
        return self.info.name

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """Those that are on."""
        return tuple(part for part, level in self.levels.items() if level is True)

    @property
    def tools_hash(self) -> str | None:
        """Of the code behind its tools, where that is a user's."""
        if not (self.plugin and self.tools and self.tools != ladder.tools):
            return None
        return hash_value([self.plugin.source_hash, self.info.files]) if self.info.files else self.plugin.source_hash


@dataclass
class Lineup:
    """Describes rungs, for a run to store, and makes stored ones runnable."""

    config: LadderConfig
    code: Code = field(default_factory=dict)
    named_sources: sources.Files = field(default_factory=dict)  # from --source
    studied: str | None = None  # the agent whose parts are varied; None for the built-in ladder
    plugins: dict[str, Plugin] = field(default_factory=dict)
    files: dict[str, dict[str, str]] = field(default_factory=dict)  # by agent, as in `RungInfo`
    in_workspace: bool = False  # there the bare model cannot act, and a Python agent gets a shell
    file_parts: dict[str, Signs] = field(default_factory=dict)  # of the program under study
    _agents: dict[str, Agent] = field(default_factory=dict)
    _runnable: dict[str, Rung] = field(default_factory=dict)

    def load(self, reference: str) -> str:
        """Load the agent that FILE.py:FUNCTION or an entry point names, and return its name."""
        if (name := reference if reference in self.plugins else plugins.portable(reference)) not in self.plugins:
            plugin = plugins.load(reference, GROUP, self.code.get(name))
            self.add(plugin, as_agent(plugin), sources.imported_by(plugin.file) if plugin.file else {})
            name = plugin.name
        return name

    def add(self, plugin: Plugin, agent: Agent, imported: sources.Files) -> None:
        files = sources.hashes_of(imported | self.named_sources)
        for other, others in self.files.items():  # one process has one module of each name
            if differing := [name for name in files if others.get(name, files[name]) != files[name]]:
                raise InputError(
                    f"{other} and {plugin.name} both import {differing[0]}, but not the same one; "
                    "rename one, or run each alone and use `ipm compare`"
                )
        self.plugins[plugin.name], self._agents[plugin.name], self.files[plugin.name] = plugin, agent, files

    def parts_of(self, name: str | None) -> Parts:
        agent = self._agents[name] if name else ladder
        return dict.fromkeys(agent.parts, SWITCH) | getattr(agent, "levels", {})

    def of_ladder(self, on: Sequence[str]) -> RungInfo:
        caps = LadderCaps(on := tuple(on), self.config)
        name = rung_name(on, {}, built_in=True)
        return RungInfo(name=name, components=on, max_calls=caps.calls, max_tool_calls=caps.tool_calls)

    def of_studied(self, parts: Parts, configuration: Configuration) -> RungInfo:
        switches = [part for part in parts if is_switch(parts[part])]
        on = tuple(part for part in switches if configuration[part])
        if self.studied is None:
            return self.of_ladder(on)
        levels = {part: configuration[part] for part in parts if part not in switches}
        which = {"components": on, "off": tuple(part for part in switches if part not in on), "levels": levels}
        named = {"name": rung_name(on, levels, built_in=False), "agent": self.studied}
        return self.of_function(self.studied).model_copy(update=named | which)

    def of_function(self, name: str) -> RungInfo:
        calls, tool_calls = (getattr(self._agents[name], cap, None) for cap in ("max_calls", "max_tool_calls"))
        return RungInfo(
            name=name,
            components=None,
            max_calls=RUNAWAY if calls is None else calls,
            max_tool_calls=RUNAWAY if tool_calls is None else tool_calls,
            source_hash=self.plugins[name].source_hash,
            files=self.files[name],
        )

    def of_control(self, name: str, samples: int) -> RungInfo:
        caps = LadderCaps(_VOTE, self.config, samples)
        return RungInfo(
            name=name,
            components=None,
            control=True,
            samples=samples,
            max_calls=caps.calls,
            max_tool_calls=caps.tool_calls,
        )

    def runnable(self, rung: RungInfo) -> Rung:
        if rung.name not in self._runnable or self._runnable[rung.name].info is not rung:
            self._runnable[rung.name] = self._with_code(rung)
        return self._runnable[rung.name]

    def _with_code(self, rung: RungInfo) -> Rung:
        levels: dict[str, Level] = dict.fromkeys(rung.components or (), True)
        if rung.control:
            caps = LadderCaps(_VOTE, self.config, samples := rung.samples or 1)
            return Rung(rung, Ladder(samples), dict.fromkeys(_VOTE, True), (), caps)
        if rung.source_hash is None:
            caps = LadderCaps(rung.components or (), self.config)
            return Rung(rung, ladder, levels, ladder.tools if caps.has_tools else (), caps)
        name = rung.agent or rung.name
        levels |= dict.fromkeys(rung.off, False) | rung.levels
        if rung.components is None:
            levels = {part: each[-1] for part, each in self.parts_of(name).items()}
        agent, stored_caps = self._agents[name], Caps(rung.max_calls or 0, rung.max_tool_calls or 0)
        tools = tuple(agent.tools)
        if self.in_workspace and stored_caps.tool_calls:
            from ipm.agents.coding.shell import SHELL, Shell

            tools = (*(tool for tool in tools if tool not in ladder.tools and tool.spec.name != SHELL), Shell())
        return Rung(rung, agent, levels, tools, stored_caps, self.plugins[name])


def rung_name(on: tuple[str, ...], levels: Configuration, built_in: bool) -> str:
    words = [*on, *(setting(part, level) for part, level in levels.items())]
    return (_LADDER_NAMES.get(on) if built_in else None) or "+".join(words) or "base"


def names_own_code(ladder: object) -> bool:
    """Whether `--ladder` has a rung that is a user's function."""
    if not isinstance(ladder, str):
        return True
    return bool(ladder) and any(":" in item or item.strip() in plugins.installed(GROUP) for item in ladder.split(","))
