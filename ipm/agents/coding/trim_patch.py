"""A patch that takes some parts out of an agent's files, just as a trial without them does."""

import difflib
import io
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

from ipm.agents.coding.file_parts import without_parts
from ipm.agents.coding.recipe import Recipe
from ipm.core.sections import part_name
from ipm.core.signs import SKILL
from ipm.workspaces.coding.layers import FOLDER, LayerFile, entries_in


def patch_without(recipe: Recipe, parts: Collection[str], overlay: bytes | None, layers: Iterable[bytes]) -> bytes:
    """Against the overlay if that has any of the parts, and otherwise against the files that most tasks start with."""
    if overlay and (found := _patch(recipe, parts, overlay)):
        return found
    patches = Counter(filter(None, (_patch(recipe, parts, layer) for layer in layers)))
    return max(patches, key=lambda patch: (patches[patch], len(patch)), default=b"")


def _patch(recipe: Recipe, parts: Collection[str], layer: bytes) -> bytes:
    files = {path: entry for path, entry in entries_in(layer).items() if entry.kind != FOLDER.kind}
    skills = [place.parent for place in map(PurePosixPath, files) if place.name == "SKILL.md"]
    unwanted = [folder for folder in skills if part_name(SKILL, folder.name) in parts]
    lines: list[bytes] = []
    for path, entry in sorted(files.items()):
        if any(map(PurePosixPath(path).is_relative_to, unwanted)):
            lines += _difference(path, entry, None)
        elif entry.is_file and path in (*recipe.instructions, *recipe.mcp):
            lines += _difference(path, entry, without_parts(recipe, path, entry, parts))
    return b"".join(lines)


def _difference(path: str, before: LayerFile, after: bytes | None) -> Iterator[bytes]:
    """In git's form, which `patch` reads too. None deletes the file."""
    if after == before.content:
        return
    old, new = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield b"diff --git %s %s\n" % (old, new)
    if after is None:
        mode = 0o120000 if not before.is_file else 0o100755 if before.mode & 0o100 else 0o100644
        yield b"deleted file mode %o\n" % mode
        if not before.content:
            yield b"index e69de29..0000000\n"  # git's name for an empty file, which has no lines to take out
    was, is_now = (io.BytesIO(content).readlines() for content in (before.content, after or b""))
    for line in difflib.diff_bytes(difflib.unified_diff, was, is_now, old, b"/dev/null" if after is None else new):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(path: str) -> bytes:
    name = os.fsencode(path)
    if all(32 < byte < 127 and byte not in b'"\\' for byte in name):
        return name
    return b'"%s"' % b"".join(bytes([b]) if 32 <= b < 127 and b not in b'"\\' else b"\\%03o" % b for b in name)
