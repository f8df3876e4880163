"""`ipm plan`, `seal`, `verify` and `register`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ipm.cli.common import JsonFlag, RunArgument, SandboxOption, notify, print_json, say
from ipm.cli.options import ExperimentArgument, Grouped, taking
from ipm.text import plural

commands = typer.Typer()
register = typer.Typer(help="Keep an append-only, hash-chained record of published results.", no_args_is_help=True)
commands.add_typer(register, name="register")

RunOrArchive = Annotated[
    Path, typer.Argument(metavar="RUN|ARCHIVE", help="A run's folder, or what `ipm seal` wrote.", show_default=False)
]
ReferencesOption = Annotated[
    Path | None, typer.Option("--suite", metavar="DIR", help="The suite with the references. Default: the run's own.")
]
RegisterOption = Annotated[Path, typer.Option("--register", metavar="FILE", help="Its Markdown page stands beside it.")]
ScorerOption = Annotated[
    list[str] | None,
    typer.Option("--scorer", metavar="FILE.py:NAME", help="Each scorer that the run was given. Its code runs as you."),
]
_REGISTER = Path("register.jsonl")


@commands.command(cls=Grouped)
@taking("Settings", "Shortcuts", "Importing", "scorer", "judge", "Operation")
def plan(
    experiment: ExperimentArgument = None,
    *,
    options: dict[str, Any],
    hypothesis: Annotated[str, typer.Option("--hypothesis", metavar="TEXT", help="What you expect to find.")],
    comparison: Annotated[
        str | None,
        typer.Option("--comparison", metavar="BASELINE,RUNG", help="The main comparison. Default: first and last."),
    ] = None,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="Where to write the plan.")] = Path("plan.json"),
    as_json: JsonFlag = False,
) -> None:
    """Fix a run and its hypothesis before any result is seen. No model is called."""
    from ipm.api.marking import ScoringSetup
    from ipm.api.publishing import write_plan
    from ipm.api.running import only_run
    from ipm.experiment.settings import DEFAULT_MARGIN

    options = only_run(experiment, options)
    written = write_plan(options, hypothesis, comparison, out)
    if as_json:
        print_json(written)
        return
    settings, gain, python = written["settings"], written["smallest_detectable_gain"], written["tools"]["python"]
    say(f"Plan: {out}")
    say(f"Hash: {written['hash']}")
    rungs = settings["ladder"] or settings["design"]
    first = " in its first round" if settings.get("design") else ""
    say(f"{settings['model']} on {settings['pack']}, {rungs}: {plural(written['trials'], 'trial')}{first}.")
    if written["comparison"]:
        say(f"Main comparison: {' to '.join(written['comparison'])}, on {settings['metric']}.")
        units = plural(written["groups"], "independent task")
        found = f"a gain of about {gain:.2f} or more, with 80% power" if gain else "no gain at all; add tasks"
        say(f"With {units}, this design can detect {found}.")
    if settings.get("until_settled"):
        say(f"Each comparison stops when it is settled, with a margin of {settings.get('margin', DEFAULT_MARGIN):g}.")
    if python is None and any("tools" in (rung["components"] or ()) for rung in written["rungs"]):
        notify("The plan leaves the Python tool open. To fix it on or off, plan with IPM_ALLOW_CODE_EXEC=1 or =0.")
    command = f"ipm run --plan {shlex.quote(str(out))}{ScoringSetup.of(options).flags()}"
    say(f"Publish the hash, then: {'IPM_ALLOW_CODE_EXEC=1 ' if python else ''}{command}")


@commands.command()
def seal(
    folder: RunArgument,
    out: Annotated[Path | None, typer.Option("--out", metavar="FILE", help="The archive. Default: RUN.zip.")] = None,
    suite: ReferencesOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a run as one reproducible archive. It holds no key, reference or local path."""
    from ipm.api.publishing import seal_run

    sealed = seal_run(folder, out, suite)
    for warning in sealed["warnings"]:
        notify(warning)
    if as_json:
        print_json(sealed)
    else:
        say(f"Archive: {sealed['archive']}")
        say(f"SHA-256: {sealed['sha256']}")


@commands.command()
@taking("FOR_A_WORKSPACE")
def verify(
    path: RunOrArchive,
    *,
    options: dict[str, Any],
    suite: ReferencesOption = None,
    sandbox: SandboxOption = "auto",
    run_scaffolds: Annotated[
        bool, typer.Option("--run-scaffolds", help="Replay the author's own scaffolds too. Their code runs as you.")
    ] = False,
    scorer: ScorerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Check a run or an archive. Its answers and scores are derived again, and no model is called."""
    from ipm.api.publishing import verify_run
    from ipm.publishing.wording import verification_lines

    found = verify_run(path, suite, sandbox, run_scaffolds, notify, scorer, options)
    if as_json:
        print_json(found)
    else:
        for line in verification_lines(found):
            say(line)
    if found["status"] == "failed" or not found["scores_checked"]:
        raise typer.Exit(1 if found["status"] == "failed" else 3)


@register.command()
def add(
    path: RunOrArchive,
    rung: Annotated[str, typer.Option("--rung", metavar="RUNG,RUNG", help="Default: every rung, an entry each.")] = "",
    tier: Annotated[
        int, typer.Option("--tier", metavar="N", help="1 self-reported, 2 externally scored, 3 independently audited.")
    ] = 1,
    evidence: Annotated[
        str | None, typer.Option("--evidence", metavar="POINTER", help="Where tier 2 or 3 is shown, such as a URL.")
    ] = None,
    supersedes: Annotated[
        int | None, typer.Option("--supersedes", metavar="N", help="The entry that this one corrects or upgrades.")
    ] = None,
    note: Annotated[str | None, typer.Option("--note", metavar="TEXT", help="Required for a correction.")] = None,
    file: RegisterOption = _REGISTER,
    suite: ReferencesOption = None,
    scorer: ScorerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Check a run, and enter its results."""
    from ipm.api.publishing import register_add
    from ipm.publishing.register.adding import Claim
    from ipm.report.numbers import bracketed

    rungs = [name.strip() for name in rung.split(",") if name.strip()]
    added = register_add(file, path, Claim(rungs, tier, evidence, supersedes, note), suite, scorer)
    if as_json:
        print_json(added)
        return
    for entry in added["entries"]:
        say(f"Entry {entry['number']}: {entry['model']}, {entry['label']}, {bracketed(entry['score'])}")
    say(f"Head: {added['head']}")
    say(f"Page: {added['page']}")


@register.command("list")
def list_entries(file: RegisterOption = _REGISTER, as_json: JsonFlag = False) -> None:
    """Print the register as Markdown, newest first."""
    from ipm.api.publishing import register_list

    listing, markdown = register_list(file)
    if as_json:
        print_json(listing)
    else:
        sys.stdout.buffer.write(markdown.encode())  # the page's own bytes, whatever the terminal's encoding


@register.command()
def check(
    file: RegisterOption = _REGISTER,
    runs: Annotated[
        list[Path] | None,
        typer.Option("--runs", metavar="DIR", help="Look for runs here, besides trials/ and the register's folder."),
    ] = None,
    head: Annotated[
        str | None,
        typer.Option("--head", metavar="HASH", help="An entry's hash that you noted. It must still be there."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Fail on an edited or removed entry, and on a finished, planned run that was never entered."""
    from ipm.api.publishing import register_check

    found = register_check(file, runs or (), head)
    if as_json:
        print_json(found)
    else:
        for problem in found["problems"]:
            say(problem)
        counts = f"{plural(found['entries'], 'entry', 'entries')}, {plural(found['runs'], 'run')} looked at"
        say(f"{found['status'].upper()}: {counts}. Head: {found['head'] or 'none'}")
    if found["problems"]:
        raise typer.Exit(1)
