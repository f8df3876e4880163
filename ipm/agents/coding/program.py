"""A program, or a harness, that runs inside each trial's workspace."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, cast
from urllib.parse import urlsplit

from ipm.agents.coding.file_parts import switch_off
from ipm.agents.coding.recipe import Recipe
from ipm.agents.program.agent import FOR_PYTHON, LOG_CHARACTERS, ProgramContext, crash, prompt_of
from ipm.agents.program.command import CommandLine
from ipm.agents.program.switch import SwitchedProgram
from ipm.core.agent import Context
from ipm.core.endings import CannotRun, Crashed
from ipm.core.rung import Configuration, spelt
from ipm.models.gateway.parts import TOOL
from ipm.redaction import redacted_error
from ipm.tasks.task import Task
from ipm.tasks.workspace import TaskWorkspace
from ipm.workspaces.base import WorkspaceFault
from ipm.workspaces.coding.connection import Printed
from ipm.workspaces.coding.docker import AGENT_LAYER
from ipm.workspaces.coding.layers import LayerFile
from ipm.workspaces.coding.mounts import Shown
from ipm.workspaces.coding.opening import Workspaces
from ipm.workspaces.coding.workspace import HOME, Workspace

_TRY_SECONDS = 120
_LONGEST_ARGUMENT = 2**17 - 64  # in bytes, on Linux


class WorkspaceContext(ProgramContext, Protocol):
    workspace: Workspace


@dataclass
class WorkspaceProgram(SwitchedProgram):
    command: CommandLine  # as a workspace sees it
    shown: Shown
    recipe: Recipe
    model: str  # the name that it is to ask for
    is_harness: bool
    version: str | None = None
    _images: dict[tuple[str | None, str | None], str | None] = field(default_factory=dict)

    def withheld(self, levels: Configuration) -> list[str]:
        """A harness's own prompt is left alone."""
        return [part for part in super().withheld(levels) if part.startswith(TOOL) or not self.is_harness]

    async def image_for(self, workspaces: Workspaces, task: TaskWorkspace) -> str | None:
        """None where the user's own copy runs in the task's workspace. Otherwise an image with the same version."""
        if self.is_harness and (known := (task.image, task.build)) not in self._images:
            image, failure = None, await self._failure(workspaces, task, None)
            if failure and workspaces.kind == "docker" and (install := self.recipe.install) and self.version:
                line, docker = install.run.replace("{version}", self.version), workspaces.docker
                try:
                    image = await asyncio.to_thread(docker.with_agent, docker.image_of(task), install.on, line)
                    failure = await self._failure(workspaces, task, image)
                except WorkspaceFault as fault:
                    failure = f"{failure}; nor could it be installed, as {fault}"
            if failure:
                raise CannotRun(
                    f"{self.command.words[0]} does not start in a {workspaces.kind} workspace ({failure}); "
                    "install it with npm or pipx, or give what it lacks with --mount"
                )
            self._images[known] = image
        return self._images.get((task.image, task.build))

    async def move_in(self, workspace: Workspace, levels: Configuration) -> None:
        """Give it the task's own skills, and take away the files of the parts that are off."""
        task = workspace.task
        for skills in (f"{HOME}/{folder}" for folder in self.recipe.skills[:1]):
            if task.skills:
                await workspace.lay(workspace.files.read(task.skills), skills, workspace.user)
            if task.skills_folder:
                script = '[ ! -d "$1" ] || { mkdir -p "$2" && cp -R "$1/." "$2"; }'
                await workspace.shell(script, task.skills_folder, skills, user=workspace.user)
        await switch_off(workspace, self.recipe, self.off(levels))

    async def __call__(self, task: Task, context: Context) -> str:
        context = cast(WorkspaceContext, context)
        workspace, prompt, printed = context.workspace, prompt_of(task), Printed()
        access = context.connect(self.withheld(context.levels), context.levels, ends_at_refusal=True)
        values = {"url": access.url, "key": access.token, "model": self.model, "folder": workspace.folder, "home": HOME}
        values |= {part: spelt(level) for part, level in context.levels.items()}
        with context.off_the_clock():
            await workspace.reach(urlsplit(access.url).port or 0)
            if files := {path: LayerFile(_filled(text, values).encode()) for path, text in self.recipe.files.items()}:
                await workspace.lay_scripts(files, HOME, workspace.user)
        more, variables = self.told(context)
        if self.is_harness:  # it would show the names of its parts to a model that lists its variables
            del variables["IPM_PARTS"], variables["IPM_LEVELS"]
        else:
            variables = FOR_PYTHON | access.variables | variables
        variables |= {name: _filled(value, values) for name, value in self.recipe.env.items()}
        arguments = self.command.arguments(f" {prompt}" if prompt.startswith("-") else prompt, more, values, str)
        if any(len(word.encode()) > _LONGEST_ARGUMENT for word in arguments):
            raise CannotRun(f"{task.id} is too long to be an argument of {self.command.name}; shorten it")
        image = self._images.get((workspace.task.image, workspace.task.build))
        arguments[: len(self.command.executable)] = self._start(image)
        is_an_argument = self.is_harness and any(word.endswith("{prompt}") for word in self.command.words)
        try:
            await workspace.run(arguments, variables, b"" if is_an_argument else prompt.encode(), printed=printed)
        finally:
            answer, log = (
                access.masked(bytes(each)).decode(errors="replace") for each in (printed.output, printed.errors)
            )
            context.log = redacted_error(log)[-LOG_CHARACTERS:]
            context.keep(answer.strip())
        if printed.code == 127 and context.log.startswith(f"{workspace.moved(arguments[0])}: command not found"):
            raise CannotRun(f"the workspace of {task.id} cannot start {self.command.words[0]}; install it in the image")
        if printed.limit:
            raise Crashed(f"{self.command.name} passed the workspace's limit on {printed.limit}")
        if printed.code:
            raise crash(f"{self.command.name} exited with {printed.code}", context.log or redacted_error(answer))
        return answer.strip()

    def _start(self, image: str | None) -> Iterable[str]:
        if not image:
            return self.command.executable
        script = f'PATH=$PATH:{AGENT_LAYER}/bin; exec "{AGENT_LAYER}/bin/$0" "$@"'
        return "sh", "-c", script, self.command.words[0].rpartition("/")[2]

    async def _failure(self, workspaces: Workspaces, task: TaskWorkspace, image: str | None) -> str | None:
        offline = task.model_copy(update={"files": None, "offline": True})
        variables = {name: value for name, value in self.recipe.env.items() if "{" not in value}
        try:
            async with workspaces.open(offline, None if image else self.shown, image) as workspace:
                done = await workspace.run([*self._start(image), *self.recipe.version], variables, seconds=_TRY_SECONDS)
        except WorkspaceFault as fault:  # such as an engine that cannot mount this machine's folders
            return str(fault)
        return None if done.code == 0 else done.text.strip().rpartition("\n")[2][-200:] or "it printed nothing"


def _filled(template: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)
