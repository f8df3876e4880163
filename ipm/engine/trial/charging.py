"""What a set of calls cost."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from msgspec.structs import replace

from ipm.core.messages import Usage
from ipm.core.trace import Trace
from ipm.experiment.settings import Settings
from ipm.models.meters.prices import PriceList
from ipm.store.records import CacheRates, CallRecord, Cost, ToolRecord

N = TypeVar("N", int, float)


def charge(records: Sequence[CallRecord | ToolRecord], settings: Settings, critical_path: float | None = None) -> Cost:
    """Every call counts in full, at list prices, whether or not another rung shared it."""
    calls = [record for record in records if isinstance(record, CallRecord)]
    usages = [call.reply.usage for call in calls]
    tokens_in, tokens_out = _total(usage.input for usage in usages), _total(usage.output for usage in usages)
    seconds = _total(record.seconds for record in records)
    flops = None
    one_model = all(call.model == settings.model for call in calls)
    if settings.parameters and one_model and tokens_in is not None and tokens_out is not None:
        flops = 2 * settings.parameters * (tokens_in + tokens_out)
    runs_own_tools = any(call.request.wire and call.reply.tool_calls for call in calls)  # which ipm does not see
    return Cost(
        calls=len(calls),
        tool_calls=None if runs_own_tools else len(records) - len(calls),
        tokens_in=tokens_in,
        tokens_out=tokens_out,
        tokens_cached=_total(usage.cached for usage in usages),
        tokens_reasoning=_total(usage.reasoning for usage in usages),
        seconds=None if seconds is None else round(seconds if critical_path is None else critical_path, 6),
        usd=_total(call.list_usd for call in calls),
        joules=_total(call.joules for call in calls),
        flops=flops,
    )


def priced(call: CallRecord, prices: PriceList | None) -> CallRecord:
    """The call with its dollars, on the tier that its reply names."""
    if prices is None:
        return replace(call, list_usd=None, spent_usd=None, cache_rates=None)
    usage, tier = call.reply.usage, call.reply.service_tier
    prices = prices.on_tier(tier)
    spent = 0.0 if call.reused else prices.spent(usage, tier)
    return replace(call, list_usd=prices.listed(usage), spent_usd=spent, cache_rates=cache_rates(prices, usage))


def cache_rates(prices: PriceList | None, usage: Usage) -> CacheRates | None:
    """A call keeps these, since a published price may have changed by the time that its run is read."""
    if prices is None or not (tokens := usage.input) or (usage.cached is None and usage.cache_written is None):
        return None
    now = datetime.now(UTC)
    cold, read, written, long = (
        prices.spent(replace(usage, cached=cached, cache_written=written, cache_written_long=long), when=now)
        for cached, written, long in ((0, 0, 0), (tokens, 0, 0), (0, tokens, 0), (0, tokens, tokens))
    )
    if (listed := prices.listed(usage)) is None or cold is None or read is None or written is None or long is None:
        return None
    scale = 1e6 / tokens * (listed / cold if cold else 1)  # as in the list price, the hour gives no discount
    return round((read - cold) * scale, 8), round((written - cold) * scale, 8), round((long - cold) * scale, 8)


def wasted(records: Iterable[CallRecord | ToolRecord], trace: Trace) -> list[CallRecord | ToolRecord]:
    """The calls that made drafts which were not submitted."""
    dropped = {(draft.role, draft.sample) for draft in trace.drafts if draft.fate != "selected"}
    return [record for record in records if (record.role, record.sample) in dropped]


def _total(values: Iterable[N | None]) -> N | None:
    total: N = 0
    for value in values:
        if value is None:
            return None
        total += value
    return total
