"""HTTP to one server. It follows no redirect, and takes keys out of whatever comes back."""

import asyncio
import socket
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple
from urllib.parse import urlsplit

from ipm.core.messages import Usage
from ipm.core.provider import SetupFault, TransientFault
from ipm.models.providers.endpoints import Endpoint, key_redactor
from ipm.models.providers.failures import Failure
from ipm.models.providers.system import allow_open_files
from ipm.models.wire import Json

CONNECT_SECONDS = 10.0
MOST_BYTES = 64 * 2**20
_IDLE = getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None)
# Routers drop a connection that is silent for minutes, as one is while a model thinks.
KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1), *([(socket.IPPROTO_TCP, _IDLE, 60)] if _IDLE else [])]
_START = {"ollama": "`ollama serve`", "vllm": "`vllm serve`", "llamacpp": "`llama-server --port 8080`"}

OnEvent = Callable[[str | None, bytes], None]  # a server-sent event's name and data


class Opened(NamedTuple):
    status: int
    headers: Mapping[str, str]
    read: Callable[[], Awaitable[bytes]]  # what has come of the body since; nothing at its end


class Connection(ABC):
    def __init__(self, endpoint: Endpoint, connections: int) -> None:
        self._endpoint = endpoint
        self.redact = key_redactor(endpoint.key_variable)
        allow_open_files(connections)

    @abstractmethod
    def open(self, url: str, headers: Mapping[str, str], body: Json | None) -> AbstractAsyncContextManager[Opened]:
        """A POST of the body, or else a GET. Raises SetupFault or TransientFault, but not for a status."""

    @abstractmethod
    async def close(self) -> None: ...

    async def receive(
        self,
        opening: AbstractAsyncContextManager[Opened],
        seconds: float,
        on_event: OnEvent | None = None,
        stream_seconds: float = 0.0,
        most_bytes: int = MOST_BYTES,
        if_slow: str = "raise --timeout, or lower --concurrency",
    ) -> bytes | Failure | None:
        """The body, or None if it went to `on_event`. A stream may last `stream_seconds`, if never silent for long."""
        loop = asyncio.get_running_loop()
        started, events = loop.time(), None
        try:
            async with asyncio.timeout(seconds) as limit, opening as (status, headers, read):
                if on_event and status == 200 and headers.get("content-type", "").startswith("text/event-stream"):
                    events = EventReader(on_event, self.redact)
                received, size = bytearray(), 0
                while chunk := await read():
                    if (size := size + len(chunk)) > most_bytes * (4 if events else 1):
                        raise TransientFault(f"{self._endpoint.url} sent over {most_bytes >> 20} MB", usage=Usage())
                    if events:
                        events.feed(chunk)
                        limit.reschedule(min(loop.time() + seconds, started + max(seconds, stream_seconds)))
                    else:
                        received += chunk
        except TimeoutError:
            waited = f"{loop.time() - started:.0f}" if events else f"{seconds:g}"
            message = f"{self._endpoint.url} gave no {'whole ' * bool(events)}answer in {waited} s; {if_slow}"
            raise TransientFault(message, timed_out=True, usage=Usage()) from None
        if events:
            events.feed(b"\n\n")
            return None
        if 200 <= status < 300:
            return self.redact(bytes(received))
        told = {name.lower(): self.redact(value.encode(errors="replace")).decode() for name, value in headers.items()}
        return Failure(status, told, self.redact(bytes(received)))

    def _untrusted(self) -> SetupFault:
        url = self._endpoint.url
        return SetupFault(f"{url} has a certificate that is not trusted; name its authority in SSL_CERT_FILE")

    def _unreachable(self, by_proxy: bool) -> TransientFault:
        url, provider = self._endpoint.url, self._endpoint.provider
        if by_proxy:
            return TransientFault(f"the proxy did not connect to {url}; check HTTPS_PROXY and NO_PROXY")
        start = f"start the server with {_START[provider]}" if provider in _START else "start the server"
        advice = "check the network" if self._endpoint.cloud else f"{start}, or correct --base-url"
        return TransientFault(f"cannot connect to {url}; {advice}")

    def _broke_off(self, error: Exception, may_be_billed: bool) -> TransientFault:
        message = f"{self._endpoint.url} broke off its answer ({type(error).__name__}); if it lasts, check the server"
        return TransientFault(message, usage=Usage() if may_be_billed else None)


class EventReader:
    """Splits a stream into server-sent events. aiohttp's `readline` refuses lines as long as a whole reply."""

    def __init__(self, on_event: OnEvent, redact: Callable[[bytes], bytes]) -> None:
        self._on_event, self._redact = on_event, redact
        self._rest = bytearray()
        self._name: str | None = None
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> None:
        self._rest += chunk
        if b"\n" not in chunk:
            return
        *lines, rest = bytes(self._rest).split(b"\n")
        self._rest = bytearray(rest)
        for line in lines:
            field, _, value = line.removesuffix(b"\r").partition(b":")
            if field == b"data":
                self._data.append(value.removeprefix(b" "))
            elif field == b"event":
                self._name = value.strip().decode(errors="replace")
            elif field == b"error" or line.startswith(b"{"):  # llama.cpp and Ollama break the format to tell of one
                self._on_event("error", self._redact(value if field == b"error" else line))
            elif not line.strip():
                if self._data:
                    self._on_event(self._name, self._redact(b"\n".join(self._data)))
                self._name, self._data = None, []


def proxy_for(endpoint: Endpoint) -> str | None:
    parts = urlsplit(endpoint.url)
    if endpoint.loopback or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxy = urllib.request.getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
