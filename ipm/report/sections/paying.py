"""How the run paid for less: reused calls, fewer repeats and the stopping rule."""

from collections.abc import Iterator

from ipm.analysis.looks import Stopping
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Block, Section, Text
from ipm.report.numbers import bracketed, count
from ipm.report.tables import tabulate
from ipm.text import plural


def section(summary: Summary) -> Section:
    stopping = summary.get("stopping")
    return Section(
        "stopping",
        "Where it stopped",
        list(_blocks(summary, stopping)) if stopping and stopping["until_settled"] else [],
        findings=list(_findings(summary)),
        details=list(_details(summary)),
        caveats=list(_caveats(summary)),
    )


def _findings(summary: Summary) -> Iterator[str]:
    if (stopping := summary.get("stopping")) and stopping["trials_saved"]:
        yield (
            f"Stopping when settled saved {plural(stopping['trials_saved'], 'trial')}. Scores are over the "
            f"{plural(summary['tasks'], 'task')} that every rung ran, and each gain over those that settled it."
        )


def _details(summary: Summary) -> Iterator[str]:
    if reused := summary["calls"].get("reused"):
        yield f"It took {plural(reused, 'call')} from earlier runs, and sent {summary['calls']['sent']:,}."
    if (stopping := summary.get("stopping")) and not stopping["until_settled"]:
        yield "It extends a run whose scores had been seen, so its differences have betting intervals, which are wider."
    if (repeats := summary.get("repeats")) and repeats["tasks"]:
        yield f"Repeats had different scores on {repeats['disagreed']:,} of the {repeats['tasks']:,} repeated tasks."


def _caveats(summary: Summary) -> Iterator[str]:
    if summary["plan"] and (reused := summary["calls"].get("reused")):
        yield f"It took {plural(reused, 'reply', 'replies')} from earlier runs, which the plan's author may have seen."
    stopping = summary.get("stopping")
    if stopping and (left := stopping["not_reached"]):
        yield f"{plural(left, 'task')} could not have been scored and never ran, so the figures omit their kind."
    if stopping and stopping["earlier_tasks"] and (stopping["trials_saved"] or summary["pending"]):
        yield (
            f"The earlier run's {plural(stopping['earlier_tasks'], 'task')} came first, so figures that stop short "
            "lean on them. That matters if the pack is sorted."
        )


def _blocks(summary: Summary, stopping: Stopping) -> Iterator[Block]:
    yield Text(
        f"The run took {plural(stopping['looks'], 'look')} at its scores, and used {stopping['tasks']:,} of "
        f"{plural(stopping['of'], 'task')}. A comparison is settled once its interval excludes 0 or lies inside "
        f"±{stopping['margin']:g}, and keeps the figures it stopped with. An estimate taken at a stop leans away "
        "from 0; the interval allows for that."
    )
    note = "Betting intervals allow for the run's repeated looks, so they differ from those in the table of scores."
    if any(rung["tasks"] != summary["tasks"] for rung in stopping["rungs"].values()):
        note += " These scores rest on different tasks, so compare rungs by their steps."
    heading = f"{summary['metric']} [95% betting interval]"
    rungs = {
        wording.named(summary, name): {"tasks": count(reach["tasks"]), heading: bracketed(reach["score"])}
        for name, reach in stopping["rungs"].items()
    }
    yield tabulate("Each rung, on every task that it ran", "rung", rungs, note)
