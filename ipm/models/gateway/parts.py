"""The parts of an agent that lie in its requests: finding them, and taking them out."""

from collections.abc import Collection, Container, Iterator

from ipm.core.messages import ApiName, Request
from ipm.core.sections import SECTION, sections, without_sections
from ipm.models.apis import APIS
from ipm.models.wire import Json, as_objects

SYSTEM, TOOL = "system", "tool:"

_GROUPS = ("tools", "functionDeclarations")  # the fields in which one entry of a tool list holds several tools
_ABOUT_TOOLS = ("tools", "tool_choice", "parallel_tool_calls", "toolConfig")


def is_switched(part: str) -> bool:
    return part == SYSTEM or part.startswith((TOOL, SECTION))


def parts_in(request: Request) -> list[str]:
    """What the gateway could switch off in this request."""
    found = [part for text in system_texts(request) for part in [each.part for each in sections(text)] or [SYSTEM]]
    if len(set(found)) > 1:  # switching the whole would switch its sections too
        found = [part for part in found if part != SYSTEM]
    return list(dict.fromkeys([*found, *tools_in(request)]))


def system_texts(request: Request) -> list[str]:
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    if request.wire:
        APIS[request.wire.api].with_system(request.wire.body, note)
    return list(filter(str.strip, texts))


def tools_in(request: Request) -> dict[str, Json]:
    """Each tool's definition, by the name of its part."""
    body = request.wire.body if request.wire else {}
    holders = [body, *filter(_lists_tools, as_objects(body.get("input")))]
    return {TOOL + tool_name(tool): tool for holder in holders for tool in _tools(as_objects(holder.get("tools")))}


def without_parts(api: ApiName, body: Json, parts: Collection[str]) -> Json:
    """The request as it would be had the agent never had these parts."""
    if names := {part.removeprefix(TOOL) for part in parts if part.startswith(TOOL)}:
        body = _without_tools(body, names)
    if SYSTEM in parts:
        return APIS[api].with_system(body, lambda _: "")
    if any(part.startswith(SECTION) for part in parts):
        return APIS[api].with_system(body, lambda text: without_sections(text, parts))
    return body


def tool_name(tool: Json) -> str:
    """A tool that the provider runs itself, such as a web search, may have only a type, or only one field."""
    named = tool.get("function") or tool.get("custom") or tool
    return str(named.get("name") or tool.get("type") or next(iter(tool), ""))


def _lists_tools(item: Json) -> bool:
    return item.get("type") == "additional_tools"


def _group(tool: Json) -> str | None:
    """The field that holds its tools. A namespace counts as one tool, except the default one."""
    return next((field for field in _GROUPS if field in tool and tool.get("name") in (None, "functions")), None)


def _tools(listed: list[Json]) -> Iterator[Json]:
    for tool in listed:
        yield from as_objects(tool[group]) if (group := _group(tool)) else [tool]


def _kept(listed: list[Json], names: Container[str]) -> Iterator[Json]:
    for tool in listed:
        if not (group := _group(tool)):
            yield from [] if tool_name(tool) in names else [tool]
        elif inner := [each for each in as_objects(tool[group]) if tool_name(each) not in names]:
            yield tool | {group: inner}


def _without_tools(body: Json, names: Container[str]) -> Json:
    if any(map(_lists_tools, items := as_objects(body.get("input")))):
        items = [item | {"tools": list(_kept(item["tools"], names))} if _lists_tools(item) else item for item in items]
        body = body | {"input": [item for item in items if not _lists_tools(item) or item["tools"]]}
    listed = as_objects(body.get("tools"))
    if (kept := list(_kept(listed, names))) == listed:
        return body
    gone = [] if kept else list(_ABOUT_TOOLS)
    if isinstance(choice := body.get("tool_choice"), dict) and tool_name(choice) in names:
        gone.append("tool_choice")
    return {name: value for name, value in (body | {"tools": kept}).items() if name not in gone}
