"""What an agent is, and what it may do. The engine implements the context: it keys, journals, charges and caps."""

from collections.abc import Awaitable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from ipm.core.messages import Message, Reply, Request, ToolSpec
from ipm.core.tool import AnyTool, ToolResult
from ipm.tasks.statement import Content
from ipm.tasks.task import Task

T = TypeVar("T")

ToolOffer = AnyTool | ToolSpec | Mapping[str, Any]  # a mapping is a definition in OpenAI's or Anthropic's form


class Context(Protocol):
    @property
    def parts(self) -> tuple[str, ...]:
        """The agent's parts that are on in this trial."""

    @property
    def levels(self) -> Mapping[str, Any]:
        """Each part's level in this trial. It is False or True for a part that is only off or on."""

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        """The tools that `use_tool` can run."""

    async def ask(
        self,
        prompt: Content | list[Message],
        *,
        role: str = "answer",
        sample: int = 0,
        step: int = 0,
        think: bool = False,
        tools: bool | Sequence[ToolOffer] = False,
        sampled: bool = False,
        system: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        stop: str | Sequence[str] = (),
        response_format: Mapping[str, Any] | None = None,
    ) -> Reply:
        """Call the model. `think` doubles the token limit; `sampled` uses `--sample-temperature`."""

    async def send(self, request: Request, *, role: str = "answer", sample: int = 0, step: int = 0) -> Reply:
        """Call the model with exactly this request."""

    async def use_tool(
        self, name: str, arguments: Mapping[str, Any] | str, *, role: str = "answer", sample: int = 0, step: int = 0
    ) -> ToolResult: ...

    async def gather(self, *branches: Awaitable[T]) -> list[T]:
        """Run branches side by side. The trial's seconds grow by the longest, not by their sum."""

    def openai(self, *, blocking: bool = False) -> Any:
        """An `openai.AsyncOpenAI` whose requests become this trial's calls; in a plain `def`, an `openai.OpenAI`."""

    def anthropic(self, *, blocking: bool = False) -> Any:
        """The same for Anthropic's SDK. `blocking` asks for the plain client in an `async def`."""

    def off_the_clock(self) -> AbstractContextManager[object]:
        """Mark a stretch of time as no part of the agent's work. `wall_seconds` leaves it out."""

    def keep(self, text: str) -> None:
        """Name the best answer so far, which is submitted if a cap ends the trial."""


class Agent(Protocol):
    """A function with named parts that can be switched off. It may have `levels`, `max_calls` and `max_tool_calls`."""

    @property
    def parts(self) -> Sequence[str]: ...

    @property
    def tools(self) -> Sequence[AnyTool]: ...

    async def __call__(self, task: Task, context: Context) -> str:
        """The text to submit."""
