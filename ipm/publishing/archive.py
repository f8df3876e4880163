"""The archive: a ZIP of a run's files and `seal.json`, which has the SHA-256 of each."""

import hashlib
import json
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from ipm.errors import CheckFailed, InputError
from ipm.files import Document, read_document, write_bytes
from ipm.publishing.checks.check import Check
from ipm.store.run import RunStore

SEAL = "seal.json"
MOST_BYTES = 32 * 2**30
MOST_GROWTH = 200  # ipm does not compress, but an archive that was zipped again is read too
MOST_LINE_BYTES = 256 * 2**20

# No other name is ever written to the disk, so no member can lead out of its folder.
_MEMBER = re.compile(
    r"(run|seal)\.json|(tasks|journal|scores)\.jsonl|images/[0-9a-f]{64}\.png|scaffolds/[0-9a-f]{64}\.py"
    r"|layers/[0-9a-f]{64}\.tgz"
)
_CHUNK = 2**20


class Seal(Document):
    format_version: Literal[1] = 1
    files: dict[str, str]


def sha256(path: Path) -> str:
    """Of the bytes as they are, so that `sha256sum` gives the same."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_archive(folder: Path, file: IO[bytes]) -> Seal:
    """Nothing is compressed, since two versions of zlib may give different bytes."""
    seal = Seal(files={name: sha256(folder / name) for name in _members(folder)})
    write_bytes(folder / SEAL, (json.dumps(seal.model_dump(), indent=2) + "\n").encode())
    with zipfile.ZipFile(file, "w") as archive:
        for name in (SEAL, *seal.files):
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, (stat.S_IFREG | 0o644) << 16
            member.file_size = (folder / name).stat().st_size
            with (folder / name).open("rb") as source, archive.open(member, "w") as target:
                shutil.copyfileobj(source, target, _CHUNK)
    return seal


def check_seal(folder: Path, check: Check) -> int:
    """Returns how many files the seal lists: none, for a run that is not an unpacked archive."""
    if not (folder / SEAL).exists():
        return 0
    listed, present = read_document(Seal, folder / SEAL).files, set(_members(folder))
    for name in sorted(present | listed.keys()):
        if name not in present:
            check.fail(f"{name} is listed in {SEAL}, but is missing")
        elif name not in listed:
            check.fail(f"{name} is not listed in {SEAL}")
        elif sha256(folder / name) != listed[name]:
            check.fail(f"{name} has changed: it does not have the SHA-256 in {SEAL}")
    return len(listed)


@contextmanager
def opened(path: Path) -> Iterator[RunStore]:
    """A run's folder as it is, or an archive unpacked into a temporary one."""
    if not path.exists():
        raise InputError(f"{path} does not exist; name a run's folder, or an archive that `ipm seal` wrote")
    if path.is_dir():
        yield RunStore.open(path)
        return
    with tempfile.TemporaryDirectory(prefix="ipm-archive-") as temporary:
        _unpack(path, Path(temporary))
        yield RunStore(Path(temporary))


def _members(folder: Path) -> list[str]:
    names = (path.relative_to(folder).as_posix() for pattern in ("*", "*/*") for path in folder.glob(pattern))
    return sorted(name for name in names if name != SEAL and _MEMBER.fullmatch(name) and (folder / name).is_file())


def _unpack(path: Path, folder: Path) -> None:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise InputError(f"{path} is not an archive; name a run's folder, or a file that `ipm seal` wrote")
    try:
        with zipfile.ZipFile(path) as archive:
            for member in _safe_members(archive, path, folder):
                target = folder / member.filename
                target.parent.mkdir(exist_ok=True)
                with archive.open(member) as source, target.open("xb") as copy:
                    _copy(source, copy, f"{path}: {member.filename}")
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError) as error:
        raise CheckFailed(f"{path} is damaged ({error}); get another copy") from None


def _safe_members(archive: zipfile.ZipFile, path: Path, folder: Path) -> list[zipfile.ZipInfo]:
    members = [member for member in archive.infolist() if member.filename not in ("images/", "scaffolds/", "layers/")]
    if SEAL not in archive.namelist():
        raise InputError(f"{path} has no {SEAL}, so `ipm seal` did not write it; unpack it, and name the run's folder")
    seen: set[str] = set()
    for member in members:
        plain = stat.S_IFMT(member.external_attr >> 16) in (0, stat.S_IFREG)
        usual = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not (_MEMBER.fullmatch(member.filename) and plain and usual) or member.filename in seen:
            raise CheckFailed(f"{path} holds {member.filename[:200]}, which `ipm seal` did not put there; distrust it")
        seen.add(member.filename)
    size = sum(member.file_size for member in members)
    if size > min(MOST_BYTES, MOST_GROWTH * path.stat().st_size + 16 * _CHUNK):
        raise InputError(
            f"{path} would unpack to {size:,} bytes, past the limit of {MOST_BYTES // 2**30} GiB or {MOST_GROWTH} "
            "times its size; if you trust it, unpack it yourself and name the folder"
        )
    if size > shutil.disk_usage(folder).free:
        raise InputError(f"{path} needs {size:,} bytes to unpack; set TMPDIR to a folder with more room")
    return members


def _copy(source: IO[bytes], target: IO[bytes], place: str) -> None:
    """Readers hold a whole line in memory, so its length is bounded here."""
    line = 0
    while chunk := source.read(_CHUNK):
        line = len(chunk) - chunk.rfind(b"\n") if b"\n" in chunk else line + len(chunk)
        if line > MOST_LINE_BYTES:
            raise InputError(
                f"{place} has a line of over {MOST_LINE_BYTES // 2**20} MiB, which no run has; distrust it"
            )
        target.write(chunk)
