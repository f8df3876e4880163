"""Requests and replies, in one shape for every provider. The journal stores them as they are."""

from typing import Any, Literal

import msgspec

from ipm.tasks.statement import Content


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """An immutable value that is quick to encode, since a run handles millions."""


class ToolSpec(Record, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(Record, frozen=True):
    id: str
    name: str
    arguments: str  # JSON as the model wrote it, so it may be invalid


class Message(Record, frozen=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: Content
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    opaque: tuple[dict[str, Any], ...] = ()  # blocks that a provider wants back unchanged, such as signed thinking


ApiName = Literal["chat", "responses", "anthropic", "gemini"]


class Wire(Record, frozen=True):
    """A program's own request. A provider that speaks its API sends this in place of the request's other fields."""

    api: ApiName
    body: dict[str, Any]
    headers: dict[str, str] = {}  # only anthropic-version and anthropic-beta are sent on
    query: str = ""
    untranslated: tuple[str, ...] = ()  # what the body holds that the request's other fields cannot say
    path: str = ""  # of a call that is no turn of a conversation, such as /embeddings


OPEN_ENDED_TOKENS = 32_000


class Request(Record, frozen=True):
    messages: tuple[Message, ...]
    max_tokens: int
    temperature: float | None  # None leaves it to the server
    seed: int | None = None
    tools: tuple[ToolSpec, ...] = ()
    stop: tuple[str, ...] = ()
    response_format: dict[str, Any] | None = None  # as OpenAI's chat API writes it
    wire: Wire | None = None
    tool_choice: str | None = None  # required, none or tool:NAME; None leaves it to the model
    open_ended: bool = False  # nobody set a token limit, and `max_tokens` is only for a model that must be given one


class Usage(Record, frozen=True):
    """Token counts; None where the server gave none. `cached` and `cache_written` are parts of `input`, and
    `reasoning` is part of `output`."""

    input: int | None = None
    output: int | None = None
    cached: int | None = None
    cache_written: int | None = None
    reasoning: int | None = None
    cache_written_long: int | None = None  # the part of `cache_written` that is kept for longer, at a higher price
    items: dict[str, int] = {}  # what is billed beyond tokens, such as web_search, and how many of each
    speed: str | None = None
    region: str | None = None  # where the call was kept to one
    advice: "dict[str, Usage]" = {}  # by model, the parts of these counts that other models used to advise this one

    @property
    def counts(self) -> tuple[int | None, ...]:
        return self.input, self.output, self.cached, self.cache_written, self.reasoning, self.cache_written_long


# cut_off: the token limit ended the reply. over_context: the prompt did not fit, or was cut by the server.
# filtered: a content filter stopped it. refused: the model declined, and `Reply.refusal` names its reason.
# empty: nothing came back. only_reasoning: the reply ended with all of its text in the field for reasoning.
Finish = Literal["stop", "cut_off", "over_context", "filtered", "refused", "bad_tool_call", "empty", "only_reasoning"]


class Reply(Record, frozen=True):
    text: str
    finish: Finish = "stop"
    usage: Usage = Usage()
    tool_calls: tuple[ToolCall, ...] = ()
    reasoning: str | None = None
    refusal: str | None = None
    alternatives: tuple[str, ...] = ()  # further answers, best first, from a model that proposes several
    opaque: tuple[dict[str, Any], ...] = ()
    model: str | None = None  # the version that the server says answered
    fingerprint: str | None = None
    service_tier: str | None = None
    wire: dict[str, Any] | None = None  # the server's whole body, where the request's `wire` was sent
    status: int = 200  # any other makes `wire` the server's error
