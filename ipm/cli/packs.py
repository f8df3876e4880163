"""`ipm pack`."""

import dataclasses
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ipm.cli.checking import say_selftest
from ipm.cli.common import JsonFlag, SandboxOption, SuiteOption, notify, print_json, say
from ipm.cli.options import Grouped, taking
from ipm.errors import CheckFailed, InputError
from ipm.seams import extension
from ipm.text import listed, plural

if TYPE_CHECKING:
    from ipm.api.packs import NewPack

commands = typer.Typer(help="List, check, import and generate packs.", no_args_is_help=True)

_OWN_SUITE = Path("suite")
_OF_A_WORKSPACE = ("workspace", "mount", "env", "network")

NameOption = Annotated[str, typer.Option("--name", metavar="NAME", help="The new pack's name.", show_default=False)]
TargetOption = Annotated[
    Path, typer.Option("--suite", metavar="DIR", help="The suite to add the pack to. It is made if there is none.")
]
ReplaceFlag = Annotated[bool, typer.Option("--replace", help="Overwrite a pack of the same name.")]
SealedFlag = Annotated[bool, typer.Option("--sealed", help="Mark the tasks as held back from publication.")]
ModeOption = Annotated[
    Literal["blackbox", "shown"] | None,
    typer.Option("--mode", help="Whether a lab's rule tables are hidden or shown. Default: blackbox."),
]
ProposalsOption = Annotated[
    int | None, typer.Option("--proposals", metavar="N", help="A lab's budget of proposals. Default: 200.")
]
UpdatesOption = Annotated[
    int | None, typer.Option("--cell-updates", metavar="N", help="A lab's budget for experiments. Default: 200000.")
]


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


@commands.command("import", cls=Grouped)
@taking("Importing", "scorer", "judge", "FOR_A_WORKSPACE", without=["data_encoding"])
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file of tasks, or a folder of them.")],
    name: NameOption,
    suite: TargetOption = _OWN_SUITE,
    *,
    options: dict[str, Any],
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="A system prompt for every task.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The file's encoding: cp1252, utf-16, ...")] = "utf-8",
    source_version: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The data set's release or commit, recorded in the pack.")
    ] = None,
    sample: Annotated[
        int | None,
        typer.Option(metavar="N", help="git: how many commits to try (100). PGM: how many of each regime (1000)."),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="S", help="PGM: which sample. Default: 0.")] = None,
    replace: ReplaceFlag = False,
    sealed: SealedFlag = False,
    sandbox: SandboxOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Make a pack from a table, JSON or a published benchmark, and self-test it."""
    from ipm.api.packs import import_options, import_pack

    made = import_pack(
        file,
        name,
        suite,
        format=options.get("format"),
        options=import_options(
            options, system=system, encoding=encoding, source_version=source_version, sample=sample, seed=seed
        ),
        replace=replace,
        sealed=sealed,
        sandbox=sandbox,
        notify=notify,
        workspace_options={key: options[key] for key in _OF_A_WORKSPACE if key in options},
    )
    # Neither is ever taken from the pack, so each run names it again.
    given = options.get("scorer", ())
    words = [word for word in ([given] if isinstance(given, str) else given) if ":" in word or "=" in word]
    again = "".join(f" --scorer {shlex.quote(word)}" for word in words)
    if "judge" in made.scorers:
        again += f" --judge {shlex.quote(options.get('judge', 'PROVIDER/NAME'))}"
    if "workspace" in made.scorers:
        flags = (f"--{key} {shlex.quote(str(each))}" for key in ("mount", "env") for each in options.get(key, ()))
        chosen = [f"--workspace {options['workspace']}"] if "workspace" in options else []
        again = " ".join(["", "--harness NAME", *chosen, *flags, *(["--network"] if options.get("network") else [])])
    _show("Imported", made, as_json, again)


@commands.command()
def generate(
    name: NameOption,
    seed: Annotated[int, typer.Option(metavar="S", help="The same seed and options give the same tasks.")],
    size: Annotated[int | None, typer.Option(metavar="N", help="How many tasks. Default: 300, or 20 labs.")] = None,
    level: Annotated[
        str | None, typer.Option(metavar="L", help="How hard, from 1 to 10, or a range such as 2..5. Default: all.")
    ] = None,
    family: Annotated[
        str | None, typer.Option(metavar="F,F", help="Only these families or generators, such as math, stock or lab.")
    ] = None,
    calibrate: Annotated[
        str | None, typer.Option(metavar="PROVIDER/NAME", help="Call this model to find where it gets half right.")
    ] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="The server of that model.")] = None,
    mode: ModeOption = None,
    proposals: ProposalsOption = None,
    cell_updates: UpdatesOption = None,
    suite: TargetOption = _OWN_SUITE,
    replace: ReplaceFlag = False,
    sealed: SealedFlag = False,
    sandbox: SandboxOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Make a pack of fresh math, constraint and code tasks, or of labs, and self-test it."""
    from ipm.api.calibrating import calibrated
    from ipm.api.packs import add_pack
    from ipm.authoring.generators import PackRecipe, check_size, generate_pack
    from ipm.authoring.writing import check_destination

    check_destination(suite, name, replace)
    of_labs, calibration = (family or "").strip().lower() == "lab", None
    check_size(size := (20 if of_labs else 300) if size is None else size)
    if of_labs and (level, calibrate, base_url) != (None, None, None):
        raise InputError("labs have no levels; set their budget with --proposals and --cell-updates")
    if not of_labs and (mode, proposals, cell_updates) != (None, None, None):
        raise InputError("--mode, --proposals and --cell-updates are for --family lab alone; leave them out")
    if base_url and not calibrate:
        raise InputError("--base-url is where the model of --calibrate is; add that, or leave this out")
    if calibrate:
        calibration = calibrated(PackRecipe.read(level, family), seed, calibrate, suite, base_url, sandbox, notify)
        level = calibration["level"]
    if of_labs:
        draft = extension("families", "lab")(seed, size, mode, proposals, cell_updates)
    else:
        draft = generate_pack(seed, size, PackRecipe.read(level, family))
    made = dataclasses.replace(add_pack(draft, suite, name, replace, sealed, sandbox, notify), calibration=calibration)
    _show("Generated", made, as_json)


def _show(verb: str, made: "NewPack", as_json: bool, again: str | None = None) -> None:
    """Print a new pack's result.

    One whose code could not be run is still good to use; one with a failing task is not.
    """
    result = made.selftest
    if as_json:
        print_json(made.summary())
    else:
        say(f"{verb} {plural(made.tasks, 'task')} as pack {made.name} in {made.suite}.")
        for line in made.preview() if again is not None else ():
            say(line)
        if not result.manifest_problem:
            say_selftest(result)
            _say_what_next(made, again or "")
    if result.manifest_problem:
        raise CheckFailed(f"the pack is written but not self-tested, as {result.manifest_problem}")
    if result.having("failed"):
        raise typer.Exit(1)


def _say_what_next(made: "NewPack", again: str) -> None:
    result = made.selftest
    folder = f'"{made.suite}"' if os.name == "nt" else shlex.quote(str(made.suite))
    where = f"--suite {folder} --pack {made.name}"
    needs_code = bool(result.having("not_run")) and not again
    switch = "IPM_ALLOW_CODE_EXEC=1 " if result.sandbox or needs_code or "workspace" in made.scorers else ""
    if result.having("failed") and "workspace" in made.scorers:
        say("The pack is written. A run leaves out each task that fails here.")
    elif result.having("failed"):
        say("The pack is written, but would misjudge those tasks. Mend them, and do this again with --replace.")
        return
    if needs_code:
        say(f"To test the code tasks: {switch}ipm selftest {where}")
    flags = f"{where} --model PROVIDER/NAME{again}"
    if made.encoding == "image":
        flags += " --encoding image"
    if made.sealed:
        say(f'A sealed pack runs only under a plan. Next: {switch}ipm plan {flags} --hypothesis "WHAT YOU EXPECT"')
    else:
        say(f"Next: {switch}ipm run {flags}")
