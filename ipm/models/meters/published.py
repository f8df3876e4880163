"""A seller's published prices, as the genai-prices package has them."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from ipm.models.meters.rates import Rates, Tariff, long_write
from ipm.models.providers.endpoints import is_cloud
from ipm.models.providers.generations import is_gpt_from

BATCH = "batch"  # the service tier of a call that went through a batch API
FAST = "fast"
REGIONAL = 1.1  # what OpenAI and Anthropic multiply a recent model's rates by, to keep a call in one region

# Azure is absent: a deployment's name tells neither its model nor its terms.
SELLERS = {"openai": "openai", "anthropic": "anthropic", "gemini": "google", "bedrock": "aws", "vertex": "google"}
_PRICED_APART = ("flex", "priority", "scale", FAST)
_FEES = {"web_search": "web_searches_kcount", "file_search": "storage_searches_kcount"}


@dataclass(frozen=True, eq=False)
class Published:
    model: Any
    uplift: float

    def at(self, tier: str | None, speed: str | None, when: datetime | None) -> Tariff | None:
        """With no time, the dearest hour's. None where the list lacks a tier or a speed that has its own price."""
        return _tariff(self, tier, speed, when and when.replace(second=0, microsecond=0))


def find_published(provider: str, name: str, url: str) -> Published | None:
    """The price is that of the server called, never of a namesake elsewhere."""
    from genai_prices.data_snapshot import get_snapshot

    known = SELLERS[provider] if is_cloud(provider, url) else None
    if provider == "vertex" and urlsplit(url).hostname != "aiplatform.googleapis.com":
        return None  # the list has only the global rates
    try:
        seller, model = get_snapshot().find_provider_model(name, None, known, None if known else url)
    except LookupError:
        return None
    if not (known or _is_host_of(seller.api_pattern, url)):
        return None
    is_regional = known == "openai" and urlsplit(url).hostname != "api.openai.com" and is_gpt_from(name, 5, 4)
    return Published(model, REGIONAL if is_regional else 1.0)


@lru_cache(64)
def _tariff(published: Published, tier: str | None, speed: str | None, when: datetime | None) -> Tariff | None:
    if when is None:
        midnight = datetime.now(UTC).replace(hour=0, minute=0)
        day = [_tariff.__wrapped__(published, tier, speed, midnight + timedelta(hours=hour)) for hour in range(24)]
        return None if None in day else max(filter(None, day), key=lambda tariff: tariff.most(1000, 1000))

    def under(**terms: str | None) -> Tariff | None:
        return _read(published.model.get_prices(when, {key: value for key, value in terms.items() if value}), published)

    if (tier in _PRICED_APART and under(service_tier=tier) == under()) or (
        speed == FAST and under(speed=speed) == under()
    ):
        return None
    return under(service_tier=tier, speed=speed, processing=BATCH if tier == BATCH else None)


def _read(prices: Any, published: Published) -> Tariff | None:
    output = prices.output_mtok if prices.output_mtok is not None or "embed" not in published.model.id else 0
    if prices.input_mtok is None or output is None:
        return None
    columns = (
        prices.input_mtok,
        output,
        prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok,
        prices.input_mtok if prices.cache_write_mtok is None else prices.cache_write_mtok,
        output if prices.output_reasoning_mtok is None else prices.output_reasoning_mtok,
        prices.cache_write_1h_mtok or 0,
    )
    starts = sorted({-1, *(tier.start for price in columns for tier in getattr(price, "tiers", ()))})
    tiers = []
    for start in starts:
        price_in, price_out, cached, written, reasoning, long = (_rate(price, start) for price in columns)
        long = long or long_write(price_in, written)
        tiers.append(Rates(price_in, price_out, cached, written, reasoning, long, above=start))
    fees = {name: _rate(fee, -1) for name, key in _FEES.items() if (fee := getattr(prices, key)) is not None}
    return Tariff(tuple(tiers), _rate(prices.requests_kcount or 0, -1) / 1000, fees, published.uplift)


def _is_host_of(pattern: str, url: str) -> bool:
    """genai-prices matches only a URL's start, so `api.openai.com.example.org` would pass for OpenAI."""
    found = re.match(pattern, url)
    return found is not None and not (found[0][-1].isalnum() and re.match(r"[\w.-]", url[found.end() :]))


def _rate(price: Any, above: int) -> float:
    if not hasattr(price, "tiers"):
        return float(price)
    return float(next((tier.price for tier in reversed(price.tiers) if tier.start <= above), price.base))
