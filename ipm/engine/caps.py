"""A trial's caps. Each candidate has its own, so which call finishes first can never matter."""

from collections import defaultdict

from ipm.agents.ladder.climbing import COMPONENTS
from ipm.agents.ladder.config import ScaffoldConfig
from ipm.core.agent import CapReached

Components = tuple[str, ...] | None  # None: a custom scaffold, which may spend A5's totals as it likes


def most_calls(components: Components, config: ScaffoldConfig) -> tuple[int, int]:
    """The most model calls, and the most tool calls, that one trial can make."""
    on, caps = COMPONENTS if components is None else components, config.caps
    candidates = config.samples if "sample" in on else 1
    candidate_tools = candidates * caps.candidate_tool_calls if "tools" in on else 0
    loop_tools = caps.loop_tool_calls if "tools" in on and "loop" in on else 0
    calls = candidates + candidate_tools + ("verify" in on and "sample" in on) + most_loop_calls(on, config)
    return calls, candidate_tools + loop_tools


def most_loop_calls(components: tuple[str, ...], config: ScaffoldConfig) -> int:
    caps = config.caps
    observations = caps.loop_tool_calls if "tools" in components else 0
    return min(caps.loop_model_calls, 1 + 3 * caps.loop_cycles + observations) if "loop" in components else 0


class Allowance:
    """What one trial may still do. `take_call` and `take_tool_call` raise CapReached in place of passing a cap."""

    def __init__(self, components: Components, config: ScaffoldConfig) -> None:
        self._components = components
        self._config = config
        self._used: defaultdict[object, int] = defaultdict(int)

    def take_call(self, role: str, sample: int) -> None:
        self._take(self._call_limits(role, sample))

    def take_tool_call(self, role: str, sample: int) -> None:
        self._take(self._tool_limits(role, sample))

    def has_tool_calls_left(self, role: str, sample: int) -> bool:
        return self._fits(self._tool_limits(role, sample))

    def _call_limits(self, role: str, sample: int) -> dict[object, int]:
        on, caps = self._components, self._config.caps
        if on is None:
            return {"calls": most_calls(on, self._config)[0]}
        if role == "answer":
            exists = sample < (self._config.samples if "sample" in on else 1)
            return {(role, sample): 1 + ("tools" in on) * caps.candidate_tool_calls if exists else 0}
        if role == "verify":
            return {role: int("verify" in on)}
        loop: dict[object, int] = {"loop": most_loop_calls(on, self._config)}
        return loop | {"cycles": caps.loop_cycles} if role == "plan" else loop

    def _tool_limits(self, role: str, sample: int) -> dict[object, int]:
        on, caps = self._components, self._config.caps
        if on is None:
            return {"tools": most_calls(on, self._config)[1]}
        if role == "answer":
            return {("tools", sample): ("tools" in on) * caps.candidate_tool_calls}
        return {"loop tools": ("tools" in on) * caps.loop_tool_calls}

    def _fits(self, limits: dict[object, int]) -> bool:
        return all(self._used[scope] < limit for scope, limit in limits.items())

    def _take(self, limits: dict[object, int]) -> None:
        if not self._fits(limits):
            raise CapReached
        for scope in limits:
            self._used[scope] += 1
