"""Chat messages as text, in the forms of OpenAI, Anthropic and OpenTelemetry. A tool's call or result is JSON."""

import json
from contextlib import suppress
from typing import Any

from ipm.authoring.importers.items import text
from ipm.authoring.importers.rows import BadRow, quoted
from ipm.tasks.task import Turn

_ROLES = {"developer": "system", "human": "user", "tool": "user", "function": "user"}
_ROLES |= dict.fromkeys(("gpt", "model", "ai", "function_call"), "assistant") | {"function_call_output": "user"}
_CALLS = ("function", "function_call", "tool_call", "tool_use")
_RESULTS = ("tool", "function_call_output", "tool_call_response", "tool_result")


def turns_of(messages: list[dict[str, Any]]) -> list[Turn]:
    """Neighbours of one role, such as the results of several tools, become one turn."""
    turns: list[Turn] = []
    for message in (each for each in messages if each.get("type") != "reasoning"):
        role = str(_first(message, "role", "from", "type")).strip().lower()
        if (role := _ROLES.get(role, role)) not in ("system", "user", "assistant"):
            raise BadRow(f"a chat turn of the role {quoted(role)} cannot be imported; remove it")
        content = text(words_of(message), "chat turn")
        if turns and turns[-1].role == role != "system":
            content = f"{turns.pop().content}\n\n{content}"
        turns.append(Turn.model_validate({"role": role, "content": content}))
    return turns


def words_of(given: Any) -> str:
    """The text of a message, of one of its parts, or of a list of either."""
    if isinstance(given, list):
        return "\n".join(filter(None, map(words_of, given)))
    if not isinstance(given, dict):
        return "" if given is None else str(given)
    kind = "tool" if given.get("role") in ("tool", "function") and "parts" not in given else given.get("type")
    if kind in _CALLS or "function" in given:
        call = given["function"] if isinstance(given.get("function"), dict) else given
        return as_json({"tool": call.get("name"), "arguments": decoded(_first(call, "arguments", "input"))})
    if kind in _RESULTS:
        return as_json({"tool_result": decoded(_first(given, "content", "output", "response", "result"))})
    if kind not in (None, "message", "text", "input_text", "output_text", "refusal", "reasoning", "thinking", *_ROLES):
        raise BadRow(f"it holds a part of the type {quoted(kind)}, which is not text; remove it")
    said = None if kind in ("reasoning", "thinking") else _first(given, "content", "parts", "text", "value", "refusal")
    return words_of([said, given.get("tool_calls")])


def decoded(value: Any) -> Any:
    """Logs often keep JSON as a string."""
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) and value.startswith(("[", "{", '"')) else value
    return value


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _first(given: dict[str, Any], *names: str) -> Any:
    return next((given[name] for name in names if given.get(name) is not None), None)
