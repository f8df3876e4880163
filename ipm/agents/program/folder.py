"""Each trial's own copy of the program's folder, so that nothing one trial writes can reach another."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ipm.core.endings import CannotRun
from ipm.errors import InputError

MOST_FILES, MOST_BYTES = 20_000, 2**30  # that are copied for each trial
_SMALL_FILES, _SMALL_BYTES = 200, 16 * 2**20  # what git ignores is copied all the same, if it is no larger
_WATCHED_FILES = 1000  # of each linked folder
_MOST_NEIGHBOURS = 1000


@dataclass
class Folder:
    """What to copy and what to link, worked out once. Paths start from `top`.

    The folders above the program's are mirrored by links, up to its repository's root, so that `../shared` and a
    parent's `node_modules` are still found.
    """

    home: Path
    top: Path
    private: Collection[Path]  # the tasks, their references and runs, which no copy holds
    folders: list[Path] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    links: list[Path] = field(default_factory=list)
    watched: dict[Path, list[tuple[str, int]]] = field(default_factory=dict)  # linked data, and when it was written

    @classmethod
    def survey(cls, home: Path, private: Collection[Path]) -> "Folder":
        root = next((each for each in home.parents if (each / ".git").exists()), home.parent)
        folder = cls(home, home.parent if (home / ".git").exists() else root, {path.resolve() for path in private})
        folder._add(folder.top, _ignored_by_git(home), is_ignored=False)
        if sum((folder.top / file).lstat().st_size for file in folder.files) > MOST_BYTES:
            raise folder._too_large()
        return folder

    def copy(self, trial: str) -> "Copy":
        """The same trial gets the same path each time, so that a request which names it is found again."""
        root = Path(tempfile.gettempdir()).resolve() / f"ipm-trial-{trial[:12]}"
        try:
            root.mkdir(mode=0o700)
        except FileExistsError:
            root = Path(tempfile.mkdtemp(prefix="ipm-trial-")).resolve()
        copy, top = Copy(root, root / "work" / self.home.relative_to(self.top), self.home), root / "work"
        try:
            copy.temporary.mkdir()
            for folder in self.folders:
                (top / folder).mkdir()
            for file in self.files:
                with contextlib.suppress(FileNotFoundError):  # such as an editor's swap file
                    shutil.copy2(self.top / file, top / file, follow_symlinks=False)
            for link in self.links:
                (top / link).symlink_to(self.top / link)
        except OSError as error:
            copy.remove()
            raise CannotRun(f"{error.filename} could not be copied for a trial ({error.strerror})") from None
        return copy

    def check_links(self) -> None:
        for path, written in self.watched.items():
            if _written(path) != written:
                raise CannotRun(
                    f"{path} has changed, and trials share it, as it is large and git ignores it; "
                    "have the program write elsewhere, or stop ignoring it so that each trial gets a copy"
                )

    def _add(self, folder: Path, ignored: Collection[Path], is_ignored: bool) -> None:
        self.folders.append(folder.relative_to(self.top))
        inside, entries = folder.is_relative_to(self.home), _entries(folder)
        if not inside and len(entries) > _MOST_NEIGHBOURS:
            entries = [entry for entry in entries if self.home.is_relative_to(entry)]
        for entry in entries:
            name, skips = entry.relative_to(self.top), is_ignored or entry in ignored
            if self.home.is_relative_to(entry):
                self._add(entry, ignored, is_ignored=False)
            elif self._is_private(entry):
                continue
            elif any(path.is_relative_to(entry) for path in self.private):
                self._add(entry, ignored, skips)
            elif not inside or _is_packages(entry) or not _is_copyable(entry, self.home):
                self.links.append(name)
            elif skips and not _is_small(entry):
                self.links.append(name)
                self.watched[entry] = _written(entry)
            elif entry.is_dir() and not entry.is_symlink():
                self._add(entry, ignored, skips)
            else:
                self.files.append(name)
            if len(self.files) + len(self.folders) > MOST_FILES:
                raise self._too_large()

    def _is_private(self, path: Path) -> bool:
        """Git's history is left out too, as it may hold the tasks."""
        if path.name in (".git", "private_refs") or Path(os.path.realpath(path)) in self.private:
            return True
        with contextlib.suppress(OSError, zipfile.BadZipFile):
            if path.suffix == ".zip" and path.is_file():
                with zipfile.ZipFile(path) as archive:
                    return "seal.json" in archive.namelist()
            return (path / "run.json").is_file() and (path / "tasks.jsonl").is_file()
        return False

    def _too_large(self) -> InputError:
        return InputError(
            f"{self.home} is copied for each trial, and has over {MOST_FILES:,} files or {MOST_BYTES >> 30} GiB; "
            "name a smaller folder with --program-dir, or list its large folders in a git repository's .gitignore"
        )


@dataclass(frozen=True)
class Copy:
    root: Path  # holds nothing but this copy
    home: Path
    original: Path

    @property
    def temporary(self) -> Path:
        return self.root / "tmp"

    def moved(self, argument: str) -> str:
        """An argument that names a path in the original folder, changed to name the copy's."""
        flag, found, rest = argument.partition(f"{self.original}{os.sep}")
        is_path = found and (not flag or flag.endswith("=")) and os.path.lexists(self.home / rest)
        return f"{flag}{self.home / rest}" if is_path else argument

    def unmoved(self, printed: bytes) -> bytes:
        return printed.replace(os.fsencode(self.home), os.fsencode(self.original))

    def remove(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)


def _ignored_by_git(folder: Path) -> set[Path]:
    command = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    try:
        names = subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout.split(b"\0")
    except FileNotFoundError:
        return set()
    return {folder / os.fsdecode(name) for name in names if name}


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _is_packages(path: Path) -> bool:
    return path.name == "node_modules" or any(os.path.lexists(path / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def _is_copyable(path: Path, home: Path) -> bool:
    """Not a socket, a device, or a link that would lead elsewhere from a copy."""
    if path.is_symlink():
        return not path.readlink().is_absolute() and Path(os.path.realpath(path)).is_relative_to(home)
    return (path.is_file() or path.is_dir()) and os.access(path, os.R_OK)


def _under(path: Path) -> Iterator[Path]:
    """The path and what it holds, the nearest first."""
    waiting = [path]
    for each in waiting:
        yield each
        if each.is_dir() and not each.is_symlink():
            waiting += (entry for entry in _entries(each) if entry.name != "__pycache__")


def _is_small(path: Path) -> bool:
    sizes = [each.lstat().st_size for each in islice(_under(path), _SMALL_FILES + 1)]
    return len(sizes) <= _SMALL_FILES and sum(sizes) <= _SMALL_BYTES


def _written(path: Path) -> list[tuple[str, int]]:
    found = islice(_under(path), _WATCHED_FILES)
    return [(each.name, each.stat().st_mtime_ns if each.is_file() else 0) for each in found]
