"""Which wording wins, and whether a better prompt buys as much as the scaffold."""

from collections.abc import Callable, Iterator

from ipm.analysis.cheapest import known_axis, top_scorers
from ipm.analysis.results import Results
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Block, Folded, Section, Table
from ipm.report.numbers import bracketed, count, point, span
from ipm.report.tables import Column, contrasts, tabulate


def section(summary: Summary) -> Section | None:
    if len(summary["variants"]) < 2 or not summary["tasks"]:
        return None
    bare, *above = summary["ladder"]
    blocks: list[Block] = [_scores(summary), _contrasts(summary, [bare])]
    if above:
        blocks.append(Folded("On the other rungs", [_contrasts(summary, above)]))
    base = next(iter(summary["variants"]))
    gain = summary["variants"][base]["gain"]
    return Section(
        "variants",
        "Which wording wins",
        blocks,
        findings=list(_winner(summary)),
        brief=[] if above else [_contrasts(summary, [bare])],
        details=[f"For comparison, the ladder changes {base}'s score by {point(gain)} ({span(gain)})."] if gain else [],
    )


def _winner(summary: Summary) -> Iterator[str]:
    """Variants may cover different tasks, so they are ranked by their paired difference from the first."""
    bare, metric = summary["ladder"][0], summary["metric"]
    found = {c["to"]: c for c in summary["variant_contrasts"] if c["set"] is None and c["rung"] == bare and c["delta"]}
    if not found:
        return
    base = next(iter(found.values()))["from"]
    tied = top_scorers({base: {"mean": 0, "low": 0, "high": 0}, **{name: c["delta"] for name, c in found.items()}})
    costs = {name: summary["variants"][name]["rungs"][bare]["cost"] for name in tied}
    axis = known_axis(costs.values())
    if len(tied) > 1:
        who = f"all {len(tied)} wordings" if len(tied) > max(2, len(found)) else wording.together(tied)
        line = f"On {bare}, {who} tie"
        if axis:
            tied.sort(key=lambda name: costs[name][axis] or 0)
            least = costs[tied[0]][axis]
            same = all(cost[axis] == least for cost in costs.values())
            line += ", at the same cost" if same else f"; the cheapest is {tied[0]}, at {wording.cost(least, axis)}"
        line += "."
    else:
        line = f"On {bare}, the wording {tied[0]} scores most."
    if base not in tied:
        line += f" Against {base}: {wording.verdict(found[tied[0]], metric)}"
    elif len(tied) == 1:
        second = top_scorers({name: c["delta"] for name, c in found.items()})[0]
        line += f" Next is {second}: {wording.verdict(found[second], metric)}"
    yield line


def _scores(summary: Summary) -> Table:
    def on(rung: str) -> Callable[[Results], str]:
        return lambda part: point(part["rungs"][rung][summary["metric"]])

    def at_best(part: Results) -> str:
        best = part["rungs"][last]["best_attempt"]
        return point(best["quality"] if best else None)

    last = summary["ladder"][-1]
    columns: list[Column[Results]] = [
        ("tasks", lambda part: count(part["tasks"])),
        *((rung, on(rung)) for rung in summary["ladder"]),
        (f"{last} pass@{summary['method']['attempts']}", at_best),
        ("gain", lambda part: bracketed(part["gain"], signed=True)),
    ]
    return tabulate("Variants", "variant", summary["variants"], columns)


def _contrasts(summary: Summary, rungs: list[str]) -> Table:
    """A variant in a set is shown against that set's first, and any other against the run's first."""
    found = {(c["rung"], c["to"]): c for c in summary["variant_contrasts"] if c["rung"] in rungs}
    rows = [(c["to"], c["from"].removeprefix(f"{c['set']}/"), c["rung"], c) for c in found.values()]
    note = "Paired by task. p is adjusted within one set of variants, on one rung."
    return contrasts("Variants compared", "variant", rows, note)
