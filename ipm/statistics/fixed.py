"""Intervals, tests and verdicts. Each takes one value a task (or group), and none uses random numbers."""

import math
from collections.abc import Sequence
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

Values = NDArray[np.float64]
Verdict = Literal["improves", "worsens", "negligible", "suggestive", "inconclusive", "unmeasured"]

ALPHA = 0.05
_FLIP_GRID = 60  # halves to sixths of a point are whole numbers on this grid
_COST_PAD = 3


class Estimate(TypedDict):
    mean: float
    low: float
    high: float


class Change(TypedDict):
    delta: Estimate | None
    p: float | None  # adjusted for the family it was tested in
    verdict: Verdict | None  # None where a part's switch failed


def padded_t(values: Values, low: float, high: float) -> Estimate | None:
    """The plain mean, with a t interval taken after one value is added at each end of the range."""
    if not len(values):
        return None
    centre, error, freedom = _padded(values, low, high)
    half = _quantile(freedom) * error
    return {"mean": mean(values), "low": max(low, centre - half), "high": min(high, centre + half)}


def mean(values: Values) -> float:
    return math.fsum(values.tolist()) / len(values)


def score(values: Values) -> Estimate | None:
    return padded_t(values, 0.0, 1.0)


def difference(values: Values) -> Estimate | None:
    return padded_t(values, -1.0, 1.0)


def survival_ratio(bare: Values, scaffolded: Values) -> Estimate | None:
    """Padded Fieller. None where the denominator's interval reaches 0."""
    if not scaffolded.any():
        return None
    x, y = np.append(bare, (0, 1)), np.append(scaffolded, (1, 0))
    spread = np.cov(x, y) * _quantile(len(x) - 1) ** 2 / len(x)
    a = y.mean() ** 2 - spread[1, 1]
    b = x.mean() * y.mean() - spread[0, 1]
    c = x.mean() ** 2 - spread[0, 0]
    if a <= 0:
        return None
    q = b + math.sqrt(max(0.0, b * b - a * c))
    return {"mean": mean(bare) / mean(scaffolded), "low": max(0.0, float(c / q)), "high": float(q / a)}


def cost_multiplier(bare: Values, scaffolded: Values) -> Estimate | None:
    """An approximate interval on the log scale. None where a cost is unknown or a mean is 0."""
    if not (bare.sum() > 0 and scaffolded.sum() > 0):
        return None
    ratio = mean(scaffolded) / mean(bare)
    _, error, freedom = _padded(scaffolded / mean(scaffolded) - bare / mean(bare), -_COST_PAD, _COST_PAD)
    factor = math.exp(_quantile(freedom) * error)
    return {"mean": ratio, "low": ratio / factor, "high": ratio * factor}


def p_t(differences: Values, bound: float = 1.0) -> float:
    centre, error, freedom = _padded(differences, -bound, bound)
    return 2 * float(stdtr(freedom, -abs(centre) / error))


def p_flip(differences: Values) -> float:
    """The share of all sign patterns whose sum is at least as far from 0 as the observed one."""
    steps = np.rint(differences * _FLIP_GRID).astype(np.int64)
    steps = steps[steps != 0]
    if steps.sum() == 0:
        return 1.0
    steps //= np.gcd.reduce(np.abs(steps))
    lighter_side = int(min(steps[steps > 0].sum(), -steps[steps < 0].sum()))
    sizes, counts = np.unique(np.abs(steps), return_counts=True)
    return min(1.0, 2 * _subset_sum_at_most(lighter_side, sizes, counts))


def _subset_sum_at_most(limit: int, sizes: NDArray[np.int64], counts: NDArray[np.int64]) -> float:
    """The chance that items, each taken on a fair toss, add up to at most `limit`, which is under half their total.

    The convolution is done by Fourier transform, as 100,000 items are too many to do directly. A transform loses
    tails below 1e-16, so the tosses are first biased to centre the sum on `limit`, and the bias is then divided out.
    """
    if limit == 0:
        return math.ldexp(1.0, -int(counts.sum()))
    low, high = 0.0, math.log(2 * (sizes @ counts))
    for _ in range(40):
        tilt = (low + high) / 2
        odds = np.exp(-tilt * sizes)
        taken = odds / (1 + odds)
        low, high = (tilt, high) if (sizes * counts) @ taken > limit else (low, tilt)
    reach = math.ceil(5 * math.sqrt(sizes**2 @ counts))  # by Hoeffding's bound, under 1e-21 lies further out
    length = 2 * reach
    angles = np.arange(reach + 1) * (-2j * math.pi / length)
    spectrum = np.ones(reach + 1, dtype=complex)
    for size, count, chance in zip(sizes, counts, taken, strict=True):
        live = np.abs(spectrum) > 1e-30
        spectrum[live] *= (1 - chance + chance * np.exp(angles[live] * size)) ** count
    below = np.arange(min(limit, reach) + 1)
    tail = np.fft.irfft(spectrum, length)[(limit - below) % length] @ np.exp(-tilt * below)
    return float(tail * math.exp(counts @ np.log((1 + odds) / 2) + tilt * limit))


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def changes(family: Sequence[Values], bounds: Sequence[float] | None = None) -> list[Change]:
    """Test several paired differences together. Each lies within its bound of 0, which by default is 1."""
    bounded = list(zip(family, bounds or [1.0] * len(family), strict=True))
    adjusted = iter(holm([max(p_flip(values), p_t(values, bound)) for values, bound in bounded if len(values)]))
    results: list[Change] = []
    for values, bound in bounded:
        delta = padded_t(values, -bound, bound)
        if delta is None:
            results.append({"delta": None, "p": None, "verdict": "unmeasured"})
        else:
            p = next(adjusted)
            results.append({"delta": delta, "p": p, "verdict": _verdict(delta, p)})
    return results


def _verdict(delta: Estimate, p: float) -> Verdict:
    if p < ALPHA:
        return "improves" if delta["mean"] > 0 else "worsens"
    return unconfirmed(delta)


def with_margin(change: Change, margin: float) -> Change:
    delta = change["delta"]
    if change["verdict"] == "inconclusive" and delta and -margin <= delta["low"] <= 0 <= delta["high"] <= margin:
        return {**change, "verdict": "negligible"}
    return change


def unconfirmed(delta: Estimate) -> Verdict:
    return "suggestive" if delta["low"] > 0 or delta["high"] < 0 else "inconclusive"


def _padded(values: Values, low: float, high: float) -> tuple[float, float, int]:
    """The padded list's mean, standard error and degrees of freedom."""
    padded = np.append(values, (low, high))
    return float(padded.mean()), float(padded.std(ddof=1)) / math.sqrt(len(padded)), len(padded) - 1


def _quantile(freedom: int) -> float:
    return float(stdtrit(freedom, 1 - ALPHA / 2))
