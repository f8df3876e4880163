"""HTTP through a vendor's own client, which addresses each request and signs in. ipm does the waiting and retrying."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from functools import partial
from typing import Any

import httpx2

from ipm.core.provider import SetupFault
from ipm.models.providers.connection import CONNECT_SECONDS, KEEP_ALIVE, Connection, Opened, proxy_for
from ipm.models.providers.endpoints import Endpoint
from ipm.models.wire import Json, excerpt
from ipm.redaction import redacted_error


class OfficialConnection(Connection):
    def __init__(self, endpoint: Endpoint, connections: int, open_client: Callable[..., Any], base: str) -> None:
        """`open_client` takes an SDK's usual options. `base` is the part of a URL that the client supplies."""
        super().__init__(endpoint, connections)
        self._base = base
        limits = httpx2.Limits(max_connections=connections + 1, max_keepalive_connections=connections)
        try:
            transport = httpx2.AsyncHTTPTransport(limits=limits, proxy=proxy_for(endpoint), socket_options=KEEP_ALIVE)
        except (ValueError, ImportError, OSError, httpx2.InvalidURL):
            raise SetupFault(
                f"cannot set up a connection to {endpoint.url}; check HTTPS_PROXY and SSL_CERT_FILE"
            ) from None
        http = httpx2.AsyncClient(transport=transport, trust_env=False, follow_redirects=False)
        with self._translated():
            self.client = open_client(
                http_client=http, max_retries=0, timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS)
            )

    async def close(self) -> None:
        await self.client.close()

    def open(self, url: str, headers: Mapping[str, str], body: Json | None) -> Any:
        path, how = url.removeprefix(self._base), {"cast_to": httpx2.Response, "options": {"headers": headers}}
        if body is None:
            return self.opened(lambda: self.client.get(path, **how))
        return self.opened(lambda: self.client.post(path, body=body, stream=bool(body.get("stream")), **how))

    @contextlib.asynccontextmanager
    async def opened(self, ask: Callable[[], Any]) -> AsyncIterator[Opened]:
        """`ask` calls a method of the client that returns the raw response."""
        with self._translated():
            try:
                answer = await ask()
            except Exception as error:
                if type(error).__module__.partition(".")[0] not in ("openai", "anthropic"):
                    raise
                if not isinstance(answer := getattr(error, "response", None), httpx2.Response):  # not a status
                    raise
        response = getattr(answer, "http_response", answer)
        try:
            yield Opened(response.status_code, response.headers, partial(self._read, response.aiter_bytes()))
        finally:
            await response.aclose()

    async def _read(self, chunks: AsyncIterator[bytes]) -> bytes:
        try:
            return await anext(chunks, b"")
        except Exception as error:
            raise self._broke_off(error, may_be_billed=True) from None

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        """Each cloud's sign-in library has errors of its own, and all come before the request is sent."""
        try:
            yield
        except SetupFault:
            raise
        except Exception as error:
            cause = error if isinstance(error, httpx2.HTTPError) else error.__cause__
            if isinstance(cause, httpx2.ConnectError) and "CERTIFICATE_VERIFY_FAILED" in str(cause):
                raise self._untrusted() from None
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                raise self._unreachable(by_proxy=isinstance(cause, httpx2.ProxyError)) from None
            if isinstance(cause, httpx2.HTTPError):
                raise self._broke_off(cause, may_be_billed=True) from None
            why = excerpt(redacted_error(str(error)), 160)
            raise SetupFault(f"cannot sign in to {self._endpoint.url} ({why}); {self._endpoint.sign_in}") from None
