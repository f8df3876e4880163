"""What the providers that call a server have in common.

It adapts when a server refuses the form of a request. It moves from the chat API to Responses, switches to
`max_completion_tokens`, and drops a seed, a stream or a cache mark that ipm added. It lowers the token limit if the
prompt fits the context but the two together do not. A request for over 8,192 tokens is streamed; the time-out then
limits each silence, and the whole reply gets that time once for every 8,192 tokens.
"""

from abc import ABC, abstractmethod

import msgspec
from msgspec.structs import replace

from ipm.core.messages import ApiName, Reply, Request, Usage, Wire
from ipm.core.provider import Call, ProviderConfig, SetupFault, Traits, TransientFault
from ipm.models.apis import APIS, embeddings, streamed
from ipm.models.providers import caching, ollama
from ipm.models.providers.carrying import carried
from ipm.models.providers.connection import Connection
from ipm.models.providers.direct import DirectConnection
from ipm.models.providers.discovery import Server, ask_ollama, discover, locate
from ipm.models.providers.endpoints import find_endpoint
from ipm.models.providers.failures import (
    UNREAD,
    Failure,
    error_in,
    fault,
    is_about_the_request,
    key_refused,
    longest_reply,
    outcome,
    room_for_reply,
)
from ipm.models.providers.headers import sent_on
from ipm.models.providers.params import check_params
from ipm.models.providers.streams import Stream
from ipm.models.wire import Json, as_count, as_object, as_objects, as_text, decode, excerpt

_LOOK_SECONDS = 8.0
LONG_REPLY_TOKENS = 8192  # a longer reply is streamed, and gets --timeout once for each 8,192 tokens
_DEMANDS_A_LIMIT = "anthropic"
_SILENT_TOKENS = 8  # a model that says nothing uses no more


class ServedProvider(ABC):
    api: ApiName  # the one that it is asked in

    def __init__(self, config: ProviderConfig) -> None:
        check_params(config.params)
        self.config = config
        self.params = dict(config.params)
        self.endpoint = find_endpoint(config.provider, config.base_url, config.api_key_env, config.usual_key)
        self.refused: set[str] = set()  # fields of ipm's own adding that this server does not take
        self.server = Server(software="ollama" if config.provider == "ollama" else None)
        self.apis = {self.api}  # those that it is known to speak
        self._vectors = embeddings.Vectors()
        self.connection = self.connect()

    @property
    def url(self) -> str:
        """What an API's paths are added to."""
        return self.endpoint.url

    @abstractmethod
    def account_headers(self) -> dict[str, str]:
        """For a server that no vendor's client signs in to."""

    def connect(self) -> Connection:
        return DirectConnection(self.endpoint, self.config.connections, self.account_headers())

    def addressed(self, api: ApiName, body: Json, headers: dict[str, str]) -> tuple[str, Json]:
        """The path and the body to post. It may move a header into the body."""
        return APIS[api].PATH, body

    async def speaks(self, api: ApiName) -> bool:
        return api in self.apis

    def passed_on(self, request: Request) -> Wire | None:
        """A program's own request, if the server is known to speak its API, so that it goes as it was written."""
        return request.wire if request.wire and request.wire.api in self.apis else None

    @property
    def caches(self) -> bool:
        """Whether the server bills less for a prompt's start that it has read before."""
        return self.endpoint.cloud

    def shared_start(self, request: Request, call: Call) -> bytes | None:
        return caching.shared_start(request, call) if self.caches else None

    def api_for(self, request: Request) -> ApiName:
        return self.api

    def limit_field(self, api: ApiName) -> str:
        return APIS[api].LIMITS[0]

    def adapted(self, api: ApiName, body: Json, request: Request, call: Call) -> Json:
        """The API's plain body, as this server is known to want it."""
        return body

    def learn(self, body: Json, failure: Failure, request: Request) -> bool:
        """Learn from a refusal. Returns whether the request can now be reworded so that this server takes it."""
        if "stream" in body and (failure.blames("stream") or failure.blames("stream_options")):
            self.refused.add("stream")
            return True
        return False

    async def uncarried(self, request: Request) -> list[str]:
        """What a program's request holds that cannot be said in this server's API."""
        if not request.wire or await self.speaks(request.wire.api):
            return []
        name = self.api_for(request)
        ignored = ["top_k"] if self.server.software == "ollama" and name != "anthropic" else []
        return carried(request.wire, set(APIS[name].TAKES).difference(ignored))[1]

    def write(self, request: Request, call: Call) -> tuple[ApiName, Json]:
        """The API and the body that the request goes as, not streamed. Raises FieldRefused."""
        if wire := self.passed_on(request):
            return wire.api, self._passed_body(request, wire)
        name = self.api_for(request)
        settings = (carried(request.wire, APIS[name].TAKES)[0] if request.wire else {}) | self.params
        body = APIS[name].with_params(APIS[name].write_request(request, self.config.name, self.config.images), settings)
        body = self.adapted(name, body, request, call)
        return name, _without_limit(name, body) if request.open_ended and name != _DEMANDS_A_LIMIT else body

    def read(self, body: Json, request: Request) -> Reply:
        """What a 200's body means. Raises as `complete` does."""
        wire = self.passed_on(request)
        result = self._result(wire.api if wire else self.api_for(request), body, request)
        return result if isinstance(result, Reply) else self.settle(result, request)

    def settle(self, failure: Failure, request: Request) -> Reply:
        """What an error means: the outcome of this one call, or else it raises as `complete` does."""
        if reply := outcome(failure):
            return reply
        raise self.fault(failure, request)

    def fault(self, failure: Failure, request: Request | None = None) -> Exception:
        return fault(failure, request or Request((), 0, None), self.endpoint, self.config, self.server.offered)

    async def describe(self) -> Traits:
        self.server = await discover(self._get, self.endpoint, self.config.name)
        local, pid = locate(self.endpoint, self.config.name)
        return Traits(
            context_tokens=self.server.context_tokens,
            local=local,
            pid=pid,
            keeps_token_limit=self.endpoint.cloud or self.server.software is not None,
            native_tools=True if self.endpoint.cloud and self.config.provider == "anthropic" else None,
        )

    async def complete(self, request: Request, call: Call) -> Reply:
        if request.wire and await self.speaks(request.wire.api):
            reply = await self._pass_on(request, request.wire, call)
        else:
            reply = await self._ask(request, call)
        if reply.fingerprint == "fp_ollama":
            self.server.software = "ollama"
        if self.server.software == "ollama" and call.role == "preflight":  # so a run that has begun can still resume
            ollama.refuse_ignored(self.params, self.api)
        is_a_turn = request.messages and not (request.wire and request.wire.path)
        if self.server.software == "ollama" and is_a_turn and await self._was_cut(request, reply):
            return Reply(
                "", "over_context", reply.usage, model=reply.model, fingerprint=reply.fingerprint, wire=reply.wire
            )
        return reply

    async def close(self) -> None:
        await self.connection.close()

    async def _ask(self, request: Request, call: Call) -> Reply:
        limit: int | None = request.max_tokens
        for _ in range(6):  # a refused request costs nothing
            name, body = self.write(request, call)
            if limit != request.max_tokens:
                body = _without_limit(name, body) | ({self.limit_field(name): limit} if limit else {})
            is_long = any(body.get(field, 0) > LONG_REPLY_TOKENS for field in APIS[name].LIMITS)
            if (call.on_event or is_long) and "stream" not in self.refused:
                body = streamed(name, body)
            result, _ = await self._post(name, body, request, call, sent_on(None))
            if isinstance(result, Reply):
                return result
            if result.status not in (400, 404, 422):
                break
            if not self.learn(body, result, request):
                room = room_for_reply(result) or (longest_reply(result) if request.open_ended else None)
                if room is None or not 0 < room < (limit or 0):
                    break
                # The prompt fits, so the reply gets what is left, as it does on servers that don't add the two up.
                # Where vLLM stopped counting, it works out the room itself if it is given no limit.
                limit = None if "at least" in result.message else room
        assert isinstance(result, Failure)
        return self.settle(result, request)

    def _passed_body(self, request: Request, wire: Wire) -> Json:
        api = APIS[wire.api]
        if wire.path:  # it takes neither a limit nor the parameters of a turn
            return wire.body | {"model": self.config.name}
        body = api.with_params(wire.body, self.params) | {"model": self.config.name}
        body.pop("background", None)  # such a job would run on, and be billed, out of ipm's sight
        if not any(body.get(field) for field in api.LIMITS):  # then any limit is --max-tokens, or a budget's
            body[self.limit_field(wire.api)] = request.max_tokens // (as_count(body.get("n")) or 1)
            return _without_limit(wire.api, body) if request.open_ended and wire.api != _DEMANDS_A_LIMIT else body
        return body

    async def _pass_on(self, request: Request, wire: Wire, call: Call) -> Reply:
        api, body = APIS[wire.api], self._passed_body(request, wire)
        if call.on_event or body.get("stream") or wire.body.get("background"):  # a job may outlast --timeout
            body = streamed(wire.api, body)
        result, whole = await self._post(wire.api, body, request, call, sent_on(wire), wire.query)
        if isinstance(result, Reply):
            return replace(result, wire=result.wire or whole)
        if wire.path and result.status in (404, 405, 501):  # the program's own server may well have it
            raise SetupFault(
                f"{self.endpoint.url} has no {wire.path} for {self.config.name} ({excerpt(result.message)}); "
                "use a server that has, or name another model with --route"
            )
        added = (field for field in api.LIMITS if field in body and not wire.body.get(field))
        if any(map(result.blames, added)):  # the program never sent that field, so the error is not its to handle
            raise self.fault(result, request)
        if is_about_the_request(result) and not outcome(result):
            reply = Reply("", "refused", result.usage or UNREAD, refusal=excerpt(result.message) or "rejected")
        else:
            reply = self.settle(result, request)
        error = as_object(decode(result.content)) or {"error": {"message": excerpt(result.message)}}
        return replace(reply, wire=error, status=result.status)

    async def _post(
        self, name: ApiName, body: Json, request: Request, call: Call, headers: dict[str, str], query: str = ""
    ) -> tuple[Reply | Failure, Json]:
        api, seconds = APIS[name], self.config.timeout
        stream = Stream(name, call.on_event) if body.get("stream") else None
        limit = max(request.max_tokens, *(as_count(body.get(field)) or 0 for field in api.LIMITS)) if stream else 0
        path, body = self.addressed(name, body, headers)
        url = self.url + ((request.wire and request.wire.path) or path) + (f"?{query}" if query else "")
        whole_seconds = seconds * (1 + limit / LONG_REPLY_TOKENS)
        opening = self.connection.open(url, headers, body)
        received = await self.connection.receive(opening, seconds, stream.add if stream else None, whole_seconds)
        if isinstance(received, Failure):
            return received, {}
        if received is not None:
            whole = as_object(decode(received))
            return self._result(name, whole, request, received), whole
        assert stream
        whole, ended = stream.whole(self.connection.redact)
        if stream.error or not ended:  # the prompt was read, and an unknown part of the reply written
            counted = api.usage(whole) if ended else Usage()
            if stream.error:
                return error_in(stream.error, counted if stream.began else None), whole
            message = f"{self.endpoint.url} broke off its stream; if it lasts, check the server"
            raise TransientFault(message, usage=counted)
        return self._result(name, whole, request), whole

    def _result(self, name: ApiName, body: Json, request: Request, content: bytes | None = None) -> Reply | Failure:
        wire = request.wire
        if wire and wire.path == embeddings.PATH and (reply := self._vectors.read(body, wire.body)):
            return reply
        if wire and wire.path and body.get("output"):  # a compacted conversation
            return Reply("", usage=APIS[name].usage(body), service_tier=as_text(body.get("service_tier")))
        if reply := APIS[name].read_reply(body):
            reply = reply if reply.text.strip() else _named_silence(reply, request)
            is_cut_at_once = (
                reply.finish == "cut_off" and reply.usage.output == 0 and not (reply.text or reply.reasoning)
            )
            # A model that chooses silence still uses a token.
            if (reply.finish == "empty" and not reply.usage.output) or is_cut_at_once:
                raise TransientFault(f"{self.endpoint.url} sent an empty reply with no output token", usage=reply.usage)
            return reply
        counted = APIS[name].usage(body)
        usage = counted if counted.input else None
        if body.get("error"):  # gateways send the 200 first, and learn of the error later
            return error_in(body, usage)
        choice = next(iter(as_objects(body.get("choices"))), {})
        if choice.get("error"):
            return error_in(choice, usage)
        if ending := choice.get("finish_reason") or body.get("status"):
            message = f"{self.endpoint.url} answered 200 with no reply (it ended with {excerpt(str(ending), 80)})"
            raise TransientFault(message, usage=usage)
        content = msgspec.json.encode(body) if content is None else content
        shown = excerpt(content[:1000].decode(errors="replace"), 80) or "an empty body"
        message = f"{self.endpoint.url} answered 200 with no reply ({shown}); if it lasts, check --base-url"
        raise TransientFault(message, usage=usage)

    async def look(self, url: str, body: Json | None = None) -> Json | Failure:
        """A request that is free, and that any server answers at once."""
        opening = self.connection.open(url, {}, body)
        received = await self.connection.receive(opening, _LOOK_SECONDS, if_slow="check the server and --base-url")
        return received if isinstance(received, Failure) else as_object(decode(received or b""))

    async def _get(self, url: str) -> Json:
        if not isinstance(found := await self.look(url), Failure):
            return found
        # A key may lack the right to list models, and a gateway may guard the routes that it doesn't have.
        if found.status == 401 and url.endswith("/models") and b"scope" not in found.content:
            raise key_refused(self.endpoint)
        return {}

    async def _was_cut(self, request: Request, reply: Reply) -> bool:
        counted = reply.usage.input
        if not counted:
            return False
        if self.server.context_tokens is None:
            try:
                await ask_ollama(self._get, self.endpoint, self.config.name, self.server)
            except TransientFault:
                self.server.context_tokens = None
        window = self.server.context_tokens
        if window and reply.finish != "cut_off" and counted + (reply.usage.output or 0) > window:
            return True  # the window filled during the reply, and Ollama dropped the prompt's start to go on
        verdict = ollama.judge(request, counted, window)
        if verdict != "unsure":
            return verdict == "cut"
        longer = await self._ask(ollama.lengthened(request), Call(None, "probe"))
        return longer.usage.input == counted


def _without_limit(api: ApiName, body: Json) -> Json:
    return {name: value for name, value in body.items() if name not in APIS[api].LIMITS}


def _named_silence(reply: Reply, request: Request) -> Reply:
    """A reply that ended well and says nothing is more often the server's doing than the model's."""
    if reply.finish != "stop" or reply.tool_calls:
        return reply
    if reply.reasoning and reply.reasoning.strip():
        return replace(reply, finish="only_reasoning")
    if request.tools and (reply.usage.output or 0) - (reply.usage.reasoning or 0) > _SILENT_TOKENS:
        return replace(reply, finish="bad_tool_call", refusal="swallowed_tool_call")
    return replace(reply, finish="empty")
