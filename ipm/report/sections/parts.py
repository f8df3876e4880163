"""Which part pays, in a run of every subset or of the whole less each part."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import TypeVar

from ipm.analysis.cheapest import cost_axis
from ipm.analysis.results import Component, Tested
from ipm.analysis.summary import Summary
from ipm.analysis.worth import Worth
from ipm.report import charts, wording
from ipm.report.blocks import Beside, Block, Chart, Intervals, Section, Table, Text
from ipm.report.numbers import AXIS_NAMES, UNKNOWN, amounts, bracketed, fixed, point
from ipm.report.tables import Column, change_columns, tabulate

T = TypeVar("T", bound=Tested)

MOST_ROWS = 7
_COLOURED = ("pays", "hurts", "safe_to_remove", "", "", "cant_tell")  # by the page's colours, of which the last is grey


def section(summary: Summary) -> Section | None:
    found, metric = summary["attribution"], summary["metric"]
    if not found or not found["components"] or not summary["tasks"]:
        return None
    credited = wording.credited(summary)
    own = {name: each for name, each in ranked(credited).items() if each in found["components"].values()}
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
        brief=[block for rows in (of_parts, of_levels) if rows for block in _brief(summary, rows, rows is of_parts)],
        details=[
            f"{' with '.join(pair['pair'])}, beyond their sum: {wording.verdict(pair, metric)}"
            for pair in found["interactions"]
            if pair["verdict"] in ("improves", "worsens")
        ],
    )


def picture(summary: Summary) -> Section | None:
    parts = {name: each for name, each in ranked(wording.credited(summary)).items() if each["delta"]}
    if not parts:
        return None
    metric, axis, named = summary["metric"], cost_axis(summary["rungs"]), foremost(parts)
    drawn: Block = Intervals("What each part gains", list(named.items()), f"change in {metric}", id="parts")
    if axis and all(each["cost"][axis] for each in parts.values()):
        groups = [{name: each for name, each in parts.items() if _verdict(each) == kind} for kind in _COLOURED]
        dearest = max(rung["cost"][axis] or 0 for rung in summary["rungs"].values())
        legend = [wording.WORTH[kind] if group else "" for kind, group in zip(_COLOURED, groups, strict=True)]
        plot, note = charts.gain_plot(groups, axis, dearest, named), "Bars are 95% intervals."
        drawn = Chart(
            "What each part gains, against its cost", [plot], f"gain in {metric}", note, None, legend, "parts"
        )
    return Section("picture", picture=[drawn])


def _verdict(part: Tested) -> str:
    return part["worth"]["verdict"] if part["worth"] else "cant_tell"


def ranked(parts: Mapping[str, T]) -> dict[str, T]:
    """What hurts, what pays, what can go and what is open: each by its size, which for what can go is its saving."""

    def rank(name: str) -> tuple[int, float, float]:
        part, verdict = parts[name], _verdict(parts[name])
        gain = abs(part["delta"]["mean"]) if part["delta"] and verdict != "safe_to_remove" else 0
        saving = part["worth"] and part["worth"]["saving"]
        return list(wording.WORTH).index(verdict), -round(gain, 9), -round(saving["mean"], 9) if saving else 0

    return {name: parts[name] for name in sorted(parts, key=rank)}


def foremost(parts: Mapping[str, T]) -> dict[str, T]:
    """As many as a screen holds, taken from each verdict in turn so that none crowds out another."""
    ordered = ranked(parts)
    if len(ordered) <= MOST_ROWS:
        return ordered
    turns = {
        name: turn for _, alike in groupby(ordered, lambda n: _verdict(parts[n])) for turn, name in enumerate(alike)
    }
    kept = sorted(ordered, key=turns.__getitem__)[: MOST_ROWS - 1]
    return {name: part for name, part in ordered.items() if name in kept}


def short_table(summary: Summary, rows: Mapping[str, Tested], corner: str, gain: str = "gain") -> Iterator[Block]:
    heading, write = wording.extra_cost(summary)

    def extra(share: Tested) -> str:
        return write({axis: cost["mean"] if cost else None for axis, cost in share["cost"].items()})

    columns: list[Column[Tested]] = [
        (f"{gain} [95% interval]", lambda share: bracketed(share["delta"], signed=True)),
        (heading, extra),
        ("verdict", wording.plain),
    ]
    shown = foremost(rows)
    yield tabulate("", corner, shown, columns)
    if rest := Counter(wording.plain(part) for name, part in ranked(rows).items() if name not in shown):
        yield Text(f"And {rest.total()} more ({', '.join(f'{word}: {count}' for word, count in rest.items())}).")


def _paying(shares: dict[str, Tested]) -> Iterator[str]:
    """What calls for a change comes first."""

    def those(verdict: str) -> dict[str, Worth]:
        return {
            name: found for name, share in shares.items() if (found := share["worth"]) and found["verdict"] == verdict
        }

    def by_gain(verdict: str) -> list[str]:
        gains = {name: delta for name in those(verdict) if (delta := shares[name]["delta"])}
        names = sorted(gains, key=lambda name: abs(gains[name]["mean"]), reverse=True)
        return [f"{name} ({point(gains[name], signed=True)}{cheaper(name)})" for name in names]

    def cheaper(name: str) -> str:
        saving = (found := shares[name]["worth"]) and found["saving"]
        return ", and it lowers the cost" if saving and saving["high"] < 0 else ""

    pay, hurt, safe = by_gain("pays"), by_gain("hurts"), those("safe_to_remove")
    if hurt:
        yield f"What does harm: {wording.together(hurt)}."
    if safe:
        first, *others = ranked({name: shares[name] for name in safe})
        named = wording.together([f"{first} ({wording.saving(safe[first])})", *others])
        verb = "give up" if any("=" in shares[name]["name"] for name in safe) else "remove"
        yield f"Safe to {verb}{', one at a time' if others else ''}: {named}."
    yield f"What pays: {wording.together(pay)}." if pay else "No part is shown to pay."
    if open_ := {name: found["most"] for name, found in those("cant_tell").items() if found["most"] is not None}:
        most = fixed(max(0, *open_.values()))
        named = wording.together([name for name in ranked(shares) if name in open_])
        yield f"Can't tell for {named}, {'each ' * (len(open_) > 1)}worth {most} at most."


def _brief(summary: Summary, rows: dict[str, Tested], are_parts: bool) -> Iterator[Block]:
    if are_parts and _is_shapley(summary):
        return short_table(summary, rows, "part", "share of gain")
    return short_table(summary, rows, "part, added last" if are_parts else "level")


def _shares(summary: Summary, rows: dict[str, Tested], title: str, note: str) -> Table:
    def cost(axis: str) -> Callable[[Tested], str]:
        return lambda share: amounts(share["cost"][axis])

    axes = dict.fromkeys([cost_axis(summary["rungs"]) or "tokens", "tokens"])
    columns: list[Column[Tested]] = [
        *change_columns(summary["metric"]),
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
