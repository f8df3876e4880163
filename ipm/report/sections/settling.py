"""How many tasks would settle the steps that are still open."""

from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Section
from ipm.text import listed, plural


def section(summary: Summary) -> Section | None:
    needs: dict[int, list[str]] = {}
    for step in summary["steps"]:
        if need := step["to_settle"]:
            needs.setdefault(need["tasks"], []).append("+".join(step["adds"] or [step["to"]]))
    if not needs:
        return None
    (fewest, first), *rest = sorted(needs.items())
    others = "".join(f"; {tasks:,} for {listed(names)}" for tasks, names in rest)
    return Section(
        "settling", details=[f"About {plural(fewest, wording.unit(summary))} would settle {listed(first)}{others}."]
    )
