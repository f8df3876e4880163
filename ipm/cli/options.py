"""Giving a command the options of `experiment/settings.py` as flags."""

import inspect
from collections.abc import Callable, Container, Iterable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from ipm.experiment.flags import Option

Command = Callable[..., None]

_incomplete: dict[str, list[Callable[[], None]]] = {}  # by the command's name

ExperimentArgument = Annotated[
    Path | None,
    typer.Argument(metavar="[EXPERIMENT.toml]", help="The options in a file. Flags override it.", show_default=False),
]


class Grouped(TyperCommand):
    """Lists its options under their groups' headings, the everyday ones first."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        from ipm.experiment.flags import Group

        headings: dict[str, list[tuple[str, str]]] = {group.value: [] for group in Group}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                headings[getattr(parameter, "rich_help_panel", None) or Group.EVERYDAY.value].append(record)
        for heading, records in headings.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def taking(*names: str, without: Iterable[str] = ()) -> Callable[[Command], Command]:
    """Give a command these options. It receives those that were given, as its keyword `options`.

    A name is an option's or, with a capital, that of a class or a list of them in `ipm.experiment`.
    """

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
        keys: list[str] = []

        @wraps(command)
        def with_options(**values: Any) -> None:
            given = {key: value for key in keys if (value := values.pop(key)) is not None}
            command(**values, options=given)

        def declare(parameters: list[inspect.Parameter]) -> None:
            with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
            with_options.__annotations__ = {each.name: each.annotation for each in parameters}

        def complete() -> None:
            left_out = _named(without)
            shared = [option for field, option in _named(names).items() if field not in left_out]
            keys.extend(option.key for option in shared)
            declare(sorted([*map(_parameter, shared), *own], key=lambda each: each.kind))

        declare(own)
        _incomplete.setdefault(command.__name__.rstrip("_"), []).append(complete)
        return with_options

    return decorate


def add_flags(words: Container[str] | None = None) -> None:
    """Complete the commands that `words` name, or all. Reading the options takes longer than all of `ipm --help`."""
    for name in [name for name in _incomplete if words is None or name in words]:
        for complete in _incomplete.pop(name):
            complete()


def _named(names: Iterable[str]) -> dict[str, "Option"]:
    from ipm.experiment import importing, settings

    defined = vars(importing) | vars(settings)
    groups = (defined[name] if name[0].isupper() else [name] for name in names)
    fields = (field for group in groups for field in getattr(group, "model_fields", group))
    return {field: settings.OPTIONS[field] for field in fields if field in settings.OPTIONS}


def _parameter(option: "Option") -> inspect.Parameter:
    flag, kind = option.flag, option.typed_as
    names = filter(None, (option.spelling, flag.short))
    shown = typer.Option(
        *names, metavar=flag.metavar, help=option.help, show_default=False, rich_help_panel=flag.group.value
    )
    return inspect.Parameter(
        option.key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, shown]
    )
