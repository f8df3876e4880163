"""What one trial's recorded calls show of an agent's parts: which reached the model, and which it used."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ipm.core.messages import Reply, Request
from ipm.core.sections import SECTION, sections
from ipm.core.signs import MCP, SKILL, Signs, is_of_server
from ipm.models.gateway.parts import SYSTEM, TOOL, is_switched, system_texts, tools_in
from ipm.models.wire import Json, as_objects
from ipm.tasks.statement import text_of


@dataclass
class Evidence:
    reached: set[str] = field(default_factory=set)  # some of its own content was in a request
    offered: set[str] = field(default_factory=set)  # those, and the skills that were only named
    used: set[str] = field(default_factory=set)  # a tool that was called, or a skill whose body was read


def can_be_seen(part: str, signs: Mapping[str, Signs]) -> bool:
    return bool(signs[part].name or signs[part].shown) if part in signs else is_switched(part)


def can_be_used(part: str) -> bool:
    return part.startswith((TOOL, SKILL, MCP))


def evidence_in(calls: Iterable[tuple[Request, Reply]], parts: Collection[str], signs: Mapping[str, Signs]) -> Evidence:
    """`signs` are of the parts that are files. What the model wrote itself proves nothing."""
    said: set[str] = set()
    prompts: set[str] = set()
    tools: dict[str, Json] = {}
    called: set[str] = set()
    for request, reply in calls:
        said.update(text_of(each.content) for each in request.messages if each.role != "assistant")
        prompts.update(system_texts(request))
        tools |= {name.removeprefix(TOOL): tool for name, tool in tools_in(request).items()}
        called.update(_called(reply))
    text = "\n".join([*said, *map(str, tools.values())]) if signs else ""
    in_prompts = {each.part for prompt in prompts for each in sections(prompt)} | ({SYSTEM} if prompts else set())
    found = Evidence()
    for part in parts:
        sign, tool = signs.get(part, Signs()), part.removeprefix(TOOL)
        if part.startswith(TOOL):
            inside = {each.get("name") for each in as_objects(tools.get(tool, {}).get("tools"))}
            reached, used = tool in tools, not called.isdisjoint({tool, *inside})
        elif part.startswith(MCP):  # some agents only name a server's tools until they are searched for
            reached = any(is_of_server(name, sign.name) for name in tools) or f"mcp__{sign.name}" in text
            used = any(is_of_server(name, sign.name) for name in called)
        elif part in signs:
            used = any(phrase in text for phrase in sign.read)
            reached = used or any(phrase in text for phrase in sign.shown)
        else:
            reached, used = part in in_prompts and (part == SYSTEM or part.startswith(SECTION)), False
        is_named = part.startswith(SKILL) and any(
            form.format(sign.name) in text for form in ("{}/SKILL.md", "- {}:", ">{}<")
        )
        for group, holds in ((found.reached, reached), (found.offered, reached or is_named), (found.used, used)):
            group.update([part] if holds else [])
    return found


def _called(reply: Reply) -> Iterator[str]:
    yield from (call.name for call in reply.tool_calls)
    for item in as_objects((reply.wire or {}).get("output")):  # a namespace's tool, or one that the provider ran
        yield str(item.get("namespace") or item.get("name") or item.get("type")).removesuffix("_call")
