"""OpenAI's Responses API."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ipm.core.messages import Message, Reply
from ipm.models.gateway.apis.shared import (
    Edit,
    Event,
    Malformed,
    Reading,
    content_of,
    edited,
    edited_messages,
    image,
    objects,
)
from ipm.models.providers.apis.responses import LIMITS
from ipm.models.providers.apis.shared import tool_call
from ipm.models.providers.wire import Json, as_object, as_objects, as_text
from ipm.tasks.statement import Content, Image

_READ = ("input", "instructions", "tools", "tool_choice", "temperature", "text", *LIMITS)
_SYSTEM = ("system", "developer")
_INCOMPLETE = {"cut_off": "max_output_tokens", "filtered": "content_filter"}


def read(body: Json) -> Reading:
    reading, text = Reading(), as_object(body.get("text"))
    reading.note_others(body, *_READ)
    reading.note_others(text, "format", prefix="text.")
    reading.limit(body, *LIMITS)
    if form := as_object(text.get("format")):
        schema = {name: value for name, value in form.items() if name != "type"}
        reading.response_format = {"type": form["type"]} | ({"json_schema": schema} if schema else {})
    if body.get("instructions"):
        reading.messages.append(Message("system", body["instructions"]))
    if not (body.keys() & {"input", "prompt", "previous_response_id"}):
        raise Malformed("`input` is missing")
    for item in _items(body):
        _add(item, reading)
    for space, tool in _tools(body):
        about = "\n\n".join(filter(None, [space.get("description"), tool.get("description")]))
        flat = tool | {"name": _flat_name(space.get("name"), tool.get("name")), "description": about}
        reading.add_tool(flat, "parameters", tool.get("type") == "function")
    choice = body.get("tool_choice")
    reading.choose_tool(choice, as_object(choice).get("name"))
    return reading


def with_system(body: Json, edit: Edit) -> Json:
    body = edited(body, "instructions", edit)
    if isinstance(body.get("input"), list):
        return body | {"input": edited_messages(_items(body), _SYSTEM, edit)}
    return body


def write(reply: Reply, asked: Json, serial: str) -> Json:
    part: Json = {"type": "output_text", "text": reply.text, "annotations": []}
    if reply.finish == "refused":
        part = {"type": "refusal", "refusal": reply.refusal or ""}
    said = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "status": "completed", "content": [part]}
    spaced = {
        _flat_name(space["name"], tool["name"]): {"namespace": space["name"], "name": tool["name"]}
        for space, tool in _tools(asked)
        if "name" in space and "name" in tool
    }
    calls = [
        {"type": "function_call", "id": f"fc_{serial}_{number}", "status": "completed"}
        | {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        | spaced.get(call.name, {})
        for number, call in enumerate(reply.tool_calls)
    ]
    usage, reason = reply.usage, _INCOMPLETE.get(reply.finish)
    return {
        "id": f"resp_{serial}",
        "object": "response",
        "created_at": 0,
        "model": str(asked.get("model")),
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": [said, *calls] if reply.text or not calls else calls,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage.input or 0,
            "input_tokens_details": {
                "cached_tokens": usage.cached or 0,
                "cache_write_tokens": usage.cache_written or 0,
            },
            "output_tokens": usage.output or 0,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning or 0},
            "total_tokens": (usage.input or 0) + (usage.output or 0),
        },
    }


def events(body: Json) -> Iterator[Event]:
    for kind, fields in _events(body):
        yield f"response.{kind}", {"type": f"response.{kind}", **fields}


def text_in(event: Json) -> str:
    return as_text(event.get("delta")) or "" if event.get("type") == "response.output_text.delta" else ""


def _events(body: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = body | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(as_objects(body.get("output"))):
        blank: Json = {name: type(item[name])() for name in ("content", "summary", "arguments") if item.get(name)}
        known = item.get("type") in ("message", "reasoning", "function_call")
        yield "output_item.added", {"output_index": index, "item": item | blank if known else item}
        if known:
            yield from _filling(item, {"output_index": index, "item_id": item.get("id")})
        yield "output_item.done", {"output_index": index, "item": item}
    yield body.get("status") or "completed", {"response": body}


def _filling(item: Json, at: Json) -> Iterator[tuple[str, Json]]:
    for index, part in enumerate(as_objects(item.get("summary"))):
        here = at | {"summary_index": index}
        yield "reasoning_summary_part.added", here | {"part": part | {"text": ""}}
        yield "reasoning_summary_text.delta", here | {"delta": part.get("text")}
        yield "reasoning_summary_text.done", here | {"text": part.get("text")}
        yield "reasoning_summary_part.done", here | {"part": part}
    for index, part in enumerate(as_objects(item.get("content"))):
        here, kind = at | {"content_index": index}, part.get("type")
        field = "refusal" if kind == "refusal" else "text"
        yield "content_part.added", here | {"part": part | {field: ""}}
        yield f"{kind}.delta", here | {"delta": part.get(field), "logprobs": []}
        yield f"{kind}.done", here | {field: part.get(field), "logprobs": []}
        yield "content_part.done", here | {"part": part}
    if "arguments" in item:
        yield "function_call_arguments.delta", at | {"delta": item["arguments"]}
        yield "function_call_arguments.done", at | {"name": item.get("name"), "arguments": item["arguments"]}


def _tools(body: Json) -> Iterator[tuple[Json, Json]]:
    """Each tool, after its namespace if it has one."""
    for tool in objects(body, "tools"):
        is_space = tool.get("type") == "namespace"
        yield from ((tool, each) for each in objects(tool, "tools")) if is_space else [({}, tool)]


def _flat_name(space: Any, name: Any) -> Any:
    """The other APIs have no namespaces."""
    return f"{space}__{name}" if space else name


def _items(body: Json) -> list[Json]:
    given = body.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else objects(body, "input")


def _add(item: Json, reading: Reading) -> None:
    kind, messages = item.get("type") or "message", reading.messages
    if kind == "function_call":
        if not (messages and messages[-1].role == "assistant"):
            messages.append(Message("assistant", ""))
        calls, item = messages[-1].tool_calls, item | {"name": _flat_name(item.get("namespace"), item.get("name"))}
        messages[-1] = replace(messages[-1], tool_calls=(*calls, tool_call(item.get("call_id"), item, len(calls))))
    elif kind == "function_call_output":
        messages.append(Message("tool", _content(item["output"], reading), tool_call_id=item["call_id"]))
    elif kind == "reasoning":
        reading.foreign("an input item", item)
    elif kind != "message":
        messages.append(Message("user", reading.foreign("an input item", item)))
    elif item.get("role") in (*_SYSTEM, "user", "assistant"):
        role: Any = "system" if item["role"] in _SYSTEM else item["role"]
        messages.append(Message(role, _content(item.get("content"), reading)))
    else:
        raise Malformed("each message needs a `role`: system, developer, user or assistant")


def _content(content: Any, reading: Reading) -> Content:
    if isinstance(content, str):
        return content
    return content_of([_part(part, reading) for part in objects({"content": content}, "content")])


def _part(part: Json, reading: Reading) -> str | Image:
    if part.get("type") in ("input_text", "output_text", "refusal"):
        return str(part["refusal" if part["type"] == "refusal" else "text"])
    if part.get("type") == "input_image" and part.get("image_url"):
        return image(part["image_url"])
    return reading.foreign("content", part)
