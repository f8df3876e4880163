"""Anthropic's Messages API."""

import json
from collections.abc import Iterator
from typing import Any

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
from ipm.models.providers.apis.anthropic import LIMITS
from ipm.models.providers.apis.shared import tool_call
from ipm.models.providers.wire import Json, as_object, as_objects, as_text, decode
from ipm.tasks.statement import Content, Image

_READ = ("messages", "system", "tools", "tool_choice", "temperature", "stop_sequences", "output_config", *LIMITS)
_FINISHES = {"cut_off": "max_tokens", "filtered": "refusal", "refused": "refusal"}
_DELTAS = {"text": ("text",), "thinking": ("thinking", "signature")}  # a block's fields that a stream sends apart


def read(body: Json) -> Reading:
    reading = Reading(stop=tuple(body.get("stop_sequences") or ()))
    output, choice = as_object(body.get("output_config")), as_object(body.get("tool_choice"))
    reading.note_others(body, *_READ)
    reading.note_others(output, "format", prefix="output_config.")
    reading.limit(body, *LIMITS)
    if schema := as_object(output.get("format")).get("schema"):
        reading.response_format = {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}
    if body.get("system"):
        reading.messages.append(Message("system", _content(body["system"], reading)))
    for message in objects(body, "messages", required=True):
        _add(message, reading)
        if any(output.get(name) != value for name, value in as_object(message.get("output_config")).items()):
            reading.untranslated.append("a message's own output_config")
    for tool in objects(body, "tools"):
        if not tool.get("defer_loading") or tool.get("name") in reading.loaded:
            reading.add_tool(tool, "input_schema", "input_schema" in tool)
    reading.choose_tool("required" if choice.get("type") == "any" else choice.get("type"), choice.get("name"))
    if choice.get("disable_parallel_tool_use"):
        reading.untranslated.append("tool_choice.disable_parallel_tool_use")
    return reading


def with_system(body: Json, edit: Edit) -> Json:
    return edited(body, "system", edit) | {"messages": edited_messages(objects(body, "messages"), ["system"], edit)}


def write(reply: Reply, asked: Json, serial: str) -> Json:
    uses = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": as_object(decode(call.arguments.encode()))}
        for call in reply.tool_calls
    ]
    return {
        "id": f"msg_{serial}",
        "type": "message",
        "role": "assistant",
        "model": str(asked.get("model")),
        "content": [{"type": "text", "text": reply.text}, *uses] if reply.text or not uses else uses,
        "stop_reason": _FINISHES.get(reply.finish, "tool_use" if uses else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": reply.usage.input or 0, "output_tokens": reply.usage.output or 0},
    }


def events(body: Json) -> Iterator[Event]:
    for kind, fields in _events(body):
        yield kind, {"type": kind, **fields}


def text_in(event: Json) -> str:
    return as_text(as_object(event.get("delta")).get("text")) or ""


def _events(body: Json) -> Iterator[tuple[str, Json]]:
    ending = {name: value for name, value in body.items() if name.startswith("stop_")}
    usage = as_object(body.get("usage"))
    yield "message_start", {"message": body | dict.fromkeys(ending) | {"content": [], "usage": usage}}
    for index, block in enumerate(as_objects(body.get("content"))):
        pieces = [name for name in _DELTAS.get(str(block.get("type")), ()) if name in block]
        blank: Json = dict.fromkeys(pieces, "")
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in pieces]
        if "input" in block:
            blank, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield "content_block_start", {"index": index, "content_block": block | blank}
        yield from (("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
        yield "content_block_stop", {"index": index}
    yield "message_delta", {"delta": ending, "usage": usage}
    yield "message_stop", {}


def _add(message: Json, reading: Reading) -> None:
    role, content = message.get("role"), message.get("content")
    if role not in ("system", "user", "assistant"):
        raise Malformed("each message needs a `role`: user or assistant")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else objects(message, "content")
    parts, calls = [], []
    for number, block in enumerate(blocks):
        if block.get("type") == "tool_result":
            result = _content(block.get("content") or "", reading)
            reading.messages.append(Message("tool", result, tool_call_id=block["tool_use_id"]))
        elif block.get("type") == "tool_use":
            calls.append(tool_call(block.get("id"), block, number, "input"))
        elif block.get("type") in ("thinking", "redacted_thinking"):
            reading.foreign("content", block)
        else:
            parts.append(_part(block, reading))
    if parts or calls:
        reading.messages.append(Message(role, content_of(parts), tuple(calls)))


def _content(content: Any, reading: Reading) -> Content:
    if isinstance(content, str):
        return content
    return content_of([_part(block, reading) for block in objects({"content": content}, "content")])


def _part(block: Json, reading: Reading) -> str | Image:
    source = as_object(block.get("source"))
    if block.get("type") == "text":
        return str(block["text"])
    if block.get("type") == "tool_reference":
        reading.loaded.add(block["tool_name"])
        return f"The tool {block['tool_name']} is loaded."
    if block.get("type") == "image" and source.get("type") in ("base64", "url"):
        return image(source.get("url") or f"data:{source['media_type']};base64,{source['data']}")
    return reading.foreign("content", block)
