"""HTTP to one server. It follows no redirect, keeps no cookie, and takes keys out of whatever comes back."""

import asyncio
import socket
import ssl
import urllib.request
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp

from ipm.core.messages import Usage
from ipm.core.provider import SetupFault, TransientFault
from ipm.models.providers.endpoints import Endpoint, key_redactor
from ipm.models.providers.system import allow_open_files

CONNECT_SECONDS = 10.0
MOST_BYTES = 64 * 2**20
_IDLE_SECONDS = 4.0  # under the 5 s after which llama.cpp and vLLM hang up, so a closing connection is not reused
_START = {"ollama": "`ollama serve`", "vllm": "`vllm serve`", "llamacpp": "`llama-server --port 8080`"}

OnEvent = Callable[[str | None, bytes], None]  # a server-sent event's name and data


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # of an error only; names in lower case
    content: bytes | None  # None where it went to `on_event`


class Connection:
    """Sends with aiohttp, since the SDKs' own request path costs several times the CPU."""

    def __init__(self, endpoint: Endpoint, connections: int) -> None:
        self._endpoint = endpoint
        self.redact = key_redactor(endpoint.key_variable)
        allow_open_files(connections)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=connections + 1,  # one spare, so a look at the server's state never waits behind calls
                keepalive_timeout=_IDLE_SECONDS,
                ssl=_trust() if endpoint.url.startswith("https:") else True,
                socket_factory=_kept_alive,
            ),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=_proxy(endpoint),
        )

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        content: bytes | aiohttp.FormData | None,
        seconds: float,
        *,
        on_event: OnEvent | None = None,
        stream_seconds: float = 0.0,
        most_bytes: int = MOST_BYTES,
        if_slow: str = "raise --timeout, or lower --concurrency",
    ) -> Response:
        """A stream may last `stream_seconds`, if it is never silent for `seconds`. Raises SetupFault or
        TransientFault, but not for a status."""
        loop = asyncio.get_running_loop()
        started, accepted, streaming = loop.time(), False, False
        try:
            async with (
                asyncio.timeout(seconds) as limit,
                self._session.request(method, url, headers=headers, data=content, allow_redirects=False) as response,
            ):
                accepted = response.status == 200
                streaming = accepted and response.content_type == "text/event-stream"
                events = EventReader(on_event, self.redact) if streaming and on_event else None
                received, size = bytearray(), 0
                while chunk := await response.content.readany():
                    if (size := size + len(chunk)) > most_bytes * (4 if events else 1):
                        raise aiohttp.ClientPayloadError(f"the reply is over {most_bytes >> 20} MB")
                    if events:
                        events.feed(chunk)
                        limit.reschedule(min(loop.time() + seconds, started + max(seconds, stream_seconds)))
                    else:
                        received += chunk
        except (aiohttp.ClientError, OSError) as error:
            if limit.expired():
                waited = f"{loop.time() - started:.0f}" if streaming else f"{seconds:g}"
                message = f"{self._endpoint.url} gave no {'whole ' * streaming}answer in {waited} s; {if_slow}"
                raise TransientFault(message, timed_out=True, usage=Usage()) from None
            may_be_billed = accepted or isinstance(error, aiohttp.ServerDisconnectedError)
            raise self._unreachable(error, Usage() if may_be_billed else None) from None
        if events:
            events.feed(b"\n\n")
            return Response(200, {}, None)
        kept = response.headers.items() if response.status != 200 else ()
        told = {name.lower(): self.redact(value.encode(errors="replace")).decode() for name, value in kept}
        return Response(response.status, told, self.redact(bytes(received)))

    async def close(self) -> None:
        await self._session.close()

    def _unreachable(self, error: Exception, usage: Usage | None) -> Exception:
        url, provider = self._endpoint.url, self._endpoint.provider
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return SetupFault(f"{url} has a certificate that is not trusted; name its authority in SSL_CERT_FILE")
        if isinstance(error, aiohttp.ClientSSLError):
            return SetupFault(f"{url} did not answer in TLS; if it is a plain server, start --base-url with http://")
        if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
            return TransientFault(f"the proxy did not connect to {url}; check HTTPS_PROXY and NO_PROXY")
        if isinstance(error, aiohttp.InvalidURL):
            return SetupFault(f"{url} or its proxy is not a valid URL; check --base-url and HTTPS_PROXY")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            start = f"start the server with {_START[provider]}" if provider in _START else "start the server"
            advice = "check the network" if self._endpoint.cloud else f"{start}, or correct --base-url"
            return TransientFault(f"cannot connect to {url}; {advice}")
        message = f"{url} broke off its answer ({type(error).__name__}); if it lasts, check the server"
        return TransientFault(message, usage=usage)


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


def _trust() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    """Routers drop a connection that is silent for minutes, as one is while a model thinks."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if idle := getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None):
        made.setsockopt(socket.IPPROTO_TCP, idle, 60)
    return made


def _proxy(endpoint: Endpoint) -> str | None:
    parts = urlsplit(endpoint.url)
    if endpoint.loopback or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxy = urllib.request.getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
