"""Google's Gemini API.

It names the model and the stream in the URL, and keeps the limit and the temperature in `generationConfig`. Inside ipm
a body has them at the top, as in the other APIs, and `addressed` puts them in their places.
"""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from ipm.core.messages import Finish, Message, Reply, Request, Usage
from ipm.models.providers.apis.shared import billed_items, data_url, tool_call
from ipm.models.providers.wire import Json, as_count, as_object, as_objects, as_text, decode
from ipm.tasks.statement import Content, text_of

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


def write(request: Request, model: str, images: Path | None = None) -> Json:
    body: Json = {"model": model, "contents": _turns(request.messages, images), "maxOutputTokens": request.max_tokens}
    if system := [text_of(message.content) for message in request.messages if message.role == "system"]:
        body["systemInstruction"] = {"parts": [{"text": "\n\n".join(system)}]}
    if request.temperature is not None:
        body["temperature"] = request.temperature
    if request.seed is not None:
        body["seed"] = request.seed
    if request.tools:
        declared = [
            {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}
            for tool in request.tools
        ]
        body["tools"] = [{"functionDeclarations": declared}]
    if request.tool_choice:
        kind, _, name = request.tool_choice.partition(":")
        only = {"allowedFunctionNames": [name]} if name else {}
        body["toolConfig"] = {"functionCallingConfig": {"mode": _MODES[kind], **only}}
    config: Json = {"stopSequences": list(request.stop)} if request.stop else {}
    if request.response_format and request.response_format.get("type") != "text":
        schema = as_object(request.response_format.get("json_schema")).get("schema")
        config |= {"responseMimeType": "application/json"} | ({"responseJsonSchema": schema} if schema else {})
    return body | ({"generationConfig": config} if config else {})


def with_params(body: Json, params: Mapping[str, Any]) -> Json:
    rest = dict(params)
    config = as_object(body.get("generationConfig")) | as_object(rest.pop("generationConfig", None))
    if "reasoning_effort" in rest:  # a level and a budget are refused together
        thinking = {name: value for name, value in config.get("thinkingConfig", {}).items() if name != "thinkingBudget"}
        config["thinkingConfig"] = thinking | {"thinkingLevel": rest.pop("reasoning_effort")}
    if "service_tier" in rest:
        rest["serviceTier"] = rest.pop("service_tier")
    return body | rest | ({"generationConfig": config} if config else {})


def streamed(body: Json) -> Json:
    return body | {"stream": True}


def addressed(body: Json) -> tuple[str, Json]:
    method = "streamGenerateContent?alt=sse" if body.get("stream") else "generateContent"
    config = as_object(body.get("generationConfig")) | {LIFTED[name]: body[name] for name in LIFTED if name in body}
    rest = {name: value for name, value in body.items() if name not in (*LIFTED, "model", "stream")}
    return f"/models/{quote(body['model'].removeprefix('models/'))}:{method}", rest | {"generationConfig": config}


def read(body: Json) -> Reply | None:
    candidate = next(iter(as_objects(body.get("candidates"))), {})
    reason = as_text(candidate.get("finishReason")) or as_text(as_object(body.get("promptFeedback")).get("blockReason"))
    if not reason or (candidate and reason in _UNFINISHED):
        return None
    finish = _FINISHES.get(reason, "filtered")
    parts = parts_of(candidate)
    calls = [as_object(part["functionCall"]) for part in parts if "functionCall" in part and finish != "bad_tool_call"]
    # Older models give a call no id, and the other APIs need one that no other turn has.
    serial = hashlib.sha256(msgspec.json.encode((body.get("responseId"), calls))).hexdigest()[:16] if calls else ""
    return Reply(
        text_in(parts),
        finish,
        usage(body),
        tuple(tool_call(call.get("id") or f"call_{serial}_{n}", call, n, "args") for n, call in enumerate(calls)),
        reasoning=text_in(parts, thought=True) or None,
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


def assemble(events: Iterable[Json]) -> tuple[Json, bool]:
    body: Json = {}
    candidates: dict[int, Json] = {}
    for event in events:
        body |= event
        for piece in as_objects(event.get("candidates")):
            index = as_count(piece.get("index")) or 0
            parts = joined([*parts_of(candidates.get(index, {})), *parts_of(piece)])
            candidates[index] = candidates.get(index, {}) | piece | {"content": {"role": "model", "parts": parts}}
    if not candidates:
        return body, "blockReason" in as_object(body.get("promptFeedback"))
    ended = all(candidate.get("finishReason") for candidate in candidates.values())
    return body | {"candidates": [candidates[index] for index in sorted(candidates)]}, ended


def parts_of(candidate: Json) -> list[Json]:
    return as_objects(as_object(candidate.get("content")).get("parts"))


def text_in(parts: list[Json], thought: bool = False) -> str:
    return "".join(as_text(part.get("text")) or "" for part in parts if bool(part.get("thought")) == thought)


def joined(parts: list[Json]) -> list[Json]:
    """The same parts however a stream cut their text up."""
    whole: list[Json] = []
    for part in parts:
        if whole and _continues(whole[-1], part):
            whole[-1] = part | {"text": whole[-1]["text"] + part["text"]}
        elif part != {"text": ""}:
            whole.append(part)
    return whole


def _of_kind(modality: str, counts: Json, side: str) -> int:
    details = as_objects(counts.get(f"{side}TokensDetails"))
    return sum(as_count(each.get("tokenCount")) or 0 for each in details if each.get("modality") == modality)


def _continues(earlier: Json, part: Json) -> bool:
    """A part with a signature is never joined to another."""
    plain = all(isinstance(each.get("text"), str) and each.keys() <= {"text", "thought"} for each in (earlier, part))
    return plain and earlier.get("thought") == part.get("thought")


def _turns(messages: Iterable[Message], images: Path | None) -> list[Json]:
    turns: list[Json] = []
    called: dict[str | None, Json] = {}  # by ipm's id, what a result says to name its call
    for message in (message for message in messages if message.role != "system"):
        role = "model" if message.role == "assistant" else "user"
        if message.role == "tool":
            named = called.get(message.tool_call_id, {"name": "unnamed"})
            parts = [{"functionResponse": named | {"response": {"output": text_of(message.content)}}}]
        else:
            parts = [part for block in message.opaque for part in block.get("parts", ())] or _parts(message, images)
            written = (part["functionCall"] for part in parts if "functionCall" in part)
            for call, each in zip(message.tool_calls, written, strict=False):
                called[call.id] = {name: each[name] for name in ("id", "name") if name in each}
        if not turns or turns[-1]["role"] != role:  # one turn's tool results must come together
            turns.append({"role": role, "parts": []})
        turns[-1]["parts"] += parts
    return turns


def _parts(message: Message, images: Path | None) -> list[Json]:
    calls = [
        {"functionCall": {"name": call.name or "unnamed", "args": as_object(decode(call.arguments.encode()))}}
        for call in message.tool_calls
    ]
    return [*_said(message.content, images), *calls] or [{"text": "(empty)"}]


def _said(content: Content, images: Path | None) -> Iterable[Json]:
    for part in filter(None, (content,) if isinstance(content, str) else content):
        if isinstance(part, str):
            yield {"text": part}
        elif (url := data_url(images, part)).startswith("data:"):
            media_type, _, data = url.removeprefix("data:").partition(";base64,")
            yield {"inlineData": {"mimeType": media_type, "data": data}}
        else:
            yield {"fileData": {"fileUri": url}}
