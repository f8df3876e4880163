"""Every contrast that the run tested, whichever design asked it, in one form."""

from collections.abc import Iterator

from ipm.analysis.cheapest import cost_axis
from ipm.analysis.results import TestedContrast
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Block, Intervals, Section, Text
from ipm.report.numbers import AXIS_NAMES, amounts, count, fixed
from ipm.report.sections.parts import ranked, short_table
from ipm.report.tables import Cells, change_cells, tabulate
from ipm.text import plural

_MOST_SAID = 3
_STEPS, _LEFT_OUT, _SHAPLEY = "Steps", "The whole agent, against the same less one part or level", "Shapley values"
_PAIRS, _ALONE, _OWN = "Interactions", "Each tested alone", "What the design asked"
_NOTES = {
    _LEFT_OUT: "Parts that can stand in for each other each show no gain here, though together they may matter.",
    _SHAPLEY: "A part's effect, averaged over every order of adding them. They add up to all parts on less all off.",
    _PAIRS: "What a pair gives together, beyond the sum of what each gives apart.",
}


def by_kind(summary: Summary) -> dict[str, dict[str, TestedContrast]]:
    """Under the title of each kind, its contrasts by the names that people see."""
    parts, plan, control = ranked(wording.components(summary)), summary["plan"], summary.get("control")
    steps = [step for step in summary["steps"] if step["name"] not in (part["name"] for part in parts.values())]
    whole = summary["overall"] if len(summary["steps"]) != 1 or parts else None  # else it is the one step
    alone = [(whole, ""), (plan and plan["comparison"], ", as planned"), (control and control["comparison"], "")]
    pairs = summary["attribution"]["interactions"] if summary["attribution"] else []
    is_one_family = len({each["family"] for each in summary["contrasts"]}) == 1
    kinds: dict[str, dict[str, TestedContrast]] = {
        _OWN: {f"{each['family']}: " * (not is_one_family) + each["name"]: each for each in summary["contrasts"]},
        _SHAPLEY: {name: part for name, part in parts.items() if not part["ends"]},
        _PAIRS: {" and ".join(each["pair"]): each for each in pairs},
        _STEPS: {wording.step_name(summary, step): step for step in steps},
        _LEFT_OUT: {name: part for name, part in parts.items() if part["ends"]},
        _ALONE: {wording.between(summary, each) + why: each for each, why in alone if each},
    }
    return {title: found for title, found in kinds.items() if found}


def section(summary: Summary) -> Section | None:
    kinds, metric, axis = by_kind(summary), summary["metric"], cost_axis(summary["rungs"]) or "tokens"
    every = {name: each for found in kinds.values() for name, each in found.items()}
    if not any(each["tasks"] for each in every.values()):
        return None

    def cells(each: TestedContrast) -> Cells:
        return {
            **change_cells(each),
            "tasks": count(each["tasks"]),
            f"extra {AXIS_NAMES[axis]}": amounts(each["cost"][axis]),
            "cost ratio": amounts(each["cost_ratio"][axis]),
            "worth at most": fixed(each["worth"]["most"] if each["worth"] else None),
        }

    drawn = [(name, each) for name, each in every.items() if name not in kinds.get(_PAIRS, ())]
    blocks: list[Block] = [
        Intervals("Each gain", drawn, f"change in {metric}, paired by task", "A filled dot is a confirmed change."),
        *(
            tabulate(title, "contrast", {name: cells(each) for name, each in found.items()}, _NOTES.get(title, ""))
            for title, found in kinds.items()
        ),
        *(
            tabulate(f"On {score}", "contrast", {name: change_cells(e["scores"][score]) for name, e in every.items()})
            for score in next(iter(summary["rungs"].values()))["scores"]
        ),
        Text(f"{wording.VERDICTS} {wording.intervals(summary)} Those for costs are approximate.", quiet=True),
    ]
    return Section("contrasts", "Every comparison", blocks)


def own_design(summary: Summary) -> Section | None:
    if not (design := summary["method"]["design"]):
        return None
    found = by_kind(summary).get(_OWN, {})
    confirmed = [
        f"{name}: {wording.verdict(each, summary['metric'])}"
        for name, each in found.items()
        if each["verdict"] in ("improves", "worsens")
    ]
    ran = f"{design} ran {plural(len(summary['rungs']), 'rung')} and asked {plural(len(found), 'contrast')}."
    seen = wording.together([name for name, each in found.items() if each["exploratory"]])
    why = "the design had already seen scores on all of its tasks. Keep some tasks back for such a contrast."
    return Section(
        "design",
        findings=[f"{ran} No difference is confirmed." if found and not confirmed else ran, *confirmed[:_MOST_SAID]],
        brief=[*short_table(summary, found, "contrast"), *map(Text, _meanings(summary, found))],
        caveats=[f"{seen} cannot be confirmed: {why}"] if seen else [],
    )


def further_scores(summary: Summary) -> Section:
    """What the parts, and a user's own contrasts, do to a scorer's further scores."""
    found = wording.credited(summary) | by_kind(summary).get(_OWN, {})
    findings = [
        f"{name}{f', on {score}' * (change['verdict'] == 'suggestive')}: {wording.verdict(change, score)}"
        for verdicts in (("improves", "worsens"), ("suggestive",))
        for name, each in found.items()
        for score, change in each["scores"].items()
        if change["verdict"] in verdicts
    ]
    return Section("scores", findings=findings[:_MOST_SAID], details=findings[_MOST_SAID:])


def _meanings(summary: Summary, found: dict[str, TestedContrast]) -> Iterator[str]:
    for name, each in found.items():
        if ends := each["ends"]:
            lower, upper = (wording.named(summary, rung) for rung in ends)
            yield f'{name}: the gain of "{upper}" over "{lower}".'
