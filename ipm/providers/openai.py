"""OpenAI's Chat Completions API, and the servers that speak it."""

import json
from typing import Any

import openai

from ipm.core.messages import Finish, Message, Reply, Request, ToolCall, Usage
from ipm.core.provider import ProviderConfig
from ipm.providers.connection import Connection
from ipm.providers.failures import Failure
from ipm.providers.served import ServedProvider
from ipm.providers.wire import Json, as_count, as_object, as_objects, as_text, png_base64

_FINISHES: dict[str, Finish] = {
    "length": "cut_off",
    "model_length": "cut_off",
    "max_tokens": "cut_off",
    "content_filter": "filtered",
    "malformed_function_call": "bad_tool_call",
}
_UNFINISHED = ("abort", "error", "insufficient_system_resource")
_WANTED_BACK = ("reasoning_content", "reasoning_details")  # in a conversation with tools


class OpenAIProvider(ServedProvider):
    provider = "openai"
    status_error = openai.APIStatusError

    def __init__(self, config: ProviderConfig) -> None:
        super().__init__(config)
        # OpenAI's reasoning models refuse the older field, and Ollama ignores the newer one without a word.
        self._limit_field = "max_completion_tokens" if self.endpoint.cloud else "max_tokens"
        self._takes_seed = True

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.endpoint.key}"} if self.endpoint.key else {}

    def open_client(self, connection: Connection) -> tuple[Any, str]:
        client = openai.AsyncOpenAI(
            api_key=self.endpoint.key or "none", base_url=self.endpoint.url, max_retries=0, http_client=connection
        )
        return client, f"{self.endpoint.url}/chat/completions"

    def write(self, request: Request) -> Json:
        body: Json = {
            "model": self.config.name,
            "messages": [self._message(message) for message in request.messages],
            self._limit_field: request.max_tokens,
        }
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        body.update(self.config.params)
        if request.seed is not None and self._takes_seed:  # after the params: samples that shared a seed would be one
            body["seed"] = request.seed
        return body

    def reworded(self, body: Json, failure: Failure) -> Json | None:
        if "max_tokens" in body and failure.says("use .?max_completion_tokens"):
            self._limit_field = "max_completion_tokens"
            return {self._limit_field if key == "max_tokens" else key: value for key, value in body.items()}
        if "seed" in body and "seed" not in self.config.params and failure.blames("seed"):
            self._takes_seed = False
            return {key: value for key, value in body.items() if key != "seed"}
        return super().reworded(body, failure)

    def read(self, body: Json) -> Reply | None:
        choice = next(iter(as_objects(body.get("choices"))), {})
        message = as_object(choice.get("message"))
        reason = str(choice.get("finish_reason") or "").lower()
        finish = _FINISHES.get(reason, "stop")
        text, thought = _content(message.get("content"))
        calls = as_objects(message.get("tool_calls"))
        refusal = as_text(message.get("refusal"))
        reasoning = as_text(message.get("reasoning_content")) or as_text(message.get("reasoning")) or thought
        empty = not (text or calls or refusal or reasoning)
        if text is None or reason in _UNFINISHED or (empty and finish == "stop" and not (message and reason)):
            return None
        tool_calls = tuple(_tool_call(call, number) for number, call in enumerate(calls))
        if refusal and not text:
            finish = "refused"
        elif empty and reason == "tool_calls":
            finish = "bad_tool_call"
        return Reply(
            text or "",
            finish,
            _usage(as_object(body.get("usage"))),
            tool_calls,
            reasoning=reasoning,
            refusal=refusal,
            opaque=_opaque(message, calls, tool_calls) if calls else (),
            model=as_text(body.get("model")),
            fingerprint=as_text(body.get("system_fingerprint")),
            service_tier=as_text(body.get("service_tier")),
        )

    def _message(self, message: Message) -> Json:
        written: Json = {"role": message.role, "content": message.content}
        if not isinstance(message.content, str):
            written["content"] = [
                {"type": "text", "text": part} if isinstance(part, str) else self._image(part.name)
                for part in message.content
            ]
        if message.tool_call_id:
            written["tool_call_id"] = message.tool_call_id
        if message.tool_calls:
            extras = {block["tool_call"]: block["fields"] for block in message.opaque if "tool_call" in block}
            written["tool_calls"] = [_written_call(call) | extras.get(call.id, {}) for call in message.tool_calls]
            for block in message.opaque:
                written.update(block.get("message", {}))
        return written

    def _image(self, name: str) -> Json:
        data = png_base64(self.config.images, name)
        return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}


class OllamaProvider(OpenAIProvider):
    provider = "ollama"


class VllmProvider(OpenAIProvider):
    provider = "vllm"


class LlamaCppProvider(OpenAIProvider):
    provider = "llamacpp"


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


def _tool_call(call: Json, number: int) -> ToolCall:
    function = as_object(call.get("function"))
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    return ToolCall(as_text(call.get("id")) or f"call_{number}", as_text(function.get("name")) or "", arguments)


def _written_call(call: ToolCall) -> Json:
    # Servers parse the earlier turns' arguments, and would refuse the conversation over ones that the model garbled.
    try:
        readable = isinstance(json.loads(call.arguments), dict)
    except (ValueError, RecursionError):
        readable = False
    function = {"name": call.name or "unnamed", "arguments": call.arguments if readable else "{}"}
    return {"id": call.id, "type": "function", "function": function}


def _opaque(message: Json, calls: list[Json], tool_calls: tuple[ToolCall, ...]) -> tuple[Json, ...]:
    fields = {name: message[name] for name in _WANTED_BACK if message.get(name)}
    signed = (
        {"tool_call": read.id, "fields": {"extra_content": call["extra_content"]}}
        for call, read in zip(calls, tool_calls, strict=True)
        if call.get("extra_content")
    )
    return (*([{"message": fields}] if fields else []), *signed)


def _usage(usage: Json) -> Usage:
    tokens_in, tokens_out = as_count(usage.get("prompt_tokens")), as_count(usage.get("completion_tokens"))
    if not tokens_in:  # no prompt is empty, so zeros stand for "not counted"
        return Usage(output=tokens_out or None)
    if tokens_out is not None:  # some servers count reasoning in the total alone
        tokens_out = max(tokens_out, (as_count(usage.get("total_tokens")) or 0) - tokens_in)
    details = as_object(usage.get("prompt_tokens_details"))
    return Usage(
        tokens_in,
        tokens_out,
        as_count(details.get("cached_tokens")),
        as_count(details.get("cache_write_tokens")),
        as_count(as_object(usage.get("completion_tokens_details")).get("reasoning_tokens")),
    )
