"""`ipm run`, `trim`, `resume`, `extend` and `score`."""

from typing import TYPE_CHECKING, Any

import typer

from ipm.cli.common import FullFlag, JsonFlag, RunArgument, SandboxOption, SuiteOption, notify, print_json, say
from ipm.cli.options import ExperimentArgument, Grouped, taking

if TYPE_CHECKING:
    from ipm.api.phases import Ending
    from ipm.store.run import RunStore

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
    _show(carried_out(options, as_json), as_json, full, "model" in options)


@commands.command(cls=Grouped)
@taking("OPTIONS", without=["design", "ladder", "control", "until_settled", "variants"])
def trim(
    experiment: ExperimentArgument = None, *, options: dict[str, Any], full: FullFlag = False, as_json: JsonFlag = False
) -> None:
    """Find the cheapest agent that loses at most --margin on every score, and confirm that on new trials."""
    from ipm.api import running

    options = running.trimming(running.only_run(experiment, options), options)
    _show(carried_out(options, as_json), as_json, full, "model" in options)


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
    _show(ending, as_json, full)


@commands.command(cls=Grouped)
@taking("OPTIONS", without=["NOT_EXTENDED"])
def extend(folder: RunArgument, *, options: dict[str, Any], full: FullFlag = False, as_json: JsonFlag = False) -> None:
    """Add tasks, repeats or rungs to a run, or correct its price. You pay only for what is new.

    The run is left as it is. An option that is not given keeps that run's value, whatever its default.
    """
    from ipm.api.extending import extension
    from ipm.experiment.options import by_field

    base, options = extension(folder, by_field(options))
    _show(carried_out(options, as_json, base), as_json, full)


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
    _show(ending, as_json)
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
            _show_estimate(estimate, as_json)
        return
    with showing_progress() as progress:
        summary, unfinished = models.start_each(entries, progress)
    if as_json:
        print_json(summary)
    else:
        print_report(models_report(summary), full)
        say(f"Report: {summary['page']}")
    exit_if_unfinished(unfinished)


def carried_out(options: dict[str, Any], as_json: bool, base: "RunStore | None" = None) -> "Ending":
    """Start a run, and show its progress. Under --dry-run, the command ends here with an estimate."""
    from ipm.api import running
    from ipm.cli.progress import showing_progress

    if options.get("dry_run"):
        _show_estimate(running.dry_run(options, base), as_json)
        raise typer.Exit
    with showing_progress() as progress:
        return running.start(options, progress, base)


def _show(ending: "Ending", as_json: bool, full: bool = False, has_model: bool = True) -> None:
    summary, folder = ending.run.summary(), ending.run.folder
    if as_json:
        print_json(summary)
    else:
        from ipm.report.terminal import print_summary

        print_summary(summary, full)
        if written := [str(file) for name in ("trimmed.toml", "trimmed.patch") if (file := folder / name).exists()]:
            say(f"The change: {' and '.join(written)}")
        say(f"Report: {folder / 'report.html'}")
        say(f"Run: {folder}")
    if summary["synthetic"] and not has_model:
        notify("That was the scripted model. For a real one, add --model ollama/NAME, openai/NAME or anthropic/NAME.")
    exit_if_unfinished(ending.unfinished)


def exit_if_unfinished(unfinished: str | None) -> None:
    if unfinished:
        notify(unfinished)
        raise typer.Exit(3)


def _show_estimate(estimate: dict[str, Any], as_json: bool) -> None:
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
