"""Each trial's own copy of the program's folder, so that nothing one trial writes can reach another."""

import contextlib
import os
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ipm.core.endings import CannotRun
from ipm.errors import InputError
from ipm.tasks.answer_files import holds_answers


class Size(NamedTuple):
    files: int
    bytes: int


LARGEST = Size(20_000, 2**30)  # of the program's own folder
_SMALL_REPOSITORY = Size(2000, 2**26)  # is copied whole, though the program is in one of its folders
_SMALL_DATA = Size(200, 2**26)  # is copied, though git ignores it
_MOST_NEIGHBOURS = 300
_PROMPTS = (".md", ".mdc", ".txt", ".json", ".jsonl", ".csv", ".yaml", ".yml", ".xml", ".j2", ".jinja", ".prompt")
_LARGEST_PROMPT = 2**20
_IPMS_OWN = ("manifest.json", "plan.json", "sealed-uses.json", ".imported-from.json", "register.jsonl", "register.md")


class _TooLarge(Exception):
    pass


@dataclass
class Folder:
    """What to copy and what to link, worked out once.

    `top` is copied. The folders above it are mirrored by links, so that `../../shared` is still found.
    """

    home: Path
    top: Path
    private: Collection[Path]  # the tasks, their references and runs, which no copy holds
    repository: Path | None
    folders: list[Path] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    links: list[Path] = field(default_factory=list)
    watched: dict[Path, int] = field(default_factory=dict)  # linked data, and a digest of when it was written
    # Files that may be its prompts or data, as they were at the start, so that a later edit reaches no trial.
    texts: dict[Path, bytes] = field(default_factory=dict)
    _next_check: float = 0.0

    @classmethod
    def survey(cls, home: Path, private: Collection[Path]) -> "Folder":
        repository = next((each for each in (home, *home.parents) if (each / ".git").exists()), None)
        for top, most in {repository or home: _SMALL_REPOSITORY, home: LARGEST}.items():
            folder = cls(home, top, {path.resolve() for path in private}, repository)
            with contextlib.suppress(_TooLarge):
                folder._add(Path(home.anchor), _ignored_by_git(top), most, is_ignored=False)
                if sum(file.lstat().st_size for file in folder.files) <= most.bytes:
                    folder.texts = {file: file.read_bytes() for file in folder.files if _may_be_a_prompt(file, home)}
                    return folder
        raise InputError(
            f"{home} is copied for each trial, and has over {LARGEST.files:,} files or {LARGEST.bytes >> 30} GiB; "
            "name a smaller folder with --program-dir, or list its large folders in a git repository's .gitignore"
        )

    def copy(self, trial: str) -> "Copy":
        """The same trial gets the same path each time, so that a request which names it is found again."""
        root = Path(tempfile.gettempdir()).resolve() / f"ipm-trial-{trial[:12]}"
        try:
            root.mkdir(mode=0o700)
        except FileExistsError:
            root = Path(tempfile.mkdtemp(prefix="ipm-trial-")).resolve()
        copy = Copy(root, self)
        try:
            copy.temporary.mkdir()
            for folder in self.folders:
                copy.place(folder).mkdir()
            for file in self.files:
                if file in self.texts:
                    copy.place(file).write_bytes(self.texts[file])
                    continue
                with contextlib.suppress(FileNotFoundError):  # such as an editor's swap file
                    shutil.copy2(file, copy.place(file), follow_symlinks=False)
            if self.repository:
                _commit_all(copy.place(self.repository))
            for link in self.links:
                copy.place(link).symlink_to(link)
        except OSError as error:
            copy.remove()
            raise CannotRun(f"{error.filename} could not be copied for a trial ({error.strerror})") from None
        return copy

    @property
    def text_hashes(self) -> dict[str, str]:
        return {
            file.relative_to(self.home).as_posix(): sha256(text).hexdigest()[:16] for file, text in self.texts.items()
        }

    def check_links(self) -> None:
        """Stop the run if a trial wrote through a link. Large data is looked at for a fifth of the time at most."""
        if (began := time.monotonic()) < self._next_check:
            return
        for path, written in self.watched.items():
            if _written(path) != written:
                raise CannotRun(
                    f"{path} has changed, and trials share it, as it is a link or is large and ignored by git; "
                    "have the program write elsewhere, or make it a part of the folder so that each trial gets a copy"
                )
        self._next_check = began + 5 * (time.monotonic() - began)

    def _add(self, folder: Path, ignored: Collection[Path], most: Size, is_ignored: bool) -> None:
        self.folders.append(folder)
        inside, entries = folder.is_relative_to(self.top), _entries(folder)
        if not inside and len(entries) > _MOST_NEIGHBOURS:
            entries = [entry for entry in entries if self.home.is_relative_to(entry)]
        for entry in entries:
            skips = is_ignored or entry in ignored
            if self.home.is_relative_to(entry):
                self._add(entry, ignored, most, is_ignored=False)
            elif holds_answers(entry) or Path(os.path.realpath(entry)) in self.private:
                continue
            elif any(path.is_relative_to(entry) for path in self.private):
                self._add(entry, ignored, most, skips)
            elif not inside or _is_packages(entry):
                self.links.append(entry)
            elif not _is_copyable(entry, self.top) or (skips and not _is_small(entry)):
                self.links.append(entry)
                self.watched[entry] = _written(entry)
            elif entry.is_dir() and not entry.is_symlink():
                self._add(entry, ignored, most, skips)
            else:
                self.files.append(entry)
            if len(self.files) + len(self.folders) > most.files:
                raise _TooLarge


@dataclass(frozen=True)
class Copy:
    root: Path  # holds nothing but this copy
    of: Folder

    @property
    def home(self) -> Path:
        return self.place(self.of.home)

    @property
    def temporary(self) -> Path:
        return self.root / "tmp"

    def place(self, original: Path) -> Path:
        return self.root / "work" / original.relative_to(original.anchor)

    def moved(self, argument: str) -> str:
        """An argument that names a path in the original folder, changed to name the copy's."""
        flag, found, rest = argument.partition(f"{self.of.top}{os.sep}")
        path = self.place(self.of.top) / rest
        return f"{flag}{path}" if found and (not flag or flag.endswith("=")) and os.path.lexists(path) else argument

    def unmoved(self, printed: bytes) -> bytes:
        return printed.replace(os.fsencode(self.place(self.of.top)), os.fsencode(self.of.top))

    def remove(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)


def _commit_all(folder: Path) -> None:
    """Make the copy a repository of one commit. The real history is left out, as it may hold the references."""
    environment = {"PATH": os.environ.get("PATH", ""), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for who in ("AUTHOR", "COMMITTER"):  # fixed, so that every trial sees the same commit
        environment |= {f"GIT_{who}_NAME": "ipm", f"GIT_{who}_EMAIL": "", f"GIT_{who}_DATE": "2000-01-01T00:00:00Z"}
    with contextlib.suppress(FileNotFoundError):
        for step in (["init", "--template=", "--initial-branch=main"], ["add", "."], ["commit", "--message=Start"]):
            subprocess.run(["git", *step], cwd=folder, env=environment, capture_output=True, check=False)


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


def _may_be_a_prompt(file: Path, home: Path) -> bool:
    """Not a file that this very command's output is sent to."""
    if file.suffix.lower() not in _PROMPTS or file.name in _IPMS_OWN:
        return False
    status, outputs = file.lstat(), []
    with contextlib.suppress(OSError):
        outputs = [os.fstat(1), os.fstat(2)]
    is_small = stat.S_ISREG(status.st_mode) and 0 < status.st_size <= _LARGEST_PROMPT
    return is_small and file.is_relative_to(home) and not any(os.path.samestat(status, each) for each in outputs)


def _is_packages(path: Path) -> bool:
    return path.name == "node_modules" or any(os.path.lexists(path / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def _is_copyable(path: Path, home: Path) -> bool:
    """Not a socket, a device, or a link that would lead elsewhere from a copy."""
    if path.is_symlink():
        return not path.readlink().is_absolute() and Path(os.path.realpath(path)).is_relative_to(home)
    return (path.is_file() or path.is_dir()) and os.access(path, os.R_OK)


def _under(path: Path) -> Iterator[os.stat_result]:
    """The size and times of each file that the path holds."""
    for folder, inner, names in os.walk(path) if path.is_dir() else [(str(path.parent), [], [path.name])]:
        inner[:] = [name for name in inner if name != "__pycache__"]
        for name in names:
            with contextlib.suppress(OSError):
                if stat.S_ISREG((found := Path(folder, name).stat()).st_mode):
                    yield found


def _is_small(path: Path) -> bool:
    sizes = [each.st_size for each in islice(_under(path), _SMALL_DATA.files + 1)]
    return len(sizes) <= _SMALL_DATA.files and sum(sizes) <= _SMALL_DATA.bytes


def _written(path: Path) -> int:
    return sum(each.st_mtime_ns for each in _under(path))
