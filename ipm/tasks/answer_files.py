"""Recognising the files that give answers away, so that no agent is shown them."""

import contextlib
import zipfile
from pathlib import Path

# A folder that has all of one of these is a run, a suite or a task.
_MARKS = (
    {"run.json", "tasks.jsonl"},
    {"manifest.json", "packs"},
    {"instruction.md", "tests"},
    {"task.toml", "steps"},
    {"task.md", "tests"},
    {"task.md", "verifier"},
)


def holds_answers(path: Path) -> bool:
    """Whether it is a run, a sealed run, a suite, a task, references or a repository's history."""
    if path.name in (".git", "private_refs"):
        return True
    with contextlib.suppress(OSError, zipfile.BadZipFile):
        if path.suffix == ".zip" and path.is_file():
            with zipfile.ZipFile(path) as archive:
                return "seal.json" in archive.namelist()
        names = {entry.name for entry in path.iterdir()}
        return any(marks <= names for marks in _MARKS)
    return False
