"""A layer is some files, and the names of some to delete, as one archive.

Only a sandbox ever unpacks one, so no link in it is followed on this machine.
"""

import gzip
import hashlib
import io
import os
import re
import stat
import tarfile
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from ipm.errors import InputError
from ipm.files import replacing
from ipm.tasks.workspace import LAYERS

MOST_FILES, MOST_BYTES = 100_000, 2**29  # in one layer
LIMITS = f"{MOST_FILES:,} files or {MOST_BYTES >> 20} MB"
DELETED = ".ipm-deleted"  # the first member, if there is any such name
_YEAR_2000 = 946_684_800


class LayerFile(NamedTuple):
    content: bytes = b""  # for a link, where it points
    mode: int = 0o644
    kind: bytes = tarfile.REGTYPE
    owner: tuple[int, int] = (0, 0)
    written: int | None = None  # None: a time that follows from the content

    @property
    def is_file(self) -> bool:
        return self.kind == tarfile.REGTYPE


Entries = Mapping[str, LayerFile]  # by relative path

FOLDER = LayerFile(mode=0o755, kind=tarfile.DIRTYPE)


def packed(entries: Entries, deleted: Iterable[str] = ()) -> bytes:
    """The same entries always give the same bytes."""
    names = b"\0".join(map(os.fsencode, sorted(deleted)))
    buffer = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=3, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.GNU_FORMAT) as archive,
    ):
        for path, entry in [*([(DELETED, LayerFile(names))] if names else []), *sorted(entries.items())]:
            member = tarfile.TarInfo(path)
            member.type, member.mode, (member.uid, member.gid) = entry.kind, entry.mode, entry.owner
            # Files that differ get different times, since times are how a change is seen.
            member.mtime = entry.written or _YEAR_2000 + zlib.crc32(entry.content) % 10**8
            if entry.is_file:
                member.size = len(entry.content)
            else:
                member.linkname = os.fsdecode(entry.content)
            archive.addfile(member, io.BytesIO(entry.content))
    return buffer.getvalue()


def entries_in(
    layer: bytes, wanted: Callable[[str], bool] = bool, mode: Literal["r:gz", "r:"] = "r:gz"
) -> dict[str, LayerFile]:
    found: dict[str, LayerFile] = {}
    with tarfile.open(fileobj=io.BytesIO(layer), mode=mode) as archive:
        for member in archive:
            if (path := member.name.removeprefix("./")) == DELETED or not wanted(path):
                continue
            if member.issparse() or not (member.isfile() or member.islnk() or member.issym() or member.isdir()):
                continue
            file = None if member.issym() else archive.extractfile(member)  # a hard link gives its twin's content
            content, kind = (file.read(), tarfile.REGTYPE) if file else (os.fsencode(member.linkname), member.type)
            found[path] = LayerFile(content, member.mode, kind, (member.uid, member.gid), int(member.mtime))
    return found


def deleted_in(layer: bytes) -> list[str]:
    with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
        first = archive.next()
        file = archive.extractfile(first) if first and first.name == DELETED else None
        return list(map(os.fsdecode, file.read().split(b"\0"))) if file else []


def read_folder(folder: Path, left_out: Container[Path] = ()) -> dict[str, LayerFile]:
    """A link is kept as a link."""
    found, size = dict[str, LayerFile](), 0
    for path, status in _walk(folder, left_out):
        name = path.relative_to(folder).as_posix()
        if len(found) >= MOST_FILES or (size := size + status.st_size) > MOST_BYTES:
            raise InputError(f"{folder} has over {LIMITS}; move what is large into an image, or give it with --mount")
        if stat.S_ISLNK(status.st_mode):
            found[name] = LayerFile(os.fsencode(path.readlink()), 0o777, tarfile.SYMTYPE)
        elif stat.S_ISDIR(status.st_mode):
            found[name] = FOLDER
        elif stat.S_ISREG(status.st_mode):
            found[name] = LayerFile(path.read_bytes(), 0o755 if status.st_mode & 0o100 else 0o644)
    return found


def _walk(folder: Path, left_out: Container[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    for path in sorted(folder.iterdir()):
        if path.name not in ("__pycache__", ".DS_Store") and path not in left_out:
            yield path, (status := path.lstat())
            yield from _walk(path, left_out) if stat.S_ISDIR(status.st_mode) else ()


def name_of(layer: bytes) -> str:
    return f"{hashlib.sha256(layer).hexdigest()}.tgz"


class LayerMissing(InputError):
    pass


@dataclass(frozen=True)
class Layers:
    """A folder of layers."""

    folder: Path

    def add(self, layer: bytes) -> str:
        if not (path := self.folder / name_of(layer)).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(layer)
        return path.name

    def read(self, name: str) -> bytes:
        path = self.folder / name
        if re.fullmatch(r"\w+\.tgz", name) and path.is_file() and name_of(layer := path.read_bytes()) == name:
            return layer
        raise LayerMissing(f"{LAYERS}/{name[:12]}… in {self.folder.parent.name} is missing or changed; restore it")
