"""The `ipm` command. Command modules import little until they run, so that `--help` is quick."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from ipm.cli import checking, gate, grading, packs, parts, publishing, reporting, running, starting
from ipm.cli.options import add_flags
from ipm.errors import IpmError
from ipm.seams import extensions
from ipm.text import printable

app = typer.Typer(
    help="Measure how much of a score is the model, how much is the scaffold, and what each piece cost.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (starting, parts, running, reporting, grading, checking, gate, publishing):
    app.add_typer(module.commands)
app.add_typer(packs.commands, name="pack")
for name, commands in extensions("commands").items():
    app.add_typer(commands, name=name)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        from ipm.engine.build import build_hash

        print(f"ipm {version('ipm')} (build {build_hash()[:12]})")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and the build.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    # At Python's default of 700, a run spends a fifth of its CPU searching long-lived objects for cycles.
    gc.set_threshold(150_000, 7, 20)
    atexit.register(gc.freeze)  # and a tenth of a short run on the same search as it exits
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a task's letters, as a pipe's does on Windows
        sys.stdout.reconfigure(errors="backslashreplace")
    add_flags(sys.argv[1:] if arguments is None else arguments)
    try:
        app(arguments, prog_name="ipm")
    except IpmError as error:
        _fail(str(error), error.exit_code)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush fails too
        sys.exit(141)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)


def _fail(message: str, exit_code: int) -> None:
    print(f"ipm: {printable(message)}", file=sys.stderr)
    sys.exit(exit_code)
