"""Anthropic's Messages API."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ipm.core.messages import Finish, Message, Reply, Request, ToolCall, Usage
from ipm.core.provider import FieldRefused
from ipm.models.apis.reading import Edit, Malformed, Reading, content_of, edited, edited_messages, image, objects
from ipm.models.apis.shared import (
    Event,
    billed_items,
    data_url,
    parsed_arguments,
    pieces_of,
    present,
    system_prompt,
    tool_call,
    turns_of,
    typed_event,
)
from ipm.models.wire import Json, as_count, as_object, as_objects, as_text, decode
from ipm.tasks.statement import Image, text_of

PATH = "/messages"
TAKES = ("top_p", "top_k", "reasoning_effort", "parallel_tool_calls")
LIMITS = ("max_tokens",)
VERSION = "2023-06-01"  # the next one refuses `temperature` on every model

_FINISHES: dict[str, Finish] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",  # the prompt was read whole, and the reply filled the window
    "pause_turn": "cut_off",
    "compaction": "cut_off",
    "refusal": "filtered",
    "schema_enforcement_failed": "bad_tool_call",
}
_NO_REGION = (None, "", "global", "not_available")
_THINKING = ("thinking", "redacted_thinking")
_READ = ("messages", "system", "tools", "tool_choice", "temperature", "stop_sequences", "output_config", *LIMITS)
_REASONS = {"cut_off": "max_tokens", "filtered": "refusal", "refused": "refusal"}
_DELTAS = {"text": ("text",), "thinking": ("thinking", "signature")}  # a block's fields that a stream sends apart


# Requests


def write_request(request: Request, model: str, images: Path | None = None) -> Json:
    kind, _, name = (request.tool_choice or "").partition(":")
    tools = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters} for tool in request.tools
    ]
    return {"model": model, "messages": list(_turns(request, images)), "max_tokens": request.max_tokens} | present(
        system=system_prompt(request),
        temperature=request.temperature,
        tools=tools,
        tool_choice=present(type="any" if kind == "required" else kind or None, name=name or None),
        stop_sequences=list(request.stop),
        output_config=present(format=_format(request.response_format)),
    )


def read_request(body: Json) -> Reading:
    reading = Reading(body, _READ, LIMITS)
    reading.stop = tuple(body.get("stop_sequences") or ())
    output, choice = as_object(body.get("output_config")), as_object(body.get("tool_choice"))
    reading.note_others(output, "format", prefix="output_config.")
    if schema := as_object(output.get("format")).get("schema"):
        reading.response_format = {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}
    if body.get("system"):
        reading.messages.append(Message("system", reading.content(body["system"], _part)))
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


def with_params(body: Json, params: Mapping[str, Any]) -> Json:
    rest = dict(params)
    output = as_object(body.get("output_config")) | as_object(rest.pop("output_config", None))  # the format and more
    if "reasoning_effort" in rest:
        output["effort"] = rest.pop("reasoning_effort")
    choice = as_object(body.get("tool_choice")) or {"type": "auto"}
    if not rest.pop("parallel_tool_calls", True) and body.get("tools") and choice.get("type") != "none":
        rest["tool_choice"] = choice | {"disable_parallel_tool_use": True}
    return body | rest | present(output_config=output)


def with_system(body: Json, edit: Edit) -> Json:
    return edited(body, "system", edit) | {"messages": edited_messages(objects(body, "messages"), ["system"], edit)}


def _turns(request: Request, images: Path | None) -> Iterator[Json]:
    for is_the_models, messages in turns_of(request):
        blocks = [block for message in messages for block in _blocks(message, images)]
        is_plain = len(blocks) == 1 and blocks[0]["type"] == "text"
        yield {"role": "assistant" if is_the_models else "user", "content": blocks[0]["text"] if is_plain else blocks}


def _blocks(message: Message, images: Path | None) -> list[Json]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": text_of(message.content)}]
    # The API refuses blank text, even its own.
    blocks = [block for block in message.opaque if "type" in block and str(block.get("text", "-")).strip()]
    if any(block["type"] == "tool_use" for block in blocks):
        return blocks
    for part in pieces_of(message.content):
        if not isinstance(part, str):
            blocks.append({"type": "image", "source": _source(data_url(images, part))})
        elif part.strip():
            blocks.append({"type": "text", "text": part})
    return [*blocks, *map(_tool_use, message.tool_calls)] or [{"type": "text", "text": "(empty)"}]


def _tool_use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": parsed_arguments(call)}


def _source(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "base64", "media_type": media_type, "data": data}


def _format(response_format: Json | None) -> Json | None:
    """The API wants every object closed, and takes bounds such as `minimum` only as words in a description."""
    if not response_format or response_format.get("type") == "text":
        return None
    if (schema := as_object(response_format.get("json_schema")).get("schema")) is None:
        raise FieldRefused("Anthropic's API takes a `response_format` only of type json_schema; give it a schema")
    from anthropic import transform_schema

    try:
        if _has_free_keys(schema):  # closed, it could only be empty
            raise ValueError("it has an object that names no properties")
        return {"type": "json_schema", "schema": transform_schema(schema)}
    except (ValueError, TypeError, AttributeError) as error:
        raise FieldRefused(f"Anthropic's API cannot take this `response_format` ({error}); change its schema") from None


def _has_free_keys(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(_has_free_keys, schema))
    is_open = schema.get("type") == "object" and schema.get("additionalProperties") is not False
    return (is_open and not schema.get("properties")) or any(map(_has_free_keys, schema.values()))


def _add(message: Json, reading: Reading) -> None:
    role, content = message.get("role"), message.get("content")
    if role not in ("system", "user", "assistant"):
        raise Malformed("each message needs a `role`: user or assistant")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else objects(message, "content")
    parts, calls = [], []
    for number, block in enumerate(blocks):
        if block.get("type") == "tool_result":
            result = reading.content(block.get("content") or "", _part)
            reading.messages.append(Message("tool", result, tool_call_id=block["tool_use_id"]))
        elif block.get("type") == "tool_use":
            calls.append(tool_call(block.get("id"), block, number, "input"))
        elif block.get("type") in _THINKING:
            reading.foreign("content", block)
        else:
            parts.append(_part(block, reading))
    if parts or calls:
        reading.messages.append(Message(role, content_of(parts), tuple(calls)))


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


# Replies


def write_reply(reply: Reply, asked: Json, serial: str) -> Json:
    uses = list(map(_tool_use, reply.tool_calls))
    return {
        "id": f"msg_{serial}",
        "type": "message",
        "role": "assistant",
        "model": str(asked.get("model")),
        "content": [{"type": "text", "text": reply.text}, *uses] if reply.text or not uses else uses,
        "stop_reason": _REASONS.get(reply.finish, "tool_use" if uses else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": reply.usage.input or 0, "output_tokens": reply.usage.output or 0},
    }


def read_reply(body: Json) -> Reply | None:
    content, reason = body.get("content"), as_text(body.get("stop_reason"))
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else as_objects(content)
    if not blocks and not (reason and not content):
        return None
    finish = _FINISHES.get(reason or "", "stop")
    uses = [block for block in blocks if block.get("type") == "tool_use" and finish != "bad_tool_call"]
    return Reply(
        _joined(blocks, "text"),
        finish,
        usage(body),
        tuple(tool_call(block.get("id"), block, number, "input") for number, block in enumerate(uses)),
        reasoning=_joined(blocks, "thinking") or None,
        refusal=as_text(as_object(body.get("stop_details")).get("category"))
        or (reason if finish == "cut_off" and reason != "max_tokens" else None),
        # Thinking is signed where it stands, between the other blocks, so the whole turn goes back.
        opaque=tuple(blocks) if uses and any(block.get("type") in _THINKING for block in blocks) else (),
        model=as_text(body.get("model")),
        service_tier=as_text(as_object(body.get("usage")).get("service_tier")),
    )


def usage(body: Json) -> Usage:
    """Only the steps that wrote the reply are in the top-level counts. Those that compacted or advised are not."""
    counts = as_object(body.get("usage"))
    steps = [step for step in as_objects(counts.get("iterations")) if step.get("type") != "message"]
    further = [step for step in steps if step.get("type") in ("compaction", "advisor_message")]
    if not (tokens := _tokens([counts, *further])).input:
        return tokens
    region = None if counts.get("inference_geo") in _NO_REGION else str(counts["inference_geo"])
    advisors: defaultdict[str, list[Json]] = defaultdict(list)
    for step in (step for step in further if step["type"] == "advisor_message"):
        advisors[str(step.get("model"))].append(step)
    uses = {name.removesuffix("_requests"): count for name, count in as_object(counts.get("server_tool_use")).items()}
    ran = (
        str(block.get("name")) for block in as_objects(body.get("content")) if block.get("type") == "server_tool_use"
    )
    uses.setdefault("code_execution", sum(name.endswith("code_execution") for name in ran))
    if uses.pop("web_fetch", 0) or uses.get("web_search"):  # a fetch is free, and so is the code that sifts either
        del uses["code_execution"]
    return replace(
        tokens,
        items=billed_items(**uses | Counter(str(step.get("type")) for step in steps if step not in further)),
        speed=as_text(counts.get("speed")),
        region=region,
        advice={model: replace(_tokens(each), region=region) for model, each in advisors.items()},
    )


def _tokens(steps: list[Json]) -> Usage:
    def total(name: str, within: str | None = None) -> int | None:
        counts = [as_count((as_object(step.get(within)) if within else step).get(name)) for step in steps]
        return None if counts.count(None) == len(counts) else sum(filter(None, counts))

    fresh, tokens_out = total("input_tokens"), total("output_tokens")
    cached, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    tokens_in = None if fresh is None else fresh + (cached or 0) + (written or 0)  # input_tokens leaves the cache out
    if not tokens_in:  # no prompt is empty, so zeros stand for "not counted"
        return Usage(output=tokens_out or None)
    for_an_hour = total("ephemeral_1h_input_tokens", "cache_creation") or None
    return Usage(tokens_in, tokens_out, cached, written, total("thinking_tokens", "output_tokens_details"), for_an_hour)


def _joined(blocks: list[Json], kind: str) -> str:
    return "".join(as_text(block.get(kind)) or "" for block in blocks if block.get("type", "text") == kind)


# Streams


def events(body: Json) -> Iterator[Event]:
    ending = {name: value for name, value in body.items() if name.startswith("stop_")}
    usage = as_object(body.get("usage"))
    yield typed_event("message_start", {"message": body | dict.fromkeys(ending) | {"content": [], "usage": usage}})
    for index, block in enumerate(as_objects(body.get("content"))):
        pieces = [name for name in _DELTAS.get(str(block.get("type")), ()) if name in block]
        blank: Json = dict.fromkeys(pieces, "")
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in pieces]
        if "input" in block:
            blank, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield typed_event("content_block_start", {"index": index, "content_block": block | blank})
        yield from (typed_event("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
        yield typed_event("content_block_stop", {"index": index})
    yield typed_event("message_delta", {"delta": ending, "usage": usage})
    yield typed_event("message_stop", {})


def assemble(events: Iterable[Json]) -> tuple[Json, bool]:
    body: Json = {}
    blocks: dict[int, Json] = {}
    pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for event in events:
        kind, index, delta = event.get("type"), as_count(event.get("index")) or 0, as_object(event.get("delta"))
        if kind == "message_start":
            body = as_object(event.get("message"))
        elif kind == "content_block_start":
            blocks[index] = as_object(event.get("content_block"))
        elif kind == "content_block_delta":
            block = blocks.setdefault(index, {})
            for name, value in delta.items():
                if name == "citation":
                    block["citations"] = [*as_objects(block.get("citations")), value]
                elif name != "type" and isinstance(value, str):
                    pieces[index, name].append(value)
        elif kind == "message_delta":  # its counts are totals, not increments
            counts = {name: count for name, count in as_object(event.get("usage")).items() if count is not None}
            others = {name: value for name, value in event.items() if name not in ("type", "delta")}
            body |= others | delta | {"usage": as_object(body.get("usage")) | counts}
    for (index, name), parts in pieces.items():
        if name == "partial_json":
            blocks[index]["input"] = as_object(decode("".join(parts).encode()))
        else:
            blocks[index][name] = (as_text(blocks[index].get(name)) or "") + "".join(parts)
    return body | {"content": [blocks[index] for index in sorted(blocks)]}, bool(body.get("stop_reason"))


def text_in(event: Json) -> str:
    return as_text(as_object(event.get("delta")).get("text")) or ""
