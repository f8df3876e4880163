"""One set of prices, and what a call comes to under it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ipm.core.messages import Usage


@dataclass(frozen=True, slots=True)
class Rates:
    """Dollars a million tokens, for calls whose prompt is longer than `above` tokens."""

    input: float
    output: float
    cached: float
    cache_written: float
    reasoning: float
    cache_written_long: float
    above: int = -1


@dataclass(frozen=True)
class Tariff:
    tiers: tuple[Rates, ...]  # by rising `above`
    per_call: float = 0.0
    fees: Mapping[str, float] = field(default_factory=dict)  # dollars a thousand, by the name in `Usage.items`
    uplift: float = 1.0  # multiplies the price of tokens

    def of_tokens(self, usage: Usage) -> float | None:
        if usage.input is None or usage.output is None:
            return None
        rates = next(tier for tier in reversed(self.tiers) if usage.input > tier.above)
        cached = min(usage.cached or 0, usage.input)
        written = min(usage.cache_written or 0, usage.input - cached)
        reasoning = min(usage.reasoning or 0, usage.output)
        prompt = (usage.input - cached - written) * rates.input + cached * rates.cached + written * rates.cache_written
        prompt += min(usage.cache_written_long or 0, written) * (rates.cache_written_long - rates.cache_written)
        reply = (usage.output - reasoning) * rates.output + reasoning * rates.reasoning
        return self.per_call + self.uplift * (prompt + reply) / 1e6

    def of_items(self, usage: Usage) -> float | None:
        if not usage.items.keys() <= self.fees.keys():
            return None
        return sum(self.fees[name] * count for name, count in usage.items.items()) / 1000

    def most(self, tokens_in: int, tokens_out: int) -> float:
        dearest = max(
            tokens_in * max(tier.input, tier.cached, tier.cache_written) + tokens_out * max(tier.output, tier.reasoning)
            for tier in self.tiers
            if tokens_in > tier.above
        )
        return self.per_call + self.uplift * dearest / 1e6


def long_write(price_in: float, written: float) -> float:
    """Where OpenAI charges for a cache write, one for 12 hours costs twice as much."""
    return 2 * written if written > price_in else written
