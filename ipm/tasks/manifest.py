"""`manifest.json`: the SHA-256 of every pack, reference and sandbox file in a suite."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from ipm.errors import CheckFailed
from ipm.files import Document, hash_file, hash_value, read_document, write_json
from ipm.text import listed

MANIFEST = "manifest.json"
PUBLIC, PRIVATE, SANDBOX = "packs", "private_refs", "sandbox"
EVERYTHING = (PUBLIC, PRIVATE, SANDBOX)

DERIVED = "_derived"  # a folder for what scoring writes beside the references; no pack can have this name

# Left behind by scoring, by Python and by file managers; ipm never reads them.
_LITTER = {DERIVED, "__pycache__", ".DS_Store", "Thumbs.db", "desktop.ini"}


class Manifest(Document):
    format_version: Literal[1] = 1
    files: dict[str, str]

    def under(self, folder: str) -> dict[str, str]:
        return {name: digest for name, digest in self.files.items() if name.startswith(folder + "/")}

    def hash_of(self, folder: str) -> str:
        return hash_value(self.under(folder))


def read_manifest(root: Path) -> Manifest:
    return read_document(Manifest, root / MANIFEST)


def write_manifest(root: Path, folders: Sequence[str] = EVERYTHING) -> Manifest:
    """Hash `folders` again. Entries for the rest are kept, so an edit elsewhere is not approved by accident."""
    prefixes = tuple(f"{folder}/" for folder in folders)
    partial = tuple(folders) != EVERYTHING and (root / MANIFEST).exists()
    earlier = read_manifest(root).files if partial else {}
    files = {name: digest for name, digest in earlier.items() if not name.startswith(prefixes)}
    files |= {name: hash_file(root / name) for folder in folders for name in _files_in(root, folder)}
    manifest = Manifest(files=dict(sorted(files.items())))
    write_json(root / MANIFEST, manifest.model_dump())
    return manifest


def verify_manifest(root: Path, folders: Sequence[str] = EVERYTHING) -> Manifest:
    """Raise unless the files in `folders` are exactly those that the manifest lists."""
    manifest = read_manifest(root)
    if problems := [problem for folder in folders for problem in _problems(root, folder, manifest)]:
        raise CheckFailed(
            f"{root / MANIFEST} does not match: {listed(problems)}; "
            "undo the change or, if it was deliberate, run `ipm pack hash` on this suite"
        )
    return manifest


def _problems(root: Path, folder: str, manifest: Manifest) -> Iterator[str]:
    expected, found = manifest.under(folder), set(_files_in(root, folder))
    for name in sorted(found | expected.keys()):
        if name not in found:
            yield f"{name} is missing"
        elif name not in expected:
            yield f"{name} is not listed"
        elif hash_file(root / name) != expected[name]:
            yield f"{name} has changed"


def _files_in(root: Path, folder: str) -> Iterator[str]:
    for path in (root / folder).rglob("*"):
        relative = path.relative_to(root)
        if path.is_file() and _LITTER.isdisjoint(relative.parts):
            yield relative.as_posix()
