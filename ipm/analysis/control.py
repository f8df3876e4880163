"""The top rung against a plain vote that costs the same."""

from ipm.analysis.ladder import control_pair
from ipm.analysis.panel import Panel
from ipm.analysis.results import Results
from ipm.analysis.steps import known_axis, tested
from ipm.statistics.fixed import Change


class Control(Change):
    """`delta` is the top rung less the control."""

    samples: int
    tasks: int
    rung: str  # the top one
    axis: str | None
    cost_ratio: float | None  # the control's cost over the top rung's


def control(panel: Panel, results: Results) -> Control | None:
    """None where there can be no vote, or where its size has not been found yet."""
    info = panel.ledger.info
    pair, samples = control_pair(info), info.settings.control_samples
    if pair is None or samples is None:
        return None
    [step] = tested(panel, results["metric"], [pair], results["margin"])
    vote, top = (results["rungs"][step[end]]["cost"] for end in ("from", "to"))
    axis = known_axis([vote, top])
    spent, matched = (top[axis], vote[axis]) if axis else (None, None)
    return Control(
        samples=samples,
        tasks=step["tasks"],
        rung=step["to"],
        axis=axis,
        cost_ratio=matched / spent if spent and matched is not None else None,
        delta=step["delta"],
        p=step["p"],
        verdict=step["verdict"],
    )
