"""Which part pays: in a sentence, a picture and a short table."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import TypeVar

from ipm.analysis.cheapest import cost_axis
from ipm.analysis.results import Component, TestedContrast
from ipm.analysis.summary import Summary
from ipm.analysis.worth import Worth
from ipm.report import charts, wording
from ipm.report.blocks import Block, Chart, Intervals, Section, Table, Text
from ipm.report.numbers import bracketed, count, fixed, point
from ipm.report.tables import Cells, tabulate

T = TypeVar("T", bound=TestedContrast)

MOST_ROWS = 7
_COLOURED = ("pays", "hurts", "safe_to_remove", "", "", "cant_tell")  # by the page's colours, of which the last is grey


def section(summary: Summary) -> Section | None:
    found, parts = summary["attribution"], wording.components(summary)
    if not found or not parts or not summary["tasks"]:
        return None
    kinds: dict[tuple[str, str], dict[str, TestedContrast]] = {}
    for name, each in parts.items():
        headings = ("part, added last", "gain") if each["ends"] else ("part", "share of gain")
        kinds.setdefault(("level", "gain") if "=" in each["name"] else headings, {})[name] = each
    return Section(
        "attribution",
        "What the requests show",
        _proofs(found["components"]),
        findings=list(_paying(wording.credited(summary))),
        brief=[block for headings, rows in kinds.items() for block in short_table(summary, rows, *headings)],
        details=[
            f"{' with '.join(pair['pair'])}, beyond their sum: {wording.verdict(pair, summary['metric'])}"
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


def _verdict(part: TestedContrast) -> str:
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


def short_cells(summary: Summary, contrast: TestedContrast, gain: str = "gain") -> Cells:
    return {
        f"{gain} [95% interval]": bracketed(contrast["delta"], signed=True),
        **wording.extra_cost(summary, contrast),
        "verdict": wording.plain(contrast),
    }


def short_table(
    summary: Summary, rows: Mapping[str, TestedContrast], corner: str, gain: str = "gain"
) -> Iterator[Block]:
    shown = foremost(rows)
    yield tabulate("", corner, {name: short_cells(summary, each, gain) for name, each in shown.items()})
    if rest := Counter(wording.plain(part) for name, part in ranked(rows).items() if name not in shown):
        yield Text(f"And {rest.total()} more ({', '.join(f'{word}: {count}' for word, count in rest.items())}).")


def _paying(shares: dict[str, TestedContrast]) -> Iterator[str]:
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


def _proofs(parts: dict[str, Component]) -> list[Table]:
    rows = {
        name: {
            "on in": count(part["on_in"]),
            "offered in": count(part["offered"]),
            "used in": count(part["used"]),
            "switch": part["unproved"] or "proved",
        }
        for name, part in parts.items()
        if part["on_in"]
    }
    note = "Counts of trials. A part is used when the model calls the tool, or reads the skill's body."
    return [tabulate("Each part's switch", "part", rows, note)] if rows else []
