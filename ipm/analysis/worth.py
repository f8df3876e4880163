"""A part's verdict, which joins what it does for the scores with what it costs."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from ipm.statistics.fixed import Estimate
from ipm.statistics.gains import TestedGain

Ratios = dict[str, Estimate | None]  # by axis


class Worth(TypedDict):
    verdict: Literal["pays", "safe_to_remove", "hurts", "cant_tell"]
    removed_from: str  # the rung that the figures below take it out of
    most: float | None  # the most that the run's metric could lose without it
    saving: Estimate | None  # the share of that rung's cost; negative where the part saves money
    axis: str | None


def worth(
    gain: Sequence[TestedGain],
    removal: Sequence[TestedGain],
    ratios: Ratios,
    axis: str | None,
    rung: str,
    margin: float,
) -> Worth:
    """`gain` is the part's credit, and `removal` is `rung` less the same without it. Each starts with the metric."""
    ratio, delta = ratios[axis] if axis else None, removal[0]["widest"]
    saving = ratio and Estimate(mean=1 - 1 / ratio["mean"], low=1 - 1 / ratio["low"], high=1 - 1 / ratio["high"])
    found = Worth(
        verdict="cant_tell", removed_from=rung, most=delta["high"] if delta else None, saving=saving, axis=axis
    )
    bounds = [change["widest"] for change in removal if change["p"] is not None]  # an exploratory one has no p
    are_known = len(bounds) == len(removal)
    is_needless = are_known and all(each and each["high"] <= margin for each in bounds)
    is_harmless = are_known and all(each and each["low"] >= -margin for each in bounds)
    verdicts = [change["verdict"] for change in gain]
    helps = "improves" in verdicts and not (is_needless and ratio and ratio["mean"] > 1)
    if verdicts[0] == "worsens" or ("worsens" in verdicts and is_needless):
        found["verdict"] = "hurts"
    elif helps or (is_harmless and ratio and ratio["high"] < 1):
        found["verdict"] = "pays"
    elif is_needless:
        found["verdict"] = "safe_to_remove"
    return found
