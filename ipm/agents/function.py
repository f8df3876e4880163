"""`@ipm.agent`: a user's function as an agent."""

import asyncio
import inspect
import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial, update_wrapper
from typing import Any, cast

from ipm.agents.ladder.climbing import ladder
from ipm.core.agent import Agent, Context
from ipm.core.plugins import Plugin
from ipm.core.rung import Level, is_switch, spelt
from ipm.core.tool import AnyTool
from ipm.errors import InputError
from ipm.tasks.task import Task

Solve = Callable[[Task, Context], Awaitable[str] | str]

Declared = Sequence[str] | Mapping[str, Sequence[Level]]  # parts that are off or on, or each part's levels

_PART = re.compile(r"(?!(?:A\d|base|control|steps|factorial|leave-one-out|auto)$)[\w:-][\w.:-]{0,79}", re.I)


class FunctionAgent:
    def __init__(
        self, solve: Solve, parts: Declared, tools: Sequence[AnyTool], max_calls: int | None, max_tool_calls: int | None
    ) -> None:
        update_wrapper(self, solve, updated=())
        self._solve = solve
        given = checked_levels("parts", parts) if isinstance(parts, Mapping) else {}
        self.levels = {part: levels for part, levels in given.items() if not is_switch(levels)}
        self.parts = (parts,) if isinstance(parts, str) else tuple(part for part in parts if part not in self.levels)
        self.tools = tuple(tools)
        self.max_calls, self.max_tool_calls = max_calls, max_tool_calls

    async def __call__(self, task: Task, context: Context) -> str:
        if _is_async(self._solve):
            return await cast(Awaitable[str], self._solve(task, context))
        return cast(str, await asyncio.to_thread(self._solve, task, cast(Any, context).in_a_thread()))


def agent(
    solve: Solve | None = None,
    *,
    parts: Declared = (),
    tools: Sequence[AnyTool] = (),
    max_calls: int | None = None,
    max_tool_calls: int | None = None,
) -> Any:
    """Declare an agent's parts, its tools and its caps for one trial."""
    declared = partial(FunctionAgent, parts=parts, tools=tools, max_calls=max_calls, max_tool_calls=max_tool_calls)
    return declared(solve) if solve else declared


def as_agent(plugin: Plugin) -> Agent:
    """A lone function is an agent with no parts, which has the built-in tools."""
    value, name = plugin.value, plugin.name
    is_declared = hasattr(value, "parts") and hasattr(value, "tools")
    found: Agent = value if is_declared else FunctionAgent(value, (), ladder.tools, None, None)
    if not (_takes_a_task(inspect.unwrap(found)) and _is_async(found)):
        raise InputError(f"{name} is not an agent; define it as `async def {name.rpartition(':')[2]}(task, context)`")
    check_parts(name, found.parts)
    if stranger := next((each for each in found.tools if not hasattr(each, "spec")), None):
        raise InputError(f"{name}: {getattr(stranger, '__name__', stranger)} is not a tool; put @ipm.tool above it")
    _check_once(name, "tool", [each.spec.name for each in found.tools])
    for cap in ("max_calls", "max_tool_calls"):
        if (most := getattr(found, cap, None)) is not None and not (isinstance(most, int) and most >= 0):
            raise InputError(f"{name}: {cap} is {most!r}; give a whole number")
    return found


def check_parts(owner: str, parts: Sequence[str]) -> None:
    for part in parts:
        if not (isinstance(part, str) and _PART.fullmatch(part)):
            raise InputError(
                f"{owner}: {part!r} cannot name a part; use one word that is not a rung's name, such as critic"
            )
    _check_once(owner, "part", parts)


def checked_levels(owner: str, parts: Mapping[str, Any]) -> dict[str, tuple[Level, ...]]:
    check_parts(owner, list(parts))
    for part, levels in parts.items():
        is_list = isinstance(levels, list | tuple | range) and len(levels) > 1
        if not (is_list and all(map(_is_level, levels))):
            raise InputError(
                f"{owner}: {part} needs a list of two or more levels, each a number, a word, true or false; "
                "put the agent's own level last"
            )
        _check_once(f"{owner}: {part}", "level", list(map(spelt, levels)))
    return {part: tuple(levels) for part, levels in parts.items()}


def _is_level(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, Level)


def _check_once(owner: str, what: str, names: Sequence[str]) -> None:
    if twice := next((each for each in names if names.count(each) > 1), None):
        raise InputError(f"{owner} has the {what} {twice} twice; name each once")


def _takes_a_task(solve: Any) -> bool:
    try:
        inspect.signature(solve).bind("task", "context")
    except (TypeError, ValueError):
        return False
    return not inspect.isclass(solve)


def _is_async(solve: Any) -> bool:
    """A plain decorator around an async function gives something to await, too."""
    forms = (solve, inspect.unwrap(solve))
    return any(inspect.iscoroutinefunction(each) or inspect.iscoroutinefunction(type(each).__call__) for each in forms)
