"""The same calls at another price. The journal is left as it is; its records are changed as they are read."""

import math

from msgspec.structs import replace

from ipm.engine.trial.charging import cache_rates
from ipm.experiment.settings import VERIFIER_ROLES, Settings
from ipm.models.meters.prices import price_list
from ipm.store.records import BilledRecord, CallRecord, JournalRecord, TrialRecord


class Repricer:
    """A verifier model keeps its own price."""

    def __init__(self, settings: Settings, price: str) -> None:
        prices = price_list(settings.model, price, None)
        assert prices
        self._settings, self._prices = settings, prices
        self._listed: dict[int, float] = {}  # by the hash of a call's key; NaN where unknown

    def __call__(self, record: JournalRecord) -> JournalRecord:
        if isinstance(record, CallRecord):
            record = self.call(record)
            self._listed[hash(record.key)] = math.nan if record.list_usd is None else record.list_usd
        elif isinstance(record, BilledRecord) and record.model == self._settings.model:
            return replace(record, spent_usd=self._prices.spent(record.usage), held_usd=None)
        elif isinstance(record, TrialRecord) and record.cost.calls is not None:
            usd = math.fsum(self._listed.get(hash(key), 0) for key in record.calls)  # a tool's call costs nothing
            return replace(record, cost=replace(record.cost, usd=None if math.isnan(usd) else usd))
        return record

    def call(self, call: CallRecord) -> CallRecord:
        checked_apart = self._settings.verifier_model is not None and call.role in VERIFIER_ROLES
        if call.model != self._settings.model or checked_apart:
            return call
        prices, usage = self._prices, call.reply.usage
        spent = 0.0 if call.reused else prices.spent(usage, call.reply.service_tier)
        return replace(call, list_usd=prices.listed(usage), spent_usd=spent, cache_rates=cache_rates(prices, usage))
