"""`@ipm.tool`: a user's function as a tool. Its signature gives the schema, and its docstring the description."""

import asyncio
import copy
import inspect
import json
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, Generic, ParamSpec, Self, TypeVar, get_type_hints, overload

from pydantic import ConfigDict, Field, ValidationError, create_model

from ipm.core.messages import ToolSpec
from ipm.core.tool import ToolResult, malformed
from ipm.files import first_problem

P = ParamSpec("P")
R = TypeVar("R")


class FunctionTool(Generic[P, R]):
    def __init__(self, function: Callable[P, R], pure: bool = False) -> None:
        update_wrapper(self, function)
        self.pure = pure
        self._function: Callable[..., Any] = function
        hints = get_type_hints(function, include_extras=True)
        parameters = {name: each for name, each in inspect.signature(function).parameters.items() if name != "self"}
        self._names = list(parameters)
        # Numbered, since an argument may be named like one of pydantic's own attributes, such as `schema`.
        fields: dict[str, Any] = {
            f"argument_{number}": (
                hints.get(name, Any),
                Field(... if each.default is each.empty else each.default, alias=name),
            )
            for number, (name, each) in enumerate(parameters.items())
        }
        self._arguments = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
        schema = self._arguments.model_json_schema()
        for described in (schema, *schema["properties"].values()):
            described.pop("title", None)
        self.spec = ToolSpec(function.__name__, inspect.getdoc(function) or "", schema)

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        """As a method, it works on its instance."""
        if instance is None or "self" not in inspect.signature(self._function).parameters:
            return self
        bound = copy.copy(self)
        bound._function = partial(self._function, instance)
        return bound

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
        if isinstance(value, ToolResult):
            return value
        return ToolResult(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))


@overload
def tool(function: Callable[P, R], /) -> FunctionTool[P, R]: ...
@overload
def tool(*, pure: bool = False) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(function: Any = None, *, pure: bool = False) -> Any:
    """Make a function a tool, which `context.use_tool` runs and journals. It may be plain or async.

    `pure=True` promises that its result depends on its arguments alone, so that one result may serve several trials.
    """
    return FunctionTool(function, pure) if function else partial(FunctionTool, pure=pure)
