"""`ipm selftest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ipm.cli.common import JsonFlag, PackOption, SandboxOption, SuiteOption, notify, print_json, say
from ipm.cli.options import taking
from ipm.errors import CheckFailed
from ipm.text import by_value, listed, plural

if TYPE_CHECKING:
    from ipm.authoring.selftest import SelfTest

commands = typer.Typer()

_REPORT = "validation_report.json"
_MOST_FAILURES_SHOWN = 20


@commands.command()
@taking("FOR_A_WORKSPACE")
def selftest(
    *,
    options: dict[str, Any],
    suite: SuiteOption = None,
    pack: PackOption = None,
    sandbox: SandboxOption = "auto",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help=f"Save the result there as {_REPORT}, or name a .json file.")
    ] = None,
    scorer: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="Your own scorer, where the pack was made for one.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Test a pack. Its hashes must hold, and right and wrong answers must score what they should."""
    from ipm.api import packs
    from ipm.files import write_json

    report = out if out is None or out.suffix == ".json" else out / _REPORT
    if report:
        report.parent.mkdir(parents=True, exist_ok=True)
    result = packs.selftest(suite, pack, scorer=scorer, sandbox=sandbox, notify=notify, **options)
    if as_json:
        print_json(result.summary())
    elif not result.manifest_problem:
        say_selftest(result)
    if report:
        write_json(report, result.summary())
        notify(f"Saved {report}.")
    if result.manifest_problem:
        raise CheckFailed(result.manifest_problem)
    if not result.ok:
        raise typer.Exit(1)


def say_selftest(result: "SelfTest") -> None:
    failed, not_run = result.having("failed"), result.having("not_run")
    for task in failed[:_MOST_FAILURES_SHOWN]:
        say(f"FAILED {task.id}: {'; '.join(task.reasons)}")
    if rest := failed[_MOST_FAILURES_SHOWN:]:
        say(f"FAILED {listed([task.id for task in rest])}; --json gives every reason.")
    for why, ids in by_value({task.id: "; ".join(task.reasons) for task in not_run}).items():
        say(f"NOT RUN {listed(ids)}: {why}")
    if unsolved := result.without_solution:
        say(f"No solution or right reply is known, so nothing proves that these can be passed: {listed(unsolved)}")
    counts = [f"{len(result.having('passed'))}/{len(result.results)} passed"]
    counts += [f"{len(tasks)} {word}" for tasks, word in ((failed, "failed"), (not_run, "not run")) if tasks]
    code = f", code in the {result.sandbox} sandbox" if result.sandbox else ""
    scored = plural(result.replies_scored, "known reply", "known replies")
    say(f"Self-test of {result.pack}: {', '.join(counts)}. The hashes hold; {scored} scored{code}.")
