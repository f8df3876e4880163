"""`ipm init`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from ipm.cli.common import say
from ipm.errors import InputError

commands = typer.Typer()

_LITTER = ("__pycache__", "trials")


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write the files.")] = Path(),
    coding: Annotated[
        bool, typer.Option("--coding", help="Write a coding agent, with tasks that change files.")
    ] = False,
) -> None:
    """Write a small experiment to start from. It has some tasks, an agent and a TOML file."""
    from ipm.tasks.suite import BUILT_IN

    example = BUILT_IN / "examples" / ("coding" if coding else "triage")
    names = sorted(path.name for path in example.iterdir() if path.name not in _LITTER)
    if taken := next((folder / name for name in names if (folder / name).exists()), None):
        raise InputError(f"{taken} exists, so nothing was written; name a new folder, as in `ipm init {example.name}`")
    for file in example.rglob("*"):
        if file.is_file() and set(_LITTER).isdisjoint((name := file.relative_to(example)).parts):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)
    say(f"Wrote {', '.join(names)} in {folder}.")
    say(f"Next: {'IPM_ALLOW_CODE_EXEC=1 ' if coding else ''}ipm run {shlex.quote(str(folder / 'experiment.toml'))}")
