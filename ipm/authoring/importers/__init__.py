"""Importers by format name. A package adds its own through the entry-point group `ipm.importers`."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from ipm.authoring.draft import PackDraft
from ipm.authoring.importers.items import code_item, fields_item
from ipm.authoring.importers.options import ImportOptions
from ipm.core import plugins
from ipm.errors import InputError

__all__ = ["ImportOptions", "Importer", "code_item", "fields_item", "read_draft"]

Importer = Callable[[Path, ImportOptions], PackDraft]

GROUP = "ipm.importers"
FILE_FORMATS = ("csv", "tsv", "json", "jsonl", "gsm8k", "humaneval", "mbpp")
FOLDER_FORMATS = ("arc", "conceptarc", "raven", "bongard", "kandy", "pgm")
_TABLE_FORMATS = ("csv", "tsv", "json", "jsonl")
_BUILT_IN = {name: f"{__name__}.formats:read_{name}" for name in FILE_FORMATS} | {
    name: f"ipm.authoring.puzzles.{name}:read_{name}" for name in FOLDER_FORMATS
}


def read_draft(path: Path, format_name: str | None, options: ImportOptions) -> PackDraft:
    """Read `path` with the named importer or, with no name, by the files' extensions and columns."""
    if format_name and format_name.lower() not in _TABLE_FORMATS and (options.scorer or options.template):
        raise InputError(f"--format {format_name} has its own prompts and scoring; leave out --scorer and --template")
    if (options.sample, options.seed) != (None, None) and (format_name or "").lower() in (
        *_BUILT_IN.keys() - {"pgm"},
        "",
    ):
        raise InputError("--sample and --seed are for --format pgm; leave them out, and give a run --limit")
    draft = _importer(format_name, path.is_dir())(path, options)
    if options.system:
        system = {"system": options.system}
        draft.items = [replace(item, task=item.task.model_copy(update=system)) for item in draft.items]
    return draft


def _importer(name: str | None, for_folder: bool) -> Importer:
    """`name` may also be FILE.py:FUNCTION."""
    found = f"{__name__}.folders:read_folder" if for_folder else f"{__name__}.formats:read_any"
    installed = {each.lower(): each for each in plugins.installed(GROUP)} if name else {}
    if name is None or name.lower() in _BUILT_IN:
        module, _, function = (_BUILT_IN[name.lower()] if name else found).partition(":")
        importer: Importer = getattr(import_module(module), function)
    elif ":" in name or name.lower() in installed:
        importer = plugins.load(installed.get(name.lower(), name), GROUP).value
    else:
        raise InputError(
            f"there is no format named {name}; choose --format from: {', '.join(sorted({*_BUILT_IN, *installed}))}"
        )
    return importer
