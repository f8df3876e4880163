"""`ipm lab`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ipm.cli.common import JsonFlag, RunArgument, notify, print_json, say
from ipm.cli.options import ExperimentArgument, Grouped, taking
from ipm.cli.packs import ModeOption, ProposalsOption, UpdatesOption
from ipm.cli.running import carried_out, exit_if_unfinished
from ipm.text import plural

commands = typer.Typer(help="Play a discovery lab: a task that answers back.", no_args_is_help=True)

_NOT_OF_ONE_LAB = {"suite", "pack", "data", "tasks", "limit", "plan", "environment", "variants", "encoding", "attempts"}
_NOT_OF_ONE_LAB |= {"demonstrations", "Importing", "Marking"}


@commands.command(cls=Grouped)
@taking("OPTIONS", without=_NOT_OF_ONE_LAB)
def run(
    experiment: ExperimentArgument = None,
    *,
    seed: Annotated[int | None, typer.Option(metavar="S", help="Gives the worlds. Default: a secret one.")] = None,
    mode: ModeOption = None,
    proposals: ProposalsOption = None,
    cell_updates: UpdatesOption = None,
    options: dict[str, Any],
    as_json: JsonFlag = False,
) -> None:
    """Have a model, or your own agent, play one lab.

    The defaults differ from those of `ipm run`: -k is 1, --ladder is think+tools or the whole agent, and --turns is
    twice --proposals.
    """
    from ipm.api import running
    from ipm.extensions.lab import playing as lab
    from ipm.extensions.lab.bench import LabBudget

    budget = LabBudget.of(proposals, cell_updates)
    options = lab.lab_options(running.only_run(experiment, options), seed, mode or "blackbox", budget)
    ending = carried_out(options, as_json)
    exit_if_unfinished(ending.unfinished)
    folder = ending.run.folder
    if options.get("score", True):
        _show(lab.run_score(folder), as_json)
    elif as_json:
        print_json(ending.run.summary())
    else:
        notify(f"The lab is played but not scored; `ipm score {folder}` scores it.")


@commands.command()
def baseline(
    seed: Annotated[int, typer.Option(metavar="S", help="Gives the worlds.")],
    mode: ModeOption = None,
    proposals: ProposalsOption = None,
    cell_updates: UpdatesOption = None,
    player: Annotated[
        Literal["reference", "lazy", "reader"],
        typer.Option(help="The reference measures, the lazy one guesses, and the reader solves the tables."),
    ] = "reference",
    as_json: JsonFlag = False,
) -> None:
    """Have a script play one lab."""
    from ipm.extensions.lab import playing as lab
    from ipm.extensions.lab.bench import LabBudget

    _show(lab.baseline(seed, mode or "blackbox", LabBudget.of(proposals, cell_updates), player), as_json)


@commands.command()
def score(folder: RunArgument, as_json: JsonFlag = False) -> None:
    """Show a run's score in its lab, beside the scripted reference's."""
    from ipm.extensions.lab import playing as lab

    _show(lab.run_score(folder), as_json)


@commands.command()
def check(
    worlds: Annotated[Path, typer.Argument(metavar="WORLDS.json", help='A list of {"states", "table"}.')],
    proposed: Annotated[Path, typer.Argument(metavar="PROPOSALS.jsonl", help="One proposal a line.")],
    mode: ModeOption = None,
    proposals: ProposalsOption = None,
    cell_updates: UpdatesOption = None,
    lean: Annotated[
        Path | None,
        typer.Option(metavar="FILE.lean", help="Write the certified results here, and have Lean check them."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Judge proposals that were made elsewhere."""
    from ipm.extensions.lab import playing as lab
    from ipm.extensions.lab.bench import LabBudget

    result = lab.check(worlds, proposed, mode or "blackbox", LabBudget.of(proposals, cell_updates), lean)
    for number, verdict in enumerate([] if as_json else result["replies"], 1):
        say(f"{number}: {verdict}")
    _show(result, as_json)
    if result["lean"] == "rejected":
        raise typer.Exit(1)


def _show(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    from ipm.report.numbers import fixed

    laws, structures, used, budget = (result[name] for name in ("conservation", "structures", "used", "budget"))
    reference = (
        f"; the scripted reference's is {fixed(result['reference']['quality'])}" if "reference" in result else ""
    )
    synthetic = ", SYNTHETIC: a script played" if result.get("synthetic") else ""
    say(f"Lab {result['lab_id']}, {result['mode']}{synthetic}")
    say(f"Quality:    {fixed(result['quality'])}{reference}")
    say(f"Laws:       {laws['found']} of {laws['hidden']}")
    say(
        f"Structures: {structures['found']} of {structures['hidden_within_bounds']}, "
        f"and {structures['beyond_bounds']} beyond the bounds"
    )
    say("Verdicts:   " + ", ".join(f"{count:,} {verdict}" for verdict, count in result["verdicts"].items()))
    say("Used:       " + ", ".join(f"{used[name]:,} of {budget[name]:,} {name.replace('_', ' ')}" for name in budget))
    say(f"Lean:       {result['lean']}")
    if agent := result.get("agent"):
        turns = "" if agent["turns"] is None else f" in {plural(agent['turns'], 'turn')}"
        say(f"Player:     {agent['model']} on {agent['name']}: {agent['exit'].replace('_', ' ')}{turns}")
        say(
            "Audit:      "
            + "; ".join([agent["audit"]["status"], *(m["description"] for m in agent["audit"]["markers"])])
        )
        if len(result["trials"]) > 1:
            say(f"That is the top rung's first trial, of {len(result['trials']):,} in all. The report has them all.")
        say(f"Report: {Path(result['run']) / 'report.html'}")
        say(f"Run: {result['run']}")
