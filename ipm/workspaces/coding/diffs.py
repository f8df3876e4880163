"""An agent's changes as a diff, for a person to read."""

import difflib
from collections.abc import Iterator
from contextlib import suppress

from ipm.workspaces.coding.layers import FOLDER, LayerFile, deleted_in, entries_in
from ipm.workspaces.coding.workspace import ChangesTooLarge, Workspace

_MOST_FILES, _LARGEST_FILE = 100, 200_000


async def diff_of(changes: bytes, workspace: Workspace) -> str:
    """The workspace must be as it was before them."""
    after = {path: each for path, each in entries_in(changes, _is_shown).items() if each.kind != FOLDER.kind}
    paths = sorted({*after, *filter(_is_shown, deleted_in(changes))})
    with suppress(ChangesTooLarge):
        before = await workspace.read(workspace.root, paths[:_MOST_FILES])
        lines = [line for path in paths[:_MOST_FILES] for line in _lines(path, before.get(path), after.get(path))]
        return "\n".join(lines + [f"Also changed: {path}" for path in paths[_MOST_FILES : 5 * _MOST_FILES]])
    return "\n".join(f"Changed: {path}" for path in paths[: 5 * _MOST_FILES])


def _is_shown(path: str) -> bool:
    return ".git" not in path.split("/")


def _lines(path: str, before: LayerFile | None, after: LayerFile | None) -> Iterator[str]:
    old, new = (each.content if each else b"" for each in (before, after))
    if after and not after.is_file:
        yield f"{path} is now a link to {new.decode(errors='replace')}"
    elif not (after or old):
        yield f"{path} is deleted"
    elif b"\0" in old + new or max(len(old), len(new)) > _LARGEST_FILE:
        yield from (
            [f"{path} {'has changed' if after else 'is deleted'}, and is large or not text"] if old != new else []
        )
    elif old == new:
        yield from [f"{path} is new, and empty"] if not before else []
        yield from [f"{path} now has the mode {after.mode:o}"] if before and after and before.mode != after.mode else []
    else:
        names = (f"a/{path}" if before else "/dev/null", f"b/{path}" if after else "/dev/null")
        texts = [each.decode(errors="replace").splitlines() for each in (old, new)]
        yield from list(difflib.unified_diff(texts[0], texts[1], *names, lineterm="")) or [
            f"{path} has other line ends"
        ]
