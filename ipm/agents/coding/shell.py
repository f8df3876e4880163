"""The tool with which a Python agent acts in its workspace."""

from dataclasses import dataclass

import msgspec

from ipm.core.messages import ToolSpec
from ipm.core.tool import ToolResult, malformed
from ipm.workspaces.coding.workspace import Workspace

SHELL = "shell"
_SECONDS = 300


class _Arguments(msgspec.Struct):
    command: str


@dataclass(frozen=True)
class Shell:
    workspace: Workspace | None = None  # each trial's context gives it one

    spec = ToolSpec(
        SHELL,
        "Run a shell command in the task's folder, and return what it prints.",
        {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
    )

    async def run(self, arguments: str) -> ToolResult:
        assert self.workspace
        try:
            command = msgspec.json.decode(arguments, type=_Arguments).command
        except msgspec.DecodeError:
            return malformed('give one JSON object with "command"')
        done = await self.workspace.run_script(command, seconds=_SECONDS)
        ending = (
            f"[stopped after {_SECONDS} s]" if done.code is None else f"[exit status {done.code}]" if done.code else ""
        )
        return ToolResult(("[only the end is shown]\n" if done.is_cut else "") + done.text + ending, done.code != 0)
