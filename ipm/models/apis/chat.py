"""OpenAI's Chat Completions API."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ipm.core.messages import Finish, Message, Reply, Request, ToolCall, Usage
from ipm.models.apis.reading import SYSTEM_ROLES, Edit, Malformed, Reading, edited_messages, image, objects
from ipm.models.apis.shared import Event, billed_items, data_url, present, readable_arguments, tool_call
from ipm.models.wire import Json, as_count, as_object, as_objects, as_text
from ipm.tasks.statement import Image

PATH = "/chat/completions"
TAKES = (
    "top_p",
    "top_k",
    "presence_penalty",
    "frequency_penalty",
    "reasoning_effort",
    "verbosity",
    "parallel_tool_calls",
)
LIMITS = ("max_tokens", "max_completion_tokens")

# Searched for, since Gemini sends "content_filter: RECITATION" and "function_call_filter: MALFORMED_FUNCTION_CALL".
_FINISHES: tuple[tuple[Finish, re.Pattern[str]], ...] = (
    ("bad_tool_call", re.compile("function_call_filter|malformed_|unexpected_tool_call|too_many_tool_calls")),
    ("cut_off", re.compile("length|max_tokens|repetition")),
    ("filtered", re.compile("content_filter|safety|recitation|prohibited|blocklist|spii|sensitive|guardrail|refusal")),
)
_ALWAYS_SEARCHES = re.compile("gpt-.*-search-")
_UNFINISHED = ("abort", "error", "network_error", "insufficient_system_resource")
_WANTED_BACK = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")  # between tool turns
_PIECEMEAL = ("content", "refusal", "reasoning", "reasoning_content", "arguments", "text", "summary")
_READ = ("messages", "tools", "tool_choice", "temperature", "seed", "stop", "response_format", *LIMITS)
_REASONS = {"cut_off": "length", "filtered": "content_filter"}


# Requests


def write_request(request: Request, model: str, images: Path | None = None) -> Json:
    tools = [{"type": "function", "function": msgspec.structs.asdict(tool)} for tool in request.tools]
    name = (request.tool_choice or "").partition(":")[2]
    messages = [_message(message, images) for message in request.messages]
    return {"model": model, "messages": messages, "max_tokens": request.max_tokens} | present(
        temperature=request.temperature,
        tools=tools,
        tool_choice={"type": "function", "function": {"name": name}} if name else request.tool_choice,
        stop=list(request.stop),
        response_format=request.response_format,
        seed=request.seed,
    )


def read_request(body: Json) -> Reading:
    stop = body.get("stop") or ()
    reading = Reading(body, _READ, LIMITS)
    reading.stop = (stop,) if isinstance(stop, str) else tuple(stop)
    reading.response_format = body.get("response_format")
    for message in objects(body, "messages", required=True):
        role: Any = "system" if message.get("role") in SYSTEM_ROLES else message.get("role")
        if role == "function":
            role = "tool"
            reading.untranslated.append("a message with the role function")
        if role not in ("system", "user", "assistant", "tool"):
            raise Malformed("each message needs a `role`: system, developer, user, assistant or tool")
        calls = tuple(
            tool_call(call.get("id"), as_object(call.get("function")), number)
            for number, call in enumerate(objects(message, "tool_calls"))
        )
        content = reading.content(message.get("content"), _part)
        reading.messages.append(Message(role, content, calls, message.get("tool_call_id")))
    for tool in objects(body, "tools"):
        reading.add_tool(tool.get("function", tool), "parameters", "function" in tool)
    choice = body.get("tool_choice")
    reading.choose_tool(choice, as_object(as_object(choice).get("function")).get("name"))
    return reading


def with_params(body: Json, params: Mapping[str, Any]) -> Json:
    return {**body, **params}


def with_system(body: Json, edit: Edit) -> Json:
    return body | {"messages": edited_messages(objects(body, "messages"), SYSTEM_ROLES, edit)}


def _message(message: Message, images: Path | None) -> Json:
    written: Json = {"role": message.role, "content": message.content}
    if not isinstance(message.content, str):
        written["content"] = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image_url", "image_url": {"url": data_url(images, part)}}
            for part in message.content
        ]
    if message.tool_call_id:
        written["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        extras = {block["tool_call"]: block["fields"] for block in message.opaque if "tool_call" in block}
        written["tool_calls"] = [
            _written_call(call.id, call.name or "unnamed", readable_arguments(call.arguments)) | extras.get(call.id, {})
            for call in message.tool_calls
        ]
        for block in message.opaque:
            written.update(block.get("message", {}))
    return written


def _written_call(identifier: str, name: str, arguments: str) -> Json:
    return {"id": identifier, "type": "function", "function": {"name": name, "arguments": arguments}}


def _part(part: Json, reading: Reading) -> str | Image:
    if part.get("type") in ("text", "refusal"):
        return str(part[part["type"]])
    if part.get("type") == "image_url":
        return image(part["image_url"] if isinstance(part["image_url"], str) else part["image_url"]["url"])
    return reading.foreign("content", part)


# Replies


def write_reply(reply: Reply, asked: Json, serial: str) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or (None if reply.tool_calls else "")}
    if reply.finish == "refused":
        message["refusal"] = reply.refusal
    if reply.tool_calls:
        message["tool_calls"] = [_written_call(call.id, call.name, call.arguments) for call in reply.tool_calls]
    finish = _REASONS.get(reply.finish, "tool_calls" if reply.tool_calls else "stop")
    tokens_in, tokens_out = reply.usage.input or 0, reply.usage.output or 0
    return {
        "id": f"chatcmpl-{serial}",
        "object": "chat.completion",
        "created": 0,
        "model": str(asked.get("model")),
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, "total_tokens": tokens_in + tokens_out},
    }


def read_reply(body: Json) -> Reply | None:
    choice = next(iter(as_objects(body.get("choices"))), {})
    message = as_object(choice.get("message"))
    reason = str(choice.get("finish_reason") or "").lower()
    finish = _finish(reason)
    text, thought = _content(message.get("content"))
    calls = as_objects(message.get("tool_calls"))
    refusal = as_text(message.get("refusal"))
    reasoning = as_text(message.get("reasoning_content")) or as_text(message.get("reasoning")) or thought
    empty = not (text or calls or refusal or reasoning)
    if text is None or reason in _UNFINISHED or (empty and finish == "stop" and not (message and reason)):
        return None
    tool_calls = tuple(
        tool_call(call.get("id"), as_object(call.get("function")), number) for number, call in enumerate(calls)
    )
    if refusal and not text:
        finish = "refused"
    elif empty and reason == "tool_calls":
        finish = "bad_tool_call"
    return Reply(
        text or "",
        finish,
        usage(body),
        tool_calls,
        reasoning=reasoning,
        refusal=refusal or ("repetition" if finish == "cut_off" and "repetition" in reason else None),
        opaque=_opaque(message, calls, tool_calls) if calls else (),
        model=as_text(body.get("model")),
        fingerprint=as_text(body.get("system_fingerprint")),
        service_tier=as_text(body.get("service_tier")),
    )


def usage(body: Json) -> Usage:
    counts = as_object(body.get("usage"))
    tokens_in, tokens_out = as_count(counts.get("prompt_tokens")), as_count(counts.get("completion_tokens"))
    if not tokens_in:  # no prompt is empty, so zeros stand for "not counted"
        return Usage(output=tokens_out or None)
    if tokens_out is not None:  # some servers count reasoning in the total alone
        tokens_out = max(tokens_out, (as_count(counts.get("total_tokens")) or 0) - tokens_in)
    details = as_object(counts.get("prompt_tokens_details"))
    of_reply = as_object(counts.get("completion_tokens_details"))
    # DeepSeek and Moonshot count the cache in words of their own.
    hits = counts.get("prompt_cache_hit_tokens", counts.get("cached_tokens"))
    cached = details.get("cached_tokens") or (details.get("cached_tokens") if hits is None else hits)
    items = {}
    if audio := (as_count(details.get("audio_tokens")) or 0) + (as_count(of_reply.get("audio_tokens")) or 0):
        items["audio_token"] = audio
    if uses := counts.get("server_tool_use"):
        items |= billed_items(web_search=as_object(uses).get("web_search_requests"))
    elif _ALWAYS_SEARCHES.match(str(body.get("model"))):
        items["web_search"] = 1
    written, reasoning = as_count(details.get("cache_write_tokens")), as_count(of_reply.get("reasoning_tokens"))
    return Usage(tokens_in, tokens_out, as_count(cached), written, reasoning, items=items)


def _finish(reason: str) -> Finish:
    for finish, words in _FINISHES if reason != "stop" else ():
        if words.search(reason):
            return finish
    return "stop"


def _content(content: Any) -> tuple[str | None, str | None]:
    """The text and the reasoning in a message's content. The text is None if the content has no known shape."""
    if content is None or isinstance(content, str):
        return content or "", None
    if not isinstance(content, list):
        return None, None
    parts = as_objects(content)
    thoughts = (_content(part.get("thinking"))[0] or "" for part in parts)
    texts = (part if isinstance(part, str) else as_text(as_object(part).get("text")) or "" for part in content)
    return "".join(texts), "".join(thoughts) or None


def _opaque(message: Json, calls: list[Json], tool_calls: tuple[ToolCall, ...]) -> tuple[Json, ...]:
    fields = {name: message[name] for name in _WANTED_BACK if message.get(name)}
    signed = (
        {"tool_call": read.id, "fields": {"extra_content": call["extra_content"]}}
        for call, read in zip(calls, tool_calls, strict=True)
        if call.get("extra_content")
    )
    return (*([{"message": fields}] if fields else []), *signed)


# Streams


def events(body: Json) -> Iterator[Event]:
    head = {name: value for name, value in body.items() if name not in ("choices", "usage")}
    head["object"] = "chat.completion.chunk"
    for choice in as_objects(body.get("choices")):
        rest = dict(as_object(choice.get("message")))
        opening = {"role": rest.pop("role", "assistant"), "content": rest.pop("content", None)}
        yield None, head | {"choices": [{"index": choice.get("index", 0), "delta": opening, "finish_reason": None}]}
        if calls := as_objects(rest.get("tool_calls")):
            rest["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
        ending = {name: value for name, value in choice.items() if name != "message"}
        if rest:
            yield None, head | {"choices": [{"index": choice.get("index", 0), "delta": rest, "finish_reason": None}]}
        yield None, head | {"choices": [ending | {"delta": {}}]}
    if body.get("usage"):
        yield None, head | {"choices": [], "usage": body["usage"]}
    yield None, b"[DONE]"


def assemble(events: Iterable[Json]) -> tuple[Json, bool]:
    body: Json = {}
    choices: dict[int, Json] = {}
    for event in events:
        body.update({name: value for name, value in event.items() if value or name not in body})
        for piece in as_objects(event.get("choices")):
            index = as_count(piece.get("index")) or 0
            choice = choices.setdefault(index, {"index": index, "message": {"role": "assistant", "content": None}})
            _merge(choice["message"], as_object(piece.get("delta")))
            _merge(choice, {name: value for name, value in piece.items() if name not in ("delta", "message")})
    for choice in choices.values():
        for call in as_objects(choice["message"].get("tool_calls")):
            call.pop("index", None)
    ended = bool(choices) and all(choice.get("finish_reason") for choice in choices.values())
    body.pop("obfuscation", None)  # padding of each chunk
    return body | {"object": "chat.completion", "choices": [choices[index] for index in sorted(choices)]}, ended


def text_in(event: Json) -> str:
    choice = next(iter(as_objects(event.get("choices"))), {})
    return as_text(as_object(choice.get("delta")).get("content")) or ""


def _merge(whole: Json, delta: Json) -> None:
    for name, value in delta.items():
        so_far = whole.get(name)
        if isinstance(value, str) and isinstance(so_far, str) and name in _PIECEMEAL:
            whole[name] = so_far + value
        elif isinstance(value, dict) and isinstance(so_far, dict):
            _merge(so_far, value)
        elif isinstance(value, list):
            whole[name] = items = so_far if isinstance(so_far, list) else []
            for item in value:
                if begun := _begun(items, item):
                    _merge(begun, item)
                else:
                    items.append(item)
        elif so_far is None or value:
            whole[name] = value


def _begun(items: list[Any], item: Any) -> Json | None:
    """The earlier item that this one continues. Some servers give every tool call index 0, with an id of its own."""
    if not isinstance(item, dict) or "index" not in item:
        return None
    for earlier in reversed(as_objects(items)):
        same = all(not item.get(name) or earlier.get(name) in (None, item[name]) for name in ("id", "type"))
        if earlier.get("index") == item["index"] and same:
            return earlier
    return None
