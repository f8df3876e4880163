"""The wire APIs as a server speaks them: the other direction of ipm.models.providers.apis."""

from collections.abc import Iterator
from typing import Protocol

from ipm.core.messages import ApiName, Reply
from ipm.models.gateway.apis import anthropic, chat, gemini, responses
from ipm.models.gateway.apis.shared import Edit, Event, Reading
from ipm.models.providers.wire import Json


class ServedApi(Protocol):
    def read(self, body: Json) -> Reading:
        """Raises Malformed."""

    def with_system(self, body: Json, edit: Edit) -> Json:
        """Edit each text of the system prompt, and drop those that become blank. Nothing else changes."""

    def write(self, reply: Reply, asked: Json, serial: str) -> Json:
        """`asked` is the request. `serial` goes into the reply's ids, which must be the same at every replay."""

    def events(self, body: Json) -> Iterator[Event]:
        """A whole reply as a stream."""

    def text_in(self, event: Json) -> str:
        """The piece of the reply's text that this event adds."""


SERVED: dict[ApiName, ServedApi] = {"chat": chat, "responses": responses, "anthropic": anthropic, "gemini": gemini}
