"""What finishing a pilot would cost. That is the answer which a pilot is run for."""

from collections.abc import Iterator

from ipm.analysis.forecast import Forecast
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Section
from ipm.report.numbers import amount
from ipm.text import plural


def section(summary: Summary) -> Section | None:
    forecast = summary.get("forecast")
    return Section("forecast", findings=list(_forecast(forecast, "stopping" in summary))) if forecast else None


def _forecast(forecast: Forecast, may_be_less: bool) -> Iterator[str]:
    known = ((axis, forecast[axis]) for axis in ("usd", "tokens", "calls"))
    if found := next(((axis, whole) for axis, whole in known if whole and whole["mean"]), None):
        axis, whole = found
        mean, low, high = (wording.cost(value, axis) for value in (whole["mean"], whole["low"], whole["high"]))
        time = f" and {_duration(seconds['mean'])}" if (seconds := forecast["seconds"]) else ""
        yield (
            f"Forecast from {plural(forecast['tasks'], 'task')}: the whole run takes about {mean} "
            f"({low if axis == 'usd' else amount(whole['low'])} to {high}){time}"
            f"{', less what is reused or settled early' * may_be_less}."
        )
    if judge := forecast.get("judge"):
        axis = next((axis for axis in ("usd", "tokens") if judge[axis]), "calls")
        yield f"The judge takes about {wording.cost(judge[axis] or 0, axis)} on top of that."


def _duration(seconds: float) -> str:
    size, name = (3600, "hour") if seconds >= 7200 else (60, "minute") if seconds >= 120 else (1, "second")
    return plural(max(1, round(seconds / size)), name)
