"""What gain a fixed number of tasks can find, with about 80% power."""

import math
from statistics import NormalDist

_ALPHA = 0.05
_POWER = 0.8
_CHURN = 0.1  # the variance from tasks that change either way: one in twenty gets worse


def smallest_detectable_gain(tasks: int, comparisons: int = 1) -> float | None:
    """With scores of 0 or 1. None where so few tasks can confirm no gain at all."""
    if tasks < _fewest(comparisons):
        return None
    factor = _factor(comparisons)
    a, b, c = tasks + factor, factor + 2, _CHURN * factor
    return min(1.0, (b + math.sqrt(b * b + 4 * a * c)) / (2 * a))


def _factor(comparisons: int) -> int:
    """8 for one comparison, and 12 for one of five."""
    z = NormalDist().inv_cdf
    return math.ceil((z(1 - _ALPHA / (2 * comparisons)) + z(_POWER)) ** 2)


def _fewest(comparisons: int) -> int:
    """With fewer tasks, the sign-flip test fails even if every one improves."""
    return math.floor(math.log2(2 * comparisons / _ALPHA)) + 1
