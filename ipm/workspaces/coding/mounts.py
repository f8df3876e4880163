"""What a workspace is shown of this machine, read-only: an installed program, or a folder less its private parts."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ipm.errors import InputError
from ipm.tasks.answer_files import holds_answers

OWN = "/ipm"  # the folder of all that ipm adds to a workspace
BIN = f"{OWN}/bin"
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")

_MOST_FOLDERS = 50_000
_SECRETS = re.compile(r"\.env(\..+)?|\.netrc|\.npmrc|\.pypirc|\.ssh|\.aws")


class Mount(NamedTuple):
    source: Path
    target: str


@dataclass(frozen=True)
class Private:
    """The files and folders that hold answers."""

    paths: Collection[Path]
    landmarks: Sequence[str] = ()  # some files of the repository that the tasks came from; any copy of it has the fixes

    def __contains__(self, path: Path) -> bool:
        if path in self.paths:
            return True
        found = (os.path.lexists(path / name) for name in self.landmarks)
        return bool(self.landmarks) and path.is_dir() and 2 * sum(found) > len(self.landmarks)


@dataclass(frozen=True)
class Shown:
    mounts: tuple[Mount, ...] = ()
    hidden: tuple[Mount, ...] = ()  # the private files and folders within them
    search_path: tuple[str, ...] = ()  # goes before the workspace's own

    def __add__(self, other: "Shown") -> "Shown":
        return Shown(*(tuple(dict.fromkeys([*mine, *getattr(other, name)])) for name, mine in vars(self).items()))

    def without_packages(self, names: Collection[str]) -> "Shown":
        """Hide these Python packages, wherever they are installed."""
        hidden = (
            Mount(copy, f"{target}/{copy.relative_to(source)}")
            for name in names
            for source, target in self.mounts
            for copy in source.glob(f"lib/python*/site-packages/{name}")
        )
        return self + Shown(hidden=tuple(hidden))


@dataclass(frozen=True)
class Installed:
    """A program of this machine, as a workspace can run it."""

    file: Path
    command: tuple[str, ...]
    shown: Shown


def installed(name: str) -> Installed | None:
    if not (found := shutil.which(name)):
        return None
    path = Path(found).absolute()
    if path.parent.name == "shims":  # pyenv and its kin choose the real one as they run
        path = _behind_shim(path)
    real = path.resolve()
    interpreter = _interpreter(real)
    if prefix := _python_prefix(path) or _python_prefix(real):
        start = path if path.is_relative_to(prefix) else real
        return Installed(real, (str(start),), _python(prefix))
    if packages := next((each for each in reversed(real.parents) if each.name == "node_modules"), None):
        mount = Mount(packages, f"{OWN}/opt/{path.name}/node_modules")  # its path is then not in any request
        start_at = f"{mount.target}/{real.relative_to(packages).as_posix()}"
    else:
        mount = Mount(real, start_at := f"{BIN}/{path.name}")
    if interpreter and (runner := installed(interpreter)):
        return Installed(real, (*runner.command, start_at), runner.shown + Shown((mount,)))
    if is_system(real) and not packages and path.name != "node":  # an image has its own, which fits its libraries
        return Installed(real, (path.name,), Shown())
    return Installed(real, (start_at,), Shown((mount,)))


def shown_folder(folder: Path, target: str, private: Private) -> Shown:
    """A virtual environment brings its interpreter, and a `bin` folder goes on the search path."""
    if Path.home().resolve().is_relative_to(folder := folder.resolve()):
        raise InputError(f"{folder} holds your home folder, which a workspace never sees; name a smaller folder")
    if not folder.exists():
        raise InputError(f"{folder} is not there; check the path")
    if (folder / "pyvenv.cfg").is_file():
        return _python(folder)
    if folder in private:
        raise InputError(f"{folder} holds the tasks' answers, so a workspace must not see it; name another folder")
    hidden = (Mount(path, f"{target}/{path.relative_to(folder).as_posix()}") for path in private_in(folder, private))
    return Shown((Mount(folder, target),), tuple(hidden), (f"{target}/bin",) if (folder / "bin").is_dir() else ())


def private_in(folder: Path, private: Private) -> Iterator[Path]:
    for number, (parent, folders, files) in enumerate(os.walk(folder)):
        if number > _MOST_FOLDERS:
            raise InputError(f"{folder} has over {_MOST_FOLDERS:,} folders to check for answers; name a smaller one")
        names = {*folders, *files}
        paths = [Path(parent, name) for name in sorted(names)]
        found = [path for path in paths if path in private or _SECRETS.fullmatch(path.name) or holds_answers(path)]
        yield from (path for path in found if not path.is_symlink())
        is_packages = "pyvenv.cfg" in names or Path(parent).name == "node_modules"
        folders[:] = [] if is_packages else [name for name in folders if Path(parent, name) not in found]


def is_system(path: Path) -> bool:
    return any(map(path.is_relative_to, SYSTEM))


def _behind_shim(shim: Path) -> Path:
    manager = shutil.which(shim.parent.parent.name.lstrip("."))
    asked = subprocess.run([manager, "which", shim.name], capture_output=True, check=False) if manager else None
    return Path(os.fsdecode(asked.stdout.strip())) if asked and not asked.returncode else shim


def _interpreter(script: Path) -> str | None:
    with script.open("rb") as file:
        found = re.match(rb"#! ?/usr/bin/env (?:-S )?(\w[\w.]*)", file.readline(200))
    return found[1].decode() if found else None


def _python_prefix(program: Path) -> Path | None:
    prefix = program.parent.parent
    is_whole = (prefix / "pyvenv.cfg").is_file() or (any(prefix.glob("lib/python3*/os.py")) and not is_system(prefix))
    return prefix if is_whole and not Path.home().is_relative_to(prefix) else None


def _python(prefix: Path) -> Shown:
    """Python finds its files by absolute paths, so they stay where they are."""
    interpreter, folders = prefix / "bin" / "python3", [prefix]
    while interpreter.is_symlink():
        interpreter = Path(os.path.normpath(interpreter.parent / interpreter.readlink()))
        folders += filter(None, [_python_prefix(interpreter)])
    mounts = (Mount(folder.resolve(), str(name)) for folder in folders for name in (folder, folder.resolve()))
    return Shown(tuple(dict.fromkeys(mounts)), (), (str(prefix / "bin"),))
