"""`ipm report`, `compare`, `export` and `ingest`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ipm.cli.common import JsonFlag, RunArgument, notify, print_json, say

if TYPE_CHECKING:
    from ipm.analysis.summary import ModelsSummary

commands = typer.Typer()

_GATE = "The gate: exit 1 if one fails or a change could not be compared, and 3 if a run is incomplete"

MetricOption = Annotated[
    Literal["quality", "strict", "solved"] | None,
    typer.Option("--metric", help="What steps and ratios use. Default: the run's own."),
]
MarginOption = Annotated[
    float | None,
    typer.Option("--margin", metavar="SHARE", help="The loss that you would accept. Default: 0.05, or the run's own."),
]
OpenFlag = Annotated[bool, typer.Option("--open", help="Open the page in a browser.")]


@commands.command()
def report(
    folder: RunArgument,
    metric: MetricOption = None,
    margin: MarginOption = None,
    tasks: Annotated[
        str, typer.Option("--tasks", metavar="ID,ID", help="In a large run, keep these tasks' transcripts first.")
    ] = "",
    price: Annotated[
        str | None,
        typer.Option("--price", metavar="IN,OUT", help="The same calls at this price, in dollars a million tokens."),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Print every figure, not only the answer.")] = False,
    open_page: OpenFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a run's results, and write its report.html again."""
    from ipm.api.runs import Run
    from ipm.report.sections.status import unfinished
    from ipm.report.terminal import print_summary

    if not (folder / "run.json").exists() and (found := _stored_models(folder, metric, margin, price)):
        _show_models(found, full, as_json, open_page)
        return
    run = Run(folder, price)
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
        notify(unfinished(summary))
        raise typer.Exit(3)


@commands.command()
def compare(
    runs: Annotated[
        list[str],
        typer.Argument(metavar="RUN[:RUNG] RUN[:RUNG]...", help="The baseline, then the others.", show_default=False),
    ],
    metric: MetricOption = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="Where to write it. Default: compare.html in the last run."),
    ] = None,
    form: Annotated[
        Literal["html", "md", "json", "csv", "jsonl"] | None,
        typer.Option("--format", help="md suits a pull request. Default: as --out ends. Without --out, it is printed."),
    ] = None,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Fail on a clear fall.", rich_help_panel=_GATE)
    ] = False,
    max_loss: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]SHARE",
            help="Fail unless a greater loss is ruled out. One for each score.",
            rich_help_panel=_GATE,
        ),
    ] = None,
    min_quality: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]SCORE", help="Fail if the last rung scores less. One for each score.", rich_help_panel=_GATE
        ),
    ] = None,
    max_cost_ratio: Annotated[
        float | None,
        typer.Option(metavar="TIMES", help="Fail if the last rung's cost grew more.", rich_help_panel=_GATE),
    ] = None,
    max_p95: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="Fail if over 5% of the last rung's trials took longer.", rich_help_panel=_GATE
        ),
    ] = None,
    open_page: OpenFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Compare runs, or single rungs of them, with the first. Tasks are paired by their content."""
    from ipm.api.comparing import cell, compare_runs, format_of, write_comparison
    from ipm.errors import CheckFailed, InputError
    from ipm.report.comparison import comparison_report
    from ipm.report.terminal import print_report

    printed, chosen = bool(form and not out), format_of(out, form)
    if printed and as_json and form != "json":
        raise InputError(f"--json and --format {form} would both print; give --out FILE, or leave one out")
    comparison = compare_runs(
        *runs,
        metric=metric,
        fail_on_regression=fail_on_regression,
        max_loss=_limits("--max-loss", max_loss),
        min_quality=_limits("--min-quality", min_quality),
        max_cost_ratio=max_cost_ratio,
        max_p95=max_p95,
    )
    file = None if printed else out or cell(runs[-1])[0] / "compare.html"
    write_comparison(comparison, file, chosen)
    if file and as_json:
        print_json(comparison)
    elif file:
        print_report(comparison_report(comparison))
        say(f"{'Report' if chosen == 'html' else 'Written'}: {file}")
    if file and open_page:
        _open(file)
    gate = comparison["gate"]
    if gate and gate["status"] == "failed":
        raise CheckFailed(" ".join(check["message"] for check in gate["checks"] if not check["passed"]))
    if gate and gate["status"] == "incomplete":
        folder = shlex.quote(next(run["run"] for run in comparison["runs"] if run["status"] == "incomplete"))
        notify(f"Nothing fails so far, but a run is incomplete. To see how to go on: ipm report {folder}")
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
    margin: MarginOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="JSON for the summary, and JSON Lines for rows.")] = False,
) -> None:
    """Write a run's trials, calls or summary for other tools."""
    from ipm.api.runs import Run

    if as_json and form is None:
        form = "json" if public or what == "summary" else "jsonl"
    Run(folder).export(out, what=what, format=form, public=public, metric=metric, margin=margin)
    if out:
        notify(f"Wrote {out}.")


def _column(role: str, meaning: str) -> Any:
    return typer.Option(f"--{role}-field", metavar="NAME", help=meaning, rich_help_panel="A table")


@commands.command()
def ingest(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="FILE|DIR...", help="Tables with a row a trial, or Harbor jobs.", show_default=False),
    ],
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to store the run.", show_default=False)],
    task_field: Annotated[str | None, _column("task", "The column that names the task.")] = None,
    rung_field: Annotated[str | None, _column("rung", "What is compared. Without one, each file is a rung.")] = None,
    score_field: Annotated[str | None, _column("score", "The score, from 0 to 1.")] = None,
    repeat_field: Annotated[str | None, _column("repeat", "What pairs a task's trials. Default: their order.")] = None,
    cost_field: Annotated[str | None, _column("cost", "A trial's cost in dollars.")] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="RUNG", help="What the others are compared with. Default: the first.")
    ] = None,
    missing: Annotated[
        Literal["unmeasured", "zero"], typer.Option(help="What a trial with no valid score is.")
    ] = "unmeasured",
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Of the text.", rich_help_panel="A table")] = "utf-8",
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark.", rich_help_panel="A table")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook.", rich_help_panel="A table")] = None,
    open_page: OpenFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Give verdicts on trials that another tool ran, with no call to a model."""
    from ipm.api import ingesting

    ingesting.ingest(
        *sources,
        out=out,
        task_field=task_field,
        rung_field=rung_field,
        score_field=score_field,
        repeat_field=repeat_field,
        cost_field=cost_field,
        baseline=baseline,
        missing=missing,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        notify=notify,
    )
    report(out, open_page=open_page, as_json=as_json)


def _limits(flag: str, given: list[str] | None) -> dict[str, float] | None:
    """By score. A limit with no name is the main score's."""
    from ipm.errors import InputError

    limits = {}
    for name, _, number in (word.rpartition("=") for word in given or ()):
        try:
            limits[name or "quality"] = float(number)
        except ValueError:
            raise InputError(f"{flag} is {number!r}; give a number such as 0.05, or NAME=0.05 for one score") from None
    return limits or None


def _stored_models(folder: Path, metric: str | None, margin: float | None, price: str | None) -> "ModelsSummary | None":
    from ipm.api.models import stored_models
    from ipm.errors import InputError

    found = stored_models(folder, metric, margin)
    if found and price:
        raise InputError(f"--price is one model's, and {folder} holds several; name one of the runs inside it")
    return found


def _show_models(found: "ModelsSummary", full: bool, as_json: bool, open_page: bool) -> None:
    from ipm.api.models import write_page
    from ipm.report.frontier import models_report
    from ipm.report.terminal import print_report

    if as_json:
        print_json(found)
    else:
        print_report(models_report(found), full)
    write_page(found)
    if not as_json:
        say(f"Report: {found['page']}")
    if open_page:
        _open(Path(found["page"]))
    if found["status"] == "incomplete":
        notify("The experiment is incomplete. The command that began it goes on from here.")
        raise typer.Exit(3)


def _open(page: Path) -> None:
    import webbrowser

    if not webbrowser.open(page.resolve().as_uri()):
        notify(f"No browser was found; open {page} in one.")
