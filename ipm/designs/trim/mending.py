"""Where tasks need parts: make every cut, and where a task then fails, find the part that mends it.

Parts are put back from the cheapest up. So the trials are cheap, and of two parts that stand in for each other, the
cheaper is the one that is found.
"""

import math
from collections.abc import Collection, Iterator

import numpy as np
from scipy.special import expit

from ipm.designs.trim.needs import Needs
from ipm.designs.trim.table import Flags, TrialTable, places
from ipm.designs.trim.trials import WHOLE, Cuts, Wanted, part_of
from ipm.statistics.fixed import Values

_SURE, _LIKELY = math.log(50), math.log(2)  # the evidence at which a cut is blamed, in passing and at the end
_BEFOREHAND = math.log(1 / 3)  # the odds that a cut breaks tasks
_SINGLED_OUT, _KNOWN = 0.7, 0.93  # one task's chance of needing a part: to blame the cut, and to probe it no more
_WORTH_PROBES, _WORTH_TWO = 0.1, 0.8  # the chance that a task has a need which is not yet blamed
_SEEMS_HOPELESS, _WORTH_A_RETRY = 0.6, 0.4  # the rate at which a task would pass with every part
_AT_ONCE, _NEW_TASKS, _MOST_PROBES, _MOST_WHOLES, _CLEARING_PASSES = 4, 16, 20, 3, 7
_SHUFFLE = 0.03  # of the cost. Parts this close in price change places in a second probe, which tells them apart


class Mending:
    def __init__(
        self,
        table: TrialTable,
        allowed: Collection[str],
        blamed: Collection[str],
        margin: float,
        dice: np.random.Generator,
    ) -> None:
        self._table, self._dice, self._lean = table, dice, table.flags(leanest(allowed, blamed))
        self._allowed, self._blamed, self._passed = allowed, set(blamed), _would_do(table, margin)
        self._passes, self._failures = table.by_task(self._passed), table.by_task(~self._passed)
        self._wholes = table.by_task(table.is_whole)
        self.needs = Needs(table, self._passed, table.flags(blamed), dice)

    def sure_culprit(self) -> str | None:
        """Tasks that fail for one cut make its neighbours look guilty too, so some task must single it out."""
        return self._likeliest(self._lean & (self.needs.chances.max(axis=0) > _SINGLED_OUT), _SURE)

    def likely_culprit(self) -> str | None:
        """Keeping an idle part costs little, and dropping a needed one loses the whole claim."""
        return self._likeliest(self._lean, _LIKELY)

    def riskiest(self, allowance: float) -> list[str]:
        """The unblamed cuts to leave out, so that the rest are expected to lose no more than that."""
        risks = expit(self.needs.evidence + _BEFOREHAND) * self.needs.losses * self._lean
        order = np.argsort(risks, kind="stable")
        return [self._table.cuts[cut] for cut in order[risks[order].cumsum() > allowance].tolist()]

    def next_trials(self) -> list[Wanted]:
        """Nothing once every task has been tried, and what still fails is noise or cannot be traced."""
        table, needs = self._table, self.needs
        has_blamed = ~table.made[:, ~self._lean].any(axis=1)
        is_tried = table.by_task(table.made[:, self._lean].all(axis=1) & (self._passed | has_blamed)) > 0
        has_probes_left = table.by_task(has_blamed & ~table.is_whole) < _MOST_PROBES
        probed = list(self._probes(is_tried & has_probes_left & (self._passes > 0)))
        may_pass = ((needs.rates > _WORTH_A_RETRY) | (self._wholes == 0)) & ((self._passes > 0) | (self._failures == 0))
        untried = sorted(places(~is_tried & may_pass), key=lambda task: self._failures[task] > 0)
        new = untried[:_NEW_TASKS] if len({task for _, task in probed}) < _AT_ONCE else []
        wanted = [*((WHOLE, task) for task in self._perhaps_hopeless()), *probed]
        return [(cuts, table.tasks[task]) for cuts, task in wanted + [(table.named(self._lean), task) for task in new]]

    def retrial(self, cut: str, latest: int) -> list[Wanted] | None:
        """Make a blamed cut alone, on the tasks that speak most against it. None once that has cleared it.

        Only so many of the `latest` trials are retrials.
        """
        table, column = self._table, self._table.cuts.index(cut)
        chances, cuts = self.needs.chances[:, column], leanest(self._allowed, self._blamed - {cut})
        since = len(table.trials) - latest
        made, passed = table.made[since:], self._passed[since:]
        failures = (made[:, column] & ~passed).sum()
        latest_passes = ((made == table.flags(cuts)).all(axis=1) & passed).sum()
        # The earlier ones may have had a stand-in that is now cleared, so they are never enough.
        passes = min((made[:, column] & passed).sum(), latest_passes + _CLEARING_PASSES - 2)
        if cut not in cuts or failures > 1 or (failures > passes and chances.max() > _KNOWN):
            return []
        if passes >= _CLEARING_PASSES + 3 * failures:
            return None
        witnesses = np.argsort(-chances * self.needs.lean_rates**2)  # a task that fails anyway would show nothing
        return [(cuts, table.tasks[task]) for task in witnesses[: 2 if passes else 1].tolist()]

    def _likeliest(self, suspects: Flags, least: float) -> str | None:
        evidence = np.where(suspects, self.needs.evidence, -np.inf)
        return self._table.cuts[int(evidence.argmax())] if evidence.max() >= least else None

    def _perhaps_hopeless(self) -> list[int]:
        """Failing tasks that the whole agent has not run, or passed by what may have been luck."""
        needs, has_failed_whole = self.needs, self._table.by_task(self._table.is_whole & ~self._passed) > 0
        seems_so = (needs.rates < _SEEMS_HOPELESS) & (needs.lean_rates < 0.5) & (self._failures > 1)
        never_passed = (self._failures > 0) & (self._passes == 0)
        return places((seems_so | never_passed) & ~has_failed_whole & (self._wholes < _MOST_WHOLES))

    def _probes(self, tasks: Flags) -> Iterator[tuple[Cuts, int]]:
        """For the tasks that are nearest to naming one part, trials that are about as likely to pass as to fail."""
        needs = self.needs
        chances = needs.chances * self._lean * needs.rates[:, None] + 1e-9
        gains, best, total = np.maximum(needs.rates - needs.lean_rates, 1e-9), chances.max(axis=1), chances.sum(axis=1)
        missing = np.maximum(1, total / gains)  # how many parts the task lacks, if any
        is_known = (best > _KNOWN * needs.rates) & (missing < 1.3)
        promise = (best / total + 0.3) * gains / missing**2
        for task in sorted(places(tasks & (gains > _WORTH_PROBES) & ~is_known), key=lambda t: -promise[t])[:_AT_ONCE]:
            suspicion = chances[task] * (1 + 3 * (chances.sum(axis=0) - chances[task]))  # other tasks' suspects first
            mended = np.clip((0.5 - needs.lean_rates[task]) / gains[task], 0, 0.9)
            for tilt, shuffle in ((0.55, 0), (1.45, _SHUFFLE)) if gains[task] > _WORTH_TWO else ((1, 0),):
                yield self._dearest(suspicion / suspicion.sum(), 1 - mended ** (tilt / missing[task]), shuffle), task

    def _dearest(self, suspicion: Values, share: float, shuffle: float) -> Cuts:
        """The cuts that save most, until they hold about that share of the suspicion."""
        (saving, error), made = self._table.savings, self._lean.copy()
        for cut in np.argsort(-saving - (error + shuffle) * self._dice.normal(size=len(saving))):
            made[cut] &= suspicion[cut] * self._dice.random() <= share
            share -= suspicion[cut] * made[cut]
        return self._table.named(made)


def leanest(cuts: Collection[str], blamed: Collection[str]) -> Cuts:
    """For each part, the first of its cuts that is not blamed."""
    return frozenset({part_of(cut): cut for cut in reversed(list(cuts)) if cut not in blamed}.values())


def tasks_broken(table: TrialTable, blamed: Collection[str], margin: float) -> dict[str, int]:
    """By blamed cut, the tasks that passed only without it, and failed where no other could be at fault."""
    passed = _scores_as_well(table, margin)
    is_cleared = table.by_task(table.made & passed[:, None]) > 0
    suspects = table.made & table.flags(blamed) & ~is_cleared[table.task]
    alone = suspects & (~passed & (suspects.sum(axis=1) == 1))[:, None]
    counts = ((table.by_task(alone) > 0) & (table.by_task(passed) > 0)[:, None]).sum(axis=0)
    return {cut: int(counts[table.cuts.index(cut)]) for cut in blamed}


def _would_do(table: TrialTable, margin: float) -> Flags:
    """A trial that runs away with the bill, or that hedges where the whole agent does not, is traced like a failure."""
    is_unsure = np.array([bool(trial.unsure) for trial in table.trials])
    may_hedge = table.by_task(is_unsure & table.is_whole) > 0
    is_odd = (table.costs > table.most_costs) | (is_unsure & ~may_hedge[table.task])
    return np.asarray(_scores_as_well(table, margin) & (table.is_whole | ~is_odd))


def _scores_as_well(table: TrialTable, margin: float) -> Flags:
    """A task that the whole agent has not run, or got nowhere with, passes only with full marks."""
    bar = table.task_means(table.is_whole)
    bar[~(bar > 0).any(axis=1)] = 1
    return np.asarray(~(table.scores < bar[table.task] - margin).any(axis=1))
