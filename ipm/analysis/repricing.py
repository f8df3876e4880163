"""The same calls at another price. The journal is left as it is; its records are changed as they are read."""

import math

from msgspec.structs import replace

from ipm.core.messages import Usage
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
            checked_apart = self._settings.verifier_model is not None and record.role in VERIFIER_ROLES
            if record.model == self._settings.model and not checked_apart:
                usage = record.reply.usage
                spent = 0.0 if record.reused else self._prices.spent(usage, record.reply.service_tier)
                record = replace(record, list_usd=self._prices.listed(usage), spent_usd=spent)
            self._listed[hash(record.key)] = math.nan if record.list_usd is None else record.list_usd
        elif isinstance(record, BilledRecord) and record.model == self._settings.model:
            return replace(record, spent_usd=self._prices.spent(record.usage), held_usd=None)
        elif isinstance(record, TrialRecord) and record.cost.calls is not None:
            usd = math.fsum(self._listed.get(hash(key), 0) for key in record.calls)  # a tool's call costs nothing
            waste = record.waste
            return replace(
                record,
                cost=replace(record.cost, usd=None if math.isnan(usd) else usd),
                waste=waste and replace(waste, usd=self._prices.listed(Usage(waste.tokens_in, waste.tokens_out))),
            )
        return record
