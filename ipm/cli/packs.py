"""`ipm pack`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ipm.cli.checking import say_selftest
from ipm.cli.common import JsonFlag, SandboxOption, SuiteOption, notify, print_json, say
from ipm.errors import CheckFailed
from ipm.text import listed, plural

if TYPE_CHECKING:
    from ipm.api.packs import NewPack

commands = typer.Typer(help="List, check, import and generate packs.", no_args_is_help=True)

_OWN_SUITE = Path("suite")

NameOption = Annotated[str, typer.Option("--name", metavar="NAME", help="The new pack's name.", show_default=False)]
TargetOption = Annotated[
    Path, typer.Option("--suite", metavar="DIR", help="The suite to add the pack to. It is made if there is none.")
]
ReplaceFlag = Annotated[bool, typer.Option("--replace", help="Overwrite a pack of the same name.")]
SealedFlag = Annotated[bool, typer.Option("--sealed", help="Mark the tasks as held back from publication.")]


@commands.command("list")
def list_(suite: SuiteOption = None, as_json: JsonFlag = False) -> None:
    """Show a suite's packs."""
    from ipm.api.packs import list_packs
    from ipm.files import FORMAT_VERSION

    packs = list_packs(suite)
    if as_json:
        print_json({"format_version": FORMAT_VERSION, "packs": packs})
        return
    for pack in packs:
        families = listed([f"{count:,} {family}" for family, count in pack["families"].items()])
        sealed = ", sealed" if pack["sealed"] else ""
        say(f"{pack['name']}: {plural(pack['tasks'], 'task')} ({families}){sealed}, hash {pack['hash'][:12]}")
        details = [pack["description"], pack["source"] and f"Source: {pack['source']}"]
        for line in filter(None, [*details, pack["variants"] and f"Variants: {listed(pack['variants'], 8)}"]):
            say(f"  {line}")
    if not packs:
        say("The suite has no pack; `ipm pack import` adds one.")


@commands.command()
def verify(suite: SuiteOption = None, as_json: JsonFlag = False) -> None:
    """Check every pack, reference and sandbox file against the manifest."""
    from ipm.files import FORMAT_VERSION
    from ipm.tasks.manifest import MANIFEST, verify_manifest
    from ipm.tasks.suite import find_suite

    root = find_suite(suite)
    result = {"format_version": FORMAT_VERSION, "suite": str(root)}
    try:
        files = len(verify_manifest(root).files)
    except CheckFailed as error:
        if as_json:
            print_json(result | {"ok": False, "files": None, "problem": str(error)})
        raise
    if as_json:
        print_json(result | {"ok": True, "files": files, "problem": None})
    else:
        say(f"{root / MANIFEST} matches: {plural(files, 'file')}.")


@commands.command("hash")
def rehash(suite: SuiteOption = None, as_json: JsonFlag = False) -> None:
    """Rewrite the manifest after a deliberate edit."""
    from ipm.authoring.writing import rehash_suite
    from ipm.files import FORMAT_VERSION
    from ipm.tasks.manifest import MANIFEST
    from ipm.tasks.suite import BUILT_IN

    root = suite or BUILT_IN
    files, changed = rehash_suite(root)
    if as_json:
        print_json({"format_version": FORMAT_VERSION, "suite": str(root), "files": files, "changed": changed})
    else:
        say(f"Wrote {root / MANIFEST}: {plural(files, 'file')}. Changed: {listed(changed, 10) or 'none'}.")


@commands.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file of tasks, or a puzzle data set's folder.")],
    name: NameOption,
    suite: TargetOption = _OWN_SUITE,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="F",
            help="Found for you: csv, tsv, json, jsonl, gsm8k, humaneval, mbpp. "
            "For a folder: arc, conceptarc, raven, bongard, kandy.",
        ),
    ] = None,
    prompt_field: Annotated[str | None, typer.Option(metavar="COLUMN", help="Where the prompts are.")] = None,
    answer_field: Annotated[str | None, typer.Option(metavar="COLUMN", help="Where the answers are.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The file's encoding: cp1252, utf-16, ...")] = "utf-8",
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="A table's decimal mark, where 1,234 is ambiguous.")
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="X", help="How far a number may be off, in rows that do not say.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="MBPP and puzzles: only this split, such as test.")
    ] = None,
    source_version: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The data set's release or commit, recorded in the pack.")
    ] = None,
    replace: ReplaceFlag = False,
    sealed: SealedFlag = False,
    sandbox: SandboxOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Make a pack from a table, JSON or a published benchmark, and self-test it."""
    from ipm.api.packs import import_pack
    from ipm.authoring.importers import ImportOptions

    options = ImportOptions(
        prompt_field=prompt_field,
        answer_field=answer_field,
        encoding=encoding,
        decimal=decimal,
        tolerance=tolerance,
        split=split,
        source_version=source_version,
    )
    made = import_pack(
        file,
        name,
        suite,
        format=format,
        options=options,
        replace=replace,
        sealed=sealed,
        sandbox=sandbox,
        notify=notify,
    )
    _show("Imported", made, as_json)


@commands.command()
def generate(
    name: NameOption,
    seed: Annotated[int, typer.Option(metavar="S", help="The same seed and options give the same tasks.")],
    size: Annotated[int, typer.Option(metavar="N", help="How many tasks.")] = 300,
    level: Annotated[
        str | None, typer.Option(metavar="L", help="How hard, from 1 to 10, or a range such as 2..5. Default: all.")
    ] = None,
    family: Annotated[
        str | None, typer.Option(metavar="F,F", help="Only these families or generators, such as math or stock.")
    ] = None,
    calibrate: Annotated[
        str | None, typer.Option(metavar="PROVIDER/NAME", help="Call this model to find where it gets half right.")
    ] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="The server of that model.")] = None,
    generator_version: Annotated[
        int | None, typer.Option(metavar="N", help="An earlier version, to make its seed's tasks again.")
    ] = None,
    suite: TargetOption = _OWN_SUITE,
    replace: ReplaceFlag = False,
    sealed: SealedFlag = False,
    sandbox: SandboxOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Make a pack of fresh math, constraint and code tasks, and self-test it."""
    from ipm.api.packs import generate_pack

    made = generate_pack(
        name,
        suite,
        seed=seed,
        size=size,
        level=level,
        family=family,
        generator_version=generator_version,
        calibrate=calibrate,
        base_url=base_url,
        replace=replace,
        sealed=sealed,
        sandbox=sandbox,
        notify=notify,
    )
    _show("Generated", made, as_json)


def _show(verb: str, made: "NewPack", as_json: bool) -> None:
    """Code that could not be run leaves the pack good to use. A task that fails does not."""
    result = made.selftest
    if as_json:
        print_json(made.summary())
    else:
        say(f"{verb} {plural(made.tasks, 'task')} as pack {made.name} in {made.suite}.")
        if not result.manifest_problem:
            say_selftest(result)
            _say_what_next(made)
    if result.manifest_problem:
        raise CheckFailed(f"the pack is written but not self-tested, as {result.manifest_problem}")
    if result.having("failed"):
        raise typer.Exit(1)


def _say_what_next(made: "NewPack") -> None:
    result = made.selftest
    folder = f'"{made.suite}"' if os.name == "nt" else shlex.quote(str(made.suite))
    where = f"--suite {folder} --pack {made.name}"
    switch = "IPM_ALLOW_CODE_EXEC=1 " if result.sandbox or result.having("not_run") else ""
    if result.having("failed"):
        say("The pack is written, but would misjudge those tasks. Mend them, and do this again with --replace.")
        return
    if result.having("not_run"):
        say(f"To test the code tasks: {switch}ipm selftest {where}")
    say(f"Next: {switch}ipm run {where} --model PROVIDER/NAME")
