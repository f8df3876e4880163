"""Whether the top rung beats spending the same on plain sampling."""

from collections.abc import Iterator
from typing import Any

from ipm.analysis.released import VOTES
from ipm.analysis.results import ControlFigures
from ipm.analysis.summary import Summary
from ipm.report import charts, wording
from ipm.report.blocks import Block, Chart, Section, Text
from ipm.report.numbers import AXIS_NAMES, amount, bracketed, point, span
from ipm.report.tables import tabulate

_NAME = "control"
_MATCHED = (0.75, 1 / 0.75)  # cost ratios that are near enough to 1
_VERBS = {"improves": "beats", "worsens": "loses to", "negligible": "does as well as"}
_MOST_POINTS = 8


def section(summary: Summary) -> Section | None:
    if "control" not in summary:
        return None
    if not any(name.startswith(_NAME) for name in summary["rungs"]) and summary["status"] == "complete":
        return Section(_NAME, caveats=["There is no control: answers in free text cannot be put to a vote."])
    found = summary["control"]
    if not (found and found["delta"]):
        return None
    size = "1 sample" if found["samples"] == 1 else f"{found['samples']:,} samples"
    vote, ratio = f"a plain vote among {size}", found["cost_ratio"]
    verb = _VERBS.get(found["verdict"] or "", "is not shown to beat")
    price = f" that costs {ratio:.2f} times as much" if ratio else ""
    top = wording.named(summary, found["rung"])
    finding = f"{top} {verb} {vote}{price}: {point(found['delta'], signed=True)} ({span(found['delta'])})."
    caveats = []
    if ratio and not _MATCHED[0] <= ratio <= _MATCHED[1]:
        side = "the agent" if ratio < 1 else "the control"
        caveats.append(f"The control costs {ratio:.2f} times what {top} does, which favours {side}.")
    how = f"Each sample thinks first, and their number was chosen from costs alone. {wording.vote_kind(summary) or ''}"
    blocks = [Text(finding), Text(how.strip(), quiet=True), *_line(summary, found)]
    return Section(_NAME, "Against plain sampling", blocks, findings=[finding], caveats=caveats)


def _line(summary: Summary, found: ControlFigures) -> Iterator[Block]:
    """Votes among the first few of the same samples, each at its share of the cost."""
    rung, axis, samples = summary["rungs"][found["control"]], found["axis"], found["samples"]
    votes = rung[VOTES]
    if not (votes and votes["vote_at"] and axis):
        return
    sizes = sorted({*range(1, samples, -(-samples // _MOST_POINTS)), samples})
    line: dict[str, dict[str, Any]] = {
        str(size): {
            "label": f"vote of {size}",
            "quality": votes["vote_at"][size - 1],
            "cost": dict.fromkeys(AXIS_NAMES) | {axis: (rung["cost"][axis] or 0) * size / samples},
        }
        for size in sizes
    }
    own = {wording.named(summary, name): summary["rungs"][name] for name in summary["ladder"]}
    note = "A rung earns its cost only above the votes' line. A smaller vote is costed at its share of the samples."
    plots, legend = charts.cost_plots([own, line], "quality"), ["rungs", "votes, by their number of samples"]
    yield Chart("The rungs and the votes", plots, "quality", note, legend=legend, id="control-line")
    rows = {
        vote["label"]: {
            "quality [95% interval]": bracketed(vote["quality"]),
            AXIS_NAMES[axis]: amount(vote["cost"][axis]),
        }
        for vote in line.values()
    }
    yield tabulate("The line to beat", "", rows)
