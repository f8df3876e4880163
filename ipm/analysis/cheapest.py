"""The cheapest of several arms that will do."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from ipm.analysis.arms import Arm, Costs, average
from ipm.analysis.panel import Panel
from ipm.analysis.results import Cheapest, Choice, RungFigures, Step
from ipm.statistics.fixed import Estimate, score
from ipm.statistics.gains import Gain, TestedGain

K = TypeVar("K")

DIGITS = 12  # of a score; beyond them lies the rounding of sums


def cost_axis(rungs: Mapping[str, RungFigures]) -> str | None:
    """What "cheaper" means in this run."""
    return known_axis(rung["cost"] for rung in rungs.values())


def known_axis(costs: Iterable[Costs]) -> str | None:
    """Dollars where every cost has them, else tokens, else calls."""
    every = list(costs)
    for axis in ("usd", "tokens", "calls"):
        values = [cost[axis] for cost in every]
        if None not in values and any(values):
            return axis
    return None


def top_scorers(scores: Mapping[K, Estimate | None]) -> list[K]:
    """Those that share the highest score."""
    means = {name: round(estimate["mean"], DIGITS) for name, estimate in scores.items() if estimate}
    highest = max(means.values(), default=None)
    return [name for name, mean in means.items() if mean == highest]


def cheapest_rung(panel: Panel, axis: str | None, steps: Sequence[Step], metric: str, margin: float) -> Cheapest | None:
    info = panel.ledger.info
    if axis is None or len(info.rungs) < 2 or not panel.measured.tasks or info.settings.design:
        return None
    # Some went on after the stopping rule had dropped another rung, and so know more.
    longer = sorted((step for step in steps if step["tasks"] > panel.measured.tasks), key=lambda step: step["tasks"])
    gains = [(info.names.index(step["from"]), info.names.index(step["to"]), step) for step in longer]
    rung, choice = choose(info.names, [Arm(panel, at) for at in range(len(info.rungs))], axis, metric, margin, gains)
    return {"rung": rung, "axis": axis, **choice}


def choose(
    names: Sequence[K],
    arms: Sequence[Arm],
    axis: str,
    metric: str,
    margin: float,
    longer: Sequence[tuple[int, int, TestedGain]] = (),
) -> tuple[K | None, Choice[K]]:
    """The cheapest arm whose interval rules out losing more than `margin` against the best one, on every score.

    It is None if that is the best one itself, and a cheaper one may do too. `longer` holds gains from one arm to
    another on more tasks than the arms have, which overrule those. The longest comes last.
    """
    every, cost = range(len(arms)), [average(arm.costs(axis)) or 0.0 for arm in arms]
    beaten = {lower for lower, _, gain in longer if gain["verdict"] == "improves"}
    beaten |= {upper for _, upper, gain in longer if gain["verdict"] == "worsens"}
    standing = [at for at in every if at not in beaten] or every
    tied = sorted(top_scorers({at: score(arms[at].scores(metric)) for at in standing}), key=cost.__getitem__)

    def on_further(at: int, over: int) -> list[Estimate]:
        both = (name for name in arms[at].panel.ledger.score_names if name in arms[over].panel.ledger.score_names)
        return [found for name in both if (found := arms[at].gain(arms[over], name).interval())]

    # Among arms that tie for best, the others are compared with the one whose further scores are best, or the dearest.
    best = max(reversed(tied), key=lambda at: round(sum(each["mean"] for each in on_further(at, tied[0])), DIGITS))
    further = {at: on_further(at, best) for at in every if at != best}
    tied = [at for at in tied if all(round(each["mean"], DIGITS) >= 0 for each in further.get(at, ()))]
    tied = [at for at in tied if not _may_hide_a_loss(arms[at].gain(arms[best], metric), margin)]
    against = {at: arms[at].gain(arms[best], metric).interval() for at in further}
    for lower, upper, gain in longer:
        if (rise := gain["widest"]) and lower == best:
            against[upper] = rise
        elif rise and upper == best:
            against[lower] = Estimate(mean=-rise["mean"], low=-rise["high"], high=-rise["low"])
    changes = {at: [delta, *further[at]] for at, delta in against.items() if delta}
    close = [at for at, own in changes.items() if all(each["low"] >= -margin for each in own)]
    chosen = min([*close, best], key=cost.__getitem__)
    possible = [at for at, own in changes.items() if all(each["high"] >= -margin for each in own)]
    undecided = sorted((at for at in possible if cost[at] < cost[chosen]), key=cost.__getitem__)
    return None if chosen == best and undecided else names[chosen], {
        "use": names[min(tied[0], chosen, key=cost.__getitem__)],
        "best": names[best],
        "tied": [names[at] for at in tied],
        "delta": against.get(chosen),
        "undecided": [names[at] for at in undecided],
    }


def _may_hide_a_loss(gain: Gain, margin: float) -> bool:
    """Whether a tie would be a loss of over the margin, if its unsure marks went the other way."""
    return gain.has_unsure and any(len(values) and values.mean() < -margin for values in gain.extremes)
