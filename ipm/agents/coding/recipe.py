"""A harness's recipe: how to start one coding agent, and where it reads its instructions, skills and servers."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ipm.errors import InputError
from ipm.files import Document, read_toml, validate
from ipm.text import listed

SHIPPED = Path(__file__).with_name("recipes")

RelativePath = Annotated[str, Field(pattern=r"^([\w@+ -]|\.[\w-])[\w@+. -]*(/([\w@+ -]|\.[\w-])[\w@+. -]*)*$")]


class Install(Document):
    on: str  # an image
    run: str  # a line that leaves the agent in /ipm-agent/bin there


class Recipe(Document):
    """`{url}`, `{key}`, `{model}`, `{folder}` and `{home}` are filled in in `command`, `env` and `files`."""

    command: tuple[str, ...] = Field(min_length=1)  # it reads the task from its input, unless a word is {prompt}
    env: dict[str, str] = {}
    files: dict[RelativePath, str] = {}  # in its new home
    instructions: tuple[RelativePath, ...] = ()  # these three are in the task's folder
    skills: tuple[RelativePath, ...] = ()  # it reads the first in its home too
    mcp: dict[RelativePath, str] = {}  # each JSON or TOML file, with the key of its table of servers
    version: tuple[str, ...] = ("--version",)  # arguments with which it only shows that it can start
    package: str | None = None  # on npm or PyPI
    install: Install | None = None


def read_recipe(name: str) -> Recipe:
    if name.lower().endswith(".toml"):
        return validate(Recipe, read_toml(Path(name)), name)
    if name.lower() not in (names := sorted(file.stem for file in SHIPPED.glob("*.toml"))):
        raise InputError(f"there is no harness named {name}; choose from {listed(names, 20)}, or name a .toml file")
    return read_recipe(str(SHIPPED / f"{name.lower()}.toml"))


def version_of(program: Path, package: str | None) -> str | None:
    """Read from the installed files, since running the agent here would let it call home."""
    for folder in program.parents:
        with suppress(OSError, ValueError, KeyError, TypeError):
            if (described := json.loads((folder / "package.json").read_bytes()))["name"] == package:
                return str(described["version"])
    stem = (package or "").replace("-", "_")
    names = [each.stem for each in program.parent.parent.glob(f"lib/python*/site-packages/{stem}-*.dist-info")]
    found = re.findall(r"\d+\.\d+\.\d+", " ".join(names or [str(program)]))
    return found[-1] if found else None
