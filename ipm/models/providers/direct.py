"""HTTP to a server that is no vendor's own. A vendor's client would double the CPU of a run on a local model."""

import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Mapping

import aiohttp
import msgspec

from ipm.core.provider import SetupFault
from ipm.models.providers.connection import CONNECT_SECONDS, KEEP_ALIVE, Connection, Opened, proxy_for
from ipm.models.providers.endpoints import Endpoint
from ipm.models.wire import Json

_IDLE_SECONDS = 4.0  # under the 5 s after which llama.cpp and vLLM hang up, so a closing connection is not reused
_PLAIN = {"content-type": "application/json", "accept": "application/json", "user-agent": "ipm"}


class DirectConnection(Connection):
    def __init__(self, endpoint: Endpoint, connections: int, headers: Mapping[str, str]) -> None:
        super().__init__(endpoint, connections)
        self._headers = {**headers, **_PLAIN}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=connections + 1,  # one spare, so a look at the server's state never waits behind calls
                keepalive_timeout=_IDLE_SECONDS,
                ssl=_trust() if endpoint.url.startswith("https:") else True,
                socket_factory=_kept_alive,
            ),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=proxy_for(endpoint),
        )

    async def close(self) -> None:
        await self._session.close()

    @contextlib.asynccontextmanager
    async def open(self, url: str, headers: Mapping[str, str], body: Json | None) -> AsyncIterator[Opened]:
        method, content = ("GET", None) if body is None else ("POST", msgspec.json.encode(body))
        accepted = False
        try:
            async with self._session.request(
                method, url, headers={**self._headers, **headers}, data=content, allow_redirects=False
            ) as response:
                accepted = response.status == 200
                yield Opened(response.status, response.headers, response.content.readany)
        except (aiohttp.ClientError, OSError) as error:
            raise self._fault(error, accepted) from None

    def _fault(self, error: Exception, accepted: bool) -> Exception:
        url = self._endpoint.url
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return self._untrusted()
        if isinstance(error, aiohttp.ClientSSLError):
            return SetupFault(f"{url} did not answer in TLS; if it is a plain server, start --base-url with http://")
        if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
            return self._unreachable(by_proxy=True)
        if isinstance(error, aiohttp.InvalidURL):
            return SetupFault(f"{url} or its proxy is not a valid URL; check --base-url and HTTPS_PROXY")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return self._unreachable(by_proxy=False)
        return self._broke_off(error, may_be_billed=accepted or isinstance(error, aiohttp.ServerDisconnectedError))


def _trust() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    for option in KEEP_ALIVE:
        made.setsockopt(*option)
    return made
