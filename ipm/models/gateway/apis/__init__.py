"""The wire APIs as a server speaks them: the other direction of ipm.models.providers.apis."""

from collections.abc import Container, Iterator
from typing import Protocol

from ipm.core.messages import ApiName, Reply
from ipm.models.gateway.apis import anthropic, chat, responses
from ipm.models.gateway.apis.shared import Event, Reading
from ipm.models.providers.wire import Json


class ServedApi(Protocol):
    def read(self, body: Json) -> Reading:
        """Raises Malformed."""

    def without_system(self, body: Json) -> Json: ...

    def write(self, reply: Reply, model: str, serial: str) -> Json:
        """`serial` goes into the reply's ids, which must be the same whenever the call is replayed."""

    def events(self, body: Json) -> Iterator[Event]:
        """A whole reply as a stream."""

    def text_in(self, event: Json) -> str:
        """The piece of the reply's text that this event adds."""


SERVED: dict[ApiName, ServedApi] = {"chat": chat, "responses": responses, "anthropic": anthropic}


def without_tools(body: Json, names: Container[str]) -> Json:
    """The request as it would be had the program never offered these tools."""
    kept = [tool for tool in body.get("tools") or () if tool_name(tool) not in names]
    if len(kept) == len(body.get("tools") or ()):
        return body
    gone = [] if kept else ["tools", "tool_choice", "parallel_tool_calls"]
    if isinstance(choice := body.get("tool_choice"), dict) and tool_name(choice) in names:
        gone.append("tool_choice")
    return {name: value for name, value in (body | {"tools": kept}).items() if name not in gone}


def tool_name(tool: Json) -> str:
    """A tool that the provider runs itself, such as a web search, may have only a type."""
    return str((tool.get("function") or tool.get("custom") or tool).get("name") or tool.get("type"))
