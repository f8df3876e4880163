"""The message store: each message, system prompt and tool list is written once, and a call refers to them.

An agent sends its whole conversation with every call, so the plain requests of a trial grow as the square of its turns.
Some send it as one message that keeps growing, so a long message that repeats another is stored in pieces.
A program may embed the same corpus in every trial, so each vector is written once too.
"""

import hashlib
import re
from base64 import urlsafe_b64encode
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from ipm.core.messages import Message, Reply, Request, ToolSpec
from ipm.models.apis import embeddings
from ipm.redaction import redacted
from ipm.store.records import CallRecord, MessageRecord

SHORT_REQUEST = 2048  # bytes; a request up to this size stays in its call's line
_SHORT_TEXT = 200  # characters
_LONG_VALUE = 1024  # bytes
_TASKS_AT_ONCE = 1024
# A piece ends with a line or a clause, so an edit moves few cuts, and none hides a key or a canary from a search.
_PIECE = re.compile(r".{320,}?(?:\\n|[.,:;!?] )|.+")
_KINDS = {"messages": Message, "tools": ToolSpec}
_WIRE, _VECTORS = "wire.", "vectors"

_encode = msgspec.json.Encoder().encode
Lists = Mapping[str, Sequence[Any]]  # a request's long fields, by name


def is_long(call: CallRecord) -> bool:
    return len(_encode(call.request)) > SHORT_REQUEST or bool(_vectors(call))


def _long_fields(request: Request) -> Lists:
    found: dict[str, Sequence[Any]] = {"messages": request.messages, "tools": request.tools}
    for name, value in request.wire.body.items() if request.wire else ():
        if isinstance(value, list):
            found[_WIRE + name] = value
        elif isinstance(value, str) and len(value) > _SHORT_TEXT:
            found[_WIRE + name] = [value]
    return {name: items for name, items in found.items() if items}


def _with_fields(request: Request, lists: Lists) -> Request:
    wire = request.wire
    if wire:
        body = dict(wire.body)
        for name in body:
            if (items := lists.get(_WIRE + name)) is not None:
                body[name] = "".join(items) if isinstance(body[name], str) else list(items)
        wire = replace(wire, body=body)
    return replace(request, wire=wire, **{name: tuple(lists[name]) for name in _KINDS if name in lists})


def _vectors(call: CallRecord) -> Lists:
    embeds = call.request.wire and call.request.wire.path == embeddings.PATH and call.reply.status == 200
    return {_VECTORS: call.reply.wire["data"]} if embeds and call.reply.wire else {}


def _with_vectors(reply: Reply, lists: Lists) -> Reply:
    return (
        replace(reply, wire=reply.wire | {"data": list(lists[_VECTORS])}) if reply.wire and _VECTORS in lists else reply
    )


def _filled(call: CallRecord, lists: Lists, stored: dict[str, tuple[str, ...]]) -> CallRecord:
    return replace(
        call, request=_with_fields(call.request, lists), reply=_with_vectors(call.reply, lists), stored=stored
    )


class MessageWriter:
    def __init__(self, stored: Iterable[str] = ()) -> None:
        """`stored` are the ids that the journal has already."""
        self._stored = set(stored)
        self._new: list[MessageRecord] = []
        # By task, some bytes from the middle of each of its latest long values.
        self._middles: Callable[[str], deque[bytes]] = lru_cache(_TASKS_AT_ONCE)(lambda _: deque(maxlen=16))

    def records_for(self, call: CallRecord) -> list[MessageRecord | CallRecord]:
        """The call's new messages, and then the call with references in place of them all."""
        self._new = []
        lists = {**_long_fields(call.request), **_vectors(call)}
        stored = {name: self._folded([self._put(item, call.task) for item in items]) for name, items in lists.items()}
        return [*self._new, _filled(call, dict.fromkeys(lists, ()), stored)]

    def _put(self, item: Any, task: str | None = None) -> str:
        """Without a task it is a piece, and is not cut again."""
        value = _encode(item)
        if (name := _id_of(value)) not in self._stored:
            if task is not None and len(pieces := self._cut(value, task)) > 1:
                self._add(MessageRecord(name, pieces=self._folded(list(map(self._put, pieces)))))
            else:
                self._add(MessageRecord(name, msgspec.Raw(value)))
        return name

    def _cut(self, value: bytes, task: str) -> list[str]:
        """Its pieces, if it is long and repeats an earlier value. Cutting any other would only cost time and room."""
        if len(value) <= _LONG_VALUE:
            return []
        repeats = any(middle in value for middle in self._middles(task))
        self._middles(task).append(value[len(value) // 2 :][:64])
        return _PIECE.findall(redacted(value).decode()) if repeats else []  # a cut may fall inside a password

    def _folded(self, ids: list[str]) -> tuple[str, ...]:
        """Replace runs of about eight ids by one, again and again, so that a long list takes few.

        The ids themselves say where a run ends. So a list that is edited at either end still finds its other runs.
        """
        folded, run = [], []
        for each in ids:
            run.append(each)
            if each[0] in "ABCDEFGH" and len(run) > 1:
                folded.append(name := _id_of(b"null" + "".join(run).encode()))
                if name not in self._stored:
                    self._add(MessageRecord(name, items=tuple(run)))
                run = []
        return self._folded(folded + run) if folded else tuple(ids)

    def _add(self, record: MessageRecord) -> None:
        self._stored.add(record.id)
        self._new.append(record)


def _id_of(content: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(content).digest()[:9]).decode()


class MessageReader:
    """Restores calls. Those that one reader restores share their messages, so they take little memory."""

    def __init__(self, find: Callable[[str], MessageRecord]) -> None:
        self._find = find
        self._read: dict[tuple[str, Any], list[Any]] = {}

    def whole(self, call: CallRecord) -> CallRecord:
        if not call.stored:
            return call
        lists = {name: self._items(ids, _KINDS.get(name, Any)) for name, ids in call.stored.items()}
        return _filled(call, lists, {})

    def _items(self, ids: Sequence[str], kind: Any) -> list[Any]:
        items: list[Any] = []
        for name in ids:
            if (name, kind) not in self._read:
                record = self._find(name)
                value = "".join(self._items(record.pieces, str)) or record.value
                self._read[name, kind] = self._items(record.items, kind) or [msgspec.json.decode(value, type=kind)]
            items += self._read[name, kind]
        return items


class SharedMessages:
    """Makes equal messages one object, since a running trial holds every request that it has made."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, bytes], Any] = {}

    def shared(self, request: Request) -> Request:
        def first_seen(name: str, item: Any) -> Any:
            return self._known.setdefault((name, hashlib.sha256(_encode(item)).digest()), item)

        lists = _long_fields(request)
        return _with_fields(
            request, {name: [first_seen(name, item) for item in items] for name, items in lists.items()}
        )
