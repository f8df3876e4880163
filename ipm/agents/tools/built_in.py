"""The calculator and sandboxed Python, as tools."""

import json

from ipm.agents.tools.calculator import FUNCTIONS, CalculatorError, calculate
from ipm.core.messages import ToolSpec
from ipm.core.tool import MAX_OUTPUT_CHARACTERS, SandboxTool, ToolResult, malformed
from ipm.workspaces.base import Sandbox


def _spec(name: str, argument: str, description: str) -> ToolSpec:
    parameters = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return ToolSpec(name, description, parameters)


def _only_argument(spec: ToolSpec, arguments: str) -> str | ToolResult:
    (name,) = spec.parameters["required"]
    try:
        text: str = json.loads(arguments, strict=False)[name].encode().decode()
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return malformed(f'the arguments must be a JSON object with the string "{name}"')
    return text


class Calculator:
    pure = True
    spec = _spec("calculator", "expression", f"Exact arithmetic with + - * / // % ** and {', '.join(FUNCTIONS)}.")

    async def run(self, arguments: str) -> ToolResult:
        expression = _only_argument(self.spec, arguments)
        try:
            return ToolResult(calculate(expression)) if isinstance(expression, str) else expression
        except CalculatorError as error:
            return ToolResult(f"Error: {error}", failed=True)


class Python(SandboxTool):
    spec = _spec(
        "python",
        "code",
        "Run a Python program for a few seconds and return what it prints. "
        "It has the standard library and no network, and nothing is kept between calls.",
    )

    def run_in(self, sandbox: Sandbox, arguments: str) -> ToolResult:
        code = _only_argument(self.spec, arguments)
        if not isinstance(code, str):
            return code
        result = sandbox.run_script(code)
        output = str(result.value or "").encode(errors="replace").decode()
        if len(output) > MAX_OUTPUT_CHARACTERS:
            half = MAX_OUTPUT_CHARACTERS // 2
            output = f"{output[:half]}\n[output cut]\n{output[-half:]}"
        if result.failure:
            return ToolResult(f"{output}\nError: {result.failure}".lstrip("\n"), failed=True)
        return ToolResult(output or "The program printed nothing.")
