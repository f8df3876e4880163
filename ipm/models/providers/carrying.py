"""Carrying a program's settings to a server of another API. They travel in the words of OpenAI's chat API."""

from collections.abc import Container
from typing import Any

from ipm.core.messages import Wire
from ipm.models.wire import Json, as_object, as_objects

_RENAMED = {"output_config.effort": "reasoning_effort", "text.verbosity": "verbosity"}


def carried(wire: Wire, taken: Container[str]) -> tuple[Json, list[str]]:
    """Of what is `untranslated`: the settings for an API that takes those in `taken`, and the names of the rest."""
    settings, rest = dict[str, Any](), []
    for name in wire.untranslated:
        holder, _, field = name.rpartition(".")
        said = _in_chat_words(name, (as_object(wire.body.get(holder)) if holder else wire.body).get(field))
        if all(word in taken for word in said):
            settings |= said
        else:
            rest.append(name)
    return settings, rest


def _in_chat_words(name: str, value: Any) -> Json:
    """Nothing, for a field that only asks to see the thinking, or leaves its length to the model."""
    fields = as_object(value)
    if name == "tool_choice.disable_parallel_tool_use":
        return {"parallel_tool_calls": False}
    if name == "reasoning" and fields.keys() <= {"effort", "summary"}:
        return _effort(fields.get("effort"))
    if name == "generationConfig.thinkingConfig" and fields.get("thinkingBudget", -1) == -1:
        return _effort(fields.get("thinkingLevel"))
    if name == "thinking" and fields.get("type") == "adaptive":
        return {}
    edits = (str(edit.get("type")) for edit in as_objects(fields.get("edits")))
    if name == "context_management" and fields and all(edit.startswith("clear_thinking") for edit in edits):
        return {}  # a translated conversation has no thinking to clear
    return {_RENAMED.get(name, name): value}


def _effort(level: Any) -> Json:
    return {"reasoning_effort": str(level).lower()} if level else {}
