"""`ipm init`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from ipm.cli.common import say
from ipm.errors import InputError

commands = typer.Typer()


@commands.command()
def init(folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write the files.")] = Path()) -> None:
    """Write a small experiment to start from. It has a spreadsheet of tasks, an agent and a TOML file."""
    from ipm.tasks.suite import BUILT_IN

    files = sorted(file for file in (BUILT_IN / "examples" / "triage").iterdir() if file.is_file())
    if taken := next((folder / file.name for file in files if (folder / file.name).exists()), None):
        raise InputError(f"{taken} exists, so nothing was written; name a new folder, as in `ipm init triage`")
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)
    say(f"Wrote {', '.join(file.name for file in files)} in {folder}.")
    say(f"Next: ipm run {shlex.quote(str(folder / 'experiment.toml'))}")
