"""The gate of `ipm compare`: what later runs must meet, against the first."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ipm.analysis.comparison import Compared, ComparedScore, Comparison, Gate, GateCheck, cells_of
from ipm.errors import InputError

_ROUNDING = 1e-9
_MAIN = "quality"

Limits = float | Mapping[str, float] | None  # for the main score, or by the names of scores


@dataclass(frozen=True)
class Requirements:
    fail_on_regression: bool = False
    max_loss: Limits = None
    min_quality: Limits = None
    max_cost_ratio: float | None = None
    max_p95: float | None = None

    def __post_init__(self) -> None:
        for flag, limits in (("--max-loss", self.max_loss), ("--min-quality", self.min_quality)):
            for share in (share for share in _by_name(limits).values() if not 0 <= share <= 1):
                raise InputError(f"{flag} is {share:g}; give a share between 0 and 1, such as 0.05 for five points")
        if self.max_cost_ratio is not None and not 0 < self.max_cost_ratio < math.inf:
            raise InputError(f"--max-cost-ratio is {self.max_cost_ratio:g}; give a ratio above 0, such as 1.2")
        if self.max_p95 is not None and not 0 < self.max_p95 < math.inf:
            raise InputError(f"--max-p95 is {self.max_p95:g}; give a number of seconds above 0, such as 30")


def gate(comparison: Comparison, wanted: Requirements) -> Gate | None:
    """None where nothing is required."""
    if wanted == Requirements():
        return None
    checks = [
        GateCheck(name="compared", passed=False, message=f"{run['name']} could not be wholly compared: {reason}.")
        for run in comparison["runs"]
        for reason in run["uncompared"]
    ]
    if len({run["synthetic"] for run in comparison["runs"]}) > 1:  # as where a job lost its --model
        checks.append(GateCheck(name="compared", passed=False, message="A script's scores can't stand for a model's."))
    checks += _checks(comparison, wanted)
    if not all(check["passed"] for check in checks):
        return Gate(status="failed", checks=checks)
    unfinished = any(run["status"] == "incomplete" for run in comparison["runs"])
    return Gate(status="incomplete" if unfinished else "passed", checks=checks)


def main_comparisons(comparison: Comparison) -> list[Compared]:
    return list({found["to"]: found for found in comparison["comparisons"]}.values())


def ratio_axis(comparison: Comparison, found: Compared) -> str | None:
    """Dollars where both sides have them, else tokens, else calls. None where that would hide a cost."""
    is_one_model = len({run["model"] for run in comparison["runs"] if run["name"] in (found["from"], found["to"])}) == 1
    for axis in ("usd", "tokens", "calls"):
        if found["cost_ratio"][axis]:
            return axis
        is_one_sided = any(cell["cost"][axis] for cell in cells_of(comparison, found))
        if is_one_sided and not (axis == "usd" and is_one_model):
            return None
    return None


def _checks(comparison: Comparison, wanted: Requirements) -> Iterator[GateCheck]:
    """One check for each requirement. Its message names the comparison that does worst."""
    every = comparison["comparisons"]

    def where(found: Compared) -> str:
        run, rung = found["to"], found["to_rung"]
        return run if run.endswith(f":{rung}") else f"{run}'s {cells_of(comparison, found)[1]['short_name']}"

    def on(name: str, among: list[Compared]) -> list[tuple[Compared | ComparedScore, str]]:
        if name == _MAIN:
            return [(found, where(found)) for found in among]
        if not all(name in found["scores"] for found in among):
            raise InputError(f"not every run has a score named {name}; check the name, or add it with `ipm score`")
        return [(found["scores"][name], f"{where(found)} (for {name})") for found in among]

    if wanted.fail_on_regression:
        worse = [
            place
            for found in every
            for name in (_MAIN, *found["scores"])
            for change, place in on(name, [found])
            if change["regression"]
        ]
        message = f"The score fell on {', '.join(worse)}, as it is marked." if worse else "No interval shows a fall."
        yield GateCheck(name="fail_on_regression", passed=not worse, message=message)
    for name, most in _by_name(wanted.max_loss).items():
        change, place = min(on(name, every), key=lambda pair: pair[0]["widest"]["low"] if pair[0]["widest"] else -1)
        loss, seen = (-change["widest"]["low"], -change["widest"]["mean"]) if change["widest"] else (1.0, 1.0)
        hint = " The loss seen is smaller, so more tasks may pass." if seen < most < loss else ""
        if change["as_marked"] and -change["as_marked"]["low"] <= most < loss:
            hint = " That allows for marks that are open. `ipm score RUN --judge PROVIDER/NAME` settles unsure ones."
        fit = f"The data fit a loss of up to {loss:.3f} on {place}" if loss > 0 else "The data rule out any loss"
        yield GateCheck(name="max_loss", passed=loss <= most, message=f"{fit}; {most:g} is allowed.{hint}")
    for name, least in _by_name(wanted.min_quality).items():
        score, place = min(
            (change["own_score"] or 0, place) for change, place in on(name, main_comparisons(comparison))
        )
        message = f"{place} is shown to score {score:.3f} on all its tasks, with any unsure or missing mark as 0"
        message += f"; {least:g} is required."
        yield GateCheck(name="min_quality", passed=score >= least - _ROUNDING, message=message)
    if wanted.max_cost_ratio is not None:
        judged = every if wanted.max_cost_ratio >= 1 else _dearest(comparison)
        ratio, axis, found = max((_ratio(comparison, each) for each in judged), key=lambda item: item[0])
        message = (
            f"{where(found)} costs {ratio:.3g} times as much in {'dollars' if axis == 'usd' else axis}; "
            f"{wanted.max_cost_ratio:g} is allowed."
            if axis
            else f"The cost of {where(found)} can't be compared: on one side it is unknown or 0. "
            "Both need a --price, and a server that counts tokens."
        )
        yield GateCheck(name="max_cost_ratio", passed=ratio <= wanted.max_cost_ratio + _ROUNDING, message=message)
    if wanted.max_p95 is not None:
        seconds, found = max(((_p95(comparison, c), c) for c in main_comparisons(comparison)), key=lambda pair: pair[0])
        message = (
            f"95% of the trials of {where(found)} end within {seconds:.3g} s; {wanted.max_p95:g} is allowed."
            if seconds < math.inf
            else f"The real time of {where(found)} is unknown, as not every trial made all its own calls. "
            "Run it in one go with --no-share, and without --reuse or --batch."
        )
        yield GateCheck(name="max_p95", passed=seconds <= wanted.max_p95, message=message)


def _by_name(limits: Limits) -> Mapping[str, float]:
    return limits if isinstance(limits, Mapping) else {} if limits is None else {_MAIN: limits}


def _p95(comparison: Comparison, found: Compared) -> float:
    seconds = cells_of(comparison, found)[1]["cost"]["wall_p95"]
    return math.inf if seconds is None else seconds


def _dearest(comparison: Comparison) -> list[Compared]:
    """A saving is asked only of each run's dearest rung, since the bare model costs what it always did."""

    def cost_before(found: Compared) -> float:
        return cells_of(comparison, found)[0]["cost"][ratio_axis(comparison, found) or "calls"] or 0

    return list({found["to"]: found for found in sorted(comparison["comparisons"], key=cost_before)}.values())


def _ratio(comparison: Comparison, found: Compared) -> tuple[float, str | None, Compared]:
    axis = ratio_axis(comparison, found)
    ratio = found["cost_ratio"][axis] if axis else None
    return ratio["mean"] if ratio else math.inf, axis, found
