"""What the ladder uses of a context, beyond its public members."""

from contextlib import AbstractContextManager
from typing import Protocol

from ipm.agents.ladder.config import ScaffoldConfig
from ipm.core.agent import Context
from ipm.core.caps import Caps
from ipm.core.trace import Trace


class LadderContext(Context, Protocol):
    config: ScaffoldConfig
    native_tools: bool
    checks_itself: bool  # whether the model under test gives the verdicts too
    votes_by_sampling: bool  # whether candidates differ by temperature, in place of an approach line

    def limited(self, caps: Caps) -> AbstractContextManager[None]:
        """Have the engine hold the calls made inside the block to `caps`, as well as to the trial's own."""

    def has_tool_calls_left(self, role: str, sample: int) -> bool: ...

    def seed(self, *purpose: object) -> int:
        """A number fixed by the task, the repeat and `purpose`, and never by the rung."""

    def explain(self, trace: Trace) -> None:
        """Put on record how the answer was reached."""
