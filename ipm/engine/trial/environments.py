"""Finding the code behind tasks' own tools. A pack names an environment, but only the user can supply its code."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from msgspec.structs import asdict

from ipm.agents.lineup import Code, Rung
from ipm.core import plugins
from ipm.core.environment import Environment, tools_of
from ipm.core.plugins import Plugin
from ipm.core.tool import Tool
from ipm.errors import InputError
from ipm.seams import SHIPPED
from ipm.tasks.hidden import read_hidden
from ipm.tasks.suite import Pack
from ipm.tasks.task import Task
from ipm.text import listed

GROUP = "ipm.environments"
BUILT_IN = SHIPPED["environments"]


@dataclass(frozen=True)
class Environments:
    classes: dict[str, type[Environment]] = field(default_factory=dict)  # by the name that tasks use
    plugin: Plugin | None = None
    hidden: dict[str, Any] = field(default_factory=dict, repr=False)  # by task

    @property
    def tools(self) -> list[Tool]:
        return [tool for kind in self.classes.values() for tool in tools_of(kind).values()]

    @property
    def specs(self) -> dict[str, tuple[dict[str, Any], ...]]:
        return {
            name: tuple(asdict(tool.spec) for tool in tools_of(kind).values()) for name, kind in self.classes.items()
        }

    def opener(self, task: Task) -> Callable[[], Environment] | None:
        if not task.environment:
            return None
        kind = self.classes[task.environment.name]
        return lambda: kind(task.model_copy(deep=True), copy.deepcopy(self.hidden[task.id]))


def find_environments(
    pack: Pack, tasks: Sequence[Task], rungs: Sequence[Rung], named: str | None, code: Code
) -> Environments:
    """`named` is `--environment`."""
    names = {task.environment.name for task in tasks if task.environment}
    outside = sorted(names - BUILT_IN.keys())
    if len(outside) > 1:
        raise InputError(f"these tasks need the environments {listed(outside)}; choose those of one with --tasks")
    if outside and not named:
        raise InputError(
            f"these tasks need the environment {outside[0]}, whose code would run on this machine; "
            "read it, then name it with --environment FILE.py:CLASS"
        )
    if named and not outside:
        raise InputError(f"none of these tasks needs the environment {named}; leave out --environment")
    if not names:
        return Environments()
    plugin = plugins.load(named, GROUP, code.get(plugins.portable(named))) if named else None
    classes = {
        name: _own(plugin) if plugin and name in outside else resolve_name(BUILT_IN[name]) for name in sorted(names)
    }
    found = Environments(classes, plugin, read_hidden(pack, tasks))
    taken = {tool.spec.name for rung in rungs for tool in rung.tools}
    if both := [tool.spec.name for tool in found.tools if tool.spec.name in taken]:
        raise InputError(f"the agent and the environment both have a tool named {both[0]}; rename one")
    for task in tasks:
        _try_opening(found, task)
    return found


def _own(plugin: Plugin) -> type[Environment]:
    kind = plugin.value
    if not (isinstance(kind, type) and issubclass(kind, Environment) and tools_of(kind)):
        raise InputError(f"{plugin.name} is not an environment; subclass ipm.Environment, with @ipm.tool methods")
    return kind


def _try_opening(found: Environments, task: Task) -> None:
    """Now, before any call is paid for."""
    try:
        if opener := found.opener(task):
            opener()
    except Exception as error:
        problem = found.plugin.describe(error) if found.plugin else type(error).__name__
        raise InputError(f"the environment of {task.id} does not start ({problem}); mend it or the task") from None
