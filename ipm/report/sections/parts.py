"""Which part pays, in a run of every subset or of the whole less each part."""

from collections.abc import Callable, Iterator

from ipm.analysis.cheapest import cost_axis
from ipm.analysis.results import Attribution, Tested
from ipm.analysis.summary import Summary
from ipm.core.rung import setting
from ipm.report import wording
from ipm.report.blocks import Beside, Block, Intervals, Section, Table
from ipm.report.numbers import AXIS_NAMES, amounts, bracketed, point
from ipm.report.tables import Column, change_columns, tabulate


def section(summary: Summary) -> Section | None:
    found, metric = summary["attribution"], summary["metric"]
    if not found or not found["components"] or not summary["tasks"]:
        return None
    shares = list(_rows(summary, found).items())
    blocks: list[Block] = [_shares(summary, found)]
    if _is_shapley(summary):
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
        findings=[" ".join(_paying(_rows(summary, found)))],
        brief=[_brief(summary, found)],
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


def _brief(summary: Summary, found: Attribution) -> Table:
    heading, write = wording.extra_cost(summary)

    def extra(share: Tested) -> str:
        return write({axis: cost["mean"] if cost else None for axis, cost in share["cost"].items()})

    factorial = _is_shapley(summary)
    columns: list[Column[Tested]] = [
        (
            f"{'share of gain' if factorial else 'gain'} [95% interval]",
            lambda share: bracketed(share["delta"], signed=True),
        ),
        (heading, extra),
        ("verdict", wording.plain),
    ]
    return tabulate("", "part" if factorial else "part, added last", _rows(summary, found), columns)


def _shares(summary: Summary, found: Attribution) -> Table:
    def cost(axis: str) -> Callable[[Tested], str]:
        return lambda share: amounts(share["cost"][axis])

    axes = dict.fromkeys([cost_axis(summary["rungs"]) or "tokens", "tokens"])
    columns: list[Column[Tested]] = [
        *change_columns(summary["metric"]),
        *((AXIS_NAMES[axis], cost(axis)) for axis in axes),
    ]
    if _is_shapley(summary):
        title = "Shapley values"
        note = "A part's effect, averaged over every order of adding them. They add up to all parts on less all off."
    else:
        title = "The whole, against the whole less each part"
        note = "Parts that can stand in for each other each show no gain here, though together they may matter."
    return tabulate(title, "part", _rows(summary, found), columns, f"{note} Intervals for costs are approximate.")


def _rows(summary: Summary, found: Attribution) -> dict[str, Tested]:
    """A lower level's figures are the gain of the agent's own level over it, and its row says so."""
    own = {part: setting(part, levels[-1]) for part, levels in summary["method"]["levels"].items()}
    names = {name: name.partition("=") for name in found["components"]}
    return {
        f"{own[part]} over {level}" if level else name: found["components"][name]
        for name, (part, _, level) in names.items()
    }


def _is_shapley(summary: Summary) -> bool:
    return summary["method"]["layout"] == "factorial"
