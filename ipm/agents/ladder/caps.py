"""The ladder's caps. Each candidate has its own, so which call finishes first can never matter."""

from collections.abc import Iterator, Sequence

from ipm.agents.ladder.config import LadderConfig
from ipm.core.caps import Caps, Foreseen, Limits
from ipm.core.tool import MAX_OUTPUT_CHARACTERS


class LadderCaps(Caps):
    def __init__(self, parts: Sequence[str], config: LadderConfig, samples: int | None = None) -> None:
        caps, loops = config.caps, "loop" in parts
        self.has_tools = "tools" in parts
        self._candidates = (samples or config.samples) if "sample" in parts else 1
        self._candidate_tools = caps.candidate_tool_calls if self.has_tools else 0
        self._verdicts = int("verify" in parts and "sample" in parts)
        self._cycles = caps.loop_cycles
        self._loop_tools = caps.loop_tool_calls if self.has_tools and loops else 0
        self._loop_calls = min(caps.loop_model_calls, 1 + 3 * self._cycles + self._loop_tools) if loops else 0
        super().__init__(
            calls=self._candidates * (1 + self._candidate_tools) + self._verdicts + self._loop_calls,
            tool_calls=self._candidates * self._candidate_tools + self._loop_tools,
            reply_factor=2 if "think" in parts else 1,
        )

    def on_call(self, role: str, sample: int) -> Limits:
        if role == "answer":
            return {sample: 1 + self._candidate_tools if sample < self._candidates else 0}
        if role == "verify":
            return {role: self._verdicts}
        return {"loop": self._loop_calls, "cycles": self._cycles} if role == "plan" else {"loop": self._loop_calls}

    def on_tool_call(self, role: str, sample: int) -> Limits:
        return {("tools", sample): self._candidate_tools} if role == "answer" else {"loop tools": self._loop_tools}

    def least(self) -> Iterator[Foreseen]:
        """Every candidate agrees, no tool is used, and the first check accepts."""
        for sample in range(self._candidates):
            yield Foreseen((self.reply_factor, self.has_tools, sample), "answer", shared=True)
        if self._loop_calls:
            yield Foreseen((self.reply_factor, self.has_tools), "check", shared=True)

    def most(self, max_tokens: int) -> Iterator[Foreseen]:
        reply = max_tokens * self.reply_factor
        turn = reply + (MAX_OUTPUT_CHARACTERS if self.has_tools else 0)
        for sample in range(self._candidates):
            for step in range(1 + self._candidate_tools):
                yield Foreseen((self.has_tools, sample, step), "answer", True, reply, step * turn)
        if self._verdicts:
            yield Foreseen((self.has_tools,), "verify", True, reply, self._candidates * reply)
        for number in range(self._loop_calls):
            role, carried = ("check", reply) if number <= self._cycles else ("act", (number + 1) * turn)
            yield Foreseen((number,), role, False, reply, carried)
