"""What a scaffold may do. The engine implements it: it keys, journals, charges and caps every effect."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol, TypeVar

from ipm.agents.ladder.config import ScaffoldConfig
from ipm.core.messages import Message, Record, Reply, ToolSpec
from ipm.core.trace import Trace
from ipm.tasks.statement import Content
from ipm.tasks.task import Task

T = TypeVar("T")


class CapReached(Exception):
    """The call would pass one of the trial's caps, and was not made."""


class ToolResult(Record, frozen=True):
    output: str
    failed: bool = False
    malformed: bool = False  # it named no tool on offer, or its arguments were unusable


class Context(Protocol):
    """The part that a user's own scaffold may rely on."""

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
        tools: bool = False,
        sampled: bool = False,
    ) -> Reply:
        """Call the model. `think` doubles the token limit; `sampled` uses `--sample-temperature`."""

    async def use_tool(
        self, name: str, arguments: Mapping[str, Any] | str, *, role: str = "answer", sample: int = 0, step: int = 0
    ) -> ToolResult: ...

    async def gather(self, *branches: Awaitable[T]) -> list[T]:
        """Run branches side by side. The trial's seconds grow by the longest, not by their sum."""

    def keep(self, text: str) -> None:
        """Name the best answer so far, which is submitted if a cap ends the trial."""


class LadderContext(Context, Protocol):
    """What the built-in components need besides."""

    trace: Trace

    @property
    def config(self) -> ScaffoldConfig: ...

    @property
    def native_tools(self) -> bool: ...

    @property
    def votes_by_sampling(self) -> bool:
        """Whether candidates differ by temperature, in place of an approach line."""

    def has_tool_calls_left(self, role: str, sample: int) -> bool: ...

    def seed(self, *purpose: object) -> int:
        """A number fixed by the task, the repeat and `purpose`, and never by the rung."""


Scaffold = Callable[[Task, Context], Awaitable[str]]
