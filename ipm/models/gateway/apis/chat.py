"""OpenAI's Chat Completions API."""

from collections.abc import Iterator
from typing import Any

from ipm.core.messages import Message, Reply
from ipm.models.gateway.apis.shared import Edit, Event, Malformed, Reading, content_of, edited_messages, image, objects
from ipm.models.providers.apis.chat import LIMITS
from ipm.models.providers.apis.shared import tool_call
from ipm.models.providers.wire import Json, as_object, as_objects, as_text
from ipm.tasks.statement import Content, Image

_READ = ("messages", "tools", "tool_choice", "temperature", "seed", "stop", "response_format", *LIMITS)
_SYSTEM = ("system", "developer")
_FINISHES = {"cut_off": "length", "filtered": "content_filter"}


def read(body: Json) -> Reading:
    stop = body.get("stop") or ()
    reading = Reading(
        stop=(stop,) if isinstance(stop, str) else tuple(stop), response_format=body.get("response_format")
    )
    reading.note_others(body, *_READ)
    reading.limit(body, *LIMITS)
    for message in objects(body, "messages", required=True):
        role: Any = "system" if message.get("role") in _SYSTEM else message.get("role")
        if role == "function":
            role = "tool"
            reading.untranslated.append("a message with the role function")
        if role not in ("system", "user", "assistant", "tool"):
            raise Malformed("each message needs a `role`: system, developer, user, assistant or tool")
        calls = tuple(
            tool_call(call.get("id"), as_object(call.get("function")), number)
            for number, call in enumerate(objects(message, "tool_calls"))
        )
        content = _content(message.get("content"), reading)
        reading.messages.append(Message(role, content, calls, message.get("tool_call_id")))
    for tool in objects(body, "tools"):
        reading.add_tool(tool.get("function", tool), "parameters", "function" in tool)
    choice = body.get("tool_choice")
    reading.choose_tool(choice, as_object(as_object(choice).get("function")).get("name"))
    return reading


def with_system(body: Json, edit: Edit) -> Json:
    return body | {"messages": edited_messages(objects(body, "messages"), _SYSTEM, edit)}


def write(reply: Reply, asked: Json, serial: str) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or (None if reply.tool_calls else "")}
    if reply.finish == "refused":
        message["refusal"] = reply.refusal
    if reply.tool_calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in reply.tool_calls
        ]
    finish = _FINISHES.get(reply.finish, "tool_calls" if reply.tool_calls else "stop")
    tokens_in, tokens_out = reply.usage.input or 0, reply.usage.output or 0
    return {
        "id": f"chatcmpl-{serial}",
        "object": "chat.completion",
        "created": 0,
        "model": str(asked.get("model")),
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, "total_tokens": tokens_in + tokens_out},
    }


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


def text_in(event: Json) -> str:
    choice = next(iter(as_objects(event.get("choices"))), {})
    return as_text(as_object(choice.get("delta")).get("content")) or ""


def _content(content: Any, reading: Reading) -> Content:
    if content is None or isinstance(content, str):
        return content or ""
    return content_of([_part(part, reading) for part in objects({"content": content}, "content")])


def _part(part: Json, reading: Reading) -> str | Image:
    if part.get("type") in ("text", "refusal"):
        return str(part[part["type"]])
    if part.get("type") == "image_url":
        return image(part["image_url"] if isinstance(part["image_url"], str) else part["image_url"]["url"])
    return reading.foreign("content", part)
