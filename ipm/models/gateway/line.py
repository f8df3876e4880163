"""One trial's line to the model: each request that bears its token becomes one of its calls."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field

import msgspec

from ipm.core.messages import OPEN_ENDED_TOKENS, ApiName, Message, Reply, Request, Wire
from ipm.core.provider import EMBED, ROUTE, StreamEvent
from ipm.core.rung import Configuration
from ipm.models.apis import APIS, embeddings
from ipm.models.apis.reading import Malformed, objects
from ipm.models.gateway.parts import without_parts
from ipm.models.gateway.signed import SignedThinking
from ipm.models.gateway.varying import MODEL, fields_for, is_request_field, with_fields
from ipm.models.wire import Json, as_count, as_text
from ipm.tasks.statement import text_of
from ipm.text import plural

Listener = Callable[[StreamEvent], None]
Send = Callable[["Asked", int, Listener | None], Awaitable[Reply]]  # with the call's step

_NOT_KEYED = ("model", "stream", "stream_options")  # the run chooses the model, and a stream says nothing else


@dataclass(frozen=True)
class Asked:
    request: Request
    role: str
    model: str | None  # the name that it gives, unless --route sends that elsewhere


@dataclass
class Line:
    send: Send
    restart_trial: Callable[[], None]  # the trial was shown part of a reply that is not the one on record
    unserved: Callable[[str], None]  # the trial made a request that the gateway has no answer to
    models: tuple[str, ...]  # the run's own, then the names that are routed elsewhere
    max_tokens: int | None  # for a request that sets no limit
    withheld: Collection[str] = ()  # parts that are off
    levels: Configuration = field(default_factory=dict)
    jobs: dict[str, Json] = field(default_factory=dict)  # replies to requests for the background, by id
    _unheard: list[tuple[Asked, asyncio.Future[Reply], float]] = field(default_factory=list)
    _signed: SignedThinking = field(default_factory=SignedThinking)

    def read(self, api: ApiName, body: Json, headers: dict[str, str], query: str, path: str = "") -> Asked:
        """Raises Malformed."""
        named = as_text(body.get("model"))
        body = {name: value for name, value in body.items() if name not in _NOT_KEYED}
        if path == embeddings.PATH:
            return self._read_embedding(named, body)
        try:
            objects(body, "tools")
            if any(map(is_request_field, self.levels)):
                prompts = (
                    text_of(each.content) for each in APIS[api].read_request(body).messages if each.role == "system"
                )
                fields = fields_for(self.levels, "\n".join(prompts))
                named = str(fields.pop(MODEL)) if MODEL in fields else named
                body = with_fields(api, body, fields)
            role, model = (f"{ROUTE}{named}", None) if named in self.models[1:] else ("answer", named)
            body = without_parts(api, body, self.withheld)
            reading = APIS[api].read_request(body)
            reading.untranslated += [f"POST /v1{path}"] if path else []
            limit = reading.max_tokens or self.max_tokens
            request = Request(
                messages=self._signed.put_back(reading.messages, reading.tools),
                max_tokens=(limit or OPEN_ENDED_TOKENS) * (as_count(body.get("n")) or 1),
                open_ended=not limit,
                temperature=body.get("temperature"),
                seed=body.get("seed"),
                tools=tuple(reading.tools),
                stop=reading.stop,
                response_format=reading.response_format,
                wire=Wire(api, body, headers, query, tuple(dict.fromkeys(reading.untranslated)), path),
                tool_choice=reading.tool_choice,
            )
            return Asked(msgspec.json.decode(msgspec.json.encode(request), type=Request), role, model)
        except KeyError as error:
            raise Malformed(f"`{error.args[0]}` is missing") from None
        except (TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
            raise Malformed(f"a field has the wrong type ({error})") from None

    def _read_embedding(self, named: str | None, body: Json) -> Asked:
        """No part or level applies to it, and it goes to the model that it names."""
        if not (named and body.get("input") and isinstance(body["input"], str | list)):
            raise Malformed("embeddings need a `model`, and an `input` of one or more texts")
        texts = embeddings.texts_in(body)
        wire = Wire("chat", body | {"input": texts}, untranslated=(f"POST /v1{embeddings.PATH}",), path=embeddings.PATH)
        shown = Message("user", f"({plural(len(texts), 'text')} to embed)")  # a report has no room for a corpus
        return Asked(Request((shown,), 1, 0.0, wire=wire), (ROUTE if named in self.models[1:] else EMBED) + named, None)

    def call(self, asked: Asked, listener: Listener | None) -> asyncio.Future[Reply]:
        """Start a call, or join the same one that an SDK gave up waiting for, since that is already being paid for."""
        for place, (earlier, call, _) in enumerate(self._unheard):
            if earlier == asked:
                del self._unheard[place]
                return call
        call = asyncio.ensure_future(self._call(asked, listener))
        call.add_done_callback(lambda done: done.cancelled() or done.exception())  # the trial is told of any fault
        return call

    def hung_up(self, asked: Asked, call: asyncio.Future[Reply], waited: float) -> None:
        self._unheard.append((asked, call, waited))

    @property
    def given_up(self) -> list[tuple[Request, float]]:
        return [(asked.request, waited) for asked, _, waited in self._unheard]

    async def _call(self, asked: Asked, listener: Listener | None) -> Reply:
        # Not the order of arrival, which would give calls made side by side other keys at a resume.
        step = sum(message.role == "assistant" for message in asked.request.messages)
        reply = await self.send(asked, step, listener)
        self._signed.keep(asked.request, reply)
        return reply
