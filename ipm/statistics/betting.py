"""The betting interval for a mean difference. It holds at every look at once, so a run may stop or grow on it.

Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting" (2024), with eight fixed bets.
"""

import math

import numpy as np

from ipm.statistics.fixed import ALPHA, Change, Estimate, Values, Verdict, mean

_BETS = 0.9 / 2 ** (np.arange(8)[:, None] / 2)
_HALVINGS = 40
_FOUR_IN_FIVE, _NINE_IN_TEN = 0.8416, 1.2816  # quantiles of the normal distribution
_MOST_TASKS = 1e8
_WORSE = 0.05
_ONE_SIDED = math.log(1 / ALPHA)


class _Evidence:
    """The evidence that differences between -1 and 1 give against a claim that their mean is at most some value."""

    def __init__(self, values: Values, counts: Values) -> None:
        self._values, self._counts = values, counts

    def against(self, claimed: float) -> float:
        """The log of the mean wealth. It falls as `claimed` rises."""
        return math.inf if claimed <= -1 else float(_log_mean(self._winnings(claimed) @ self._counts))

    def bound(self, needed: float) -> float:
        low, high = -1.0, 1.0
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if self.against(middle) >= needed else (low, middle)
        return low

    def foreseen(self, claimed: float, totals: Values, quantile: float) -> Values:
        """The evidence that most studies would reach at each total, if the new tasks were like these."""
        if claimed <= -1:
            return np.full(len(totals), math.inf)
        winnings, have = self._winnings(claimed), self._counts.sum()
        rate = winnings @ self._counts / have
        spread = np.sqrt((winnings - rate[:, None]) ** 2 @ self._counts / have)
        return _log_mean(np.outer(rate, totals) - quantile * np.outer(spread, np.sqrt(np.maximum(totals - have, 0))))

    def _winnings(self, claimed: float) -> Values:
        return np.log1p(_BETS * (self._values - claimed) / (1 + claimed))


def interval(differences: Values, alpha: float = ALPHA) -> Estimate | None:
    if not len(differences):
        return None
    low, high = (side.bound(_needed(alpha)) for side in _sides(differences))
    return {"mean": mean(differences), "low": low, "high": -high}


def verdict(differences: Values, alpha: float, margin: float) -> Verdict:
    """Anything but `inconclusive` is settled."""
    rise, fall = _sides(differences)
    if max(rise.against(0), fall.against(0)) >= _needed(alpha):
        return "improves" if rise.against(0) > fall.against(0) else "worsens"
    return "negligible" if min(rise.against(-margin), fall.against(-margin)) >= _needed(alpha) else "inconclusive"


def change(differences: Values, comparisons: int, margin: float, bound: float = 1.0) -> Change:
    """Test one of several comparisons, which share the error equally. The differences lie within ±`bound`."""
    scaled, alpha = differences / bound, ALPHA / comparisons
    if (found := interval(scaled, alpha)) is None:
        return {"delta": None, "p": None, "verdict": "unmeasured"}
    evidence = max(side.against(0) for side in _sides(scaled))
    return {
        "delta": {"mean": found["mean"] * bound, "low": found["low"] * bound, "high": found["high"] * bound},
        "p": min(1.0, 2 * comparisons * math.exp(-max(evidence, 0))),
        "verdict": verdict(scaled, alpha, margin / bound),
    }


def tasks_to_settle(differences: Values, comparisons: int, margin: float) -> int | None:
    """The total number of tasks that would settle the comparison in four studies of five.

    None if no number within reach would.
    """
    have, needed = len(differences), _needed(ALPHA / comparisons)
    totals = np.unique(np.ceil(np.geomspace(have + 1, _MOST_TASKS, 1500)))
    sides = _sides(differences)
    differs = np.max([side.foreseen(0, totals, _FOUR_IN_FIVE) for side in sides], axis=0)
    within = np.min([side.foreseen(-margin, totals, _NINE_IN_TEN) for side in sides], axis=0)  # either end may fail
    enough = totals[np.maximum(differs, within) >= needed]
    return int(enough[0]) if len(enough) else None


def rules_out_loss(differences: Values, margin: float) -> bool:
    """The one-sided test that the mean is above -`margin`."""
    return _sides(differences)[0].against(-margin) >= _ONE_SIDED


def most_loss(differences: Values) -> float:
    """The smallest loss that the one-sided test rules out."""
    return -_sides(differences)[0].bound(_ONE_SIDED)


def pairs_to_rule_out(differences: Values, margin: float) -> int | None:
    """How many differences in all would rule out that loss in four studies of five. None if none within reach."""
    totals = np.unique(np.ceil(np.geomspace(len(differences) + 1, _MOST_TASKS, 1500)))
    enough = totals[_sides(differences)[0].foreseen(-margin, totals, _FOUR_IN_FIVE) >= _ONE_SIDED]
    return int(enough[0]) if len(enough) else None


def smallest_detectable_gain(tasks: int) -> float | None:
    """With scores of 0 or 1, where one task in twenty gets worse. None where so few tasks would confirm no gain."""
    for gain in np.arange(1, 901) / 1000:
        typical = _Evidence(np.array([1.0, -1.0, 0.0]), np.array([gain + _WORSE, _WORSE, 1 - gain - 2 * _WORSE]))
        if typical.foreseen(0, np.array([float(tasks)]), _FOUR_IN_FIVE)[0] >= _needed(ALPHA):
            return float(gain)
    return None


def _sides(differences: Values) -> tuple[_Evidence, _Evidence]:
    values, counts = np.unique(differences, return_counts=True)
    return _Evidence(values, counts.astype(float)), _Evidence(-values, counts.astype(float))


def _needed(alpha: float) -> float:
    return math.log(2 / alpha)


def _log_mean(logs: Values) -> Values:
    return np.asarray(np.logaddexp.reduce(logs, axis=0) - math.log(len(logs)))
