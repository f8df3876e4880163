"""One streamed reply, from its events to the body that they add up to."""

from collections.abc import Callable

import msgspec

from ipm.core.messages import ApiName
from ipm.core.provider import StreamEvent
from ipm.models.apis import APIS
from ipm.models.wire import Json, as_object, decode

_DONE = b"[DONE]"


class Stream:
    def __init__(self, api: ApiName, on_event: Callable[[StreamEvent], None] | None) -> None:
        self.error: Json | None = None
        self._api, self._on_event = api, on_event
        self._events: list[bytes] = []  # undecoded, which takes a fraction of the memory
        self._done = False

    @property
    def began(self) -> bool:
        return bool(self._events)

    def add(self, name: str | None, data: bytes) -> None:
        """An error is kept from the listener, since the call may yet be tried again."""
        if name == "error" or b'"error"' in data:
            event = as_object(decode(data))
            if error := event.get("error") or as_object(event.get("response")).get("error"):
                self.error = {"error": error}
            elif "error" in (name, event.get("type")):
                self.error = {"error": event or data.decode(errors="replace")}
        if data.strip() == _DONE:
            self._done = True
        elif not self.error or b'"usage"' in data:
            self._events.append(data)
        if self._on_event and not self.error:
            self._on_event(StreamEvent(self._api, name, data))

    def whole(self, redact: Callable[[bytes], bytes]) -> tuple[Json, bool]:
        """The body, and whether the stream reached its end. A key may have come in several pieces."""
        body, ended = APIS[self._api].assemble(as_object(decode(data)) for data in self._events)
        # A proxy says [DONE] even when its upstream has died, so that alone shows nothing.
        ended = ended or (self._done and self._api == "chat" and bool(body.get("usage")))
        return as_object(decode(redact(msgspec.json.encode(body)))), ended
