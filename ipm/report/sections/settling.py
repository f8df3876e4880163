"""How many tasks would settle the steps that are still open, and what that would cost."""

import shlex

from ipm.analysis.cheapest import known_axis
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Command, Section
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
    sentence = f"About {plural(fewest, wording.unit(summary))} would settle {listed(first)}{others}."
    if not (more := summary.get("extension")):
        return Section("settling", details=[sentence])
    axis = known_axis([more["cost"]])
    price = f", for about {wording.cost(more['cost'][axis], axis)} more" if axis else ""
    command = f"ipm extend {wording.run_name(summary)} --limit {more['limit']}"
    if scorer := summary.get("scorer"):  # these run only where a command names them
        command += f" --scorer {shlex.quote(scorer.rpartition(' (')[0])}"
    elif judge := summary.get("judge"):
        command += f" --judge {shlex.quote(judge['model'])}"
    for name, scorer in summary.get("further_scorers", {}).items():
        command += " --scorer " + shlex.quote(f"{name}={scorer.partition(' (')[0]}")
    return Section("settling", details=[sentence], commands=[Command(f"To settle {listed(first, 2)}{price}", command)])
