"""What the providers that call a server have in common."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from typing import Any, ClassVar, cast

import aiohttp
import httpx2
import msgspec

from ipm.core.messages import Reply, Request, Usage
from ipm.core.provider import Call, ProviderConfig, SetupFault, Traits, TransientFault
from ipm.providers import truncation
from ipm.providers.connection import Connection
from ipm.providers.discovery import Server, ask_ollama, discover, locate
from ipm.providers.endpoints import Redactor, find_endpoint
from ipm.providers.failures import Failure, fault, is_out_of_money, key_refused, outcome, room_for_reply
from ipm.providers.params import check_params
from ipm.providers.wire import Json, as_count, as_object, decode, excerpt

DESCRIBE_SECONDS = 8.0
_START = {"ollama": "`ollama serve`", "vllm": "`vllm serve`", "llamacpp": "`llama-server --port 8080`"}


class ServedProvider(ABC):
    provider: ClassVar[str]
    status_error: ClassVar[type[Any]]  # the SDK's

    def __init__(self, config: ProviderConfig) -> None:
        check_params(config.params)
        self.config = config
        self.endpoint = find_endpoint(self.provider, config.base_url)
        self._redact = Redactor()
        self._server = Server(software="ollama" if self.provider == "ollama" else None)
        headers = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "ipm"}
        self._connection = Connection(self.endpoint, headers | self.headers(), config.connections)
        self._client, self._route = self.open_client(self._connection)

    @abstractmethod
    def headers(self) -> dict[str, str]:
        """What a server other than the provider's own is sent."""

    @abstractmethod
    def open_client(self, connection: Connection) -> tuple[Any, str]:
        """The SDK's client, and the URL that takes calls."""

    @abstractmethod
    def write(self, request: Request) -> Json: ...

    @abstractmethod
    def read(self, body: Json) -> Reply | None:
        """None if the body holds no finished reply."""

    def reworded(self, body: Json, failure: Failure) -> Json | None:
        """A body that asks the same in words that this server takes, if the refusal shows that there is one."""
        room = room_for_reply(failure)
        limit = "max_tokens" if "max_tokens" in body else "max_completion_tokens"
        if room is None or not 0 < room < body.get(limit, 0):
            return None
        # The prompt fits, so the reply gets what is left, as it does on servers that don't add the two up.
        if "at least" in failure.message:  # vLLM stopped counting; given no limit, it works out the room itself
            return {key: value for key, value in body.items() if key != limit}
        return body | {limit: room}

    async def describe(self) -> Traits:
        self._server = await discover(self._get, self.endpoint, self.config.name)
        local, pid = locate(self.endpoint, self.config.name)
        return Traits(
            context_tokens=self._server.context_tokens,
            local=local,
            pid=pid,
            native_tools=True if self.endpoint.cloud and self.provider == "anthropic" else None,
        )

    async def complete(self, request: Request, call: Call) -> Reply:
        reply = await self._ask(request)
        if reply.fingerprint == "fp_ollama":
            self._server.software = "ollama"
        if self._server.software == "ollama" and await self._was_cut(request, reply):
            return Reply("", "over_context", reply.usage, model=reply.model, fingerprint=reply.fingerprint)
        return reply

    async def close(self) -> None:
        await self._connection.aclose()

    async def _ask(self, request: Request) -> Reply:
        body = self.write(request)
        result = await self._post(body)
        for _ in range(3):  # a refused request costs nothing
            if isinstance(result, Reply) or result.status not in (400, 422):
                break
            if (other := self.reworded(body, result)) is None:
                break
            body, result = other, await self._post(other)
        if isinstance(result, Reply):
            return result
        if not is_out_of_money(result) and (finish := outcome(result, request)):
            # A prompt that does not fit is turned away unread. A filtered one may have been read, and billed.
            return Reply("", finish, Usage(0, 0, 0, 0, 0) if finish == "over_context" else Usage())
        raise fault(result, request, self.endpoint, self.config, self._server.offered)

    async def _post(self, body: Json) -> Reply | Failure:
        sending = self._client.post(self._route, content=msgspec.json.encode(body), cast_to=httpx2.Response)
        response = await self._receive(sending, self.config.timeout, "raise --timeout, or lower --concurrency")
        content = self._redact(response.content)
        if not response.is_success:
            headers = {name: self._redact(value.encode()).decode() for name, value in response.headers.items()}
            return Failure(response.status_code, headers, content)
        answer = as_object(decode(content))
        if reply := self.read(answer):
            return reply
        if answer.get("error"):  # gateways send the 200 first, and learn of the error later
            status = as_count(as_object(answer["error"]).get("code")) or 0
            return Failure(status if 400 <= status < 600 else 502, {}, content)
        shown = excerpt(content[:1000].decode(errors="replace"), 80) or "an empty body"
        raise TransientFault(f"{self.endpoint.url} answered 200 with no reply ({shown}); if it lasts, check --base-url")

    async def _get(self, url: str) -> Json:
        sending = self._client.get(url, cast_to=httpx2.Response)
        response = await self._receive(sending, DESCRIBE_SECONDS, "check the server and --base-url")
        # A key may lack the right to list models, and a gateway may guard the routes that it doesn't have.
        if response.status_code == 401 and url.endswith("/models") and b"scope" not in response.content:
            raise key_refused(self.endpoint)
        return as_object(decode(self._redact(response.content))) if response.is_success else {}

    async def _receive(self, sending: Awaitable[httpx2.Response], seconds: float, if_slow: str) -> httpx2.Response:
        try:
            async with asyncio.timeout(seconds) as limit:
                response = await sending
        except self.status_error as error:
            response = cast(httpx2.Response, error.response)
        except Exception as error:
            if limit.expired():
                message = f"{self.endpoint.url} gave no answer in {seconds:g} s; {if_slow}"
                raise TransientFault(message, timed_out=True) from None
            # One SDK wraps the transport's errors, and the other lets them through.
            cause = error if isinstance(error, aiohttp.ClientError | OSError) else error.__cause__
            if not isinstance(cause, aiohttp.ClientError | OSError):
                raise
            raise self._unreachable(cause) from None
        return response

    def _unreachable(self, error: Exception) -> Exception:
        url = self.endpoint.url
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return SetupFault(f"{url} has a certificate that is not trusted; name its authority in SSL_CERT_FILE")
        if isinstance(error, aiohttp.ClientSSLError):
            return SetupFault(f"{url} did not answer in TLS; if it is a plain server, start --base-url with http://")
        if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
            return TransientFault(f"the proxy did not connect to {url}; check HTTPS_PROXY and NO_PROXY")
        if isinstance(error, aiohttp.InvalidURL):
            return SetupFault(f"{url} or its proxy is not a valid URL; check --base-url and HTTPS_PROXY")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            start = f"start the server with {_START[self.provider]}" if self.provider in _START else "start the server"
            advice = "check the network" if self.endpoint.cloud else f"{start}, or correct --base-url"
            return TransientFault(f"cannot connect to {url}; {advice}")
        return TransientFault(f"{url} broke off its answer ({type(error).__name__}); if it lasts, check the server")

    async def _was_cut(self, request: Request, reply: Reply) -> bool:
        counted = reply.usage.input
        if not counted:
            return False
        if self._server.context_tokens is None:
            try:
                await ask_ollama(self._get, self.endpoint, self.config.name, self._server)
            except TransientFault:
                self._server.context_tokens = None
        window = self._server.context_tokens
        if window and reply.finish != "cut_off" and counted + (reply.usage.output or 0) > window:
            return True  # the window filled during the reply, and Ollama dropped the prompt's start to go on
        verdict = truncation.judge(request, counted, window)
        if verdict != "unsure":
            return verdict == "cut"
        longer = await self._ask(truncation.lengthened(request))
        return longer.usage.input == counted
