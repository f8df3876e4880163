"""Anthropic's Messages API, and the servers that speak it."""

import json
from typing import Any

import anthropic

from ipm.core.messages import Finish, Message, Reply, Request, ToolCall, Usage
from ipm.providers.connection import Connection
from ipm.providers.served import ServedProvider
from ipm.providers.wire import Json, as_count, as_object, as_objects, as_text, decode, png_base64
from ipm.tasks.statement import Content, text_of

_FINISHES: dict[str, Finish] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",  # the prompt was read whole, and the reply filled the window
    "pause_turn": "cut_off",
    "refusal": "filtered",
    "schema_enforcement_failed": "bad_tool_call",
}
_THINKING = ("thinking", "redacted_thinking")


class AnthropicProvider(ServedProvider):
    provider = "anthropic"
    status_error = anthropic.APIStatusError

    def headers(self) -> dict[str, str]:
        key = self.endpoint.key  # gateways differ on which header they read
        return {"anthropic-version": "2023-06-01"} | (
            {"x-api-key": key, "Authorization": f"Bearer {key}"} if key else {}
        )

    def open_client(self, connection: Connection) -> tuple[Any, str]:
        is_token = self.endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN"
        client = anthropic.AsyncAnthropic(
            api_key=None if is_token else self.endpoint.key or "none",
            auth_token=self.endpoint.key if is_token else None,
            base_url=self.endpoint.root,
            max_retries=0,
            http_client=connection,
            open_telemetry=False,
        )
        return client, f"{self.endpoint.root}/v1/messages"

    def write(self, request: Request) -> Json:
        turns: list[Json] = []
        for message in request.messages:
            if message.role == "system":
                continue
            role = "assistant" if message.role == "assistant" else "user"
            if not turns or turns[-1]["role"] != role:  # one turn's tool results must come in one message
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += self._blocks(message)
        for turn in turns:
            if len(turn["content"]) == 1 and turn["content"][0]["type"] == "text":
                turn["content"] = turn["content"][0]["text"]
        body: Json = {"model": self.config.name, "messages": turns, "max_tokens": request.max_tokens}
        if system := [text_of(message.content) for message in request.messages if message.role == "system"]:
            body["system"] = "\n\n".join(system)
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
        body.update(self.config.params)
        return body

    def read(self, body: Json) -> Reply | None:
        content, reason = body.get("content"), as_text(body.get("stop_reason"))
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else as_objects(content)
        if not blocks and not (reason and content == []):
            return None
        finish = _FINISHES.get(reason or "", "stop")
        uses = [block for block in blocks if block.get("type") == "tool_use" and finish != "bad_tool_call"]
        usage = as_object(body.get("usage"))
        return Reply(
            _joined(blocks, "text"),
            finish,
            _usage(usage),
            tuple(_tool_call(block, number) for number, block in enumerate(uses)),
            reasoning=_joined(blocks, "thinking") or None,
            refusal=as_text(as_object(body.get("stop_details")).get("category")),
            opaque=tuple(block for block in blocks if block.get("type") in _THINKING) if uses else (),
            model=as_text(body.get("model")),
            service_tier=as_text(usage.get("service_tier")),
        )

    def _blocks(self, message: Message) -> list[Json]:
        if message.role == "tool":
            return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": text_of(message.content)}]
        blocks = [*message.opaque, *self._parts(message.content)]
        for call in message.tool_calls:
            arguments = as_object(decode(call.arguments.encode()))
            blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
        return blocks or [{"type": "text", "text": "(empty)"}]  # the API refuses a blank turn

    def _parts(self, content: Content) -> list[Json]:
        parts: list[Json] = []
        for part in (content,) if isinstance(content, str) else content:
            if not isinstance(part, str):
                data = png_base64(self.config.images, part.name)
                parts.append({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}})
            elif part.strip():
                parts.append({"type": "text", "text": part})
        return parts


def _joined(blocks: list[Json], kind: str) -> str:
    return "".join(as_text(block.get(kind)) or "" for block in blocks if block.get("type", "text") == kind)


def _tool_call(block: Json, number: int) -> ToolCall:
    arguments = json.dumps(block.get("input", {}), ensure_ascii=False)
    return ToolCall(as_text(block.get("id")) or f"call_{number}", as_text(block.get("name")) or "", arguments)


def _usage(usage: Json) -> Usage:
    fresh, tokens_out = as_count(usage.get("input_tokens")), as_count(usage.get("output_tokens"))
    cached, written = as_count(usage.get("cache_read_input_tokens")), as_count(usage.get("cache_creation_input_tokens"))
    tokens_in = None if fresh is None else fresh + (cached or 0) + (written or 0)  # input_tokens leaves the cache out
    if not tokens_in:  # no prompt is empty, so zeros stand for "not counted"
        return Usage(output=tokens_out or None)
    thinking = as_count(as_object(usage.get("output_tokens_details")).get("thinking_tokens"))
    return Usage(tokens_in, tokens_out, cached, written, thinking)
