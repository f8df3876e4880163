"""Marks that could go either way: how many each rung has, which they are, and what hangs on them."""

from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Block, Command, Folded, Section, Table, Text
from ipm.report.numbers import bracketed, count
from ipm.report.sections.contrasts import by_kind
from ipm.text import plural


def section(summary: Summary) -> Section | None:
    counts = {name: rung["unsure"] for name, rung in summary["rungs"].items() if rung["unsure"]}
    if not counts:
        return None
    blocks: list[Block] = [
        Text("These replies have no clear answer, or words that may change it. Each is scored by its best reading."),
        Table("", ["rung", "unsure"], [[name, count(trials)] for name, trials in counts.items()]),
    ]
    if listed := summary["unsure"]:
        rows = [[each["rung"], each["task"], each["text"] or "", f"{each['quality']:.2g}"] for each in listed]
        title = "The replies" if len(rows) == sum(counts.values()) else "Each rung's first replies"
        blocks.append(Folded(title, [Table("", ["rung", "task", "reply", "marked"], rows, labels=3)]))
    replies = plural(sum(counts.values()), "reply", "replies")
    hanging = [name for found in by_kind(summary).values() for name, each in found.items() if each["hangs_on_unsure"]]
    hanging += [f"{each['from']} to {each['to']}" for each in summary["variant_contrasts"] if each["hangs_on_unsure"]]
    if (best := summary["best_variant"]) and best["lead"]["hangs_on_unsure"]:
        hanging.append(f"{best['lead']['over']} to {best['variant']}")
    if not hanging:
        widest = summary["overall"] and summary["overall"]["widest"]
        reach = f" The overall gain is then {bracketed(widest)}." if widest else ""
        return Section("unsure", "Unsure marks", blocks, details=[f"{replies} could be marked either way.{reach}"])
    finding = (
        f"Careful: the verdict on {wording.together(list(dict.fromkeys(hanging)))} hangs on {replies} that could be "
        "marked either way, so it is not confirmed."
    )
    judge = Command("To have a judge mark just those", f"ipm score {wording.run_name(summary)} --judge PROVIDER/NAME")
    return Section("unsure", "Unsure marks", blocks, findings=[finding], commands=[judge])
