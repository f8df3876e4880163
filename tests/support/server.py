"""A loopback server that speaks chat, Responses, Anthropic's API and Gemini's, streamed or not, from its own thread.

with Server(reply=lambda asked: '{"answer": 4}', fault_rate=0.3) as server:
    ipm("run", "--model", "openai/mock", "--base-url", server.url)  # or anthropic/mock
server.calls, server.answered, server.usage
"""

import asyncio
import json
import random
import re
import socket
import threading
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from aiohttp import web

from tests.support.wording import BODIES, EVENTS

PATHS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "anthropic"}

# "hang" is left out: it needs a short --timeout.
FAULTS = ("429", "500", "502", "503", "529", "drop", "torn", "html", "empty", "no_reply", "error_200")
ALL_FAULTS = (*FAULTS, "hang")


@dataclass
class Asked:
    """One request, as it arrived."""

    method: str
    path: str
    headers: dict  # names in lower case
    body: bytes
    fault: str | None = None
    answered: bool = False
    query: str = ""

    @cached_property
    def json(self):
        return json.loads(self.body)

    @property
    def api(self):
        return "anthropic" if self.path.endswith("/messages") else "openai"

    @property
    def wire(self):
        """chat, responses, anthropic or gemini."""
        return "gemini" if self._in_geminis_path else PATHS.get(self.path)

    @property
    def model(self):
        return self._in_geminis_path[1] if self._in_geminis_path else self.json.get("model")

    @property
    def streams(self):
        return self.query == "alt=sse" if self._in_geminis_path else self.json.get("stream")

    @property
    def _in_geminis_path(self):
        return re.fullmatch("/v1beta/models/(.+):(generateContent|streamGenerateContent)", self.path)

    @property
    def messages(self):
        given = self.json.get("messages") or self.json.get("contents") or self.json.get("input", [])
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    @cached_property
    def texts(self):
        """The text of each message, the system prompt first; the same for every API."""
        system = [_text(self.json[name]) for name in ("system", "instructions") if self.json.get(name)]
        system += [_text(each["parts"]) for each in [self.json.get("systemInstruction")] if each]
        said = (message for message in self.messages if message.get("type") != "reasoning")
        return system + [
            _text(message.get("content") or message.get("output") or message.get("parts")) for message in said
        ]

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def tools(self):
        tools = (each for tool in self.json.get("tools") or () for each in tool.get("functionDeclarations", [tool]))
        return [tool.get("function", tool).get("name") for tool in tools]

    @property
    def tool_results(self):
        results = []
        for message in self.messages:
            if message.get("role") == "tool" or message.get("type") == "function_call_output":
                results.append(_text(message.get("content") or message.get("output")))
            elif isinstance(blocks := message.get("content"), list):
                results += [_text(block["content"]) for block in blocks if block["type"] == "tool_result"]
            answers = (part["functionResponse"] for part in message.get("parts", ()) if "functionResponse" in part)
            results += [str(value) for answer in answers for value in answer["response"].values()]
        return results


@dataclass
class Say:
    """A reply, put in the words of whichever API was asked."""

    text: str = ""
    finish: str = "stop"  # stop, cut_off or filtered
    tool_calls: list = field(default_factory=list)  # of (name, arguments)
    reasoning: str | None = None
    tokens_in: int | None = None  # None: a token for four characters
    tokens_out: int | None = None
    cached: int = 0
    usage: bool = True
    extra: dict = field(default_factory=dict)  # more fields of the body


@dataclass
class Raw:
    """An HTTP response, sent as it is. `body` is bytes or a JSON value."""

    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Events:
    """A stream, sent as it is: (name or None, JSON value or bytes) for each event."""

    events: list


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


QUOTA = error(429, "You exceeded your current quota.", type="insufficient_quota", code="insufficient_quota")


class Server:
    """`reply(asked)` gives a str, a Say, a Raw, Events or a fault's name in a Fault. Attributes may change as it runs.

    `models=None` means no listing and any name; `routes` maps the path of a GET to a JSON value. Whether a call
    meets a fault depends only on the seed, the request's bytes and how often they came before. `apis` are those that
    it has. `between(asked, number)` is awaited before each event of a stream.
    """

    def __init__(
        self,
        reply=lambda asked: "{}",
        *,
        models=("mock",),
        key=None,
        delay=0.0,
        fault_rate=0.0,
        faults=FAULTS,
        seed=0,
        routes=None,
        apis=tuple(BODIES),
        between=None,
    ):
        self.apis, self.between = apis, between
        self.reply, self.models, self.key, self.delay = reply, models, key, delay
        self.fault_rate, self.faults, self.seed, self.routes = fault_rate, faults, seed, routes or {}
        self.posts = {}  # by path, what makes the JSON that answers any other kind of call
        self.requests = []
        self.usage = Counter()  # input, output and cached tokens of the calls answered
        self.most_in_flight = 0
        self._in_flight = 0
        self._seen = Counter()

    @property
    def url(self):
        """For either provider's --base-url."""
        return f"{self.root}/v1"

    @property
    def calls(self):
        return [asked for asked in self.requests if asked.method == "POST" and asked.body != b"{}"]

    @property
    def answered(self):
        return [asked for asked in self.requests if asked.answered]

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.root = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._serve(listener)], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listener):
        runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=4096).start()
        await self._stop.wait()
        await runner.cleanup()

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        asked = Asked(request.method, request.path, headers, await request.content.read(), query=request.query_string)
        self.requests.append(asked)
        answer = self._refusal(asked)
        if answer is None:
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
            try:
                await asyncio.sleep(self.delay(asked) if callable(self.delay) else self.delay)
                answer = await self._answer(asked, request)
                if isinstance(answer, Events):
                    return await self._stream(answer.events, asked, request)
            finally:
                self._in_flight -= 1
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        headers = {"Content-Type": "application/json"} | answer.headers
        return web.Response(status=answer.status, body=body, headers=headers)

    async def _stream(self, events, asked, request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for number, (name, data) in enumerate(events):
            if self.between:
                await self.between(asked, number)
            data = data if isinstance(data, bytes) else json.dumps(data).encode()
            await response.write((f"event: {name}\n".encode() if name else b"") + b"data: " + data + b"\n\n")
        await response.write_eof()
        return response

    def _refusal(self, asked):
        """The answer to anything but a good call."""
        given = asked.headers.get("x-api-key") or asked.headers.get("authorization", "").removeprefix("Bearer ")
        given = given or asked.headers.get("x-goog-api-key")
        if self.key and given != self.key:
            return error(401, f"Incorrect API key provided: {given}", code="invalid_api_key")
        if asked.method == "GET" and asked.path in self.routes:
            route = self.routes[asked.path]
            return route if isinstance(route, Raw) else Raw(200, route)
        if asked.method == "GET" and asked.path == "/v1/models" and self.models is not None:
            return Raw(200, {"object": "list", "data": [{"id": name, "object": "model"} for name in self.models]})
        if asked.method == "POST" and asked.path in self.posts:
            return answer if isinstance(answer := self.posts[asked.path](asked), Raw) else Raw(200, answer)
        if asked.method != "POST" or asked.wire not in self.apis:
            return error(404, "Not Found")
        if asked.model is None:
            return error(400, "Missing required parameter: 'model'.", param="model")
        if self.models is not None and asked.model not in self.models:
            return error(404, f"The model `{asked.model}` does not exist.", code="model_not_found")
        return None

    async def _answer(self, asked, request):
        if self.fault_rate:
            self._seen[asked.body] += 1
            dice = random.Random(b"%d %d " % (self.seed, self._seen[asked.body]) + asked.body)
            if dice.random() < self.fault_rate:
                return await self._fail(dice.choice(self.faults), asked, request)
        said = self.reply(asked)
        if isinstance(said, Fault):
            return await self._fail(said.name, asked, request)
        if isinstance(said, Raw | Events):
            return said
        said = Say(said) if isinstance(said, str) else said
        tokens_in = said.tokens_in or len(asked.text) // 4 + 1 + 20 * len(asked.tools)
        tokens_out = said.tokens_out or len(said.text + (said.reasoning or "")) // 4 + 1
        self.usage.update(input=tokens_in, output=tokens_out, cached=said.cached)
        asked.answered = True
        body, usage = BODIES[asked.wire](said, tokens_in, tokens_out, first_id=len(asked.tool_results))
        model_field, usage_field = ("modelVersion", "usageMetadata") if asked.wire == "gemini" else ("model", "usage")
        body |= {model_field: asked.model} | ({usage_field: usage} if said.usage else {}) | said.extra
        return Events(list(EVENTS[asked.wire](body, asked.json))) if asked.streams else Raw(200, body)

    async def _fail(self, fault, asked, request):
        asked.fault = fault
        if fault == "hang":
            await self._stop.wait()
        if fault == "torn":
            request.transport.write(b'HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n{"choices": [')
        if fault in ("hang", "torn", "drop"):
            request.transport.close()
            raise asyncio.CancelledError
        return {
            "429": error(429, "Rate limit reached.", {"Retry-After": "0.01"}, type="rate_limit_error"),
            "500": error(500, "The server had an error.", type="server_error"),
            "502": Raw(502, b"<html>Bad Gateway</html>", {"Content-Type": "text/html"}),
            "503": error(503, "Busy.", {"retry-after-ms": "10"}),
            "529": error(529, "Overloaded", type="overloaded_error"),
            "html": Raw(200, b"<html>One moment</html>", {"Content-Type": "text/html"}),
            "empty": Raw(200),
            "no_reply": Raw(200, {"id": "x", "choices": []}),
            "error_200": error(200, "The upstream provider failed.", code=502),
        }[fault]


@dataclass
class Fault:
    name: str  # one of ALL_FAULTS


def _text(content):
    if isinstance(content, list):
        return "\n".join(filter(None, (part.get("text") or _text(part.get("content")) for part in content)))
    return content or ""
