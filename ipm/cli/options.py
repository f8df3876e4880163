"""Giving a command the options of `experiment/settings.py` as flags."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ipm.experiment.flags import Group, Option
from ipm.experiment.settings import OPTIONS

Command = Callable[..., None]

ExperimentArgument = Annotated[
    Path | None,
    typer.Argument(metavar="[EXPERIMENT.toml]", help="The options in a file. Flags override it.", show_default=False),
]


class Grouped(TyperCommand):
    """Lists its options under their groups' headings, the everyday ones first."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        headings: dict[str, list[tuple[str, str]]] = {group.value: [] for group in Group}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                headings[getattr(parameter, "rich_help_panel", None) or Group.EVERYDAY.value].append(record)
        for heading, records in headings.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def taking(*fields: Iterable[str]) -> Callable[[Command], Command]:
    """Give a command these options. It receives those that were given, as its keyword `options`."""
    shared = [OPTIONS[name] for names in fields for name in names if name in OPTIONS]

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
        parameters = sorted([*map(_parameter, shared), *own], key=lambda each: each.kind)

        @wraps(command)
        def with_options(**values: Any) -> None:
            given = {option.key: value for option in shared if (value := values.pop(option.key)) is not None}
            command(**values, options=given)

        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_options

    return decorate


def _parameter(option: Option) -> inspect.Parameter:
    flag, kind = option.flag, option.typed_as
    names = filter(None, (option.spelling, flag.short))
    shown = typer.Option(
        *names, metavar=flag.metavar, help=option.help, show_default=False, rich_help_panel=flag.group.value
    )
    return inspect.Parameter(
        option.key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, shown]
    )
