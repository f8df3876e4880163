"""OpenAI's Responses API, with nothing stored on the server."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ipm.core.messages import Finish, Message, Reply, Request, Usage
from ipm.core.provider import cannot_honour
from ipm.models.apis.reading import SYSTEM_ROLES, Edit, Malformed, Reading, edited, edited_messages, image, objects
from ipm.models.apis.shared import Event, billed_items, data_url, present, readable_arguments, tool_call, typed_event
from ipm.models.wire import Json, as_count, as_object, as_objects, as_text
from ipm.tasks.statement import Image, text_of

PATH = "/responses"
TAKES = ("top_p", "reasoning_effort", "verbosity", "parallel_tool_calls")
LIMITS = ("max_output_tokens",)

_MOVED = {  # chat's name for a parameter, and where this API keeps it
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}
# What a program must answer. A reply that holds only one of these is not empty.
_CALLS = [
    f"{kind}_call"
    for kind in ("function", "custom_tool", "apply_patch", "shell", "local_shell", "computer", "tool_search")
]
_ENDS = ("response.completed", "response.incomplete", "response.failed")
_READ = ("input", "instructions", "tools", "tool_choice", "temperature", "text", *LIMITS)
_INCOMPLETE = {"cut_off": "max_output_tokens", "filtered": "content_filter"}


# Requests


def write_request(request: Request, model: str, images: Path | None = None) -> Json:
    if request.stop:
        raise cannot_honour(f"{model}, on the Responses API,", "stop")
    # Not strict, as on chat. Here the default would change what the schema means.
    tools = [{"type": "function", **msgspec.structs.asdict(tool), "strict": False} for tool in request.tools]
    name = (request.tool_choice or "").partition(":")[2]
    items = [item for message in request.messages for item in _items_for(message, images)]
    body = {"model": model, "input": items, "max_output_tokens": request.max_tokens, "store": False} | present(
        temperature=request.temperature,
        tools=tools,
        tool_choice={"type": "function", "name": name} if name else request.tool_choice,
    )
    return with_params(body, present(response_format=request.response_format))


def read_request(body: Json) -> Reading:
    reading, text = Reading(body, _READ, LIMITS), as_object(body.get("text"))
    reading.note_others(text, "format", prefix="text.")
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


def with_params(body: Json, params: Mapping[str, Any]) -> Json:
    """ipm chooses between this API and chat, so a parameter may come in chat's words."""
    body = dict(body)
    for name, value in params.items():
        if name == "response_format" and "json_schema" in as_object(value):
            value = {"type": "json_schema", **as_object(value["json_schema"])}
        if name in _MOVED:
            name, inner = _MOVED[name]
            value = {inner: value}
        body[name] = as_object(body.get(name)) | value if isinstance(value, dict) else value
    return body


def with_system(body: Json, edit: Edit) -> Json:
    body = edited(body, "instructions", edit)
    if isinstance(body.get("input"), list):
        return body | {"input": edited_messages(_items(body), SYSTEM_ROLES, edit)}
    return body


def _items_for(message: Message, images: Path | None) -> list[Json]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": text_of(message.content)}]
    if message.role != "assistant":
        content: Any = message.content
        if not isinstance(content, str):
            content = [
                {"type": "input_text", "text": part}
                if isinstance(part, str)
                else {"type": "input_image", "image_url": data_url(images, part), "detail": "auto"}
                for part in content
            ]
        return [{"role": message.role, "content": content}]
    if returned := [item for block in message.opaque for item in block.get("items", ())]:
        return [
            item | {"arguments": readable_arguments(item["arguments"])} if as_text(item.get("arguments")) else item
            for item in returned
        ]
    text = text_of(message.content)
    said = [{"role": "assistant", "content": text}] if text or not message.tool_calls else []
    return said + [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name or "unnamed",
            "arguments": readable_arguments(call.arguments),
        }
        for call in message.tool_calls
    ]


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
        messages.append(Message("tool", reading.content(item["output"], _part), tool_call_id=item["call_id"]))
    elif kind == "reasoning":
        reading.foreign("an input item", item)
    elif kind != "message":
        messages.append(Message("user", reading.foreign("an input item", item)))
    elif item.get("role") in (*SYSTEM_ROLES, "user", "assistant"):
        role: Any = "system" if item["role"] in SYSTEM_ROLES else item["role"]
        messages.append(Message(role, reading.content(item.get("content"), _part)))
    else:
        raise Malformed("each message needs a `role`: system, developer, user or assistant")


def _part(part: Json, reading: Reading) -> str | Image:
    if part.get("type") in ("input_text", "output_text", "refusal"):
        return str(part["refusal" if part["type"] == "refusal" else "text"])
    if part.get("type") == "input_image" and part.get("image_url"):
        return image(part["image_url"])
    return reading.foreign("content", part)


# Replies


def write_reply(reply: Reply, asked: Json, serial: str) -> Json:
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


def read_reply(body: Json) -> Reply | None:
    status, items = body.get("status"), as_objects(body.get("output"))
    if status not in ("completed", "incomplete") and not (status is None and items):
        return None
    messages = [item for item in items if item.get("type") == "message"]
    answers = [item for item in messages if item.get("phase") != "commentary"] or messages
    parts = [part for item in answers for part in as_objects(item.get("content"))]
    text, refusal = _joined(parts, "text"), _joined(parts, "refusal") or None
    calls = [_as_function(item) for item in items if item.get("type") in _CALLS]
    finish: Finish = "refused" if refusal and not text else "stop"
    if status == "incomplete":
        reason = as_text(as_object(body.get("incomplete_details")).get("reason"))
        finish = "filtered" if reason == "content_filter" else "cut_off"
        if reason not in ("content_filter", "max_output_tokens", "max_tokens"):
            refusal = refusal or reason
    thoughts = (item.get("content") or item.get("summary") for item in items if item.get("type") == "reasoning")
    return Reply(
        text,
        finish,
        usage(body),
        tuple(tool_call(call.get("call_id"), call, number) for number, call in enumerate(calls)),
        reasoning="".join(_joined(as_objects(thought), "text") for thought in thoughts) or None,
        refusal=refusal,
        # Reasoning must come back with the items that followed it, in their order.
        opaque=({"items": items},) if calls and any(item.get("type") == "reasoning" for item in items) else (),
        model=as_text(body.get("model")),
        service_tier=as_text(body.get("service_tier")),
    )


def usage(body: Json) -> Usage:
    counts = as_object(body.get("usage"))
    tokens_in, tokens_out = as_count(counts.get("input_tokens")), as_count(counts.get("output_tokens"))
    if not tokens_in:  # no prompt is empty, so zeros stand for "not counted"
        return Usage(output=tokens_out or None)
    details = as_object(counts.get("input_tokens_details"))
    return Usage(
        tokens_in,
        tokens_out,
        as_count(details.get("cached_tokens")),
        as_count(details.get("cache_write_tokens")),
        as_count(as_object(counts.get("output_tokens_details")).get("reasoning_tokens")),
        as_count(as_object(details.get("cache_write_tokens_details")).get("ttl_12h_tokens")) or None,
        items=_billed_items(body),
    )


def _as_function(call: Json) -> Json:
    if call["type"] == "function_call":
        return call
    given = {name: call[name] for name in ("input", "operation", "action", "actions", "arguments") if name in call}
    return call | {"name": call.get("name") or call["type"].removesuffix("_call"), "arguments": given}


def _billed_items(body: Json) -> dict[str, int]:
    output = as_objects(body.get("output")) if body.get("object") != "response.compaction" else []  # that is history
    kinds = Counter(str(item.get("type")) for item in output)
    actions = (as_object(item.get("action")).get("type") for item in output if item.get("type") == "web_search_call")
    searches = as_object(as_object(body.get("tool_usage")).get("web_search")).get("num_requests")
    places = (as_object(item.get("environment")).get("type") for item in output if item.get("type") == "shell_call")
    return billed_items(
        web_search=sum(action in ("search", None) for action in actions) if searches is None else searches,
        file_search=kinds["file_search_call"],
        image=kinds["image_generation_call"],
        code_execution=kinds["code_interpreter_call"] + sum(place not in ("local", None) for place in places),
    )


def _joined(parts: list[Json], field: str) -> str:
    return "".join(as_text(part.get(field)) or "" for part in parts)


# Streams


def events(body: Json) -> Iterator[Event]:
    return (typed_event(f"response.{kind}", fields) for kind, fields in _steps(body))


def _steps(body: Json) -> Iterator[tuple[str, Json]]:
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


def assemble(events: Iterable[Json]) -> tuple[Json, bool]:
    body: Json = {}
    items: dict[int, Json] = {}
    ended = False
    for event in events:
        if event.get("type") == "response.output_item.done":
            items[as_count(event.get("output_index")) or len(items)] = as_object(event.get("item"))
        elif not ended and "response" in event:
            body, ended = as_object(event["response"]), event.get("type") in _ENDS
    output = as_objects(body.get("output")) or [items[index] for index in sorted(items)]
    sealed = {str(item.get("id")): item["encrypted_content"] for item in items.values() if "encrypted_content" in item}
    for item in output:
        if encrypted := sealed.get(str(item.get("id"))):
            item["encrypted_content"] = encrypted
    return body | {"output": output}, ended


def text_in(event: Json) -> str:
    return as_text(event.get("delta")) or "" if event.get("type") == "response.output_text.delta" else ""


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
