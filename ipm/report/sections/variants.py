"""Which wording wins, and whether a better prompt buys as much as the scaffold."""

from collections.abc import Callable, Iterator

from ipm.analysis.best_variant import BestVariant, Pairing
from ipm.analysis.cheapest import cost_axis
from ipm.analysis.results import Results
from ipm.analysis.summary import Summary
from ipm.report import charts, wording
from ipm.report.blocks import Block, Chart, Folded, Section, Table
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
    gain = summary["variants"][base]["gain"]
    return Section(
        "variants",
        "Which wording wins",
        blocks,
        findings=[" ".join(_recommended(summary, best)), _lead(summary, best)] if best else [],
        picture=list(_chart(summary)),
        brief=[] if above else [_contrasts(summary, [bare])],
        details=[f"For comparison, the ladder changes {base}'s score by {point(gain)} ({span(gain)})."] if gain else [],
        caveats=[] if best else ["No task has a score in every wording, so none is recommended."],
    )


def _recommended(summary: Summary, best: BestVariant) -> Iterator[str]:
    def named(pairing: Pairing) -> str:
        return f"{wording.named(summary, pairing['rung'])} with {pairing['variant']}"

    price = f" for {wording.cost_of_trial(best['cost'], best['axis'])}" if best["axis"] else ""
    fewer = f", on the {plural(best['tasks'], 'task')} with every wording" * (best["tasks"] < summary["tasks"])
    advice = wording.advice(bool(best["undecided"]), min(best["tasks"], summary["groups"]), summary["status"])
    yield f"{advice} {wording.as_a_noun(named(best))}: it scores {point(best['score'])}{price}{fewer}."
    if named(best["best"]) != named(best):
        yield f"It is shown to be within {summary['margin']:g} of the best, {named(best['best'])}."
    if best["undecided"]:
        yield wording.undecided(list(map(named, best["undecided"])), summary["margin"], wording.unit(summary))


def _lead(summary: Summary, best: BestVariant) -> str:
    lead, start = best["lead"], f"On {wording.named(summary, best['rung'])}, {best['variant']}"
    if lead["over"] in best["tied"]:
        return f"{start} ties with {wording.together(best['tied'])}."
    figures = bracketed(lead["delta"], signed=True)
    if lead["verdict"] == "improves":
        return f"{start} beats every other wording, and the nearest, {lead['over']}, by {figures}."
    return f"{start} is not shown to beat {lead['over']}: {figures}."


def _chart(summary: Summary) -> Iterator[Chart]:
    parts, axis = summary["variants"], cost_axis(summary["rungs"])
    series = [{wording.named(part, rung): part["rungs"][rung] for rung in part["ladder"]} for part in parts.values()]
    plots = [plot for plot in charts.cost_plots(series, summary["metric"]) if plot.key == axis]
    if plots and len(parts) <= charts.COLOURS:
        yield Chart(
            "Each wording on each rung", plots, summary["metric"], "Bars are 95% intervals.", legend=list(parts)
        )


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
