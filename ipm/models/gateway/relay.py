"""Passing a reply on as it is written, in the API that asked for it."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count

import msgspec

from ipm.core.messages import ApiName, Reply
from ipm.core.provider import ATTEMPT_FAILED, StreamEvent
from ipm.models.apis import APIS
from ipm.models.apis.shared import Event
from ipm.models.wire import Json, as_object, decode

_USAGE_ALONE = re.compile(rb'"choices":\s*\[\s*\]')


class Relay:
    """Passes on events in the program's own API untouched.

    If the server speaks another API, the text is passed on as it comes, and everything else at the end.
    """

    def __init__(
        self, api: ApiName, write: Callable[[Reply], Json], wants_usage: bool, emit: Callable[[bytes], None]
    ) -> None:
        self.began = False
        self.spoilt = False  # what went out is no part of the reply that was kept
        self._name, self._api, self._write, self._emit = api, APIS[api], write, emit
        self._drops_usage = api == "chat" and not wants_usage  # such a client may read `choices[0]` of every chunk
        self._translated: list[str] = []
        self._numbers = count()

    def hear(self, event: StreamEvent) -> None:
        if event is ATTEMPT_FAILED:
            self.spoilt = self.began
        elif self.spoilt:
            return
        elif event.api == self._name:
            self._put(event.name, event.data)
        elif piece := APIS[event.api].text_in(as_object(decode(event.data))):
            *opening, text = self._up_to_the_text(self._api.events(self._write(Reply(piece))))
            self._put_all([text] if self.began else [*opening, text])
            self._translated.append(piece)

    def finish(self, reply: Reply) -> None:
        """Send what has not gone yet: all of a reply that was shared or replayed."""
        so_far = "".join(self._translated)
        self.spoilt |= not reply.text.startswith(so_far)
        if self.spoilt or (self.began and not so_far):
            return
        events = self._api.events(reply.wire or self._write(reply))
        if so_far:
            self._up_to_the_text(events)
            if rest := reply.text.removeprefix(so_far):
                self._put_all(self._up_to_the_text(self._api.events(self._write(Reply(rest))))[-1:])
        self._put_all(events)

    def fail(self, error: Json) -> None:
        self._put_all(
            [(None, {"error": error.get("error")}) if self._name == "gemini" else ("error", {"type": "error", **error})]
        )

    def _up_to_the_text(self, events: Iterator[Event]) -> list[Event]:
        taken = []
        for event in events:
            taken.append(event)
            if self._api.text_in(as_object(event[1])):
                break
        return taken

    def _put_all(self, events: Iterable[Event]) -> None:
        for name, data in events:
            if self._name == "responses" and isinstance(data, dict):
                data = data | {"sequence_number": next(self._numbers)}
            self._put(name, data if isinstance(data, bytes) else msgspec.json.encode(data))

    def _put(self, name: str | None, data: bytes) -> None:
        if not (self._drops_usage and _USAGE_ALONE.search(data)):
            self.began = True
            named = f"event: {name}\n".encode() if name else b""
            self._emit(named + b"data: " + data.replace(b"\n", b"\ndata: ") + b"\n\n")
