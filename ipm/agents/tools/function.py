"""`@ipm.tool`: a user's function as a tool. Its signature gives the schema, and its docstring the description."""

import asyncio
import inspect
import json
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints

from pydantic import ConfigDict, Field, ValidationError, create_model

from ipm.core.messages import ToolSpec
from ipm.core.tool import ToolResult, malformed
from ipm.files import first_problem

P = ParamSpec("P")
R = TypeVar("R")


class FunctionTool(Generic[P, R]):
    def __init__(self, function: Callable[P, R]) -> None:
        update_wrapper(self, function)
        self._function: Callable[..., Any] = function
        hints = get_type_hints(function, include_extras=True)
        self._names = list(inspect.signature(function).parameters)
        # Numbered, since an argument may be named like one of pydantic's own attributes, such as `schema`.
        fields: dict[str, Any] = {
            f"argument_{number}": (
                hints.get(name, Any),
                Field(... if each.default is each.empty else each.default, alias=name),
            )
            for number, (name, each) in enumerate(inspect.signature(function).parameters.items())
        }
        self._arguments = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
        schema = self._arguments.model_json_schema()
        for described in (schema, *schema["properties"].values()):
            described.pop("title", None)
        self.spec = ToolSpec(function.__name__, inspect.getdoc(function) or "", schema)

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        result: R = self._function(*arguments, **keywords)
        return result

    async def run(self, arguments: str) -> ToolResult:
        try:
            read = self._arguments.model_validate_json(arguments.strip() or "{}")
        except ValidationError as error:
            return malformed(first_problem(error))
        given = dict(zip(self._names, dict(read).values(), strict=True))
        if inspect.iscoroutinefunction(self._function):
            value = await self._function(**given)
        else:
            value = await asyncio.to_thread(self._function, **given)
        return ToolResult(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))


def tool(function: Callable[P, R]) -> FunctionTool[P, R]:
    """Make a function a tool, which `context.use_tool` runs and journals. It may be plain or async."""
    return FunctionTool(function)
