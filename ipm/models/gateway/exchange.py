"""One request to a model API, and its answer."""

import asyncio
import hashlib
import time
from functools import cached_property

import msgspec
from aiohttp import web

from ipm.core.caps import CapReached
from ipm.core.messages import ApiName, Reply
from ipm.models.apis import APIS, embeddings
from ipm.models.gateway.errors import error_body, json_response
from ipm.models.gateway.line import Asked, Line
from ipm.models.gateway.relay import Relay
from ipm.models.wire import Json, as_object

Failed = tuple[int, Json]


class Exchange:
    def __init__(self, line: Line, api: ApiName, body: Json, asked: Asked) -> None:
        self._line, self._api, self._body, self._asked = line, api, body, asked
        self._path = asked.request.wire.path if asked.request.wire else ""
        self._arrived = time.monotonic()

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if self._body.get("stream") and not self._path:
            return await self._stream(request)
        call = self._line.call(self._asked, None)
        try:
            await asyncio.wait([call])
        except asyncio.CancelledError:
            self._line.hung_up(self._asked, call, time.monotonic() - self._arrived)
            raise
        if failed := _failure(call):
            return json_response(failed[1], failed[0])
        return json_response(self._whole(call.result()))

    async def _stream(self, request: web.BaseRequest) -> web.StreamResponse:
        waiting: list[bytes] = []
        news = asyncio.Event()

        def emit(event: bytes) -> None:
            waiting.append(event)
            news.set()

        wants_usage = bool(as_object(self._body.get("stream_options")).get("include_usage"))
        relay = Relay(self._api, self._write, wants_usage, emit)
        call = self._line.call(self._asked, relay.hear)
        call.add_done_callback(lambda _: news.set())
        response = web.StreamResponse(headers={"content-type": "text/event-stream", "cache-control": "no-cache"})
        try:
            while not call.done():
                await news.wait()
                news.clear()
                if waiting and not call.done():
                    await response.prepare(request)
                    ready, waiting[:] = b"".join(waiting), []
                    await response.write(ready)
        except (asyncio.CancelledError, ConnectionError):
            # Queueing and retries come before the first event. A client that leaves later has had what it wanted.
            self._line.hung_up(self._asked, call, 0 if response.prepared else time.monotonic() - self._arrived)
            raise
        if (failed := _failure(call)) and not response.prepared:
            return json_response(failed[1], failed[0])
        if failed:
            relay.fail(failed[1])
        else:
            relay.finish(call.result())
            if self._body.get("background"):
                self._whole(call.result())
        if relay.spoilt:
            self._line.restart_trial()
            relay.fail(error_body(400, "the model's stream broke off, so this trial will start again"))
        await response.prepare(request)
        await response.write_eof(b"".join(waiting))
        return response

    def _whole(self, reply: Reply) -> Json:
        body = reply.wire or self._write(reply)
        if self._path == embeddings.PATH:
            return embeddings.as_asked(body, self._body)
        if self._body.get("background"):  # the job has ended already, but the program will ask after it
            self._line.jobs[str(body.get("id"))] = body
        return body

    def _write(self, reply: Reply) -> Json:
        return APIS[self._api].write_reply(reply, self._body, self._serial)

    @cached_property
    def _serial(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self._asked.request.messages)).hexdigest()[:24]


def _failure(call: asyncio.Future[Reply]) -> Failed | None:
    error = CapReached() if call.cancelled() else call.exception()
    if isinstance(error, CapReached):
        return 400, error_body(400, "this trial has used all its calls, or has ended", "cap_reached")
    if error:
        return 400, error_body(400, f"the call was not made: {str(error) or 'the run is stopping'}", "call_not_made")
    reply = call.result()
    if reply.status != 200:
        return reply.status, reply.wire or {}
    if reply.finish == "over_context" and reply.wire is None:
        return 400, error_body(400, "the prompt is too long for the model's context", "context_length_exceeded")
    return None
