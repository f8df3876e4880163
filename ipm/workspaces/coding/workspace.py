"""One running workspace."""

import asyncio
import os
import re
import tarfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from ipm.tasks.workspace import WorkspaceStep
from ipm.workspaces.base import WorkspaceFault
from ipm.workspaces.coding import layers
from ipm.workspaces.coding.connection import GuestConnection, Printed
from ipm.workspaces.coding.launching import Start, Wanted
from ipm.workspaces.coding.layers import DELETED, LIMITS, MOST_BYTES, MOST_FILES, Entries, LayerFile, Layers
from ipm.workspaces.coding.mounts import BIN, OWN
from ipm.workspaces.coding.withholding import put_back, withheld

HOME, TEMPORARY = f"{OWN}/home", f"{OWN}/tmp"

_IN_BASH = ("sh", "-c", 'script=$(cat); exec "$(command -v bash || echo sh)" -c "$script" 2>&1 </dev/null')
_SCRIPT_BYTES = 30_000  # that are kept, from the end of its output
_OWN_SECONDS = 600  # for ipm's own commands, and for a task's setup
_NO_STATE = (
    "/proc",
    "/sys",
    "/dev",
    OWN,
    "/.dockerenv",
    "/etc/mtab",
    "/etc/hosts",
    "/etc/hostname",
    "/etc/resolv.conf",
)
_TAR_OVERHEAD = 2048  # for each file


class ChangesTooLarge(Exception):
    """The message says what is."""


class Workspace:
    def __init__(
        self, connection: GuestConnection, start: Start, wanted: Wanted, variables: Mapping[str, str], files: Layers
    ) -> None:
        self.task, self.folder, self.user = wanted.task, start.folder, start.user
        self.files = files  # the pack's
        self.is_over_disk = False
        self._connection, self._start, self._wanted = connection, start, wanted
        search_path = ":".join([*wanted.shown.search_path, start.variables["PATH"], BIN])
        self._variables = {"LANG": "C.UTF-8", **start.variables, "PATH": search_path, **variables, "HOME": HOME}
        # In an image, what lies outside the folder is a part of the end state too.
        self.root = "/" if wanted.task.has_image else start.folder

    async def run(
        self,
        command: Sequence[str],
        variables: Mapping[str, str] | None = None,
        given: bytes = b"",
        *,
        user: str | None = None,
        seconds: float | None = None,
        printed: Printed | None = None,
    ) -> Printed:
        """Run a command in the task's folder. What it prints is in `printed` even if this is cancelled."""
        settings = {"TMPDIR": TEMPORARY, "PWD": self.folder, **self._variables, **(variables or {})}
        pairs = [f"{name}={value}" for name, value in settings.items()]
        user = (self.user if user is None else user) if self._start.has_users else ""
        words = [user, self.folder, str(len(pairs)), *pairs, *command]
        return await self._connection.ask(b"R", list(map(self.moved, words)), given, printed or Printed(), seconds)

    async def run_script(
        self, script: str, variables: Mapping[str, str] | None = None, *, user: str | None = None, seconds: float
    ) -> Printed:
        """Run it in bash, if there is one. Its errors come among its output."""
        given = self.moved(script).encode(errors="replace")
        return await self.run(_IN_BASH, variables, given, user=user, seconds=seconds, printed=Printed(_SCRIPT_BYTES))

    async def shell(
        self, script: str, *arguments: str, given: bytes = b"", user: str = "", most: int = 2**16
    ) -> Printed:
        """Run one of ipm's own scripts, which must succeed."""
        variables = [f"PATH={self._start.variables['PATH']}", f"HOME={HOME}", "COPYFILE_DISABLE=1"]
        words = [user if self._start.has_users else "", "/", str(len(variables)), *variables, "sh", "-c", script]
        words = list(map(self.moved, [*words, "sh", *arguments]))
        done = await self._connection.ask(b"R", words, given, Printed(most), _OWN_SECONDS)
        if done.code != 0:
            raise WorkspaceFault(" ".join(done.errors.decode(errors="replace").split())[-200:] or "a command failed")
        return done

    async def set_up(self) -> None:
        script = 'mkdir -p "$@" && chmod 1777 "$1" "$2" "$3" "$4" && { [ -d /tmp ] || mkdir -m 1777 /tmp; }'
        await self.shell(script, HOME, TEMPORARY, "/logs/agent", "/logs/artifacts", self.folder)
        mounted = (PurePosixPath(target) for _, target in self._wanted.shown.mounts)
        if self._start.has_users and (above := {str(folder) for path in mounted for folder in path.parents}):
            await self.shell('chmod o+x "$@" 2>/dev/null; true', *above)  # such as /root, for the task's own user
        if self.task.files:
            await self.lay(await asyncio.to_thread(self.files.read, self.task.files), self.folder, self.user)

    async def begin(self, step: WorkspaceStep) -> None:
        if step.files:
            await self.lay(self.files.read(step.files), self.folder, self.user)
        if step.setup:  # if it fails on what an earlier step left, the tests will say so
            await self.run_script(step.setup, seconds=_OWN_SECONDS)
        self.user = step.user or self._start.user

    async def lay(self, layer: bytes, folder: str, user: str = "") -> None:
        await self.shell('mkdir -p "$1" && tar -xzpf - --no-same-owner -C "$1"', folder, given=layer, user=user)

    async def lay_scripts(self, entries: Entries, folder: str, user: str = "") -> None:
        """As `lay`, for files whose text may name the workspace's paths."""
        texts = {path: each for path, each in entries.items() if self._start.paths and b"\0" not in each.content}
        moved = {
            path: each._replace(content=os.fsencode(self.moved(os.fsdecode(each.content))))
            for path, each in texts.items()
        }
        await self.lay(layers.packed({**entries, **moved}), folder, user)

    async def read(self, folder: str, names: Sequence[str], most: int = 2**22) -> dict[str, LayerFile]:
        """Those of the named files that there are. A link is not followed."""
        script = 'cd "$1" || exit 0; shift; for name; do [ -f "$name" ] && printf "%s\\0" "$name"; done'
        done = await self.shell(f'{{ {script}; }} | (cd "$1" && tar -cf - --null -T -)', folder, *names, most=most)
        if done.is_cut:
            raise ChangesTooLarge(f"{names[0]} is over {most >> 20} MB")
        return {path: each for path, each in _entries(done.output).items() if each.is_file}

    async def changes(self) -> bytes | None:
        """The layer of all that has changed since this was last asked. The first time, nothing has."""
        mounted = (target for _, target in self._wanted.shown.mounts)
        skipped = [
            path.relative_to(self.root)
            for path in map(PurePosixPath, (*_NO_STATE, *mounted))
            if path.is_relative_to(self.root)
        ]
        words = [self.moved(self.root), *map(str, skipped)]
        listed = await self._connection.ask(b"C", words, b"", Printed(2**26), _OWN_SECONDS)
        size, *paths = bytes(listed.output).split(b"\0")
        if (
            listed.is_cut
            or self.is_over_disk
            or not size.isdigit()
            or int(size) > MOST_BYTES
            or len(paths) > MOST_FILES
        ):
            raise ChangesTooLarge(f"the end state has over {LIMITS} of changes")
        changed = b"".join(b"./%s\0" % path[1:] for path in paths if path.startswith(b"+"))
        script = 'cd "$1" && tar -cf - --numeric-owner --no-recursion --null -T -'
        most = MOST_BYTES + _TAR_OVERHEAD * MOST_FILES
        archive = (await self.shell(script, self.root, given=changed, most=most)).output if changed else b""
        deleted = [os.fsdecode(path[1:]) for path in paths if path.startswith(b"-")]
        return await asyncio.to_thread(self._as_layer, archive, deleted) if paths else None

    async def restore(self, changes: bytes) -> None:
        """Make again the changes of another workspace of the same task."""
        if deleted := layers.deleted_in(changes):
            names = b"".join(b"./%s\0" % os.fsencode(path) for path in sorted(deleted))
            await self.shell('cd "$1" && xargs -0 rm -rf', self.root, given=names)
        owners = "--numeric-owner" if self._start.has_users else "--no-same-owner"
        await self.shell(
            f'tar -xzpf - {owners} --exclude={DELETED} -C "$1"',
            self.root,
            given=put_back(changes, self._wanted.variables),
        )

    async def reach(self, port: int) -> None:
        """Let what runs here reach this one port of this machine, as that of its own loopback."""
        if self._start.needs_relay and self._connection.port != port:
            self._connection.port = port
            if (await self._connection.ask(b"L", [str(port)], b"", Printed(), _OWN_SECONDS)).code != 0:
                raise WorkspaceFault("the gateway's port could not be opened in the workspace")

    async def stop_everything(self) -> None:
        await self._connection.ask(b"S", [], b"", Printed(), _OWN_SECONDS)

    def moved(self, text: str) -> str:
        """With the paths as they really are. They differ only where nothing can be mounted."""
        return self._paths.sub(lambda found: self._start.paths[found[0]], text) if self._start.paths else text

    @cached_property
    def _paths(self) -> re.Pattern[str]:
        longest_first = sorted(self._start.paths, key=len, reverse=True)
        return re.compile(rf"(?<![\w./}})-])(?:{'|'.join(map(re.escape, longest_first))})(?![\w.-])")

    def _as_layer(self, archive: bytes | bytearray, deleted: list[str]) -> bytes:
        entries = _entries(archive)
        for path, each in entries.items():
            owner = each.owner if self._start.has_users else (0, 0)
            entries[path] = each._replace(content=withheld(each.content, self._wanted.variables), owner=owner)
        return layers.packed(entries, _outermost(deleted))


def _entries(archive: bytes | bytearray) -> dict[str, LayerFile]:
    try:
        return layers.entries_in(bytes(archive), mode="r:") if archive else {}
    except (tarfile.TarError, KeyError) as error:
        raise WorkspaceFault(f"the workspace's files could not be read ({error})") from None


def _outermost(paths: list[str]) -> list[str]:
    """Less those inside another, which may by now be a link that leads elsewhere."""
    known = set(paths)
    return [path for path in paths if known.isdisjoint(map(str, PurePosixPath(path).parents))]
