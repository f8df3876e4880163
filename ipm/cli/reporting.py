"""`ipm report`, `compare` and `export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ipm.cli.common import JsonFlag, RunArgument, notify, print_json, say

commands = typer.Typer()

MetricOption = Annotated[
    Literal["quality", "strict", "solved"] | None,
    typer.Option("--metric", help="What steps and ratios use. Default: the run's own."),
]
MarginOption = Annotated[
    float, typer.Option("--margin", metavar="SHARE", help="The loss against the best rung that you would accept.")
]
OpenFlag = Annotated[bool, typer.Option("--open", help="Open the page in a browser.")]


@commands.command()
def report(
    folder: RunArgument,
    metric: MetricOption = None,
    margin: MarginOption = 0.05,
    tasks: Annotated[
        str, typer.Option("--tasks", metavar="ID,ID", help="In a large run, keep these tasks' transcripts first.")
    ] = "",
    full: Annotated[bool, typer.Option("--full", help="Print every figure, not only the answer.")] = False,
    open_page: OpenFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a run's results, and write its report.html again."""
    import shlex

    from ipm.api.runs import Run
    from ipm.report.terminal import print_summary

    run = Run(folder)
    summary = run.summary(metric, margin)
    # Shown before the page is written, so that a run in a read-only folder can still be read.
    if as_json:
        print_json(summary)
    else:
        print_summary(summary, full)
    page = run.write_report(metric, margin, tasks=[task.strip() for task in tasks.split(",") if task.strip()])
    if not as_json:
        say(f"Report: {page}")
    if open_page:
        _open(page)
    if summary["status"] == "incomplete":
        notify(f"The run is incomplete. To go on: ipm resume {shlex.quote(str(folder))}")
        raise typer.Exit(3)


@commands.command()
def compare(
    folders: Annotated[
        list[Path], typer.Argument(metavar="RUN RUN...", help="The baseline, then the others.", show_default=False)
    ],
    metric: MetricOption = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="Where to draw the curves. Default: compare.html in the last run."),
    ] = None,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit 1 on a confirmed loss, and 3 if a run is incomplete.")
    ] = False,
    open_page: OpenFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Compare runs of one pack with the first, paired by task."""
    from ipm.api.runs import compare_runs
    from ipm.errors import CheckFailed
    from ipm.report.comparison import print_comparison

    page = out or folders[-1] / "compare.html"
    comparison = compare_runs(*folders, metric=metric, page=page)
    if as_json:
        print_json(comparison)
    else:
        print_comparison(comparison)
        say(f"Curves: {page}")
    if open_page:
        _open(page)
    if fail_on_regression and comparison["regression"]:
        raise CheckFailed(f"a loss against {folders[0]} is confirmed")
    if fail_on_regression and any(run["status"] == "incomplete" for run in comparison["runs"]):
        notify("No loss is confirmed so far, but a run is incomplete. `ipm resume` finishes it.")
        raise typer.Exit(3)


@commands.command()
def export(
    folder: RunArgument,
    what: Annotated[
        Literal["trials", "calls", "summary"] | None,
        typer.Option("--what", help="Default: trials, or the summary where the format or --public calls for it."),
    ] = None,
    form: Annotated[
        Literal["csv", "jsonl", "md", "json", "html"] | None,
        typer.Option("--format", help="Default: as --out ends; else csv, or md for the summary."),
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Default: standard output.")] = None,
    public: Annotated[
        bool, typer.Option("--public", help="Aggregates and method only: no prompt, reply, URL or path.")
    ] = False,
    metric: MetricOption = None,
    margin: MarginOption = 0.05,
    as_json: Annotated[bool, typer.Option("--json", help="JSON for the summary, and JSON Lines for rows.")] = False,
) -> None:
    """Write a run's trials, calls or summary for other tools."""
    from ipm.api.runs import Run

    if as_json and form is None:
        form = "json" if public or what == "summary" else "jsonl"
    Run(folder).export(out, what=what, format=form, public=public, metric=metric, margin=margin)
    if out:
        notify(f"Wrote {out}.")


def _open(page: Path) -> None:
    import webbrowser

    if not webbrowser.open(page.resolve().as_uri()):
        notify(f"No browser was found; open {page} in one.")
