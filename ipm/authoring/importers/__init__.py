"""Importers by format name. A package adds its own through the entry-point group `ipm.importers`."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ipm.authoring.draft import PackDraft
from ipm.authoring.importers.harbor import task_folders
from ipm.authoring.importers.items import fields_item
from ipm.authoring.importers.options import ImportOptions
from ipm.core import plugins
from ipm.errors import InputError
from ipm.seams import SHIPPED

__all__ = ["ImportOptions", "fields_item", "read_draft"]

GROUP = "ipm.importers"
FOLDER_FORMATS = tuple(SHIPPED["importers"])
_TABLE_FORMATS = ("csv", "tsv", "json", "jsonl")
_BUILT_IN = {
    **dict.fromkeys((*_TABLE_FORMATS, "gsm8k", "humaneval", "mbpp"), f"{__name__}.formats:read_file"),
    **{"harbor": f"{__name__}.harbor:read_harbor", "git": f"{__name__}.git_history:read_git"},
    **SHIPPED["importers"],
}


def read_draft(path: Path, format_name: str | None, options: ImportOptions) -> PackDraft:
    """Read `path` with the named importer or, with no name, by the files' extensions and columns."""
    format_name = format_name or ("harbor" if any(task_folders(path)) else None)
    name = (format_name or "").lower()
    if (options.test or options.image) and name != "git":
        raise InputError("--test and --image are for --format git; add that, or leave them out")
    if name and name not in _TABLE_FORMATS and (options.scorer or options.template):
        raise InputError(f"--format {format_name} has its own prompts and scoring; leave out --scorer and --template")
    if (options.sample, options.seed) != (None, None) and name in {"", *_BUILT_IN} - {"pgm", "git"}:
        raise InputError("--sample and --seed are for --format pgm; leave them out, and give a run --limit")
    draft: PackDraft = _importer(format_name, path.is_dir())(path, options.model_copy(update={"format": name}))
    if options.system:
        system = {"system": options.system}
        draft.items = [replace(item, task=item.task.model_copy(update=system)) for item in draft.items]
    return draft


def _importer(name: str | None, for_folder: bool) -> Any:
    """Finds the importer of a format's name, or of FILE.py:FUNCTION."""
    if name is None:
        return resolve_name(f"{__name__}.folders:read_folder" if for_folder else f"{__name__}.formats:read_file")
    if name.lower() in _BUILT_IN:
        return resolve_name(_BUILT_IN[name.lower()])
    installed = {each.lower(): each for each in plugins.installed(GROUP)}
    if ":" in name or name.lower() in installed:
        return plugins.load(installed.get(name.lower(), name), GROUP).value
    known = ", ".join(sorted({*_BUILT_IN, *installed}))
    raise InputError(f"there is no format named {name}; choose --format from: {known}")
