"""`ipm grade`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ipm.cli.common import PackOption, SandboxOption, SuiteOption, notify, print_json, say
from ipm.cli.options import Grouped, taking

if TYPE_CHECKING:
    from ipm.api.grading import Grades

commands = typer.Typer()

_MOST_NAMED = 20


@commands.command(cls=Grouped)
@taking("Marking", "FOR_A_JUDGE")
def grade(
    replies: Annotated[
        Path, typer.Argument(metavar="REPLIES", help="JSON Lines of task_id and reply.", show_default=False)
    ],
    *,
    options: dict[str, Any],
    suite: SuiteOption = None,
    pack: PackOption = None,
    sandbox: SandboxOption = "auto",
    out: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Store the result as a run, to report on or compare.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON for each reply.")] = False,
) -> None:
    """Score replies that were made elsewhere."""
    from ipm.api.grading import grade_replies
    from ipm.experiment.options import by_field

    grades = grade_replies(
        replies, suite=suite, pack=pack, sandbox=sandbox, out=out, notify=notify, **by_field(options)
    )
    for line in _warnings(grades):
        notify(line)
    if as_json:
        for row in grades.rows():
            print_json(row)
    show = notify if as_json else say
    for line in _summary(grades):
        show(line)
    if out:
        show(f"Report: {out / 'report.html'}")
        show(f"Run: {out}")
    if grades.unfinished:
        notify(grades.unfinished)
        raise typer.Exit(3)


def _warnings(grades: "Grades") -> Iterator[str]:
    from ipm.text import listed, plural

    if ids := grades.unknown_ids:
        yield f"Warning: {plural(len(ids), 'unknown id')}, not graded: {listed(ids, _MOST_NAMED)}"
    if ids := grades.unanswered:
        yield f"Warning: {plural(len(ids), 'task')} with no reply, left out of the figures: {listed(ids, _MOST_NAMED)}"
    for reason, count in grades.unmeasured.items():
        yield f"Warning: {plural(count, 'reply', 'replies')} unmeasured, left out of the figures: {reason}"


def _summary(grades: "Grades") -> Iterator[str]:
    from ipm.report.numbers import bracketed
    from ipm.tasks.task import AGREEMENT
    from ipm.text import listed, plural

    figures = grades.figures
    if not figures.replies:
        yield "No reply could be measured."
        return
    yield (
        f"{figures.right:,} of {plural(figures.replies, 'reply', 'replies')} right, "
        f"on {figures.tasks:,} of the {plural(len(grades.pack.tasks), 'task')} in {grades.pack.info.name}"
    )
    rows: dict[str, Any] = {"quality": figures.quality, "strict": figures.strict, "format": figures.format_ok}
    rows |= figures.further | {f"pass@{k}": estimate for k, estimate in figures.pass_at.items()}
    if figures.any_attempt:
        rows["any attempt"] = figures.any_attempt
    for name, estimate in rows.items():
        yield f"  {name:<12} {bracketed(estimate)}"
    if figures.groups < figures.tasks:
        yield f"Each figure is an average of {plural(figures.groups, 'group')} of related tasks, which weigh the same."
    yield "Brackets hold 95% intervals."
    if unsure := [task_id for task_id, attempts in grades.replies if attempts and attempts[0].unsure]:
        yield (
            f"{plural(len(unsure), 'mark')} could go either way ({listed(list(dict.fromkeys(unsure)))}); "
            "--judge MODEL settles just those."
        )
    if all(task.quality == AGREEMENT for task in grades.pack.tasks.values()):
        yield "These figures are agreement with production, not correctness."
    if judge := grades.judge:
        cost = "" if judge.usd is None else f", ${judge.usd:.4f}"
        yield f"These figures are model-judged, by {judge.model} ({plural(judge.calls, 'call')}{cost})."
    if found := grades.agreement:
        kappa = "" if found.kappa is None else f", kappa {found.kappa:.2f}"
        share = f"{found.agreed / found.labelled:.0%}{kappa}"
        yield f"Agreement with the labels: {found.agreed:,} of {found.labelled:,} ({share})."
        yield f"It passed {found.passed_wrongly:,} labelled wrong, and failed {found.failed_wrongly:,} labelled right."
