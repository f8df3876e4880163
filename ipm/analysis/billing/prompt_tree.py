"""A run's prompts as a tree of pieces, in which prompts that start alike share a branch."""

from array import array
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from ipm.core.messages import Message, ToolSpec
from ipm.models.gateway.parts import tools_in
from ipm.store.records import CallRecord
from ipm.tasks.statement import Content

ROOT = 0
PIECE_TOKENS = 64

_PIECE = 4 * PIECE_TOKENS  # characters
_REMEMBERED = 2**18  # pieces
_IMAGE = 3000  # characters that take about as many tokens
_MARKS = (b'"cache_control"', b'"prompt_cache_breakpoint"')

_encode = msgspec.json.Encoder().encode

Piece = tuple[object, int]  # what it holds, and its size


class PromptTree:
    """A point is a place in a prompt. Only hashes are kept, and each piece once, however many calls repeat it."""

    def __init__(self) -> None:
        self.parents = array("q", [ROOT])
        self.tokens = array("d", [0.0])  # up to each point: counted where a prompt ends, and else estimated from size
        self.marked = bytearray(1)  # whether a cache that needs marks may keep a prompt up to here
        self._points: dict[int, int] = {}  # by the hash of a parent and a piece
        self._older: dict[int, int] = {}

    def add(self, calls: Iterable[CallRecord]) -> Iterator[int]:
        """The point at which each call's prompt ends. The calls are one unit's, in the journal's order."""
        if len(self._points) > _REMEMBERED:  # a start that goes unused for so long has left every cache
            self._older, self._points = self._points, {}
        after: dict[tuple[int, int], int] = {}  # a unit's calls share their messages, so each is cut up once
        held: dict[object, int] = {}  # by id, the conversations that the server holds
        for call in calls:
            request, first_new, sizes = call.request, len(self.parents), list[int]()
            body = request.wire.body if request.wire else {}
            earlier = str(body.get("previous_response_id") or body.get("conversation"))
            point = held.get(earlier) or self._follow(ROOT, [(call.model, 0)], sizes)
            for item in list[Message | ToolSpec]((*request.tools, *request.messages)):
                if (place := (point, id(item))) not in after:
                    after[place] = self._follow(point, _pieces(item), sizes)
                    if after[place] >= first_new and _may_be_marked(call, item):
                        self.marked[after[place]] = True
                point = after[place]
            self._count(point, first_new, sizes, call.reply.usage.input or 0)
            self.marked[point] |= bool(request.wire or call.step)  # the end of a conversation
            for name in filter(None, [(call.reply.wire or {}).get("id"), body.get("conversation")]):
                held[str(name)] = point
            yield point

    def forks_above(self) -> "array[int]":
        """For each point, the nearest earlier one at which prompts part."""
        is_fork, forks = (np.bincount(self.parents) > 1).tobytes(), array("q", [ROOT])
        for parent in self.parents[1:]:
            forks.append(parent if is_fork[parent] else forks[parent])
        return forks

    def _follow(self, point: int, pieces: Iterable[Piece], sizes: list[int]) -> int:
        for content, size in pieces:
            name = hash((point, content))
            parent, point = point, self._points.setdefault(name, self._older.get(name, len(self.parents)))
            if point == len(self.parents):
                self.parents.append(parent)
                self.marked.append(False)
                sizes.append(size)
        return point

    def _count(self, end: int, first_new: int, sizes: list[int], tokens: int) -> None:
        """Share the tokens that the new points add among them."""
        reached = min(self.tokens[self.parents[first_new]], tokens) if sizes else 0.0
        rate = (tokens - reached) / max(1, sum(sizes))
        for size in sizes:
            reached += size * rate
            self.tokens.append(reached)
        if tokens:
            self.tokens[end] = tokens


def _pieces(item: Message | ToolSpec) -> Iterator[Piece]:
    if isinstance(item, ToolSpec):
        yield from _cut(item.name, _encode(item).decode())
        return
    yield from _cut(item.role, item.content)
    for call in item.tool_calls:
        yield from _cut(call.name, call.arguments)
    if ids := (item.tool_call_id or "") + "".join(call.id for call in item.tool_calls):
        yield ids, len(ids)


def _cut(owner: str, content: Content) -> Iterator[Piece]:
    """Prompts mostly part at the end of a paragraph, so a piece ends there too."""
    for part in (content,) if isinstance(content, str) else content:
        if not isinstance(part, str):
            yield part, _IMAGE
            continue
        for paragraph in part.split("\n\n"):
            for start in range(0, len(paragraph), _PIECE):
                piece = paragraph[start : start + _PIECE]
                yield (owner, piece), len(piece)


def _may_be_marked(call: CallRecord, item: Message | ToolSpec) -> bool:
    """Whether the request has a mark after its tools or its system prompt."""
    wire, is_tool = call.request.wire, isinstance(item, ToolSpec)
    if isinstance(item, Message) and item.role != "system":
        return False
    if wire is None or (call.model.startswith("anthropic/") and wire.api != "anthropic"):  # ipm adds its own
        return not is_tool
    turns = wire.body.get("messages") or wire.body.get("input") or ()
    written = _encode(tools_in(call.request) if is_tool else wire.body.get("system") or turns[:1])
    return any(mark in written for mark in _MARKS)
