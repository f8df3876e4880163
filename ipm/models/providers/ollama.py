"""Detecting what Ollama does silently: it ignores some parameters, and cuts long prompts.

It answers a cut prompt as usual, and only its count of the prompt's tokens shows it. A conversation that is too long
loses its oldest messages, and each picture or stretch of text counts as one. A message that is still too long is cut to
the window or, in newer releases, to half of it.
"""

import re
from collections.abc import Iterable
from typing import Literal

import msgspec

from ipm.core.messages import ApiName, Message, Request
from ipm.core.provider import SetupFault

_USUAL_WINDOWS = tuple(2**power for power in range(11, 19))
_KEPT = 16  # a halved prompt keeps a few tokens of its start as well
_MESSAGE_TOKENS = 32  # at most, for a template's marks round one message
_IMAGE_TOKENS = 4096
_PADDING = "\n\n" + "Please think it over. " * 8
_PIECE = re.compile(r" ?[A-Za-z]{1,2}| +|.", re.DOTALL | re.ASCII)
_IN_A_MODELFILE = ("top_k", "min_p", "typical_p", "repeat_penalty", "repeat_last_n", "num_keep", "num_gpu", "options")
_IGNORED = {
    "num_ctx": "set OLLAMA_CONTEXT_LENGTH where the server starts",
    "think": "use --param reasoning_effort=none, low, medium or high",
    "chat_template_kwargs": "to switch thinking off, use --param reasoning_effort=none",
    "repetition_penalty": "set repeat_penalty in a Modelfile, and run `ollama create`",
    "format": "use --param response_format",
    "keep_alive": "set OLLAMA_KEEP_ALIVE where the server starts",
    "logit_bias": "remove it",
} | dict.fromkeys(_IN_A_MODELFILE, "set it as a PARAMETER in a Modelfile, and run `ollama create`")


def refuse_ignored(params: Iterable[str], api: ApiName) -> None:
    for name in params:
        if name in _IGNORED and (name, api) != ("top_k", "anthropic"):
            raise SetupFault(f"Ollama ignores --param {name}, which the run would record as applied; {_IGNORED[name]}")


def judge(request: Request, counted: int, window: int | None) -> Literal["whole", "cut", "unsure"]:
    """`counted` is the server's count of the prompt's tokens."""
    if window and counted >= window - 1:
        return "cut"
    sizes = [_most_tokens(message) for message in request.messages]
    most = sum(sizes) + len(msgspec.json.encode(request.tools))
    words = sum(len(text.split()) for message in request.messages for text in _texts(message))
    droppable = [size for size, message in zip(sizes[:-1], request.messages, strict=False) if message.role != "system"]
    if not isinstance(request.messages[-1].content, str):
        droppable.append(sizes[-1])
    for size in (window,) if window else _USUAL_WINDOWS:
        if not counted <= size < most:
            continue
        if window and words > window:
            return "cut"
        halved = -1 <= counted - size // 2 <= _KEPT
        if halved or counted >= size - 1 or counted < words or counted + max(droppable, default=0) > size:
            return "unsure"
    return "whole"


def lengthened(request: Request) -> Request:
    """The request with a longer first message. Its count grows only if the server reads all of it."""
    messages = list(request.messages)
    first = next((index for index, message in enumerate(messages) if message.role != "system"), 0)
    content = messages[first].content
    longer = content + _PADDING if isinstance(content, str) else (_PADDING, *content)
    messages[first] = msgspec.structs.replace(messages[first], content=longer)
    return msgspec.structs.replace(request, messages=tuple(messages), max_tokens=1, open_ended=False, wire=None)


def _texts(message: Message) -> list[str]:
    parts = (message.content,) if isinstance(message.content, str) else message.content
    return [part for part in parts if isinstance(part, str)] + [call.arguments for call in message.tool_calls]


def _most_tokens(message: Message) -> int:
    """More than any tokenizer needs: a token for two letters, and for each byte of anything else."""
    text = "".join(_texts(message)).encode().decode("latin-1")
    images = 0 if isinstance(message.content, str) else sum(not isinstance(part, str) for part in message.content)
    return len(_PIECE.findall(text)) + images * _IMAGE_TOKENS + _MESSAGE_TOKENS
