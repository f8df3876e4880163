"""The run's caps on calls and dollars. A call holds its worst case until its real cost is known.

Some servers bill reasoning beyond the token limit, so that worst case can be wrong. Calls therefore go few at a time
until some have shown what they cost, and once one has cost more than it held, each holds twice the dearest such call.
"""

from dataclasses import dataclass

import msgspec

from ipm.core.messages import Request
from ipm.meters.prices import PriceList

# Bounds, not estimates: no tokenizer makes more than one token of a byte.
_TEMPLATE_TOKENS, _TOOL_PREAMBLE_TOKENS, _IMAGE_TOKENS = 100, 1000, 50_000
UNSEEN_TOKENS = 64_000  # the reasoning tokens that a first call might be billed for


def most_usd(request: Request, prices: PriceList) -> float:
    parts = (part for message in request.messages if not isinstance(message.content, str) for part in message.content)
    images = sum(not isinstance(part, str) for part in parts)
    overhead = _TEMPLATE_TOKENS + _TOOL_PREAMBLE_TOKENS * bool(request.tools) + _IMAGE_TOKENS * images
    return prices.most(len(msgspec.json.encode(request)) + overhead, request.max_tokens)


def caps_to_raise(reason: str) -> str:
    """The flags that a command needs, to go on after a stop for this reason."""
    return "".join(f" {flag} MORE" for flag in ("--max-calls", "--max-usd") if f"pass {flag}" in reason)


@dataclass
class Budget:
    """`calls` and `usd` cover the whole run, earlier starts and calls in flight included."""

    max_calls: int | None = None
    max_usd: float | None = None
    calls: int = 0
    usd: float = 0.0
    unseen_usd: float = 0.0  # the price of UNSEEN_TOKENS
    overrun_usd: float = 0.0  # the dearest call that cost more than its worst case
    _seen: int = 0

    def refusal(self, most_usd: float, in_flight: int = 0) -> str | None:
        if self.max_calls is not None and self.calls >= self.max_calls:
            return f"the next call would pass --max-calls {self.max_calls}; raise it"
        if self.max_usd is None:
            return None
        most_usd = max(most_usd, 2 * self.overrun_usd)
        margin = in_flight * max(2 * self.overrun_usd, self.unseen_usd / (1 + self._seen))
        if self.usd + margin + most_usd > self.max_usd:
            return (
                f"the next call could pass --max-usd {self.max_usd:g}, "
                f"with ${self.usd:.4f} spent and up to ${most_usd:.4f} for that call; raise it"
            )
        return None

    def learn(self, held_usd: float, spent_usd: float) -> None:
        self._seen += 1
        if spent_usd > held_usd:
            self.overrun_usd = max(self.overrun_usd, spent_usd)

    def add(self, calls: int, usd: float) -> None:
        self.calls += calls
        self.usd += usd
