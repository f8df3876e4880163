"""The tools on offer, and running one."""

import asyncio
import json
import time
from collections.abc import Callable

from ipm.agents.tools.calculator import FUNCTIONS, CalculatorError, calculate
from ipm.core.agent import ToolResult
from ipm.core.messages import ToolCall, ToolSpec
from ipm.sandbox.base import Sandbox

MAX_OUTPUT_CHARACTERS = 4000


def _spec(name: str, argument: str, description: str) -> ToolSpec:
    parameters = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return ToolSpec(name, description, parameters)


TOOLS = {
    "calculator": _spec(
        "calculator", "expression", f"Exact arithmetic with + - * / // % ** and {', '.join(FUNCTIONS)}."
    ),
    "python": _spec(
        "python",
        "code",
        "Run a Python program for a few seconds and return what it prints. "
        "It has the standard library and no network, and nothing is kept between calls.",
    ),
}


class Toolbox:
    """Without a sandbox there is only the calculator. The sandbox is never the one that runs hidden tests."""

    def __init__(self, sandbox: Sandbox | None) -> None:
        self.names = tuple(name for name in TOOLS if sandbox or name != "python")
        self.backend = sandbox.backend if sandbox else None
        self._sandbox = sandbox
        self._turns = asyncio.Semaphore(sandbox.workers if sandbox else 0)

    async def run(self, call: ToolCall) -> tuple[ToolResult, float]:
        """The result, and the seconds it took without waiting for a free worker."""
        if call.name not in self.names:
            return _malformed(f'give one JSON object with "name" ({" or ".join(self.names)}) and "arguments"')
        (argument,) = TOOLS[call.name].parameters["required"]
        try:
            text = json.loads(call.arguments, strict=False)[argument]
            text.encode()
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return _malformed(f'the arguments must be a JSON object with the string "{argument}"')
        if call.name == "calculator":
            return _timed(_calculator, text)
        async with self._turns:
            return await asyncio.to_thread(_timed, self._python, text)

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()

    def _python(self, code: str) -> ToolResult:
        assert self._sandbox
        result = self._sandbox.run_script(code)
        output = str(result.value or "").encode(errors="replace").decode()
        if len(output) > MAX_OUTPUT_CHARACTERS:
            half = MAX_OUTPUT_CHARACTERS // 2
            output = f"{output[:half]}\n[output cut]\n{output[-half:]}"
        if result.failure:
            return ToolResult(f"{output}\nError: {result.failure}".lstrip("\n"), failed=True)
        return ToolResult(output or "The program printed nothing.")


def _calculator(expression: str) -> ToolResult:
    try:
        return ToolResult(calculate(expression))
    except CalculatorError as error:
        return ToolResult(f"Error: {error}", failed=True)


def _timed(tool: Callable[[str], ToolResult], text: str) -> tuple[ToolResult, float]:
    started = time.perf_counter()
    return tool(text), time.perf_counter() - started


def _malformed(fix: str) -> tuple[ToolResult, float]:
    return ToolResult(f"Error: the tool call could not be used; {fix}.", failed=True, malformed=True), 0.0
