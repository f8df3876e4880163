"""What qualifies the whole result: marks, trials without a score, and warnings."""

from collections.abc import Iterator

from ipm.analysis.summary import PENDING, Summary
from ipm.analysis.trial import NOT_SCORED
from ipm.engine.sending.budget import caps_to_raise
from ipm.report import wording
from ipm.report.blocks import Command, Section
from ipm.report.numbers import fixed
from ipm.scoring.scores import NO_VERDICT, NOT_JUDGED
from ipm.text import listed

CODE_SWITCH = "IPM_ALLOW_CODE_EXEC"
_REMARKS = ("dear_step", "repeats_disagree")


def section(summary: Summary) -> Section:
    repriced = ("REPRICED", f"dollars are at {summary['repriced']} a million tokens, not what the run paid.")
    lesser = remarks(summary)
    return Section(
        "status",
        marks=[*wording.marks(summary), *([repriced] if summary["repriced"] else [])],
        findings=[]
        if summary["tasks"] or "trim" in summary
        else ["No task has a score on every rung, so there is no result yet."],
        caveats=[
            *_unmeasured(summary),
            *(each["message"] for each in summary["warnings"] if each["message"] not in lesser),
        ],
        commands=list(_remedies(summary)),
    )


def remarks(summary: Summary) -> list[str]:
    """The less urgent warnings: either the figures hold in spite of them, or the verdict already covers them."""
    said = list(summary["faults"][0]["kinds"])[:1] if summary["faults"] else []
    return [warning["message"] for warning in summary["warnings"] if warning["code"] in (*_REMARKS, *said)]


def _unmeasured(summary: Summary) -> Iterator[str]:
    reasons = summary["unmeasured_reasons"]
    if set(reasons) - {PENDING}:  # the mark speaks for those that have not run
        why = [f"{count:,}: {reason}" for reason, count in reasons.items()] if len(reasons) > 1 else list(reasons)
        yield f"{summary['unmeasured']:,} of {summary['trials']:,} trials are unmeasured, not 0 ({listed(why)})."
    if (left := summary["left_out"]) and summary["tasks"]:
        last = summary["ladder"][-1]
        name, bounds = ("the gain", left["gain"]) if left["gain"] else (last, left["rungs"][last])
        yield (
            f"Figures leave out {left['task_repeats']:,} of {left['of']:,} task-repeats. With them, {name} would be "
            f"{fixed(bounds['worst'])} at worst and {fixed(bounds['best'])} at best."
        )


def _remedies(summary: Summary) -> Iterator[Command]:
    reasons, run = summary["unmeasured_reasons"], wording.run_name(summary)
    if NOT_JUDGED in reasons or NO_VERDICT in reasons:
        yield Command("To ask the judge again", f"ipm score {run}")
    if summary["pending"]:
        yield Command("To finish the run", f"ipm resume {run}{caps_to_raise(summary['stopped'] or '')}")
    if any(CODE_SWITCH in reason for reason in reasons):
        yield Command("To score the code, with no new call", f"{CODE_SWITCH}=1 ipm score {run}")
    elif NOT_SCORED in reasons:
        yield Command("To score it", f"ipm score {run}")
