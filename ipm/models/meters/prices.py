"""What a call costs in dollars."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache, partial
from typing import Any

from ipm.core.messages import Usage
from ipm.errors import InputError
from ipm.models.providers.endpoints import CLOUD_KEYS, is_cloud, resolve_url
from ipm.text import printable

BATCH = "batch"  # the service tier of a call that went through a batch API
_BATCH_SHARE = 0.5  # of a price that the user gave; both providers halve theirs
_PRICED_PARAMS = ("service_tier", "speed")
_SELLERS = {"gemini": "google"}  # as genai-prices names them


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
class PriceList:
    tiers: tuple[Rates, ...]  # by rising `above`
    per_call: float = 0.0
    billed: Callable[[str | None, datetime], "PriceList"] | None = field(
        default=None, compare=False
    )  # by tier and time
    context_tokens: int | None = None  # where the price list gives it

    def listed(self, usage: Usage) -> float | None:
        """The price with no discount for a cache or for the hour, so that the order of calls favours no rung."""
        return self._priced(Usage(usage.input, usage.output, reasoning=usage.reasoning))

    def spent(self, usage: Usage, tier: str | None = None, when: datetime | None = None) -> float | None:
        """`tier` is the service tier that the reply names, which may not be the one that was asked for."""
        if self.billed is None:
            usd = self._priced(usage)
            return usd and usd * (_BATCH_SHARE if tier == BATCH else 1)
        return self.billed(tier, (when or datetime.now(UTC)).replace(second=0, microsecond=0))._priced(usage)

    @cached_property
    def batch_share(self) -> float:
        """What a batched call costs, as a share of the list price."""
        usage = Usage(1000, 1000)
        return (self.spent(usage, BATCH) or 0) / (self.listed(usage) or 1)

    def _priced(self, usage: Usage) -> float | None:
        if usage.input is None or usage.output is None:
            return None
        rates = next(tier for tier in reversed(self.tiers) if usage.input > tier.above)
        cached = min(usage.cached or 0, usage.input)
        written = min(usage.cache_written or 0, usage.input - cached)
        reasoning = min(usage.reasoning or 0, usage.output)
        prompt = (usage.input - cached - written) * rates.input + cached * rates.cached + written * rates.cache_written
        prompt += min(usage.cache_written_long or 0, written) * (rates.cache_written_long - rates.cache_written)
        reply = (usage.output - reasoning) * rates.output + reasoning * rates.reasoning
        return self.per_call + (prompt + reply) / 1e6

    def most(self, tokens_in: int, tokens_out: int) -> float:
        """No call of up to this many tokens costs more, on the tier asked for and with the usual cache."""
        dearest = max(
            tokens_in * max(tier.input, tier.cached, tier.cache_written) + tokens_out * max(tier.output, tier.reasoning)
            for tier in self.tiers
            if tokens_in > tier.above
        )
        return self.per_call + dearest / 1e6


def price_list(
    model: str, override: str | None, base_url: str | None, params: Mapping[str, Any] | None = None
) -> PriceList | None:
    """`override` is `--price`. A published price is that of the server called, never of a namesake elsewhere."""
    if override is not None:
        return _given(override, anthropic=model.startswith("anthropic/"))
    provider, _, name = model.partition("/")
    if provider not in CLOUD_KEYS:
        return None
    url = resolve_url(provider, base_url)
    if not url.startswith("https:"):
        return None
    context = {key: str(value) for key, value in (params or {}).items() if key in _PRICED_PARAMS}
    return _published(name, _SELLERS.get(provider, provider) if is_cloud(provider, url) else None, url, context)


def _given(text: str, anthropic: bool) -> PriceList:
    try:
        figures = [float(part.strip().removeprefix("$")) for part in text.split(",")]
    except ValueError:
        figures = []
    if len(figures) not in (2, 3, 4) or not all(math.isfinite(figure) and figure >= 0 for figure in figures):
        raise InputError(
            f"the price {printable(text)} is not IN,OUT[,CACHED[,WRITTEN]] in dollars a million tokens; "
            "write it like 0.15,0.60"
        )
    price_in, price_out, cached = (*figures, figures[0])[:3]
    written = figures[3] if len(figures) == 4 else price_in * (1.25 if anthropic else 1)
    long = 2 * price_in if anthropic else _long_write(price_in, written)
    return PriceList((Rates(price_in, price_out, cached, written, price_out, long),))


def _long_write(price_in: float, written: float) -> float:
    """Where OpenAI charges for a cache write, one for 12 hours costs twice as much."""
    return 2 * written if written > price_in else written


def _published(name: str, provider: str | None, url: str, context: dict[str, str]) -> PriceList | None:
    from genai_prices.data_snapshot import get_snapshot

    try:
        seller, model = get_snapshot().find_provider_model(name, None, provider, None if provider else url)
    except LookupError:
        return None
    if provider is None and not _is_host_of(seller.api_pattern, url):
        return None
    midnight = datetime.now(UTC).replace(hour=0, minute=0)
    day = [model.get_prices(midnight + timedelta(hours=hour), context) for hour in range(24)]
    if any(prices.input_mtok is None or prices.output_mtok is None for prices in day):
        return None
    dearest = max(map(_read, day), key=lambda prices: prices.most(1000, 1000))
    return replace(dearest, billed=lru_cache(16)(partial(_billed, model, context)), context_tokens=model.context_window)


def _billed(model: Any, asked: dict[str, str], tier: str | None, when: datetime) -> PriceList:
    context = asked | ({"service_tier": tier} if tier else {}) | ({"processing": "batch"} if tier == BATCH else {})
    return _read(model.get_prices(when, context))


def _read(prices: Any) -> PriceList:
    columns = (
        prices.input_mtok,
        prices.output_mtok,
        prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok,
        prices.input_mtok if prices.cache_write_mtok is None else prices.cache_write_mtok,
        prices.output_mtok if prices.output_reasoning_mtok is None else prices.output_reasoning_mtok,
        prices.cache_write_1h_mtok or 0,
    )
    starts = sorted({-1, *(tier.start for price in columns for tier in getattr(price, "tiers", ()))})
    tiers = []
    for start in starts:
        price_in, price_out, cached, written, reasoning, long = (_rate(price, start) for price in columns)
        long = long or _long_write(price_in, written)
        tiers.append(Rates(price_in, price_out, cached, written, reasoning, long, above=start))
    return PriceList(tuple(tiers), _rate(prices.requests_kcount or 0, -1) / 1000)


def _is_host_of(pattern: str, url: str) -> bool:
    """genai-prices matches only a URL's start, so `api.openai.com.example.org` would pass for OpenAI."""
    found = re.match(pattern, url)
    return found is not None and not (found[0][-1].isalnum() and re.match(r"[\w.-]", url[found.end() :]))


def _rate(price: Any, above: int) -> float:
    if not hasattr(price, "tiers"):
        return float(price)
    return float(next((tier.price for tier in reversed(price.tiers) if tier.start <= above), price.base))
