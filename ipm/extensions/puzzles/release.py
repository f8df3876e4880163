"""A user's copy of a published suite: finding its files, reading them, and saying which version they are."""

import hashlib
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.importers.options import ImportOptions
from ipm.errors import InputError
from ipm.extensions.puzzles.pictures import SpooledImages, check_png
from ipm.files import parse_json, read_text
from ipm.text import listed

MAX_FILE_BYTES = 256 * 2**20

T = TypeVar("T")


class Release:
    """Reads a suite's files into a draft. All go through here, so that the pack's source can name their hash."""

    def __init__(self, title: str, root: Path, options: ImportOptions) -> None:
        if not root.exists():
            raise InputError(f"{root} does not exist; name the folder that holds {title}")
        if not root.is_dir():
            raise InputError(f"{root} is not a folder; name the folder that holds {title}, unpacked")
        self.title, self.root, self.options = title, root, options
        self.draft = PackDraft(images=SpooledImages())
        self._digests: set[bytes] = set()
        self._origins: dict[str, Path] = {}

    def find(self, suffix: str, *folders: str) -> list[Path]:
        """Files, in order, from those of `folders` that exist or else from everywhere."""
        tops = [self.root / name for name in folders if (self.root / name).is_dir()] or [self.root]
        found = (path for top in tops for path in top.rglob("*") if path.name.lower().endswith(suffix))
        return sorted(path for path in found if not any(map(_is_litter, path.relative_to(self.root).parts)))

    def in_split(self, things: Iterable[T], split_of: Callable[[T], str | None]) -> list[T]:
        """The things that `--split` asks for."""
        every, wanted = list(things), (self.options.split or "").lower()
        kept = [thing for thing in every if (split_of(thing) or "").lower().startswith(wanted)]
        if every and not kept:
            names = sorted({name for thing in every if (name := split_of(thing))})
            fix = f"choose --split from: {listed(names, 10)}" if names else "it has no splits, so drop --split"
            raise InputError(f"{self.root} has no split named {self.options.split}; {fix}")
        return kept

    def content(self, path: Path) -> bytes:
        _check_size(path)
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; check the path") from None
        self._digests.add(hashlib.sha256(content).digest())
        return content

    def text(self, path: Path) -> str:
        _check_size(path)
        text = read_text(path)
        self._digests.add(hashlib.sha256(text.encode()).digest())
        return text

    def json(self, path: Path) -> Any:
        return parse_json(self.text(path), str(path))

    def picture(self, path: Path) -> str:
        """Store a PNG in the pack, and return its name there."""
        png = self.content(path)
        check_png(png, path)
        return self.draft.add_image(png)

    def add(self, item: Item, origin: Path) -> None:
        if earlier := self._origins.get(item.task.id):
            raise InputError(f"{origin} would get the same id as {earlier}; import them as two packs, or delete one")
        self._origins[item.task.id] = origin
        self.draft.items.append(item)

    def finish(self, description: str, expected: str, version: str | None = None) -> PackDraft:
        if not self.draft.items:
            raise InputError(f"{self.root} holds no {self.title} task; name the folder with {expected}")
        version = self.options.source_version or self._commit() or version or "version not stated"
        digest = hashlib.sha256(b"".join(sorted(self._digests))).hexdigest()
        self.draft.description = description
        self.draft.source = f"{self.title}, {version}, content sha256:{digest[:16]}"
        return self.draft

    def _commit(self) -> str | None:
        """The folder's own commit. An enclosing repository may be the user's, and say nothing of the data."""
        try:
            command = ["git", "--git-dir", str(self.root / ".git"), "rev-parse", "--short=12", "--verify", "HEAD"]
            return "commit " + subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        except (OSError, subprocess.CalledProcessError):
            return None


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _check_size(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is missing; unpack the whole release again")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB, as no file of the suite is; remove it")
