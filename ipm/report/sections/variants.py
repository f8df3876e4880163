"""Which wording wins, and whether a better prompt buys as much as the scaffold."""

from collections.abc import Callable, Iterator

from ipm.analysis.cheapest import BestVariant
from ipm.analysis.results import Results
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Block, Folded, Section, Table
from ipm.report.charts import COLOURS
from ipm.report.choosing import advice, frontier_chart, pairs_of
from ipm.report.numbers import bracketed, count, point, span
from ipm.report.tables import Column, contrasts, tabulate
from ipm.text import plural


def section(summary: Summary) -> Section | None:
    if len(summary["variants"]) < 2 or not summary["tasks"]:
        return None
    bare, *above = summary["ladder"]
    blocks: list[Block] = [_scores(summary), _contrasts(summary, [bare])]
    if above:
        blocks.append(Folded("On the other rungs", [_contrasts(summary, above)]))
    base, best = next(iter(summary["variants"])), summary["best_variant"]
    gain, ladders = summary["variants"][base]["gain"], dict.fromkeys(summary["variants"], summary["ladder"])
    return Section(
        "variants",
        "Which wording wins",
        blocks,
        findings=[" ".join(_recommended(summary, best)), _lead(summary, best)] if best else [],
        picture=frontier_chart(best, "variant", summary["metric"], ladders) if best and len(ladders) <= COLOURS else [],
        brief=[] if above else [_contrasts(summary, [bare])],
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
    def on(rung: str) -> Callable[[Results], str]:
        return lambda part: point(part["rungs"][rung][summary["metric"]])

    def at_best(part: Results) -> str:
        best = part["rungs"][last]["best_attempt"]
        return point(best["quality"] if best else None)

    last = summary["ladder"][-1]
    columns: list[Column[Results]] = [
        ("tasks", lambda part: count(part["tasks"])),
        *((wording.named(summary, rung), on(rung)) for rung in summary["ladder"]),
        (f"{wording.named(summary, last)} pass@{summary['method']['attempts']}", at_best),
        ("gain", lambda part: bracketed(part["gain"], signed=True)),
    ]
    return tabulate("Variants", "variant", summary["variants"], columns)


def _contrasts(summary: Summary, rungs: list[str]) -> Table:
    """A variant in a set is shown against that set's first, and any other against the run's first."""
    found = {(c["rung"], c["to"]): c for c in summary["variant_contrasts"] if c["rung"] in rungs}
    rows = [
        (c["to"], c["from"].removeprefix(f"{c['set']}/"), wording.named(summary, c["rung"]), c) for c in found.values()
    ]
    note = "Paired by task. p is adjusted within one set of variants, on one rung."
    return contrasts("Variants compared", "variant", rows, note)
