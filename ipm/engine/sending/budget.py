"""The run's caps on calls and dollars. A call reserves its worst case until its real cost is known.

A server that may bill reasoning beyond a token limit, and a request with no limit, reserve the model's own ceiling: its
context size, up to 128,000 tokens. If the budget cannot cover a request with no limit, it goes alone, with a limit that
the budget can cover. That limit is 16,384 tokens at most, until a reply needs more.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from ipm.core.messages import Request
from ipm.engine.sending.models import Model
from ipm.models.meters.prices import beyond_tokens
from ipm.store.records import CallRecord
from ipm.text import listed

# Bounds, not estimates: no tokenizer makes more than one token of a byte.
_TEMPLATE_TOKENS, _TOOL_PREAMBLE_TOKENS, _IMAGE_TOKENS = 100, 1000, 50_000
LONGEST_REPLY = 128_000  # tokens; the ceiling of a model whose context is larger, or unknown
# The limits that a budget may put on an open-ended request. Nearly every model accepts the usual one.
_SHORTEST_LIMIT, USUAL_LIMIT = 256, 16_384


class Need(NamedTuple):
    """The dollars that one call asks of the budget."""

    most: float = 0.0  # at the model's own ceiling, unless a token limit is sure to be kept
    least: float = 0.0  # with this much it may go, if no other call is in flight
    usual: float = 0.0  # the most that it costs if the server keeps to the request's limit


def need_of(request: Request, model: Model) -> Need:
    if not (prices := model.prices):
        return Need()
    prompt, known = _prompt_tokens(request), model.traits.context_tokens or prices.context_tokens
    ceiling = min(known or LONGEST_REPLY, LONGEST_REPLY)
    limited = prices.most(prompt, _SHORTEST_LIMIT if request.open_ended else request.max_tokens)
    if model.traits.keeps_token_limit and not request.open_ended:
        return Need(limited, limited, limited)
    most = max(limited, prices.most(prompt, ceiling))
    # An unknown ceiling is only a guess, which is reason to send calls singly but not to send none.
    least = limited if model.traits.keeps_token_limit or not known else most
    return Need(most, least, most if request.open_ended else limited)


def within(usd: float, longest: int, request: Request, model: Model) -> Request:
    """An open-ended request, with a token limit that `usd` pays for."""
    assert model.prices
    prompt, tokens = _prompt_tokens(request), longest
    while tokens > _SHORTEST_LIMIT and model.prices.most(prompt, tokens) > usd:
        tokens = max(_SHORTEST_LIMIT, tokens * 3 // 4)
    return msgspec.structs.replace(request, max_tokens=tokens, open_ended=False)


def cut_by_budget(max_usd: float | None) -> str:
    return f"a reply was cut short so as not to pass --max-usd {max_usd:g}, and is not scored; raise it"


def _prompt_tokens(request: Request) -> int:
    parts = (part for message in request.messages if not isinstance(message.content, str) for part in message.content)
    images = sum(not isinstance(part, str) for part in parts)
    overhead = _TEMPLATE_TOKENS + (_TOOL_PREAMBLE_TOKENS if request.tools else 0) + _IMAGE_TOKENS * images
    return len(msgspec.json.encode(request)) + overhead


def caps_to_raise(reason: str) -> str:
    """The flag that a command needs, to go on after a stop for this reason: twice the cap, or enough for a call."""
    if calls := re.search(r"pass --max-calls (\d+)", reason):
        return f" --max-calls {max(2 * int(calls[1]), 1)}"
    if not (usd := re.search(r"pass --max-usd ([\d.e+-]*\d)", reason)):
        return ""
    next_call = sum(map(float, re.findall(r"\$([\d.]+) (?:spent|to reserve)", reason)))
    return f" --max-usd {float(f'{2 * max(float(usd[1]), next_call, 0.0001):.2g}'):g}"


@dataclass
class Budget:
    """`calls` and `usd` cover the whole run, earlier starts and calls in flight included."""

    max_calls: int | None = None
    max_usd: float | None = None
    calls: int = 0
    usd: float = 0.0
    overrun_usd: float = 0.0  # the dearest call that was billed beyond its token limit

    def grant(self, need: Need, alone: bool) -> float | None:
        """The dollars to reserve for a call, or None if it cannot go now."""
        if self.max_calls is not None and self.calls >= self.max_calls:
            return None
        most = max(need.most, self.overrun_usd)
        if self.max_usd is None or most <= (left := self.max_usd - self.usd):
            return most
        return left if alone and self._least(need) <= left else None

    def refusal(self, need: Need) -> str:
        if self.max_calls is not None and self.calls >= self.max_calls:
            return f"the next call would pass --max-calls {self.max_calls}; raise it"
        return (
            f"the next call could pass --max-usd {self.max_usd:g}, with ${self.usd:.4f} spent and "
            f"${self._least(need):.4f} to reserve for that call; raise it"
        )

    def lost_track(self, call: CallRecord) -> str | None:
        """Why the run must stop after this call, if it was billed for something that has no price."""
        usage = call.reply.usage
        if self.max_usd is None or call.spent_usd is not None or usage.input is None or usage.output is None:
            return None
        return (
            f"{call.model} billed for {listed(beyond_tokens(usage, call.reply.service_tier))}, not all of which has a "
            "known price, so --max-usd cannot be kept; start a run with --max-calls instead, or with a price such as "
            "--price IN,OUT,web_search=DOLLARS_A_THOUSAND,fast=MULTIPLE"
        )

    def _least(self, need: Need) -> float:
        return max(need.least, min(need.most, 2 * self.overrun_usd), self.overrun_usd)

    def add(self, calls: int, usd: float) -> None:
        self.calls += calls
        self.usd += usd
