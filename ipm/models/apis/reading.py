"""Reading and editing a program's request, so far as that is alike in every API."""

import hashlib
import json
from collections.abc import Callable, Container, Iterable
from typing import Any

from ipm.core.messages import Message, ToolSpec
from ipm.models.wire import Json, as_count
from ipm.tasks.statement import Content, Image

Edit = Callable[[str], str]

SYSTEM_ROLES = ("system", "developer")

# These cannot change what a model says, so another API can do without them.
_BOOKKEEPING = {
    *("user", "metadata", "store", "service_tier", "safety_identifier", "include", "cache_control"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
    *("background", "client_metadata", "labels", "serviceTier"),
}
_AS_IF_ABSENT: Json = {
    "n": 1,
    "top_p": 1,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "parallel_tool_calls": True,
    "logprobs": False,
    "truncation": "disabled",
    "thinking": {"type": "disabled"},
}


class Malformed(Exception):
    """No server would take this request."""


class Reading:
    """A request in ipm's own terms, and what it holds that has no place in them."""

    def __init__(self, body: Json, known: Iterable[str], limits: Iterable[str]) -> None:
        """`known` are the fields that the caller goes on to read, and `limits` those that may hold a token limit."""
        self.messages: list[Message] = []
        self.tools: list[ToolSpec] = []
        self.tool_choice: str | None = None
        self.stop: tuple[str, ...] = ()
        self.response_format: Json | None = None
        self.untranslated: list[str] = []
        self.loaded: set[str] = set()  # a deferred tool is hidden from the model until it is named here
        self.max_tokens = max((_limit(body, name) for name in limits if body.get(name) is not None), default=None)
        self.note_others(body, *known)

    def content(self, given: Any, read_part: "Callable[[Json, Reading], str | Image]") -> Content:
        if isinstance(given, str):
            return given
        return content_of([read_part(part, self) for part in objects({"content": given}, "content")])

    def note_others(self, fields: Json, *known: str, prefix: str = "") -> None:
        self.untranslated += [
            prefix + name
            for name, value in fields.items()
            if name not in known and name not in _BOOKKEEPING and value not in (None, [], {}, _AS_IF_ABSENT.get(name))
        ]

    def foreign(self, what: str, value: Json) -> str:
        """Note an item that cannot be translated. Its JSON takes its place, so that the audit still sees it."""
        self.untranslated.append(f"{what} of type {value.get('type')}")
        return json.dumps(value, ensure_ascii=False)

    def add_tool(self, tool: Json, schema_field: str, is_function: bool) -> None:
        if is_function:
            schema = tool.get(schema_field) or {"type": "object", "properties": {}}
            self.tools.append(ToolSpec(tool["name"], tool.get("description") or "", schema))
        else:
            self.foreign("a tool", tool)

    def choose_tool(self, choice: Any, name: str | None) -> None:
        if name or choice in ("required", "none"):
            self.tool_choice = f"tool:{name}" if name else choice
        elif choice not in (None, "auto"):
            self.untranslated.append("tool_choice")


def _limit(body: Json, name: str) -> int:
    if not (tokens := as_count(body[name])):
        raise Malformed(f"`{name}` must be a whole number above 0")
    return tokens


def objects(body: Json, name: str, required: bool = False) -> list[Json]:
    value = body.get(name) or []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value) or (required and not value):
        raise Malformed(f"`{name}` must be a list of {'one or more ' * required}objects")
    return value


def image(url: str) -> Image:
    return Image(hashlib.sha256(url.encode()).hexdigest(), url)


def content_of(parts: list[str | Image]) -> Content:
    texts = [part for part in parts if isinstance(part, str)]
    return "\n".join(texts) if len(texts) == len(parts) else tuple(parts)


def edited(holder: Json, field: str, edit: Edit) -> Json:
    """Edit the text in a field, or each text in its list of parts. The field goes if the edit leaves it blank."""
    value = holder.get(field)
    if isinstance(value, str):
        new: Any = edit(value)
        is_blank = not new.strip()
    else:
        parts = [(part, edited(part, "text", edit)) for part in value or () if isinstance(part, dict)]
        new = [after for before, after in parts if "text" in after or "text" not in before]
        is_blank = not new
    if not value or new == value:
        return holder
    return {name: each for name, each in holder.items() if name != field} if is_blank else holder | {field: new}


def edited_messages(messages: list[Json], roles: Container[object], edit: Edit) -> list[Json]:
    pairs = [(each, edited(each, "content", edit) if each.get("role") in roles else each) for each in messages]
    return [after for before, after in pairs if "content" in after or "content" not in before]
