"""Prompt caches. Every call about one task starts with its statement, so that is what a server is asked to keep."""

import hashlib
from itertools import takewhile

import msgspec

from ipm.core.messages import Message, Request
from ipm.core.provider import Call
from ipm.models.apis.shared import pieces_of
from ipm.models.wire import Json
from ipm.tasks.statement import Content, question

_LEAST_CHARACTERS = 1500  # no model caches under 512 tokens
_IMAGE_CHARACTERS = 1000
_MARK = {"cache_control": {"type": "ephemeral"}}
_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def shared_start(request: Request, call: Call) -> bytes | None:
    """A name for the start that this request has in common with others, if it is long enough to be cached."""
    if not (found := _opening(request, call)):
        return None
    return hashlib.sha256(msgspec.json.encode((request.tools, *found))).digest()


def mark(body: Json, request: Request, call: Call) -> None:
    """Ask Anthropic to keep the system prompt, the statement, and a conversation so far. It reads the same text."""
    if len(body.get("system", "")) >= _LEAST_CHARACTERS and isinstance(body["system"], str):
        body["system"] = [{"type": "text", "text": body["system"], **_MARK}]
    turns = body["messages"]
    if found := _opening(request, call):
        _mark_statement(turns, found[1], _MARK, "text")
    if _talks_on(request, call):
        _blocks(turns[-1], "text")[-1] |= _MARK


def set_breakpoints(body: Json, request: Request, call: Call) -> None:
    """The same for OpenAI. Left alone, it bills for keeping each whole prompt, which only a conversation reads."""
    turns, kind = (body["messages"], "text") if "messages" in body else (body["input"], "input_text")
    if not (call.cache and _talks_on(request, call)):
        body["prompt_cache_options"] = {"mode": "explicit"}
    if not call.cache:
        return
    system = list(takewhile(lambda message: message.role == "system", request.messages))
    if sum(_size(message.content) for message in system) >= _LEAST_CHARACTERS:
        _blocks(turns[len(system) - 1], kind)[-1] |= _BREAKPOINT
    if found := _opening(request, call):
        _mark_statement(turns, found[1], _BREAKPOINT, kind)


def _talks_on(request: Request, call: Call) -> bool:
    is_long = sum(_size(message.content) for message in request.messages) >= _LEAST_CHARACTERS
    return call.step > 0 and is_long and any(message.role == "assistant" for message in request.messages)


def _opening(request: Request, call: Call) -> tuple[tuple[Message, ...], Content] | None:
    """The messages before the task's statement, and the statement, if together they are long enough to be cached."""
    if request.wire or call.task is None:
        return None
    opening = question(call.task)
    *whole, last = pieces_of(opening)
    for index, message in enumerate(request.messages):
        parts = pieces_of(message.content)
        if message.role == "user" and len(parts) > len(whole) and list(parts[: len(whole)]) == whole:
            part, before = parts[len(whole)], request.messages[:index]
            if part == last or (isinstance(part, str) and isinstance(last, str) and part.startswith(last)):
                size = sum(_size(each.content) for each in before) + _size(opening)
                return (before, opening) if size >= _LEAST_CHARACTERS else None
    return None


def _mark_statement(turns: list[Json], opening: Content, mark: Json, kind: str) -> None:
    """A cache entry must end where a block ends, so a block that runs past the statement is split in two."""
    last = pieces_of(opening)[-1]
    if not isinstance(last, str):
        return
    for turn in turns:
        for index, block in enumerate(blocks := _blocks(turn, kind) if turn.get("role") == "user" else []):
            if block.get("text", "").startswith(last):
                rest = block["text"][len(last) :]
                if rest.strip():
                    blocks[index : index + 1] = [block | {"text": last} | mark, block | {"text": rest}]
                else:
                    blocks[index] = block | mark
                return


def _blocks(turn: Json, kind: str) -> list[Json]:
    content = turn["content"]
    # Copies, since a block may be one that the journal holds.
    blocks = [{"type": kind, "text": content}] if isinstance(content, str) else [dict(block) for block in content]
    turn["content"] = blocks
    return blocks


def _size(content: Content) -> int:
    return sum(len(part) if isinstance(part, str) else _IMAGE_CHARACTERS for part in pieces_of(content))
