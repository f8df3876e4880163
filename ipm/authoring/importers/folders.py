"""A folder of task files as one pack, such as MMLU's subjects or BBH's tasks."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ipm.authoring.draft import PackDraft
from ipm.authoring.importers import FOLDER_FORMATS
from ipm.authoring.importers.formats import FOUND_IN_FOLDERS, extension, read_file, stem
from ipm.authoring.importers.items import DEFAULT_FAMILY
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.rows import MAX_ROWS
from ipm.errors import InputError
from ipm.text import listed

_SPLITS = {"train", "dev", "val", "valid", "validation", "test"}
_ABOUT_THE_DATA = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json", "manifest.json"}


def read_folder(folder: Path, options: ImportOptions) -> PackDraft:
    """Read each file by itself. Its name starts its tasks' ids, and is their family unless they state one."""
    files, draft = _files(folder, options.split), PackDraft(source=options.source_version)
    stems = Counter(stem(path) for path in files)
    for path in files:
        try:
            part = read_file(path, options.model_copy(update={"split": None}))
        except InputError as error:
            hint = "" if draft.items else f". For a set of puzzles, give --format: {', '.join(FOLDER_FORMATS)}"
            raise InputError(f"{error}{hint}") from None
        name = stem(path) if stems[stem(path)] == 1 else path.relative_to(folder).as_posix()
        for item in part.items:
            family = name if item.task.family == DEFAULT_FAMILY else item.task.family
            task = item.task.model_copy(update={"id": f"{name}/{item.task.id}", "family": family})
            draft.items.append(replace(item, task=task))
        if len(draft.items) > MAX_ROWS:
            raise InputError(f"{folder}: more than {MAX_ROWS:,} rows; split it into several packs")
        draft.private_files |= part.private_files
        draft.warnings += [warning for warning in part.warnings if warning not in draft.warnings]
    return draft


def _files(folder: Path, split: str | None) -> list[Path]:
    words = {
        path: set(re.split(r"[^a-z0-9]+", path.relative_to(folder).as_posix().lower()))
        for path in sorted(folder.rglob("*"))
        if extension(path) in FOUND_IN_FOLDERS and path.is_file() and path.name not in _ABOUT_THE_DATA
        if not any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts)
    }
    if not words:
        raise InputError(
            f"{folder} holds no table or JSON file; for puzzles, give --format: {', '.join(FOLDER_FORMATS)}"
        )
    splits = sorted(_SPLITS.intersection(set().union(*words.values())))
    if split is None and len(splits) > 1:
        raise InputError(f"{folder} holds the splits {listed(splits)}; choose one with --split")
    files = [path for path, named in words.items() if split is None or split.lower() in named]
    if not files:
        raise InputError(f"{folder} has no file of the split {split}; choose --split from: {listed(splits) or 'none'}")
    return files
