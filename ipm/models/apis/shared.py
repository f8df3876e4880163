"""What the APIs write and read alike."""

import base64
import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from ipm.core.messages import Message, Request, ToolCall
from ipm.core.provider import SetupFault
from ipm.models.wire import Json, as_count, as_object, as_text, decode
from ipm.tasks.statement import Content, Image, text_of

Event = tuple[str | None, Json | bytes]  # a server-sent event's name and data


def typed_event(kind: str, fields: Json) -> Event:
    return kind, {"type": kind, **fields}


def present(**fields: Any) -> Json:
    """The fields that say something. A server may refuse a null or an empty list."""
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def system_prompt(request: Request) -> str | None:
    """For an API that has one, apart from the conversation."""
    texts = [text_of(message.content) for message in request.messages if message.role == "system"]
    return "\n\n".join(texts) if texts else None


def turns_of(request: Request) -> Iterator[tuple[bool, Iterator[Message]]]:
    """The rest, as the model's turns (True) and the user's. One turn's tool results must come together."""
    return groupby((each for each in request.messages if each.role != "system"), lambda each: each.role == "assistant")


def pieces_of(content: Content) -> tuple[str | Image, ...]:
    return (content,) if isinstance(content, str) else content or ("",)


def data_url(images: Path | None, image: Image) -> str:
    return image.url or f"data:image/png;base64,{_png_base64(images, image.name)}"


@lru_cache(maxsize=256)
def _png_base64(folder: Path | None, name: str) -> str:
    path = (folder or Path("images")) / name
    try:
        return base64.b64encode(path.read_bytes()).decode()
    except OSError as error:
        raise SetupFault(f"{path}: {error.strerror}; restore the pack's image") from None


def tool_call(identifier: Any, function: Json, number: int, field: str = "arguments") -> ToolCall:
    arguments = function.get(field)
    if not isinstance(arguments, str):
        arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    return ToolCall(as_text(identifier) or f"call_{number}", as_text(function.get("name")) or "", arguments)


def billed_items(**counts: Any) -> dict[str, int]:
    return {name: count for name, value in counts.items() if (count := as_count(value))}


def parsed_arguments(call: ToolCall) -> Json:
    return as_object(decode(call.arguments.encode()))


def readable_arguments(arguments: str) -> str:
    """Servers parse the earlier turns' arguments, and would refuse a conversation over ones that the model garbled."""
    try:
        return arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"
