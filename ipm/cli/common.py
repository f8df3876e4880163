"""Options and output that several commands share."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ipm.text import printable

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.", show_default=False)]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
FullFlag = Annotated[bool, typer.Option("--full", help="Print every figure, not only the answer.")]
SuiteOption = Annotated[
    Path | None, typer.Option("--suite", metavar="DIR", help="Your own suite, in place of the built-in one.")
]
PackOption = Annotated[
    str | None, typer.Option("--pack", metavar="NAME", help="The pack. Default: xa02, or a suite's only pack.")
]
SandboxOption = Annotated[
    Literal["auto", "docker", "wasm"],
    typer.Option("--sandbox", help="Where code runs. auto takes Docker if an engine answers, else WebAssembly."),
]


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def say(line: str) -> None:
    """A line of the result, on standard output."""
    print(printable(line))


def notify(line: str) -> None:
    """Progress or a warning, on standard error."""
    print(printable(line), file=sys.stderr, flush=True)
