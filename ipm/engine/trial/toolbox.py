"""Running one tool call."""

import asyncio
import time
from collections.abc import Iterable, Mapping

import msgspec

from ipm.core.messages import ToolCall
from ipm.core.tool import AnyTool, SandboxTool, Tool, ToolResult, malformed
from ipm.workspaces.base import Sandbox, WorkspaceFault


async def run_tool(tool: Tool, call: ToolCall) -> ToolResult:
    """The result is always fit for the journal, and reads back from it the same."""
    try:
        result = await tool.run(call.arguments)
        result = msgspec.structs.replace(result, output=result.output.encode(errors="replace").decode())
        return (
            msgspec.json.decode(msgspec.json.encode(result), type=ToolResult) if result.used or result.adds else result
        )
    except WorkspaceFault:
        raise
    except Exception as error:  # the model is told, as it would be by any agent that runs a tool
        return ToolResult(f"Error: {type(error).__name__}: {error}".encode(errors="replace").decode(), True)


class Toolbox:
    """Its sandbox is never the one that runs hidden tests."""

    def __init__(self, sandbox: Sandbox | None) -> None:
        self.backend = sandbox.backend if sandbox else None
        self.running = 0
        self._sandbox = sandbox
        self._turns = asyncio.Semaphore(sandbox.workers if sandbox else 0)

    def usable(self, tools: Iterable[AnyTool]) -> list[AnyTool]:
        return [tool for tool in tools if self._sandbox or not isinstance(tool, SandboxTool)]

    async def run(self, call: ToolCall, offered: Mapping[str, AnyTool]) -> tuple[ToolResult, float]:
        """The result, and the seconds it took without waiting for a free worker. Raises SandboxFault."""
        if (tool := offered.get(call.name)) is None:
            return malformed(f'give one JSON object with "name" ({" or ".join(offered)}) and "arguments"'), 0.0
        self.running += 1
        try:
            if isinstance(tool, SandboxTool):
                assert self._sandbox
                async with self._turns:
                    started = time.perf_counter()
                    result = await asyncio.to_thread(tool.run_in, self._sandbox, call.arguments)
            else:
                started = time.perf_counter()
                result = await run_tool(tool, call)
            return result, time.perf_counter() - started
        finally:
            self.running -= 1

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()
