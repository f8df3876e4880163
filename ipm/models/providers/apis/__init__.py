"""The wire APIs, one file each, as plain functions that need no connection."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from ipm.core.messages import ApiName, Reply, Request, Usage
from ipm.models.providers.apis import anthropic, chat, gemini, responses
from ipm.models.providers.wire import Json


class Api(Protocol):
    @property
    def TAKES(self) -> tuple[str, ...]:
        """The settings of the chat API that `with_params` can put in this one's words."""

    @property
    def LIMITS(self) -> tuple[str, ...]:
        """The fields that may hold the reply's token limit."""

    def write(self, request: Request, model: str, images: Path | None = None) -> Json:
        """Raises FieldRefused for what the API has no words for."""

    def with_params(self, body: Json, params: Mapping[str, Any]) -> Json: ...

    def streamed(self, body: Json) -> Json:
        """The same request, asking for a stream that ends with its usage."""

    def addressed(self, body: Json) -> tuple[str, Json]:
        """The path after the API's version, and the body that is posted to it."""

    def read(self, body: Json) -> Reply | None:
        """None if the body holds no finished reply."""

    def usage(self, body: Json) -> Usage:
        """Also of a body that holds no reply."""

    def assemble(self, events: Iterable[Json]) -> tuple[Json, bool]:
        """The body that a stream's events add up to, and whether the stream reached its end."""


APIS: dict[ApiName, Api] = {"chat": chat, "responses": responses, "anthropic": anthropic, "gemini": gemini}
