"""What the APIs write and read alike."""

import json
from pathlib import Path
from typing import Any

from ipm.core.messages import ToolCall
from ipm.models.providers.wire import Json, as_count, as_text, png_base64
from ipm.tasks.statement import Image


def data_url(images: Path | None, image: Image) -> str:
    return image.url or f"data:image/png;base64,{png_base64(images, image.name)}"


def tool_call(identifier: Any, function: Json, number: int, field: str = "arguments") -> ToolCall:
    arguments = function.get(field)
    if not isinstance(arguments, str):
        arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    return ToolCall(as_text(identifier) or f"call_{number}", as_text(function.get("name")) or "", arguments)


def billed_items(**counts: Any) -> dict[str, int]:
    return {name: count for name, value in counts.items() if (count := as_count(value))}


def readable_arguments(arguments: str) -> str:
    """Servers parse the earlier turns' arguments, and would refuse a conversation over ones that the model garbled."""
    try:
        return arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"
