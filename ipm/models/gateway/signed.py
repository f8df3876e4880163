"""Signed thinking that the program's API cannot carry, but that the model's server needs again."""

import hashlib
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from ipm.core.messages import Message, Reply, Request, ToolSpec
from ipm.models.wire import Json

_encode = msgspec.json.Encoder().encode


class SignedThinking:
    """Anthropic binds thinking to the system prompt, the tools and the messages before it, and refuses it elsewhere."""

    def __init__(self) -> None:
        self._kept: dict[tuple[bytes | None, tuple[str, ...]], tuple[Json, ...]] = {}  # by what it is bound to, and ids

    def keep(self, request: Request, reply: Reply) -> None:
        if reply.opaque and reply.wire is None:
            before = _opening(request.messages, request.tools)
            for message in request.messages:
                before.update(_encode(message))
            is_bound = any(block.get("type") in ("thinking", "redacted_thinking") for block in reply.opaque)
            self._kept[before.digest() if is_bound else None, _ids(reply)] = reply.opaque

    def put_back(self, messages: list[Message], tools: list[ToolSpec]) -> tuple[Message, ...]:
        if not self._kept:
            return tuple(messages)
        before, restored = _opening(messages, tools), []
        for message in messages:
            kept = self._kept.get((before.digest(), _ids(message))) or self._kept.get((None, _ids(message)))
            restored.append(replace(message, opaque=kept) if kept and message.tool_calls else message)
            before.update(_encode(restored[-1]))
        return tuple(restored)


def _opening(messages: Iterable[Message], tools: Iterable[ToolSpec]) -> "hashlib._Hash":
    """A system message joins the system prompt, wherever it stands."""
    return hashlib.sha256(_encode([*tools, *(message for message in messages if message.role == "system")]))


def _ids(turn: Message | Reply) -> tuple[str, ...]:
    return tuple(call.id for call in turn.tool_calls)
