"""OpenAI's Responses API, with nothing stored on the server."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ipm.core.messages import Finish, Message, Reply, Request, Usage
from ipm.models.providers.apis.shared import billed_items, data_url, readable_arguments, tool_call
from ipm.models.providers.params import refuse_fields
from ipm.models.providers.wire import Json, as_count, as_object, as_objects, as_text
from ipm.tasks.statement import text_of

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


def write(request: Request, model: str, images: Path | None = None) -> Json:
    refuse_fields(request, f"{model}, on the Responses API,", "stop")
    body: Json = {
        "model": model,
        "input": [item for message in request.messages for item in _items(message, images)],
        "max_output_tokens": request.max_tokens,
        "store": False,
    }
    if request.temperature is not None:
        body["temperature"] = request.temperature
    if request.tools:  # not strict, as on chat; here the default would change what the schema means
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,
            }
            for tool in request.tools
        ]
    if choice := request.tool_choice:
        name = choice.partition(":")[2]
        body["tool_choice"] = {"type": "function", "name": name} if name else choice
    return with_params(body, {"response_format": request.response_format}) if request.response_format else body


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


def streamed(body: Json) -> Json:
    return body | {"stream": True}


def addressed(body: Json) -> tuple[str, Json]:
    return "/responses", body


def read(body: Json) -> Reply | None:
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


def _items(message: Message, images: Path | None) -> list[Json]:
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


def _joined(parts: list[Json], field: str) -> str:
    return "".join(as_text(part.get(field)) or "" for part in parts)
