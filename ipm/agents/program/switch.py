"""How a program is told which of its parts are on."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from ipm.core.agent import Context
from ipm.core.rung import Configuration
from ipm.core.tool import AnyTool
from ipm.files import Document
from ipm.models.gateway.parts import is_switched


class Switch(Document):
    args: tuple[str, ...] = ()  # added to its command when the part is on
    env: dict[str, str] = {}
    off_args: tuple[str, ...] = ()
    off_env: dict[str, str] = {}


@dataclass(kw_only=True)
class SwitchedProgram:
    """What every program has as an agent, whether it runs on this machine or in a workspace."""

    parts: tuple[str, ...] = ()
    switches: Mapping[str, Switch] = field(default_factory=dict)
    max_calls: int | None = None
    tools: tuple[AnyTool, ...] = ()
    max_tool_calls: int = 0  # of ipm's running

    def withheld(self, levels: Configuration) -> list[str]:
        """The parts that the gateway must switch off."""
        return list(filter(is_switched, self.off(levels)))

    def off(self, levels: Configuration) -> list[str]:
        """The parts that are off, less those that a switch of the program's own takes care of."""
        return [part for part, level in levels.items() if level is False and part not in self.switches]

    def told(self, context: Context) -> tuple[tuple[str, ...], dict[str, str]]:
        """The arguments and the variables that tell it which parts are on."""
        arguments: tuple[str, ...] = ()
        variables = {"IPM_PARTS": ",".join(context.parts), "IPM_LEVELS": json.dumps(context.levels)}
        for part, switch in self.switches.items():
            arguments += switch.args if part in context.parts else switch.off_args
            variables |= switch.env if part in context.parts else switch.off_env
        return arguments, variables
