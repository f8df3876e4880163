"""Google's Gemini API."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ipm.core.messages import Message, Reply, ToolCall
from ipm.models.gateway.apis.shared import Edit, Event, Malformed, Reading, content_of, edited, image, objects
from ipm.models.providers.apis import gemini
from ipm.models.providers.apis.gemini import LIFTED, LIMITS, parts_of
from ipm.models.providers.apis.shared import tool_call
from ipm.models.providers.wire import Json, as_object, as_objects, decode
from ipm.tasks.statement import Image

_READ = ("contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "temperature", "seed", *LIMITS)
_FORMAT = ("responseMimeType", "responseSchema", "responseJsonSchema")
_FINISHES = {"cut_off": "MAX_TOKENS", "filtered": "SAFETY", "refused": "SAFETY"}
# The names inside these are the program's own.
_VERBATIM = ("args", "response", "labels", "partMetadata", "parameters", "parametersJsonSchema", *_FORMAT)


def arrived(body: Json, model: str, stream: bool) -> Json:
    """The body as ipm holds it. The API takes a field in snake case too, and its own SDK sends some that way."""
    body = as_object(_in_camel_case(body))
    if turns := as_objects(body.get("contents")):
        body["contents"] = list(_whole_turns(turns))
    config = dict(as_object(body.pop("generationConfig", None)))
    lifted = {name: config.pop(field) for name, field in LIFTED.items() if field in config}
    return body | lifted | {"model": model, "stream": stream} | ({"generationConfig": config} if config else {})


def read(body: Json) -> Reading:
    config = as_object(body.get("generationConfig"))
    reading = Reading(stop=tuple(config.get("stopSequences") or ()))
    reading.note_others(body, *_READ)
    reading.note_others(config, "stopSequences", *_FORMAT, prefix="generationConfig.")
    reading.limit(body, *LIMITS)
    if (media_type := config.get("responseMimeType", "text/plain")) == "application/json":
        schema = config.get("responseJsonSchema") or _json_schema(config.get("responseSchema"))
        named = {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}
        reading.response_format = named if schema else {"type": "json_object"}
    elif media_type != "text/plain":
        reading.untranslated.append("generationConfig.responseMimeType")
    if system := objects(as_object(body.get("systemInstruction")), "parts"):
        reading.messages.append(Message("system", content_of([_part(part, reading) for part in system])))
    _add_turns(objects(body, "contents", required=True), reading)
    for tool in objects(body, "tools"):
        for each in objects(tool, "functionDeclarations"):
            schema = each.get("parametersJsonSchema") or _json_schema(each.get("parameters"))
            reading.add_tool(each | {"parameters": schema}, "parameters", True)
        reading.untranslated += [f"a tool of type {kind}" for kind in tool if kind != "functionDeclarations"]
    calling = as_object(as_object(body.get("toolConfig")).get("functionCallingConfig"))
    mode, names = str(calling.get("mode", "AUTO")).lower(), calling.get("allowedFunctionNames") or []
    if names and (mode != "any" or len(names) > 1):
        reading.untranslated.append("toolConfig.functionCallingConfig.allowedFunctionNames")
    reading.choose_tool({"any": "required", "validated": "auto"}.get(mode, mode), next(iter(names), None))
    return reading


def with_system(body: Json, edit: Edit) -> Json:
    system = as_object(body.get("systemInstruction"))
    if (new := edited(system, "parts", edit)) == system:
        return body
    rest = {name: value for name, value in body.items() if name != "systemInstruction"}
    return rest | {"systemInstruction": new} if "parts" in new else rest


def write(reply: Reply, asked: Json, serial: str) -> Json:
    calls = [
        {"functionCall": {"id": call.id, "name": call.name, "args": as_object(decode(call.arguments.encode()))}}
        for call in reply.tool_calls
    ]
    content = {"role": "model", "parts": [{"text": reply.text}, *calls] if reply.text or not calls else calls}
    tokens_in, tokens_out, thought = reply.usage.input or 0, reply.usage.output or 0, reply.usage.reasoning or 0
    return {
        "candidates": [{"index": 0, "content": content, "finishReason": _FINISHES.get(reply.finish, "STOP")}],
        "usageMetadata": {
            "promptTokenCount": tokens_in,
            "cachedContentTokenCount": reply.usage.cached or 0,
            "candidatesTokenCount": max(0, tokens_out - thought),
            "thoughtsTokenCount": thought,
            "totalTokenCount": tokens_in + tokens_out,
        },
        "modelVersion": asked["model"],
        "responseId": serial,
    }


def events(body: Json) -> Iterator[Event]:
    """Each text on its own, since a client shows none of an event that opens with a thought. Then all the rest."""
    head = {name: value for name, value in body.items() if name in ("modelVersion", "responseId")}
    endings = []
    for candidate in as_objects(body.get("candidates")):
        parts = parts_of(candidate)
        while parts and parts[0].get("text"):
            content = {"role": "model", "parts": [parts.pop(0)]}
            yield None, head | {"candidates": [{"index": candidate.get("index", 0), "content": content}]}
        endings.append(candidate | {"content": {"role": "model", "parts": parts or [{"text": ""}]}})
    yield None, body | ({"candidates": endings} if endings else {})


def text_in(event: Json) -> str:
    return gemini.text_in(parts_of(next(iter(as_objects(event.get("candidates"))), {})))


def _whole_turns(turns: list[Json]) -> Iterator[Json]:
    """The SDK keeps each event of a stream as a turn, and a replayed stream has other events than the first had."""
    for role, run in groupby(turns, lambda turn: turn.get("role")):
        if role == "model":
            parts = [part for turn in run for part in as_objects(turn.get("parts"))]
            yield {"role": role, "parts": gemini.joined(parts) or parts}
        else:
            yield from run


def _add_turns(turns: list[Json], reading: Reading) -> None:
    made: list[ToolCall] = []
    unanswered: list[ToolCall] = []  # a result with no id answers the earliest of its name
    for turn in turns:
        if (role := turn.get("role") or "user") not in ("user", "model", "function"):
            raise Malformed("each of `contents` needs a `role`: user or model")
        said, calls = list[str | Image](), list[ToolCall]()
        for part in objects(turn, "parts"):
            if call := part.get("functionCall"):
                calls.append(tool_call(call.get("id"), call, len(made) + len(calls), "args"))
            elif result := part.get("functionResponse"):
                _add_result(result, unanswered, reading)
            elif part.get("thought"):
                reading.foreign("content", part | {"type": "thought"})
            else:
                said.append(_part(part, reading))
        if calls:
            made, unanswered = made + calls, list(calls)
        if said or calls:
            reading.messages.append(Message("assistant" if role == "model" else "user", content_of(said), tuple(calls)))


def _add_result(result: Json, unanswered: list[ToolCall], reading: Reading) -> None:
    fitting = [call for call in unanswered if call.id == result.get("id")]
    if call := next(iter(fitting or [call for call in unanswered if call.name == result["name"]]), None):
        unanswered.remove(call)
    value = as_object(result.get("response"))
    plain = next(iter(value.values())) if list(value) in (["output"], ["result"]) else value
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    content = content_of([text, *(_part(part, reading) for part in objects(result, "parts"))])
    reading.messages.append(Message("tool", content, tool_call_id=call.id if call else result.get("id")))


def _part(part: Json, reading: Reading) -> str | Image:
    if "text" in part:
        return str(part["text"])
    if str((data := as_object(part.get("inlineData"))).get("mimeType")).startswith("image/"):
        standard = data["data"].replace("-", "+").replace("_", "/")  # the SDK writes base64 for URLs
        return image(f"data:{data['mimeType']};base64,{standard}")
    return reading.foreign("content", part | {"type": next(iter(part), None)})


def _json_schema(schema: Any) -> Json | None:
    """From the API's own dialect, which has types in capitals and `nullable`."""
    if not schema:
        return None
    fields = {_camel(name): value for name, value in schema.items()}
    fields.pop("propertyOrdering", None)
    if "type" in fields:
        fields["type"] = [fields["type"].lower(), "null"] if fields.pop("nullable", False) else fields["type"].lower()
    for name, value in fields.items():
        if name in ("properties", "defs"):
            fields[name] = {each: _json_schema(inner) or {} for each, inner in value.items()}
        elif name in ("items", "anyOf"):
            fields[name] = list(map(_json_schema, value)) if isinstance(value, list) else _json_schema(value) or {}
    return fields


def _in_camel_case(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(_in_camel_case, value)) if isinstance(value, list) else value
    named = {_camel(name): inner for name, inner in value.items()}
    return {name: inner if name in _VERBATIM else _in_camel_case(inner) for name, inner in named.items()}


def _camel(name: str) -> str:
    return re.sub("_([a-z])", lambda found: found[1].upper(), name) if "_" in name else name
