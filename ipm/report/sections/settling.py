"""How many tasks would settle the steps that are still open, and what that would cost."""

from ipm.analysis.cheapest import known_axis
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Section
from ipm.text import listed, plural


def section(summary: Summary) -> Section | None:
    needs: dict[int, list[str]] = {}
    for step in summary["steps"]:
        if need := step["to_settle"]:
            needs.setdefault(need["tasks"], []).append("+".join(step["adds"] or [wording.named(summary, step["to"])]))
    if not needs:
        return None
    (fewest, first), *rest = sorted(needs.items())
    others = "".join(f"; {tasks:,} for {listed(names)}" for tasks, names in rest)
    sentence = f"About {plural(fewest, wording.unit(summary))} would settle {listed(first)}{others}."
    if not (more := summary.get("extension")):
        return Section("settling", details=[sentence])
    axis = known_axis([more["cost"]])
    price = f", for about {wording.cost(more['cost'][axis], axis)} more" if axis else ""
    command = wording.command(summary, f"To settle {listed(first, 2)}{price}", "extend", f" --limit {more['limit']}")
    return Section("settling", details=[sentence], commands=[command])
