"""A run's report: one list of sections, in the order in which they are read."""

from collections.abc import Callable

from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Report, Section
from ipm.report.sections import (
    breakdowns,
    choice,
    contrasts,
    control,
    costs,
    faults,
    forecast,
    marking,
    method,
    parts,
    paying,
    plan,
    scores,
    settling,
    status,
    steps,
    traces,
    trim,
    unsure,
    variants,
)
from ipm.seams import extensions

SECTIONS: list[Callable[[Summary], Section | None]] = [
    status.section,
    marking.section,
    forecast.section,
    plan.section,
    variants.section,
    contrasts.own_design,
    parts.picture,
    parts.section,
    contrasts.further_scores,
    choice.section,
    faults.section,
    unsure.section,
    contrasts.section,
    steps.section,
    control.section,
    paying.section,
    settling.section,
    *extensions("sections").values(),
    traces.section,
    scores.section,
    costs.section,
    breakdowns.section,
    method.section,
]
_OF_A_TRIM = [
    status.section,
    marking.section,
    trim.section,
    plan.section,
    faults.section,
    costs.section,
    method.section,
]


def run_report(summary: Summary, *more: Section) -> Report:
    chosen, scope = (_OF_A_TRIM, trim.scope) if "trim" in summary else (SECTIONS, wording.scope)
    sections = [found for section in chosen if (found := section(summary))]
    return Report(wording.title(summary), scope(summary), [*sections, *more], _name(summary))


def _name(summary: Summary) -> str:
    about, ladder = summary["method"], summary["ladder"]
    ends = dict.fromkeys(wording.named(summary, rung) for rung in (ladder[0], ladder[-1]))
    layout = about["design"] or (" to ".join(ends) if about["layout"] == "steps" else about["layout"])
    wordings = f"{len(summary['variants'])} variants" if len(summary["variants"]) > 1 else None
    return ", ".join(filter(None, [layout, wordings, about["id"]]))
