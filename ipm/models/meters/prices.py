"""What a call costs in dollars. If anything that it was billed for has no price, its cost is None."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from typing import Any

from ipm.core.messages import Usage
from ipm.errors import InputError
from ipm.models.meters.published import BATCH as BATCH
from ipm.models.meters.published import FAST, REGIONAL, SELLERS, Published, find_published
from ipm.models.meters.rates import Rates, Tariff, long_write
from ipm.models.providers.endpoints import resolve_url
from ipm.models.wire import as_text
from ipm.text import printable

_BATCH_SHARE = 0.5  # of a price that the user gave; both providers halve theirs
_UPLIFTS = {None: 1.0, "us": REGIONAL}  # by `Usage.region`


@dataclass(frozen=True)
class PriceList:
    usual: Tariff  # on the tier and at the speed that the run asks for
    published: Published | None = field(default=None, compare=False)  # None where the user gave the price
    tier: str | None = None
    speed: str | None = None
    beside: Callable[[str], "PriceList | None"] = field(default=lambda _: None, compare=False)  # the seller's others

    @property
    def context_tokens(self) -> int | None:
        return self.published.model.context_window if self.published else None

    def listed(self, usage: Usage) -> float | None:
        """The price with no discount for a cache or for the hour, so that the order of calls favours no rung."""
        return self._priced(usage, self.tier, None)

    def spent(self, usage: Usage, tier: str | None = None, when: datetime | None = None) -> float | None:
        """`tier` is the service tier that the reply names, which may not be the one that was asked for."""
        return self._priced(usage, tier or self.tier, when or datetime.now(UTC))

    def on_tier(self, tier: str | None) -> "PriceList":
        """For a call whose reply names this tier. A batch is only a way to run the experiment, so it is no tier."""
        return replace(self, tier=tier) if self.published and tier not in (None, BATCH, self.tier) else self

    @cached_property
    def batch_share(self) -> float:
        """What a batched call costs, as a share of the list price."""
        usage = Usage(1000, 1000)
        return (self.spent(usage, BATCH) or 0) / (self.listed(usage) or 1)

    def most(self, tokens_in: int, tokens_out: int) -> float:
        """No call of up to this many tokens costs more, on the tier asked for and with the usual cache."""
        return self.usual.most(tokens_in, tokens_out)

    def _priced(self, usage: Usage, tier: str | None, when: datetime | None) -> float | None:
        """With no time, the list price."""
        tariff, factor = self._terms(usage, tier, when)
        own = _less_advice(usage) if usage.advice else usage
        own = own if when else Usage(own.input, own.output, reasoning=own.reasoning)
        if not tariff or (tokens := tariff.of_tokens(own)) is None or (fees := tariff.of_items(usage)) is None:
            return None
        usd = tokens * factor + fees
        for model, advice in usage.advice.items():
            advisor = self.beside(model)
            if not advisor or (more := advisor._priced(advice, tier, when)) is None:
                return None
            usd += more
        return usd

    def _terms(self, usage: Usage, tier: str | None, when: datetime | None) -> tuple[Tariff | None, float]:
        """The tariff, and what multiplies its price for the tokens."""
        if (factor := _UPLIFTS.get(usage.region)) is None:
            return None, 0.0
        if self.published:
            return self.published.at(tier, usage.speed or self.speed, when), factor
        if usage.speed == FAST and FAST not in self.usual.fees:
            return None, 0.0
        factor *= self.usual.fees[FAST] if usage.speed == FAST else 1
        return self.usual, factor * (_BATCH_SHARE if tier == BATCH else 1)


def price_list(
    model: str, override: str | None, base_url: str | None, params: Mapping[str, Any] | None = None
) -> PriceList | None:
    """`override` is `--price`."""
    provider, _, name = model.partition("/")
    if override is not None:
        return PriceList(_given(override, anthropic=provider in ("anthropic", "bedrock", "vertex")))
    if provider not in SELLERS or not (url := resolve_url(provider, base_url)).startswith("https:"):
        return None
    tier, speed = (as_text((params or {}).get(key)) for key in ("service_tier", "speed"))
    return _published(provider, url, name, tier, speed)


def beyond_tokens(usage: Usage, tier: str | None) -> list[str]:
    """The names of what else a call was billed for."""
    terms = [FAST if usage.speed == FAST else None, usage.region and f"the region {usage.region}"]
    return [*usage.items, *usage.advice, *filter(None, terms)] or [f"the tier {tier}"]


def _published(
    provider: str, url: str, name: str, tier: str | None = None, speed: str | None = None
) -> PriceList | None:
    published = find_published(provider, name, url)
    usual = published.at(tier, speed, None) if published else None
    return PriceList(usual, published, tier, speed, cache(partial(_published, provider, url))) if usual else None


def _given(text: str, anthropic: bool) -> Tariff:
    parts = [part.strip().rpartition("=") for part in text.split(",")]
    try:
        named = [(name.strip(), float(figure.strip().removeprefix("$"))) for name, _, figure in parts]
    except ValueError:
        named = []
    figures = [figure for name, figure in named if not name]
    if len(figures) not in (2, 3, 4) or not all(math.isfinite(figure) and figure >= 0 for _, figure in named):
        raise InputError(
            f"the price {printable(text)} is not IN,OUT[,CACHED[,WRITTEN]] in dollars a million tokens; "
            "write it like 0.15,0.60"
        )
    price_in, price_out, cached = (*figures, figures[0])[:3]
    written = figures[3] if len(figures) == 4 else price_in * (1.25 if anthropic else 1)
    long = 2 * price_in if anthropic else long_write(price_in, written)
    fees = {name: figure for name, figure in named if name}
    return Tariff((Rates(price_in, price_out, cached, written, price_out, long),), fees=fees)


def _less_advice(usage: Usage) -> Usage:
    columns = zip(usage.counts, *(advice.counts for advice in usage.advice.values()), strict=True)
    own: list[Any] = [total and max(0, total - sum(filter(None, parts))) for total, *parts in columns]
    return Usage(*own)
