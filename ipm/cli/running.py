"""`ipm run`, `trim`, `resume`, `extend` and `score`."""

from typing import TYPE_CHECKING, Any

import typer

from ipm.cli.common import FullFlag, JsonFlag, RunArgument, SandboxOption, SuiteOption, notify, print_json, say
from ipm.cli.options import ExperimentArgument, Grouped, taking

if TYPE_CHECKING:
    from ipm.api.runs import Run

commands = typer.Typer()


@commands.command(cls=Grouped)
@taking("OPTIONS")
def run(
    experiment: ExperimentArgument = None, *, options: dict[str, Any], full: FullFlag = False, as_json: JsonFlag = False
) -> None:
    """Measure what each part of an agent adds and costs. The agent is your own, or the built-in ladder."""
    from ipm.experiment.file import gather

    options, *others = gather(experiment, options)
    if others:
        _run_several([options, *others], as_json, full)
        return
    _start(options, as_json, full)


@commands.command(cls=Grouped)
@taking("OPTIONS", without=["design", "ladder", "control", "until_settled", "variants"])
def trim(
    experiment: ExperimentArgument = None, *, options: dict[str, Any], full: FullFlag = False, as_json: JsonFlag = False
) -> None:
    """Find the cheapest agent that loses at most --margin on every score, and confirm that on new trials."""
    from ipm.api import running

    options = running.trimming(running.only_run(experiment, options), options)
    _start(options, as_json, full)


@commands.command(cls=Grouped)
@taking(
    "Operation",
    "Marking",
    "deviation",
    "environment",
    "agent",
    "ladder",
    "design",
    "parts",
    "model",
    "verifier_model",
    "routes",
)
def resume(folder: RunArgument, *, options: dict[str, Any], full: FullFlag = False, as_json: JsonFlag = False) -> None:
    """Finish a run, sending only the calls that had not returned."""
    from ipm.api import running
    from ipm.cli.progress import showing_progress

    with showing_progress() as progress:
        ending = running.resume(folder, running.only_run(None, options), progress)
    _show(ending.run, as_json, full)
    exit_if_unfinished(ending.unfinished)


@commands.command(cls=Grouped)
@taking("OPTIONS", without=["NOT_EXTENDED"])
def extend(folder: RunArgument, *, options: dict[str, Any], full: FullFlag = False, as_json: JsonFlag = False) -> None:
    """Add tasks, repeats or rungs to a run, or correct its price. You pay only for what is new.

    The run is left as it is. An option that is not given keeps that run's value, whatever its default.
    """
    from ipm.api import running
    from ipm.api.extending import extension
    from ipm.cli.progress import showing_progress
    from ipm.experiment.options import by_field

    base, options = extension(folder, by_field(options))
    if options.get("dry_run"):
        show_estimate(running.dry_run(options, base), as_json)
        return
    with showing_progress() as progress:
        ending = running.start(options, progress, base)
    _show(ending.run, as_json, full)
    exit_if_unfinished(ending.unfinished)


@commands.command(cls=Grouped)
@taking("Marking", "FOR_A_JUDGE", "FOR_A_WORKSPACE")
def score(
    folder: RunArgument,
    *,
    options: dict[str, Any],
    suite: SuiteOption = None,
    sandbox: SandboxOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Score a run again from its journal. No model is called, except a judge for answers that it has not seen."""
    from ipm.api.running import rescore
    from ipm.engine.progress import NoticesOnly
    from ipm.experiment.options import by_field

    ending = rescore(folder, suite, by_field(options | {"sandbox": sandbox}), NoticesOnly())
    _show(ending.run, as_json)
    exit_if_unfinished(ending.unfinished)
    if ending.run.summary()["status"] != "complete":
        from ipm.report.sections.status import unfinished

        exit_if_unfinished(unfinished(ending.run.summary()))


def _run_several(entries: list[dict[str, Any]], as_json: bool, full: bool) -> None:
    from ipm.api import models, running
    from ipm.cli.progress import showing_progress
    from ipm.files import FORMAT_VERSION
    from ipm.report.frontier import models_report
    from ipm.report.terminal import print_report

    if entries[0].get("dry_run"):
        estimates = {entry["model"]: running.dry_run(entry) for entry in entries}
        if as_json:
            print_json({"format_version": FORMAT_VERSION, "models": estimates})
        for model, estimate in {} if as_json else estimates.items():
            say(f"{model}:")
            show_estimate(estimate, as_json)
        return
    with showing_progress() as progress:
        summary, unfinished = models.start_each(entries, progress)
    if as_json:
        print_json(summary)
    else:
        print_report(models_report(summary), full)
        say(f"Report: {summary['page']}")
    exit_if_unfinished(unfinished)


def _show(run: "Run", as_json: bool, full: bool = False) -> None:
    if as_json:
        print_json(run.summary())
        return
    from ipm.report.terminal import print_summary

    print_summary(run.summary(), full)
    if written := [str(file) for name in ("trimmed.toml", "trimmed.patch") if (file := run.folder / name).exists()]:
        say(f"The change: {' and '.join(written)}")
    say(f"Report: {run.folder / 'report.html'}")
    say(f"Run: {run.folder}")


def exit_if_unfinished(unfinished: str | None) -> None:
    if unfinished:
        notify(unfinished)
        raise typer.Exit(3)


def show_estimate(estimate: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(estimate)
        return
    calls, tokens, usd = (estimate[axis] for axis in ("calls", "tokens", "usd"))
    say("Dry run: nothing was sent.")
    say(f"Trials:  {estimate['trials']:,}")
    if calls["most"] is None:
        say("That is the design's first round. Nothing bounds its later ones, so hold them with --max-usd.")
        return
    say(f"Calls:   {calls['least']:,} to {calls['most']:,}")
    say(f"Tokens:  {tokens['least']:,} to {tokens['most']:,}")
    dollars = "unknown; give --price IN,OUT" if usd["most"] is None else f"${usd['least']:,.4f} to ${usd['most']:,.2f}"
    say(f"Dollars: {dollars}")
    say("The most is with every cap reached and every reply at its token limit. --max-usd stops a run sooner.")
    if estimate.get("judge_left_out"):
        say("The judge costs more on top of this: one call for each distinct reply.")
    if estimate["reusable_calls"]:
        say(f"Up to {estimate['reusable_calls']:,} of these calls would be reused, and cost nothing.")
    say("For a real forecast, use --pilot 10 in place of --dry-run. The run then goes on from those 10 tasks.")


def _start(options: dict[str, Any], as_json: bool, full: bool) -> None:
    from ipm.api import running
    from ipm.cli.progress import showing_progress

    if options.get("dry_run"):
        show_estimate(running.dry_run(options), as_json)
        return
    with showing_progress() as progress:
        ending = running.start(options, progress)
    _show(ending.run, as_json, full)
    if ending.run.summary()["synthetic"] and "model" not in options:
        notify("That was the scripted model. For a real one, add --model ollama/NAME, openai/NAME or anthropic/NAME.")
    exit_if_unfinished(ending.unfinished)
