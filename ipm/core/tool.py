"""What a tool is."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

from ipm.core.messages import Record, ToolSpec
from ipm.workspaces.base import Sandbox

MAX_OUTPUT_CHARACTERS = 4000  # of a built-in tool


class ToolResult(Record, frozen=True):
    output: str
    failed: bool = False
    malformed: bool = False  # it named no tool on offer, or its arguments were unusable
    # For an environment's tools:
    used: dict[str, int] = {}  # what the call took from each of the task's own budgets
    adds: dict[str, list[Any]] = {}  # JSON values, by list field of the answer. They go before the reply's own


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec:
        """What a model is told of it."""

    async def run(self, arguments: str) -> ToolResult:
        """`arguments` is JSON as the model wrote it, so it may be invalid."""


class SandboxTool(ABC):
    """A tool that runs a model's code, and so is offered only where that is allowed."""

    spec: ToolSpec
    pure = True  # the sandbox keeps nothing, and reaches nothing

    @abstractmethod
    def run_in(self, sandbox: Sandbox, arguments: str) -> ToolResult:
        """Is called on a thread of its own."""


AnyTool = Tool | SandboxTool


def is_pure(tool: AnyTool) -> bool:
    """Whether one result may stand for every use of the tool with the same arguments."""
    return bool(getattr(tool, "pure", False))


def malformed(fix: str) -> ToolResult:
    return ToolResult(f"Error: the tool call could not be used; {fix}.", failed=True, malformed=True)
