"""Choosing a back end, and opening workspaces on it."""

import asyncio
import contextlib
import os
import re
import shutil
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ipm.errors import InputError
from ipm.tasks.workspace import TaskWorkspace
from ipm.workspaces.base import WorkspaceChoice, WorkspaceFault, WorkspaceKind
from ipm.workspaces.coding.bubblewrap import bubblewrap_works, start_bubblewrap
from ipm.workspaces.coding.connection import GuestConnection
from ipm.workspaces.coding.docker import Docker
from ipm.workspaces.coding.launching import Start, Wanted
from ipm.workspaces.coding.layers import Layers
from ipm.workspaces.coding.mounts import Private, Shown, installed, shown_folder
from ipm.workspaces.coding.unisolated import start_unisolated
from ipm.workspaces.coding.workspace import Workspace
from ipm.workspaces.docker import engine
from ipm.workspaces.opening import HOW_TO_ALLOW, code_exec_allowed

_FROM_OUTSIDE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_DISK_SECONDS = 5.0


@dataclass
class Workspaces:
    """The workspaces of one pack's tasks."""

    layers: Layers
    tasks: Sequence[TaskWorkspace]
    private: Private  # what none of them may be shown
    notify: Callable[[str], None]
    choice: WorkspaceChoice = "auto"
    mounts: Sequence[Path] = ()
    variables: Sequence[str] = ()  # the names of those that cross
    network: bool = False
    _programs: dict[str, Shown] = field(default_factory=dict)

    @cached_property
    def docker(self) -> Docker:
        return Docker(engine() or {}, self.layers, self.notify)

    @cached_property
    def kind(self) -> WorkspaceKind:
        """Raises InputError where the options cannot work."""
        if not code_exec_allowed():
            raise InputError(f"these tasks change files and run tests; {HOW_TO_ALLOW}")
        if unset := [name for name in self.variables if name not in os.environ]:
            raise InputError(f"--env: there is no variable named {unset[0]}; set it, and give only its name")
        _ = self._mounted
        works: dict[WorkspaceKind, Callable[[], object]] = {
            "docker": self._docker_works,
            "bubblewrap": bubblewrap_works,
        }
        if self.choice != "auto":
            works = {self.choice: works.get(self.choice, lambda: shutil.which("perl") and os.name == "posix")}
        elif any(task.programs for task in self.tasks):  # an image may lack the libraries that they need
            works = dict(reversed(works.items()))
        if kind := next((kind for kind in works if works[kind]()), None):
            return kind
        cures = {
            "docker": "start a Docker engine that can fetch images, and put its `docker` command on PATH",
            "bubblewrap": "on Linux, install bubblewrap and perl, and allow user namespaces",
            "folder": "install perl",
        }
        raise InputError(f"no workspace can be made here; {', or '.join(cures[kind] for kind in works)}")

    def unfit(self, task: TaskWorkspace) -> str | None:
        """Why the task cannot be set up here, if it cannot. This builds its image."""
        if task.needs:
            return f"it needs {task.needs}"
        if task.has_image and self.kind != "docker":
            return "it has an image, which only --workspace docker can run"
        try:
            self.filled_in(task.variables)
            if self.kind == "docker":
                self.docker.image_of(task)
        except WorkspaceFault as fault:
            return str(fault)
        return None

    def filled_in(self, variables: Mapping[str, str]) -> dict[str, str]:
        """A task's own variables may ask for this machine's, and get only those that --env lists."""

        def value(asked: re.Match[str]) -> str:
            if asked[1] not in self.variables and asked[2] is None:
                raise WorkspaceFault(f"it needs the variable {asked[1]}; if it may have that, add --env {asked[1]}")
            return os.environ[asked[1]] if asked[1] in self.variables else asked[2]

        return {name: _FROM_OUTSIDE.sub(value, written) for name, written in variables.items()}

    @contextlib.asynccontextmanager
    async def open(
        self, task: TaskWorkspace, shown: Shown | None = None, image: str | None = None
    ) -> AsyncIterator[Workspace]:
        """A new workspace, as the task starts. Raises WorkspaceFault."""
        own = replace(shown or Shown(), search_path=())  # an agent's commands must find what the tests do
        shown = sum(map(self._program, task.programs), self._mounted).without_packages(task.packages) + own
        wanted = Wanted(
            task, shown, self.network and not task.offline, {name: os.environ[name] for name in self.variables}, image
        )
        start = await asyncio.to_thread(self._start, wanted)
        variables = wanted.variables | self.filled_in(task.variables)
        connection = None
        try:
            async with GuestConnection.to(start.command, start.environment) as connection:
                workspace = Workspace(connection, start, wanted, variables, self.layers)
                watching = asyncio.create_task(_watch_disk(start, workspace))
                try:
                    await workspace.set_up()
                    yield workspace
                finally:
                    watching.cancel()
        finally:
            if start.remove and not (connection and connection.process.returncode == 0):
                await start.remove()

    def _start(self, wanted: Wanted) -> Start:
        if self.kind == "docker":
            return self.docker.start(wanted)
        if wanted.task.has_image:
            raise WorkspaceFault(self.unfit(wanted.task))
        return start_bubblewrap(wanted, self.private.paths) if self.kind == "bubblewrap" else start_unisolated(wanted)

    def _docker_works(self) -> bool:
        """Tasks that are only a folder run on a default image, which the engine must be able to get."""
        if not self.docker.engine:
            return False
        try:
            return (
                self.choice == "docker"
                or any(task.has_image for task in self.tasks)
                or bool(self.docker.image_of(TaskWorkspace()))
            )
        except WorkspaceFault:
            return False

    @cached_property
    def _mounted(self) -> Shown:
        return sum((shown_folder(path, str(path.resolve()), self.private) for path in self.mounts), Shown())

    def _program(self, name: str) -> Shown:
        if name not in self._programs:
            self._programs[name] = found.shown if (found := installed(name)) else Shown()
            if found and found.shown.mounts:
                self.notify(f"The tests run {name}, so each workspace can read {found.shown.mounts[0].source}.")
        return self._programs[name]


async def _watch_disk(start: Start, workspace: Workspace) -> None:
    """Few engines can limit a container's own disk."""
    while start.is_over_disk:
        await asyncio.sleep(_DISK_SECONDS)
        if await start.is_over_disk():
            workspace.is_over_disk = True
            with contextlib.suppress(WorkspaceFault):
                await workspace.stop_everything()
