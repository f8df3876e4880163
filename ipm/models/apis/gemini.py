"""Google's Gemini API.

It names the model and the stream in the URL, and keeps the limit and the temperature in `generationConfig`. Inside ipm
a body has them at the top, as in the other APIs, and `addressed` and `arrived` move them.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from ipm.core.messages import Finish, Message, Reply, Request, ToolCall, Usage
from ipm.models.apis.reading import (
    Edit,
    Malformed,
    Reading,
    content_of,
    edited,
    image,
    objects,
)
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
)
from ipm.models.wire import Json, as_count, as_object, as_objects, as_text
from ipm.tasks.statement import Image, text_of

PATH = "/models"  # the model and the method follow
TAKES = ("top_p", "top_k", "presence_penalty", "frequency_penalty", "reasoning_effort")
LIMITS = ("maxOutputTokens",)
LIFTED = {  # a field of `generationConfig`, by its name at the top
    "maxOutputTokens": "maxOutputTokens",
    "temperature": "temperature",
    "seed": "seed",
    "n": "candidateCount",
    "top_p": "topP",
    "top_k": "topK",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
}

_FINISHES: dict[str, Finish] = {
    "STOP": "stop",
    "MAX_TOKENS": "cut_off",
    "CONTINUATION": "cut_off",
    **dict.fromkeys(("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"), "bad_tool_call"),
}  # any other names a filter
_UNFINISHED = ("FINISH_REASON_UNSPECIFIED", "OTHER", "MALFORMED_RESPONSE", "MISSING_THOUGHT_SIGNATURE")
_MODES = {"required": "ANY", "tool": "ANY", "none": "NONE"}
_READ = ("contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "temperature", "seed", *LIMITS)
_FORMAT = ("responseMimeType", "responseSchema", "responseJsonSchema")
_REASONS = {"cut_off": "MAX_TOKENS", "filtered": "SAFETY", "refused": "SAFETY"}
# The names inside these are the program's own.
_VERBATIM = ("args", "response", "labels", "partMetadata", "parameters", "parametersJsonSchema", *_FORMAT)


# Requests


def write_request(request: Request, model: str, images: Path | None = None) -> Json:
    system, (kind, _, name) = system_prompt(request), (request.tool_choice or "").partition(":")
    calling = present(mode=_MODES.get(kind), allowedFunctionNames=[name] if name else None)
    declared = [
        {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}
        for tool in request.tools
    ]
    config = present(stopSequences=list(request.stop))
    if request.response_format and request.response_format.get("type") != "text":
        schema = as_object(request.response_format.get("json_schema")).get("schema")
        config |= present(responseMimeType="application/json", responseJsonSchema=schema)
    return {"model": model, "contents": list(_turns(request, images)), "maxOutputTokens": request.max_tokens} | present(
        systemInstruction=None if system is None else {"parts": [{"text": system}]},
        temperature=request.temperature,
        seed=request.seed,
        tools=[{"functionDeclarations": declared}] if declared else None,
        toolConfig=present(functionCallingConfig=calling),
        generationConfig=config,
    )


def read_request(body: Json) -> Reading:
    config = as_object(body.get("generationConfig"))
    reading = Reading(body, _READ, LIMITS)
    reading.stop = tuple(config.get("stopSequences") or ())
    reading.note_others(config, "stopSequences", *_FORMAT, prefix="generationConfig.")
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


def addressed(body: Json) -> tuple[str, Json]:
    method = "streamGenerateContent?alt=sse" if body.get("stream") else "generateContent"
    config = as_object(body.get("generationConfig")) | {LIFTED[name]: body[name] for name in LIFTED if name in body}
    rest = {name: value for name, value in body.items() if name not in (*LIFTED, "model", "stream")}
    return f"{PATH}/{quote(body['model'].removeprefix('models/'))}:{method}", rest | {"generationConfig": config}


def arrived(body: Json, model: str, stream: bool) -> Json:
    """The body as ipm holds it. The API takes a field in snake case too, and its own SDK sends some that way."""
    body = as_object(_in_camel_case(body))
    if turns := as_objects(body.get("contents")):
        body["contents"] = list(_whole_turns(turns))
    config = dict(as_object(body.pop("generationConfig", None)))
    lifted = {name: config.pop(field) for name, field in LIFTED.items() if field in config}
    return body | lifted | {"model": model, "stream": stream} | present(generationConfig=config)


def with_params(body: Json, params: Mapping[str, Any]) -> Json:
    rest = dict(params)
    config = as_object(body.get("generationConfig")) | as_object(rest.pop("generationConfig", None))
    if "reasoning_effort" in rest:  # a level and a budget are refused together
        thinking = {name: value for name, value in config.get("thinkingConfig", {}).items() if name != "thinkingBudget"}
        config["thinkingConfig"] = thinking | {"thinkingLevel": rest.pop("reasoning_effort")}
    if "service_tier" in rest:
        rest["serviceTier"] = rest.pop("service_tier")
    return body | rest | present(generationConfig=config)


def with_system(body: Json, edit: Edit) -> Json:
    system = as_object(body.get("systemInstruction"))
    if (new := edited(system, "parts", edit)) == system:
        return body
    rest = {name: value for name, value in body.items() if name != "systemInstruction"}
    return rest | {"systemInstruction": new} if "parts" in new else rest


def _turns(request: Request, images: Path | None) -> Iterator[Json]:
    called: dict[str | None, Json] = {}  # by ipm's id, what a result says to name its call
    for is_the_models, messages in turns_of(request):
        turn: list[Json] = []
        for message in messages:
            if message.role == "tool":
                named = called.get(message.tool_call_id, {"name": "unnamed"})
                turn.append({"functionResponse": named | {"response": {"output": text_of(message.content)}}})
                continue
            parts = [part for block in message.opaque for part in block.get("parts", ())] or _parts(message, images)
            written = (part["functionCall"] for part in parts if "functionCall" in part)
            for call, each in zip(message.tool_calls, written, strict=False):
                called[call.id] = {name: each[name] for name in ("id", "name") if name in each}
            turn += parts
        yield {"role": "model" if is_the_models else "user", "parts": turn}


def _parts(message: Message, images: Path | None) -> list[Json]:
    said = [
        {"text": part} if isinstance(part, str) else _picture(data_url(images, part))
        for part in filter(None, pieces_of(message.content))
    ]
    calls = [{"name": call.name or "unnamed", "args": parsed_arguments(call)} for call in message.tool_calls]
    return [*said, *({"functionCall": call} for call in calls)] or [{"text": "(empty)"}]


def _picture(url: str) -> Json:
    if not url.startswith("data:"):
        return {"fileData": {"fileUri": url}}
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return {"inlineData": {"mimeType": media_type, "data": data}}


def _whole_turns(turns: list[Json]) -> Iterator[Json]:
    """The SDK keeps each event of a stream as a turn, and a replayed stream has other events than the first had."""
    for role, run in groupby(turns, lambda turn: turn.get("role")):
        if role == "model":
            parts = [part for turn in run for part in as_objects(turn.get("parts"))]
            yield {"role": role, "parts": _joined(parts) or parts}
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


# Replies


def write_reply(reply: Reply, asked: Json, serial: str) -> Json:
    calls = [
        {"functionCall": {"id": call.id, "name": call.name, "args": parsed_arguments(call)}}
        for call in reply.tool_calls
    ]
    content = {"role": "model", "parts": [{"text": reply.text}, *calls] if reply.text or not calls else calls}
    tokens_in, tokens_out, thought = reply.usage.input or 0, reply.usage.output or 0, reply.usage.reasoning or 0
    return {
        "candidates": [{"index": 0, "content": content, "finishReason": _REASONS.get(reply.finish, "STOP")}],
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


def read_reply(body: Json) -> Reply | None:
    candidate = next(iter(as_objects(body.get("candidates"))), {})
    reason = as_text(candidate.get("finishReason")) or as_text(as_object(body.get("promptFeedback")).get("blockReason"))
    if not reason or (candidate and reason in _UNFINISHED):
        return None
    finish = _FINISHES.get(reason, "filtered")
    parts = _parts_of(candidate)
    calls = [as_object(part["functionCall"]) for part in parts if "functionCall" in part and finish != "bad_tool_call"]
    # Older models give a call no id, and the other APIs need one that no other turn has.
    serial = hashlib.sha256(msgspec.json.encode((body.get("responseId"), calls))).hexdigest()[:16] if calls else ""
    return Reply(
        _text(parts),
        finish,
        usage(body),
        tuple(tool_call(call.get("id") or f"call_{serial}_{n}", call, n, "args") for n, call in enumerate(calls)),
        reasoning=_text(parts, thought=True) or None,
        refusal=reason.lower() if finish == "filtered" else None,
        opaque=({"parts": parts},) if calls else (),  # a signature must come back on the part that bore it
        model=as_text(body.get("modelVersion")),
        service_tier=as_text(as_object(body.get("usageMetadata")).get("serviceTier")),
    )


def usage(body: Json) -> Usage:
    counts = as_object(body.get("usageMetadata"))
    prompt, from_tools, said, thought, cached = (
        as_count(counts.get(f"{name}TokenCount")) or 0  # a count of 0 is left out
        for name in ("prompt", "toolUsePrompt", "candidates", "thoughts", "cachedContent")
    )
    if not prompt:  # no prompt is empty, so zeros stand for "not counted"
        return Usage(output=said + thought or None)
    grounds = (as_object(each.get("groundingMetadata")) for each in as_objects(body.get("candidates")))
    searches = sum(len(each.get("webSearchQueries") or ()) for each in grounds)
    if str(body.get("modelVersion")).startswith("gemini-2"):  # these are billed for the prompt, not for each search
        searches = min(searches, 1)
    items = billed_items(
        web_search=searches,
        audio_token=_of_kind("AUDIO", counts, "prompt") + _of_kind("AUDIO", counts, "candidates"),
        image_token=_of_kind("IMAGE", counts, "candidates"),
    )
    return Usage(prompt + from_tools, said + thought, cached, reasoning=thought, items=items)


def _parts_of(candidate: Json) -> list[Json]:
    return as_objects(as_object(candidate.get("content")).get("parts"))


def _text(parts: list[Json], thought: bool = False) -> str:
    return "".join(as_text(part.get("text")) or "" for part in parts if bool(part.get("thought")) == thought)


def _of_kind(modality: str, counts: Json, side: str) -> int:
    details = as_objects(counts.get(f"{side}TokensDetails"))
    return sum(as_count(each.get("tokenCount")) or 0 for each in details if each.get("modality") == modality)


# Streams


def events(body: Json) -> Iterator[Event]:
    """Each text on its own, since a client shows none of an event that opens with a thought. Then all the rest."""
    head = {name: value for name, value in body.items() if name in ("modelVersion", "responseId")}
    endings = []
    for candidate in as_objects(body.get("candidates")):
        parts = _parts_of(candidate)
        while parts and parts[0].get("text"):
            content = {"role": "model", "parts": [parts.pop(0)]}
            yield None, head | {"candidates": [{"index": candidate.get("index", 0), "content": content}]}
        endings.append(candidate | {"content": {"role": "model", "parts": parts or [{"text": ""}]}})
    yield None, body | ({"candidates": endings} if endings else {})


def assemble(events: Iterable[Json]) -> tuple[Json, bool]:
    body: Json = {}
    candidates: dict[int, Json] = {}
    for event in events:
        body |= event
        for piece in as_objects(event.get("candidates")):
            index = as_count(piece.get("index")) or 0
            parts = _joined([*_parts_of(candidates.get(index, {})), *_parts_of(piece)])
            candidates[index] = candidates.get(index, {}) | piece | {"content": {"role": "model", "parts": parts}}
    if not candidates:
        return body, "blockReason" in as_object(body.get("promptFeedback"))
    ended = all(candidate.get("finishReason") for candidate in candidates.values())
    return body | {"candidates": [candidates[index] for index in sorted(candidates)]}, ended


def text_in(event: Json) -> str:
    return _text(_parts_of(next(iter(as_objects(event.get("candidates"))), {})))


def _joined(parts: list[Json]) -> list[Json]:
    """The same parts however a stream cut their text up."""
    whole: list[Json] = []
    for part in parts:
        if whole and _continues(whole[-1], part):
            whole[-1] = part | {"text": whole[-1]["text"] + part["text"]}
        elif part != {"text": ""}:
            whole.append(part)
    return whole


def _continues(earlier: Json, part: Json) -> bool:
    """A part with a signature is never joined to another."""
    plain = all(isinstance(each.get("text"), str) and each.keys() <= {"text", "thought"} for each in (earlier, part))
    return plain and earlier.get("thought") == part.get("thought")
