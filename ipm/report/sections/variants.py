"""Which wording wins, and whether a better prompt buys as much as the scaffold."""

from collections.abc import Iterator

from ipm.analysis.frontier import BestVariant
from ipm.analysis.results import Results
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Block, Folded, Section, Table
from ipm.report.charts import COLOURS
from ipm.report.choosing import advice, frontier_chart, pairs_of
from ipm.report.numbers import bracketed, count, point, span
from ipm.report.tables import Cells, change_cells, tabulate
from ipm.text import plural


def section(summary: Summary) -> Section | None:
    if len(summary["variants"]) < 2 or not summary["tasks"]:
        return None
    bare, *above = summary["ladder"]
    blocks: list[Block] = [_scores(summary), _contrasts(summary, bare)]
    if above:
        blocks.append(Folded("On the other rungs", [_contrasts(summary, rung) for rung in above]))
    base, best = next(iter(summary["variants"])), summary["best_variant"]
    gain, ladders = summary["variants"][base]["gain"], dict.fromkeys(summary["variants"], summary["ladder"])
    return Section(
        "variants",
        "Which wording wins",
        blocks,
        findings=[" ".join(_recommended(summary, best)), _lead(summary, best)] if best else [],
        picture=frontier_chart(best, "variant", summary["metric"], ladders) if best and len(ladders) <= COLOURS else [],
        brief=[] if above else [_contrasts(summary, bare)],
        details=[f"For comparison, the ladder changes {base}'s score by {point(gain)} ({span(gain)})."] if gain else [],
        caveats=[] if best else ["No task has a score in every wording, so none is recommended."],
    )


def _recommended(summary: Summary, best: BestVariant) -> Iterator[str]:
    options = pairs_of(best, "variant", lambda variant, rung: f"{wording.as_a_noun(rung)} with {variant}")
    is_firm = min(best["tasks"], summary["groups"]) >= wording.FEW_TASKS
    yield from advice(options, best["match"], best["axis"], summary, is_firm)
    if best["tasks"] < summary["tasks"]:
        yield f"That is on the {plural(best['tasks'], 'task')} with every wording."


def _lead(summary: Summary, best: BestVariant) -> str:
    lead, start = best["lead"], f"On {wording.named(summary, best['rung'])}, {best['variant']}"
    figures = bracketed(lead["delta"], signed=True)
    if lead["verdict"] == "improves":
        return f"{start} beats every other wording, and the nearest, {lead['over']}, by {figures}."
    return f"{start} is not shown to beat {lead['over']}: {figures}."


def _scores(summary: Summary) -> Table:
    last = summary["ladder"][-1]

    def cells(part: Results) -> Cells:
        best = part["rungs"][last]["best_attempt"]
        return {
            "tasks": count(part["tasks"]),
            **{
                wording.named(summary, rung): point(part["rungs"][rung][summary["metric"]])
                for rung in summary["ladder"]
            },
            f"{wording.named(summary, last)} pass@{summary['method']['attempts']}": point(best and best["quality"]),
            "gain": bracketed(part["gain"], signed=True),
        }

    return tabulate("Variants", "variant", {name: cells(part) for name, part in summary["variants"].items()})


def _contrasts(summary: Summary, rung: str) -> Table:
    """A variant in a set is shown against that set's first, and any other against the run's first."""
    rows = {
        each["to"]: {"against": each["from"].removeprefix(f"{each['set']}/"), **change_cells(each)}
        for each in summary["variant_contrasts"]
        if each["rung"] == rung
    }
    note = "Paired by task. p is adjusted within one set of variants."
    return tabulate(f"Variants compared, on {wording.named(summary, rung)}", "variant", rows, note)
