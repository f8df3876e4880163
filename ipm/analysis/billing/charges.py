"""A run's charges: one for each model call that each trial used, priced as if its rung had run alone."""

import math
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

from msgspec.structs import replace

from ipm.analysis.billing.agent_steps import AgentSteps
from ipm.analysis.billing.own_cache import OwnCache
from ipm.analysis.repricing import Repricer
from ipm.engine.trial.charging import cache_rates, wasted
from ipm.models.meters.prices import PriceList, price_list
from ipm.store.records import CacheRates, CallRecord, Cost, JournalRecord, SentRecord, StartRecord
from ipm.store.run import RunStore
from ipm.store.units import Recorded


class Charges:
    """Show it every line of the journal, then every unit, and then settle it. An unknown figure is NaN."""

    def __init__(self, store: RunStore, repriced: Repricer | None = None) -> None:
        self.tokens, self.list_usd, self.cache_usd = array("d"), array("d"), array("d")
        self.steps: list[str] = []  # the names of `step_numbers`
        self.step_numbers = array("q")
        self.step_prompts: dict[str, str] = {}
        self._info, self._repriced = store.info, repriced
        self._calls, self._is_wasted = array("q"), bytearray()
        self._call_count = self._slots = 0
        self._steps, self._cache = AgentSteps(len(store.tasks)), OwnCache(store.info.settings.isolate)
        self._has_cache = False
        self._in_flight: dict[str, int] = {}
        self._call_lines, self._sent_lines = array("q"), array("q")
        # By rung, variant and repeat, where each trial's charges start and end.
        self._passes: defaultdict[tuple[str, str, int], array[int]] = defaultdict(lambda: array("q"))
        self._prices: Callable[[str], PriceList | None] = cache(self._prices_of)
        # Alone, such a rung would send each prompt once, so ipm would not mark it for a cache.
        once = self._info.settings.k == 1
        self._unmarked = {rung.name for rung in self._info.rungs if once and rung.max_calls == 1}

    def see_line(self, line: int, record: JournalRecord) -> None:
        if isinstance(record, StartRecord):
            self._slots = self._slots or record.concurrency
        elif isinstance(record, SentRecord):
            self._in_flight[record.key] = line
        elif isinstance(record, CallRecord):
            self._call_lines.append(line)
            self._sent_lines.append(self._in_flight.pop(record.key, line))
            usage = record.reply.usage
            self._has_cache |= record.list_usd is not None and bool(usage.cached or usage.cache_written)

    def see_unit(self, recorded: Recorded) -> Iterator[tuple[str, range]]:
        """Yields each rung, with the charges of its trial."""
        calls = list(map(self._repriced.call, recorded.calls)) if self._repriced else recorded.calls
        if self._has_cache:
            returned = (recorded.lines[call.key] for call in calls)
            lines = ((self._sent_lines[bisect_left(self._call_lines, line)], line) for line in returned)
            self._cache.add(calls, lines, map(self._rates, calls))
        found = {
            call.key: (number, call, self._steps.number(call))
            for number, call in enumerate(calls, self._call_count)
            if call.role != "preflight"
        }
        self._call_count += len(calls)
        for rung, finished in recorded.trials.items():
            trial, start = finished.record, len(self._calls)
            used = [found[key] for key in trial.calls if key in found]
            unused = {call.key for call in wasted((call for _, call, _ in used), trial.trace)} if trial.waste else ()
            for number, call, step in used:
                usage = call.reply.usage
                self._calls.append(number)
                self._is_wasted.append(call.key in unused)
                self.step_numbers.append(step)
                self.tokens.append(
                    math.nan if usage.input is None or usage.output is None else usage.input + usage.output
                )
                self.list_usd.append(math.nan if call.list_usd is None else call.list_usd)
            self._steps.see_trial(step for *_, step in used)
            if self._has_cache and used:
                self._passes[rung, trial.variant, trial.repeat].extend((start, len(self._calls)))
            yield rung, range(start, len(self._calls))

    def settle(self) -> None:
        self.steps, self.step_prompts = self._steps.settle()
        self.cache_usd = array("d", bytes(8 * len(self._calls)))
        if not self._has_cache:
            return
        self._cache.learn()
        slots = self._slots if len(self._passes) > 1 else 1  # a lone rung has its bill already
        for (rung, *_), ends in self._passes.items():
            trials = list(map(range, ends[::2], ends[1::2]))
            charges, owners = [each for trial in trials for each in trial], [t.start for t in trials for _ in t]
            for index, usd in self._cache.extra_usd([self._calls[charge] for charge in charges], owners, slots):
                if not (rung in self._unmarked and self._cache.rests_on_ipms_marks(self._calls[charges[index]])):
                    self.cache_usd[charges[index]] = usd

    def alone(self, cost: Cost, charges: range) -> Cost:
        """A trial's cost as the journal has it, with its own cache."""
        usd = None if cost.usd is None else cost.usd + math.fsum(self.cache_usd[charges.start : charges.stop])
        return replace(cost, usd=None if usd is None or math.isnan(usd) else usd, list_usd=cost.usd)

    def wasted(self, waste: Cost, charges: range) -> Cost:
        if not (self._has_cache or self._repriced):
            return waste
        usd = math.fsum(self.list_usd[each] + self.cache_usd[each] for each in charges if self._is_wasted[each])
        return replace(waste, usd=None if math.isnan(usd) else usd)

    def warm_usd(self, charges: range) -> float:
        """What a trial's calls would cost if they were made once more, as for a further sample."""
        extra = (self._cache.warm_usd(self._calls[each]) for each in charges if self._has_cache)
        return math.fsum([*self.list_usd[charges.start : charges.stop], *extra])

    def _rates(self, call: CallRecord) -> CacheRates | None:
        if call.cache_rates or call.list_usd is None:
            return call.cache_rates
        prices, usage = self._prices(call.model), call.reply.usage
        is_as_charged = prices and math.isclose(prices.listed(usage) or 0, call.list_usd)
        return cache_rates(prices, usage) if is_as_charged else None

    def _prices_of(self, model: str) -> PriceList | None:
        """For a call that kept no rates."""
        settings, url = self._info.settings, next(iter(self._info.local.servers.get(model, ())), None)
        return price_list(model, settings.given_prices.get(model), url, settings.params)
