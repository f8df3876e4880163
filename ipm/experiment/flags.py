"""How a field of the settings appears as a flag, a key of a TOML file and a Python keyword."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel


class Group(Enum):
    """The headings of `--help`, in order."""

    EVERYDAY = "Everyday options"
    TASKS = "Tasks and scoring"
    DATA = "Reading a file of tasks"
    MODEL = "The model and its server"
    AGENT = "Agents and rungs"
    WORKSPACE = "Tasks that change files"
    SPENDING = "Spending"
    RUNNING = "Carrying out the run"
    PUBLISHING = "Publishing"


@dataclass(frozen=True)
class Flag:
    """Marks a field as an option."""

    group: Group
    metavar: str | None
    help: str
    name: str | None = None  # where the flag is not named after the field
    short: str | None = None
    repeated: bool = False  # given once for each value, not with commas
    code: bool = False  # it takes FILE.py:NAME or, from Python, the object itself
    word: str | None = None  # that it takes in place of a number


@dataclass(frozen=True)
class Option:
    field: str
    flag: Flag
    kind: Any  # the field's type, less None
    default: Any

    @property
    def negated(self) -> bool:
        return self.default is True

    @property
    def key(self) -> str:
        """The flag with `_` for `-`."""
        return ("no_" if self.negated else "") + (self.flag.name or self.field)

    @property
    def spelling(self) -> str:
        return ("-" if len(self.key) == 1 else "--") + self.key.replace("_", "-")

    @property
    def is_path(self) -> bool:
        return self.kind is Path or (get_origin(self.kind) is tuple and Path in get_args(self.kind))

    @property
    def typed_as(self) -> Any:
        """Its type on the command line."""
        origin = get_origin(self.kind)
        if self.flag.repeated or origin is dict:
            return list[str]
        if self.flag.word:
            return str
        if origin is Literal and all(isinstance(choice, str) for choice in get_args(self.kind)):
            return self.kind
        return self.kind if self.kind in (bool, int, float, Path) else str

    @property
    def help(self) -> str:
        shown = isinstance(self.default, str | int | float) and not isinstance(self.default, bool)
        return (
            f"{self.flag.help} Default: {self.default}."
            if shown and "Default" not in self.flag.help
            else self.flag.help
        )


def options_of(*models: type[BaseModel]) -> dict[str, Option]:
    return {option.field: option for model in models for option in _options(model)}


def _options(model: type[BaseModel]) -> Iterator[Option]:
    for name, field in model.model_fields.items():
        kinds = [field.annotation]
        if get_origin(field.annotation) in (Union, UnionType):
            kinds = [kind for kind in get_args(field.annotation) if kind is not NoneType]
        for flag in field.metadata:
            if isinstance(flag, Flag):
                yield Option(name, flag, kinds[0] if len(kinds) == 1 else str, field.default)
