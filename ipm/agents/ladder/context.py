"""What the ladder uses of a context, beyond its public members."""

from contextlib import AbstractContextManager
from typing import Protocol

from ipm.agents.ladder.config import LadderConfig
from ipm.core.agent import Context
from ipm.core.caps import Caps
from ipm.core.trace import Trace


class FollowedPlays(Protocol):
    """Of a task that brings stateful tools. On any other task these change nothing."""

    def fork(self, role: str, sample: int) -> None:
        """Give these calls a copy of the trial's state, with all the budget that it has left."""

    def follow(self, role: str, sample: int) -> None:
        """Make that copy the trial's state, and drop the others."""

    def answer(self, reply: str, role: str = "", sample: int = 0, cut_off: bool = False) -> str:
        """The reply, after whatever the play's tool calls have added to the answer."""

    def recap(self, answer_only: bool = False) -> str:
        """The calls that led to the trial's state, with their results; or only those that added to the answer."""


class LadderContext(Context, Protocol):
    config: LadderConfig
    native_tools: bool
    checks_itself: bool  # whether the model under test gives the verdicts too
    votes_by_sampling: bool  # whether candidates differ by temperature, in place of an approach line

    @property
    def plays(self) -> FollowedPlays: ...

    def limited(self, caps: Caps) -> AbstractContextManager[None]:
        """Have the engine hold the calls made inside the block to `caps`, as well as to the trial's own."""

    def has_tool_calls_left(self, role: str, sample: int) -> bool: ...

    def seed(self, *purpose: object) -> int:
        """A number fixed by the task, the repeat and `purpose`, and never by the rung."""

    def explain(self, trace: Trace) -> None:
        """Put on record how the answer was reached."""
