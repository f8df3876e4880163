"""The most that one trial may do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ipm.core.tool import MAX_OUTPUT_CHARACTERS

Limits = Mapping[object, int]  # how many times each named count may be drawn on


class CapReached(Exception):
    """The call would pass one of the trial's caps, and was not made."""


@dataclass(frozen=True)
class Foreseen:
    """A call that a trial may make. Rungs share those that are equal and `shared`."""

    name: tuple[object, ...]
    role: str
    shared: bool = False
    reply_tokens: int = 0  # at most
    carried_tokens: int = 0  # of earlier replies and tool results in its prompt, at most


class Caps:
    """A trial's total calls and tool calls, which an agent may spend as it likes.

    A subclass can divide them by role, and list the calls in advance.
    """

    def __init__(self, calls: int, tool_calls: int, reply_factor: int = 2) -> None:
        self.calls, self.tool_calls = calls, tool_calls
        self.reply_factor = reply_factor  # its longest reply, in units of --max-tokens

    def on_call(self, role: str, sample: int) -> Limits:
        return {"calls": self.calls}

    def on_tool_call(self, role: str, sample: int) -> Limits:
        return {"tool calls": self.tool_calls}

    def least(self) -> Iterator[Foreseen]:
        return iter(())

    def most(self, max_tokens: int) -> Iterator[Foreseen]:
        """Every cap is reached, and every reply fills its token limit."""
        reply = max_tokens * self.reply_factor
        for number in range(self.calls):
            yield Foreseen((number,), "answer", False, reply, number * (reply + MAX_OUTPUT_CHARACTERS))
