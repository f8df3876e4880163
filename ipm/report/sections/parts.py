"""Which part pays, in a run of every subset or of the whole less each part."""

from collections.abc import Callable, Iterator

from ipm.analysis.cheapest import cost_axis
from ipm.analysis.results import Component, Tested
from ipm.analysis.summary import Summary
from ipm.analysis.worth import Worth
from ipm.report import wording
from ipm.report.blocks import Beside, Block, Intervals, Section, Table
from ipm.report.numbers import AXIS_NAMES, UNKNOWN, amounts, bracketed, fixed, point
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
    if seen := {part: each for part, each in found["components"].items() if each["on_in"]}:
        blocks.append(_proofs(seen))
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
        findings=list(_paying(credited)),
        brief=[_brief(summary, rows, rows is of_parts) for rows in (of_parts, of_levels) if rows],
        details=[
            f"{' with '.join(pair['pair'])}, beyond their sum: {wording.verdict(pair, metric)}"
            for pair in found["interactions"]
            if pair["verdict"] in ("improves", "worsens")
        ],
    )


def _paying(shares: dict[str, Tested]) -> Iterator[str]:
    def those(verdict: str) -> dict[str, Worth]:
        return {
            name: found for name, share in shares.items() if (found := share["worth"]) and found["verdict"] == verdict
        }

    def by_gain(verdict: str) -> list[str]:
        gains = {name: delta for name in those(verdict) if (delta := shares[name]["delta"])}
        ranked = sorted(gains, key=lambda name: abs(gains[name]["mean"]), reverse=True)
        return [f"{name} ({point(gains[name], signed=True)}{cheaper(name)})" for name in ranked]

    def cheaper(name: str) -> str:
        saving = (found := shares[name]["worth"]) and found["saving"]
        return ", and it lowers the cost" if saving and saving["high"] < 0 else ""

    pay, hurt, safe = by_gain("pays"), by_gain("hurts"), those("safe_to_remove")
    yield f"What pays: {wording.together(pay, 8)}." if pay else "No part is shown to pay."
    if hurt:
        yield f"What does harm: {wording.together(hurt, 8)}."
    if safe:
        ranked = sorted(safe, key=lambda name: -saving["mean"] if (saving := safe[name]["saving"]) else 0)
        named = wording.together([f"{name} ({wording.saving(safe[name])})" for name in ranked], 4)
        verb = "give up" if any("=" in shares[name]["name"] for name in safe) else "remove"
        yield f"Safe to {verb}{', one at a time' if len(safe) > 1 else ''}: {named}."
    if open_ := {name: found["most"] for name, found in those("cant_tell").items() if found["most"] is not None}:
        most = fixed(max(0, *open_.values()))
        yield f"Can't tell for {wording.together(list(open_))}, {'each ' * (len(open_) > 1)}worth {most} at most."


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
        ("verdict", wording.worth),
    ]
    corner = "part" if factorial else "part, added last"
    return tabulate("", corner if are_parts else "level", rows, columns)


def _shares(summary: Summary, rows: dict[str, Tested], title: str, note: str) -> Table:
    def cost(axis: str) -> Callable[[Tested], str]:
        return lambda share: amounts(share["cost"][axis])

    axes = dict.fromkeys([cost_axis(summary["rungs"]) or "tokens", "tokens"])
    columns: list[Column[Tested]] = [
        ("verdict", wording.worth),
        *change_columns(summary["metric"])[1:],
        *((AXIS_NAMES[axis], cost(axis)) for axis in axes),
        ("worth at most", lambda share: fixed(share["worth"]["most"] if share["worth"] else None)),
        ("cost ratio", lambda share: amounts(share["cost_ratio"][next(iter(axes))])),
    ]
    return tabulate(title, "part", rows, columns, f"{note} Intervals for costs are approximate.")


def _proofs(parts: dict[str, Component]) -> Table:
    columns: list[Column[Component]] = [
        ("on in", lambda part: f"{part['on_in']:,}"),
        ("offered in", lambda part: f"{part['offered']:,}"),
        ("used in", lambda part: UNKNOWN if part["used"] is None else f"{part['used']:,}"),
        ("switch", lambda part: part["unproved"] or "proved"),
    ]
    note = "Counts of trials. A part is used when the model calls the tool, or reads the skill's body."
    return tabulate("What the requests show", "part", parts, columns, note)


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
