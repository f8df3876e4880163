"""Anthropic's Messages API."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ipm.core.messages import Finish, Message, Reply, Request, Usage
from ipm.core.provider import FieldRefused
from ipm.models.providers.apis.shared import billed_items, data_url, tool_call
from ipm.models.providers.wire import Json, as_count, as_object, as_objects, as_text, decode
from ipm.tasks.statement import Content, text_of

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


def write(request: Request, model: str, images: Path | None = None) -> Json:
    turns: list[Json] = []
    for message in request.messages:
        if message.role == "system":
            continue
        role = "assistant" if message.role == "assistant" else "user"
        if not turns or turns[-1]["role"] != role:  # one turn's tool results must come in one message
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += _blocks(message, images)
    for turn in turns:
        if len(turn["content"]) == 1 and turn["content"][0]["type"] == "text":
            turn["content"] = turn["content"][0]["text"]
    body: Json = {"model": model, "messages": turns, "max_tokens": request.max_tokens}
    if system := [text_of(message.content) for message in request.messages if message.role == "system"]:
        body["system"] = "\n\n".join(system)
    if request.temperature is not None:
        body["temperature"] = request.temperature
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    if choice := request.tool_choice:
        kind, _, name = ("any" if choice == "required" else choice).partition(":")
        body["tool_choice"] = {"type": kind, "name": name} if name else {"type": kind}
    if request.stop:
        body["stop_sequences"] = list(request.stop)
    if request.response_format and request.response_format.get("type") != "text":
        schema = as_object(request.response_format.get("json_schema")).get("schema")
        if schema is None:
            raise FieldRefused("Anthropic's API takes a `response_format` only of type json_schema; give it a schema")
        body["output_config"] = {"format": {"type": "json_schema", "schema": _accepted(schema)}}
    return body


def with_params(body: Json, params: Mapping[str, Any]) -> Json:
    rest = dict(params)
    output = as_object(body.get("output_config")) | as_object(rest.pop("output_config", None))  # the format and more
    if "reasoning_effort" in rest:
        output["effort"] = rest.pop("reasoning_effort")
    choice = as_object(body.get("tool_choice")) or {"type": "auto"}
    if not rest.pop("parallel_tool_calls", True) and body.get("tools") and choice.get("type") != "none":
        rest["tool_choice"] = choice | {"disable_parallel_tool_use": True}
    return body | rest | ({"output_config": output} if output else {})


def streamed(body: Json) -> Json:
    return body | {"stream": True}


def addressed(body: Json) -> tuple[str, Json]:
    return "/messages", body


def read(body: Json) -> Reply | None:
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


def _accepted(schema: Any) -> Json:
    """The API wants every object closed, and takes bounds such as `minimum` only as words in a description."""
    from anthropic import transform_schema

    try:
        if _has_free_keys(schema):  # closed, it could only be empty
            raise ValueError("it has an object that names no properties")
        return transform_schema(schema)
    except (ValueError, TypeError, AttributeError) as error:
        raise FieldRefused(f"Anthropic's API cannot take this `response_format` ({error}); change its schema") from None


def _has_free_keys(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(_has_free_keys, schema))
    is_open = schema.get("type") == "object" and schema.get("additionalProperties") is not False
    return (is_open and not schema.get("properties")) or any(map(_has_free_keys, schema.values()))


def _blocks(message: Message, images: Path | None) -> list[Json]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": text_of(message.content)}]
    # The API refuses blank text, even its own.
    blocks = [block for block in message.opaque if "type" in block and str(block.get("text", "-")).strip()]
    if any(block["type"] == "tool_use" for block in blocks):
        return blocks
    blocks += _parts(message.content, images)
    for call in message.tool_calls:
        arguments = as_object(decode(call.arguments.encode()))
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    return blocks or [{"type": "text", "text": "(empty)"}]


def _parts(content: Content, images: Path | None) -> list[Json]:
    parts: list[Json] = []
    for part in (content,) if isinstance(content, str) else content:
        if not isinstance(part, str):
            parts.append({"type": "image", "source": _source(data_url(images, part))})
        elif part.strip():
            parts.append({"type": "text", "text": part})
    return parts


def _source(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "base64", "media_type": media_type, "data": data}


def _joined(blocks: list[Json], kind: str) -> str:
    return "".join(as_text(block.get(kind)) or "" for block in blocks if block.get("type", "text") == kind)
