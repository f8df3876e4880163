"""A paired gain, and its verdict. Every comparison passes through here, so none rests on a mark that is open.

A mark is open if the reader is unsure of it, or if the trial could not be marked because of what it did.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ipm.statistics import betting, fixed
from ipm.statistics.fixed import Change, Estimate, Values

_CONFIRMED = ("improves", "worsens", "negligible")


class Leeway(NamedTuple):
    """How far an open mark could move."""

    reply: Hashable  # one reply to one task would be marked alike wherever it stands
    down: float
    up: float


class TestedGain(Change):
    as_marked: Estimate | None  # `delta`, with the marks as they stand
    widest: Estimate | None  # `delta`, covering both extremes of the open marks. Decisions rest on this
    hangs_on_unsure: bool  # it would be confirmed, but not if its unsure replies were marked the other way


@dataclass(frozen=True)
class Gain:
    values: Values  # one a task, or a group of tasks, by the marks as they stand
    extremes: tuple[Values, ...] = ()  # the same at worst and at best, if any mark is open
    has_unsure: bool = False
    has_unmarked: bool = False
    bound: float = 1.0  # no value lies further from 0
    looked: bool = False  # the number of tasks depended on their scores, so only betting holds

    @property
    def readings(self) -> tuple[Values, ...]:
        return self.values, *self.extremes

    @property
    def as_shown(self) -> "Gain":
        """An unsure mark is a best reading, so a figure keeps it. A trial with no mark could have had any."""
        return self if self.has_unmarked else replace(self, extremes=())

    def interval(self) -> Estimate | None:
        return widened(*map(betting.interval if self.looked else fixed.difference, self.readings))

    def shown_interval(self) -> Estimate | None:
        """The wider one, where the narrower would show a gain or a loss that hangs on unsure marks."""
        shown, widest = self.as_shown.interval(), self.interval()
        return widest if shown and widest and fixed.unconfirmed(shown) != fixed.unconfirmed(widest) else shown

    def is_settled(self, alpha: float, margin: float) -> bool:
        verdicts = {betting.verdict(values, alpha, margin) for values in self.readings}
        return len(verdicts) == 1 and verdicts != {"inconclusive"}


def swing(marks: Iterable[tuple[Hashable, Leeway, float]]) -> tuple[float, float]:
    """The most that a weighted sum could fall and rise, from the task, leeway and weight of each open mark."""
    net: defaultdict[tuple[Hashable, Leeway], float] = defaultdict(float)
    for task, leeway, weight in marks:
        net[task, leeway] += weight
    moves = [(-weight * leeway.down, weight * leeway.up) for (_, leeway), weight in net.items()]
    return sum(map(min, moves)), sum(map(max, moves))


def judge(family: Sequence[Gain], margin: float) -> list[TestedGain]:
    """Test gains that share one chance of error. A verdict stands only if it would at both extremes."""

    def changes(values: list[Values]) -> list[Change]:
        bounds = [gain.bound for gain in family]
        if not any(gain.looked for gain in family):
            return [fixed.with_margin(change, margin) for change in fixed.changes(values, bounds)]
        return [betting.change(each, len(family), margin, bound) for each, bound in zip(values, bounds, strict=True)]

    found = plain = changes([gain.values for gain in family])
    if any(gain.extremes for gain in family):
        worst, best = (
            changes([gain.extremes[end] if gain.extremes else gain.values for gain in family]) for end in (0, 1)
        )
        found = [fixed.with_margin(change, margin) for change in map(_at_every_reading, plain, worst, best)]
    has_unsure = any(gain.has_unsure for gain in family)
    return [
        {
            **(now if gain.has_unmarked or now["verdict"] != was["verdict"] else was),
            "as_marked": was["delta"],
            "widest": now["delta"],
            "hangs_on_unsure": has_unsure and was["verdict"] in _CONFIRMED and now["verdict"] != was["verdict"],
        }
        for gain, was, now in zip(family, plain, found, strict=True)
    ]


def widened(estimate: Estimate | None, *others: Estimate | None) -> Estimate | None:
    """The first estimate, with an interval that covers the others' too."""
    if estimate is None:
        return None
    every = [estimate, *filter(None, others)]
    return Estimate(mean=estimate["mean"], low=min(e["low"] for e in every), high=max(e["high"] for e in every))


def _at_every_reading(plain: Change, worst: Change, best: Change) -> Change:
    every = (plain, worst, best)
    if (delta := widened(*(each["delta"] for each in every))) is None:
        return plain
    verdict = plain["verdict"] if plain["verdict"] == worst["verdict"] == best["verdict"] else fixed.unconfirmed(delta)
    crosses = delta["low"] <= 0 <= delta["high"] and verdict != plain["verdict"]
    return {"delta": delta, "p": 1.0 if crosses else max(each["p"] or 0 for each in every), "verdict": verdict}
