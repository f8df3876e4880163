"""The files behind a user's code that ipm can see, so that a resume notices an edit."""

import ast
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ipm.errors import InputError
from ipm.files import hash_file

Files = dict[str, Path]  # by a name that holds nothing of this machine

_NOT_SOURCE = ("run.json", ".lock", "pyvenv.cfg")  # a folder with one of these is a run, or an environment


def imported_by(script: Path, root: Path | None = None) -> Files:
    """The modules under `root`, or beside the script, that it imports at any depth. Nothing is run."""
    root, found, unread = root or script.parent, {script}, [script]
    while unread:
        new = {file for file in _imports(unread.pop(), root) if file.is_file()} - found
        found |= new
        unread += new
    return {Path(os.path.relpath(file, root)).as_posix(): file for file in sorted(found - {script})}


def module_files(dotted: str, root: Path) -> Iterator[Path]:
    """Where the module and the packages above it would be."""
    names = dotted.split(".")
    for depth in range(1, len(names) + 1) if names[0] != "ipm" else ():
        yield root.joinpath(*names[:depth], "__init__.py")
        yield root.joinpath(*names[: depth - 1], f"{names[depth - 1]}.py")


def named(paths: Iterable[Path]) -> Files:
    """What `--source` names."""
    found: Files = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"--source {path}: no such file or folder; check the path")
        base = path.resolve()
        for file in _under(base) if base.is_dir() else [base]:
            name = file.relative_to(base.parent).as_posix()
            while found.setdefault(name, file) != file:
                name += "+"
    return found


def hashes_of(files: Files) -> dict[str, str]:
    return {name: hash_file(file) for name, file in sorted(files.items())}


def _imports(file: Path, root: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # running it will say so
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from module_files(alias.name, root)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
            start = file.parents[node.level - 1] if node.level else root
            for alias in node.names:
                yield from module_files(".".join(filter(None, [node.module, alias.name])), start)


def _under(folder: Path) -> Iterator[Path]:
    if any((folder / name).exists() for name in _NOT_SOURCE):
        return
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "__pycache__", "node_modules")):
            yield from _under(path) if path.is_dir() and not path.is_symlink() else ([path] if path.is_file() else [])
