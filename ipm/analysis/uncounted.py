"""Calls whose tokens the server did not count, as of a filtered prompt.

A few must not hide a whole rung's cost, so each is taken at the mean of that rung's counted calls.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from ipm.analysis.billing.charges import Charges
from ipm.analysis.spending import known
from ipm.analysis.trial import Trial, TrialKey
from ipm.engine.trial.charging import charge
from ipm.store.records import Cost
from ipm.store.run import RunStore
from ipm.store.units import Recorded, Units

_AXES = ("tokens_in", "tokens_out", "usd", "list_usd", "flops")
_MOST_UNCOUNTED = 0.5  # of a rung's calls; beyond it the cost stays unknown


def completed_costs(
    store: RunStore,
    trials: Mapping[TrialKey, Trial],
    units: Units,
    charges: Charges,
) -> Iterator[tuple[TrialKey, Cost]]:
    """A cost for each trial that lacks one only because of such calls."""
    counted: defaultdict[str, dict[TrialKey, Cost]] = defaultdict(dict)
    for key, trial in trials.items():
        if trial.cost.calls:
            counted[key[1]][key] = trial.cost
            if trial.cost.tokens is None:
                listed = math.fsum(charges.list_usd[at] for at in trial.charges if not math.isnan(charges.tokens[at]))
                part = replace(_counted_part(store, units.read(key[0]), key[1]), usd=known(listed))
                counted[key[1]][key] = charges.alone(part, trial.charges)
    for parts in counted.values():
        calls = sum(part.calls or 0 for part in parts.values())
        if calls < (1 - _MOST_UNCOUNTED) * sum(trials[key].cost.calls or 0 for key in parts):
            continue
        figures = {axis: [getattr(part, axis) for part in parts.values() if part.calls] for axis in _AXES}
        means = {axis: math.fsum(values) / calls for axis, values in figures.items() if None not in values}
        for key, part in parts.items():
            cost = trials[key].cost
            if lacking := (cost.calls or 0) - (part.calls or 0):
                whole = {axis: (getattr(part, axis) or 0) + lacking * mean for axis, mean in means.items()}
                yield key, replace(cost, **whole)


def _counted_part(store: RunStore, recorded: Recorded, rung: str) -> Cost:
    calls = (call for call in recorded.calls if call.key in recorded.trials[rung].record.calls)
    counted = [call for call in calls if None not in (call.reply.usage.input, call.reply.usage.output)]
    return charge(counted, store.info.settings)
