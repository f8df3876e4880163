"""What qualifies the whole result: marks, trials without a score, and warnings."""

from collections.abc import Iterator
from dataclasses import replace

from ipm.analysis.summary import PENDING, Summary
from ipm.analysis.trial import NOT_SCORED
from ipm.engine.sending.budget import caps_to_raise
from ipm.report import wording
from ipm.report.blocks import Command, Section
from ipm.report.numbers import fixed
from ipm.scoring.scores import NO_VERDICT, NOT_JUDGED
from ipm.text import listed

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
        name, bounds = (
            ("the gain", left["gain"]) if left["gain"] else (wording.named(summary, last), left["rungs"][last])
        )
        yield (
            f"Figures leave out {left['task_repeats']:,} of {left['of']:,} task-repeats. With them, {name} would be "
            f"{fixed(bounds['worst'])} at worst and {fixed(bounds['best'])} at best."
        )


def unfinished(summary: Summary) -> str:
    go_on = next(_remedies(summary), None)
    return f"The run is incomplete. To go on: {go_on.line}" if go_on else "No task has a score on every rung."


def _remedies(summary: Summary) -> Iterator[Command]:
    reasons = summary["unmeasured_reasons"]
    needs_code = any(wording.CODE_SWITCH in reason for reason in reasons)

    def command(purpose: str, verb: str, flags: str = "", runs_code: bool = False) -> Command:
        return replace(wording.command(summary, purpose, verb, flags, runs_code), is_urgent=True)

    if NOT_JUDGED in reasons or NO_VERDICT in reasons:
        yield command("To ask the judge again", "score")
    if summary["pending"] or summary["stopped"]:
        yield command("To finish the run", "resume", caps_to_raise(summary["stopped"] or ""))
    if needs_code:
        yield command("To score the code, with no new call", "score", runs_code=True)
    elif NOT_SCORED in reasons:
        yield command("To score it", "score")
