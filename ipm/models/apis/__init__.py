"""The wire APIs, one file each: as ipm calls a server in it, and as the gateway serves it to a program."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from ipm.core.messages import ApiName, Reply, Request, Usage
from ipm.models.apis import anthropic, chat, gemini, responses
from ipm.models.apis.reading import Edit, Reading
from ipm.models.apis.shared import Event
from ipm.models.wire import Json, as_object


class Api(Protocol):
    @property
    def PATH(self) -> str:
        """After the API's version."""

    @property
    def TAKES(self) -> tuple[str, ...]:
        """The settings of the chat API that `with_params` can put in this one's words."""

    @property
    def LIMITS(self) -> tuple[str, ...]:
        """The fields that may hold the reply's token limit."""

    def write_request(self, request: Request, model: str, images: Path | None = None) -> Json:
        """Raises FieldRefused for what the API has no words for."""

    def read_request(self, body: Json) -> Reading:
        """Raises Malformed."""

    def with_params(self, body: Json, params: Mapping[str, Any]) -> Json: ...

    def with_system(self, body: Json, edit: Edit) -> Json:
        """Edit each text of the system prompt, and drop those that become blank. Nothing else changes."""

    def write_reply(self, reply: Reply, asked: Json, serial: str) -> Json:
        """`asked` is the request. `serial` goes into the reply's ids, which must be the same at every replay."""

    def read_reply(self, body: Json) -> Reply | None:
        """None if the body holds no finished reply."""

    def usage(self, body: Json) -> Usage:
        """Also of a body that holds no reply."""

    def events(self, body: Json) -> Iterator[Event]:
        """A whole reply as a stream."""

    def assemble(self, events: Iterable[Json]) -> tuple[Json, bool]:
        """The body that a stream's events add up to, and whether the stream reached its end."""

    def text_in(self, event: Json) -> str:
        """The piece of the reply's text that this event adds."""


APIS: dict[ApiName, Api] = {"chat": chat, "responses": responses, "anthropic": anthropic, "gemini": gemini}


def streamed(api: ApiName, body: Json) -> Json:
    """The same request, asking for a stream. Only chat must be asked to end one with its usage."""
    options = {"stream_options": as_object(body.get("stream_options")) | {"include_usage": True}}
    return body | {"stream": True} | (options if api == "chat" else {})
