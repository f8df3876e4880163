"""The server. Each event loop that runs trials has at most one, which ends with the loop."""

import asyncio
import secrets
import socket
from contextvars import Context

from aiohttp import web

from ipm.core.messages import ApiName
from ipm.models.gateway.apis.shared import Malformed
from ipm.models.gateway.clients import Access
from ipm.models.gateway.errors import json_response, refusal
from ipm.models.gateway.exchange import Exchange
from ipm.models.gateway.line import Line
from ipm.models.providers.wire import decode

MOST_REQUEST_BYTES = 32 * 2**20

_APIS: dict[str, ApiName] = {"/chat/completions": "chat", "/responses": "responses", "/messages": "anthropic"}
_COUNT_TOKENS = "/messages/count_tokens"
_PASSED_HEADERS = ("anthropic-version", "anthropic-beta")
_BYTES_A_TOKEN = 4
_TOKEN_START = "ipm-trial-"


class Gateway:
    """`open` and `shut` may be called from any thread."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._lines: dict[str, Line] = {}
        loop.call_soon_threadsafe(self._start, context=Context())  # so that it inherits nothing from one trial

    def open(self, line: Line) -> Access:
        token = _TOKEN_START + secrets.token_hex(16)
        self._lines[token] = line
        return Access(self.url, token)

    def shut(self, access: Access) -> None:
        self._lines.pop(access.token, None)

    def _start(self) -> None:
        self._serving = asyncio.create_task(self._serve())

    async def _serve(self) -> None:
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        try:
            await runner.setup()
            await web.SockSite(runner, self._listener, backlog=1024).start()
            await asyncio.Event().wait()
        finally:
            await runner.cleanup()
            self._listener.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self._answer(request)
        except ConnectionError:  # the program has gone
            return web.Response(status=400)

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        headers, path = request.headers, request.path.removeprefix("/v1").rstrip("/")
        offered = (headers.get("authorization", "").removeprefix("Bearer "), headers.get("x-api-key", ""))
        token = next((each for each in offered if each in self._lines), "")
        if (line := self._lines.get(token)) is None:
            advice = "use the key that ipm put in OPENAI_API_KEY or ANTHROPIC_API_KEY, while the trial lasts"
            if request.method == "POST" and not any(each.startswith(_TOKEN_START) for each in offered):
                for suspect in list(self._lines.values()):  # there is no telling which trial sent it
                    suspect.unserved(f"a request for {request.path[:80]} came with a key of its own; {advice}")
            return refusal(401, f"the API key is not that of a running trial; {advice}", "invalid_api_key")
        if request.method == "GET" and path.startswith("/models"):
            return _models(line, path.removeprefix("/models").lstrip("/"))
        if request.method != "POST" or path not in (*_APIS, _COUNT_TOKENS):
            served = ", ".join(f"/v1{each}" for each in _APIS)
            why = f"the gateway has no {request.method} {request.path[:80]}; it serves {served}"
            if path and request.method not in ("HEAD", "OPTIONS") and "upgrade" not in headers:  # these are probes
                line.unserved(why)
            return refusal(404, why)
        content = bytearray()
        while len(content) <= MOST_REQUEST_BYTES and (chunk := await request.content.readany()):
            content += chunk
        if len(content) > MOST_REQUEST_BYTES:
            line.unserved(why := f"a request was over the gateway's limit of {MOST_REQUEST_BYTES >> 20} MB")
            return refusal(413, why)
        if path == _COUNT_TOKENS:
            return json_response({"input_tokens": 1 + len(content) // _BYTES_A_TOKEN})
        body = decode(Access(self.url, token).masked(bytes(content)))
        if not isinstance(body, dict):
            return refusal(400, "the request's body is not a JSON object")
        passed = {name: headers[name] for name in _PASSED_HEADERS if name in headers}
        try:
            asked = line.read(_APIS[path], body, passed, request.query_string)
        except Malformed as error:
            return refusal(400, str(error))
        return await Exchange(line, _APIS[path], body, asked).answer(request)


def _models(line: Line, name: str) -> web.Response:
    """With the fields of both OpenAI's listing and Anthropic's."""
    fields = {"object": "model", "type": "model", "created": 0, "created_at": "1970-01-01T00:00:00Z", "owned_by": "ipm"}
    listed = [{"id": each, "display_name": each, **fields} for each in ([name] if name else line.models)]
    return json_response(listed[0] if name else {"object": "list", "data": listed, "has_more": False})
