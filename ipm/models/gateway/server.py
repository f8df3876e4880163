"""The server. Each event loop that runs trials has at most one, which ends with the loop."""

import asyncio
import re
import secrets
import socket
from contextvars import Context

from aiohttp import web

from ipm.core.messages import ApiName
from ipm.models.apis import APIS, embeddings, gemini
from ipm.models.apis.reading import Malformed
from ipm.models.gateway.clients import Access
from ipm.models.gateway.errors import json_response, refusal
from ipm.models.gateway.exchange import Exchange
from ipm.models.gateway.line import Line
from ipm.models.providers.headers import api_headers, note_session
from ipm.models.wire import decode

MOST_REQUEST_BYTES = 32 * 2**20

_APIS = {api.PATH: name for name, api in APIS.items() if name != "gemini"}
_SIDE_CALLS: dict[str, ApiName] = {"/responses/compact": "responses", embeddings.PATH: "chat"}  # paid for, but no turns
_GEMINI = re.compile(r"/models/(.+):(generateContent|streamGenerateContent)")
_COUNT = re.compile(r"/messages/count_tokens|/responses/input_tokens|/models/.+:countTokens")
_JOB = re.compile(r"/responses/([^/]+)(/cancel)?")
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
        headers = request.headers
        if "websocket" in headers.get("upgrade", "").lower():  # any other status makes Codex try again for seconds
            return refusal(426, "the gateway has no WebSocket; use HTTP")
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        in_url = request.query.get("key", "") if request.query_string else ""
        offered = (bearer, headers.get("x-api-key", ""), headers.get("x-goog-api-key", in_url))
        token = next((each for each in offered if each in self._lines), "")
        if line := self._lines.get(token):
            return await _route(request, line, Access(self.url, token))
        advice = (
            "use the key that ipm put in OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY, while the trial lasts"
        )
        if request.method == "POST" and not any(each.startswith(_TOKEN_START) for each in offered):
            for suspect in list(self._lines.values()):  # there is no telling which trial sent it
                suspect.unserved(f"a request for {request.path[:80]} came with a key of its own; {advice}")
        return refusal(401, f"the API key is not that of a running trial; {advice}", "invalid_api_key")


async def _route(request: web.BaseRequest, line: Line, access: Access) -> web.StreamResponse:
    path = re.sub("^/v1(beta|alpha)?", "", request.path).rstrip("/")
    if request.method == "GET" and path.startswith("/models"):
        return _models(line, path.removeprefix("/models").lstrip("/"))
    if line.jobs and (job := _JOB.fullmatch(path)) and job[1] in line.jobs and request.query.get("stream") != "true":
        return json_response(line.jobs[job[1]])
    api, named = _APIS.get(path) or _SIDE_CALLS.get(path), _GEMINI.fullmatch(path)
    if request.method != "POST" or not (api or named or _COUNT.fullmatch(path)):
        served = ", ".join(f"/v1{each}" for each in (*_APIS, *_SIDE_CALLS))
        why = (
            f"the gateway has no {request.method} {request.path[:80]}; it serves {served} and Gemini's generateContent"
        )
        if path and request.method not in ("HEAD", "OPTIONS"):  # these are probes
            line.unserved(why)
        return refusal(404, why)
    content = bytearray()
    while len(content) <= MOST_REQUEST_BYTES and (chunk := await request.content.readany()):
        content += chunk
    if len(content) > MOST_REQUEST_BYTES:
        line.unserved(why := f"a request was over the gateway's limit of {MOST_REQUEST_BYTES >> 20} MB")
        return refusal(413, why)
    if not (api or named):
        tokens = 1 + len(content) // _BYTES_A_TOKEN
        return json_response({"totalTokens" if path.endswith(":countTokens") else "input_tokens": tokens})
    body, query = decode(access.masked(bytes(content))), request.query_string
    if not isinstance(body, dict):
        return refusal(400, "the request's body is not a JSON object")
    if named:
        body, query = gemini.arrived(body, named[1], stream=named[2] != "generateContent"), ""
        if body["stream"] and request.query.get("alt") != "sse":
            line.unserved(why := "the gateway streams Gemini's replies only as events; add ?alt=sse")
            return refusal(400, why)
    try:
        side_call = path if path in _SIDE_CALLS else ""
        asked = line.read(api or "gemini", body, api_headers(request.headers), query, side_call)
    except Malformed as error:
        return refusal(400, str(error))
    note_session(request.headers)
    return await Exchange(line, api or "gemini", body, asked).answer(request)


def _models(line: Line, name: str) -> web.Response:
    """With the fields of every API's listing."""
    fields = {"object": "model", "type": "model", "created": 0, "created_at": "1970-01-01T00:00:00Z", "owned_by": "ipm"}
    listed = [
        {"id": each, "name": f"models/{each}", "display_name": each, **fields}
        for each in ([name] if name else line.models)
    ]
    return json_response(listed[0] if name else {"object": "list", "data": listed, "models": listed, "has_more": False})
