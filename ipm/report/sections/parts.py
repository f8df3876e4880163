"""Which part pays, in a run of every subset or of the whole less each part."""

from collections.abc import Callable, Iterator

from ipm.analysis.cheapest import cost_axis
from ipm.analysis.results import Tested
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Beside, Block, Intervals, Section, Table
from ipm.report.numbers import AXIS_NAMES, amounts, bracketed, point
from ipm.report.tables import Column, change_columns, tabulate


def section(summary: Summary) -> Section | None:
    found, metric = summary["attribution"], summary["metric"]
    if not found or not found["components"] or not summary["tasks"]:
        return None
    credited = wording.credited(summary)
    own = {name: each for name, each in credited.items() if each in found["components"].values()}
    of_levels = {name: each for name, each in own.items() if "=" in each["name"]}
    of_parts = {name: each for name, each in own.items() if name not in of_levels}
    blocks: list[Block] = [_shares(summary, of_parts, *_headings(summary))] if of_parts else []
    if of_levels:
        note = "Each row is the whole agent, against the same with that one part at a lower level."
        blocks.append(_shares(summary, of_levels, "Levels", note))
    if _is_shapley(summary) and of_parts:
        shares = list(of_parts.items())
        pairs = {" and ".join(item["pair"]): item for item in found["interactions"]}
        note = "What a pair gives together, beyond the sum of what each gives apart."
        interactions = tabulate("Interactions", "pair", pairs, change_columns("interaction"), note)
        blocks.insert(
            0, Beside([[Intervals("Each part's share", shares, f"share of the gain in {metric}")], [interactions]])
        )
    return Section(
        "attribution",
        "Which part pays",
        blocks,
        findings=[" ".join(_paying(credited))],
        brief=[_brief(summary, rows, rows is of_parts) for rows in (of_parts, of_levels) if rows],
        details=[
            f"{' with '.join(pair['pair'])}, beyond their sum: {wording.verdict(pair, metric)}"
            for pair in found["interactions"]
            if pair["verdict"] in ("improves", "worsens")
        ],
    )


def _paying(shares: dict[str, Tested]) -> Iterator[str]:
    def those(verdict: str) -> list[str]:
        sizes = {
            name: abs(share["delta"]["mean"])
            for name, share in shares.items()
            if share["delta"] and share["verdict"] == verdict
        }
        ranked = sorted(sizes, key=sizes.__getitem__, reverse=True)
        return [f"{name} ({point(shares[name]['delta'], signed=True)})" for name in ranked]

    pay, hurt = those("improves"), those("worsens")
    yield f"What pays: {wording.together(pay, 8)}." if pay else "No part is shown to pay."
    if hurt:
        yield f"What does harm: {wording.together(hurt, 8)}."


def _brief(summary: Summary, rows: dict[str, Tested], are_parts: bool) -> Table:
    heading, write = wording.extra_cost(summary)

    def extra(share: Tested) -> str:
        return write({axis: cost["mean"] if cost else None for axis, cost in share["cost"].items()})

    factorial = are_parts and _is_shapley(summary)
    columns: list[Column[Tested]] = [
        (
            f"{'share of gain' if factorial else 'gain'} [95% interval]",
            lambda share: bracketed(share["delta"], signed=True),
        ),
        (heading, extra),
        ("verdict", wording.plain),
    ]
    corner = "part" if factorial else "part, added last"
    return tabulate("", corner if are_parts else "level", rows, columns)


def _shares(summary: Summary, rows: dict[str, Tested], title: str, note: str) -> Table:
    def cost(axis: str) -> Callable[[Tested], str]:
        return lambda share: amounts(share["cost"][axis])

    axes = dict.fromkeys([cost_axis(summary["rungs"]) or "tokens", "tokens"])
    columns: list[Column[Tested]] = [
        *change_columns(summary["metric"]),
        *((AXIS_NAMES[axis], cost(axis)) for axis in axes),
    ]
    return tabulate(title, "part", rows, columns, f"{note} Intervals for costs are approximate.")


def _headings(summary: Summary) -> tuple[str, str]:
    if _is_shapley(summary):
        title = "Shapley values"
        note = "A part's effect, averaged over every order of adding them. They add up to all parts on less all off."
    else:
        title = "The whole, against the whole less each part"
        note = "Parts that can stand in for each other each show no gain here, though together they may matter."
    return title, note


def _is_shapley(summary: Summary) -> bool:
    return summary["method"]["layout"] == "factorial"
