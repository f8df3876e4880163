"""The contrasts of a user's own design, and every contrast on a scorer's further scores."""

from collections.abc import Iterator

from ipm.analysis.cheapest import cost_axis
from ipm.analysis.results import Tested
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Block, Intervals, Section, Table, Text
from ipm.report.numbers import amounts, bracketed, count
from ipm.report.tables import Column, change_columns, tabulate
from ipm.text import plural

_CONFIRMED = ("improves", "worsens")
_MOST_SAID = 3


def own_design(summary: Summary) -> Section | None:
    design, metric = summary["method"]["design"], summary["metric"]
    if not design:
        return None
    found = _by_name(summary["contrasts"])
    confirmed = [
        f"{name}: {wording.verdict(each, metric)}" for name, each in found.items() if each["verdict"] in _CONFIRMED
    ]
    ran = f"{design} ran {plural(len(summary['rungs']), 'rung')} and asked {plural(len(found), 'contrast')}."
    if not found:
        return Section("contrasts", findings=[ran])
    heading, write = wording.extra_cost(summary)
    columns: list[Column[Tested]] = [
        ("tasks", lambda each: count(each["tasks"])),
        ("gain [95% interval]", lambda each: bracketed(each["delta"], signed=True)),
        (heading, lambda each: write({axis: cost["mean"] if cost else None for axis, cost in each["cost"].items()})),
        ("verdict", wording.plain),
    ]
    axis = cost_axis(summary["rungs"]) or "calls"
    whole = [
        columns[0],
        *change_columns("gain"),
        columns[2],
        ("cost ratio", lambda each: amounts(each["cost_ratio"][axis])),
    ]
    blocks: list[Block] = [
        Intervals("Each contrast", list(found.items()), f"change in {metric}, paired by task"),
        tabulate("Contrasts", "contrast", found, whole, wording.intervals(summary)),
    ]
    findings = [ran if confirmed else f"{ran} No difference is confirmed.", *confirmed[:_MOST_SAID]]
    brief: list[Block] = [tabulate("", "contrast", found, columns), *map(Text, _meanings(summary, found))]
    blocks += brief[1:]
    return Section(
        "contrasts", "What the design asked", blocks, findings=findings, brief=brief, caveats=list(_caveats(found))
    )


def further_scores(summary: Summary) -> Section | None:
    found = wording.credited(summary) | _by_name(summary["contrasts"])
    names = list(next(iter(found.values()))["scores"]) if found else []
    if not names:
        return None
    findings = [
        f"{name}: {wording.verdict(change, score)}"
        for name, each in found.items()
        for score, change in each["scores"].items()
        if change["verdict"] in _CONFIRMED
    ]
    findings += [
        f"{name}, on {score}: {wording.verdict(change, score)}"
        for name, each in found.items()
        for score, change in each["scores"].items()
        if change["verdict"] == "suggestive"
    ]
    blocks = [_of_score(found, name) for name in names]
    return Section("scores", "The other scores", blocks, findings=findings[:_MOST_SAID], details=findings[_MOST_SAID:])


def _meanings(summary: Summary, found: dict[str, Tested]) -> Iterator[str]:
    for name, each in found.items():
        if ends := each["ends"]:
            lower, upper = (wording.named(summary, rung) for rung in ends)
            yield f'{name}: the gain of "{upper}" over "{lower}".'


def _of_score(found: dict[str, Tested], score: str) -> Table:
    return tabulate(
        score, "contrast", {name: each["scores"][score] for name, each in found.items()}, change_columns("gain")
    )


def _by_name(contrasts: list[Tested]) -> dict[str, Tested]:
    is_one_family = len({each["family"] for each in contrasts}) == 1
    return {each["name"] if is_one_family else f"{each['family']}: {each['name']}": each for each in contrasts}


def _caveats(found: dict[str, Tested]) -> Iterator[str]:
    if names := [name for name, each in found.items() if each["exploratory"]]:
        yield (
            f"{wording.together(names)} cannot be confirmed: the design had already seen scores on all of its tasks. "
            "Keep some tasks back for such a contrast."
        )
