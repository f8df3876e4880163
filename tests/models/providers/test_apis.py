"""The wire APIs: streams, a program's own body, and the choice between chat and Responses."""

import asyncio
import json
import threading
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.core.messages import Message, Usage, Wire
from ipm.core.provider import FieldRefused, QuotaSpent, SetupFault, TransientFault
from ipm.models.apis import APIS
from ipm.models.providers.connection import EventReader
from tests.support.asking import CALCULATOR, CALL, ask, request, using
from tests.support.server import QUOTA, Events, Fault, Raw, Say, error
from tests.support.wording import BODIES, EVENTS

SUMS = [("calculator", {"expression": "2+2"}), ("calculator", {"expression": "3+3"})]
FULL = Say("Let me see… 😀", tool_calls=SUMS, reasoning="Add them.", tokens_in=90, tokens_out=9, cached=30)
MODELS = {"chat": "openai/mock", "responses": "openai/mock", "anthropic": "anthropic/mock", "gemini": "gemini/mock"}
SCHEMA = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "string"}, "strict": True}}

each_api = pytest.mark.parametrize("api", APIS)


def ask_in(api, server, asked=None, call=CALL, **config):
    params = {"api": api} if api == "responses" else {}
    return ask(MODELS[api], server.url, asked, call, params=params, **config)


def events_of(api, said=FULL):
    body, usage = BODIES[api](said, 90, 9)
    body |= {"usageMetadata": usage, "modelVersion": "mock"} if api == "gemini" else {"usage": usage, "model": "mock"}
    return body, list(EVENTS[api](body, {"stream_options": {"include_usage": True}}))


def own_body(api, **more):
    turns = {"input" if api == "responses" else "messages": [{"role": "user", "content": "Hi"}]}
    limit = "max_output_tokens" if api == "responses" else "max_tokens"
    return {"model": "theirs", limit: 5, "temperature": 1, "unheard_of": {"a": [1]}} | turns | more


@each_api
@given(st.text(), st.text(), st.sampled_from([[], SUMS]), st.sampled_from(["stop", "cut_off", "filtered"]))
def test_a_stream_adds_up_to_the_whole_body(api, text, reasoning, calls, finish):
    body, events = events_of(api, Say(text, finish, calls, reasoning))
    decoded = (json.loads(json.dumps(data)) for _, data in events if isinstance(data, dict))
    assert APIS[api].assemble(decoded) == (body, True)


@given(st.lists(st.integers(0, 60)), st.sampled_from([b"\n", b"\r\n"]))
def test_events_are_read_however_the_bytes_arrive(cuts, ending):
    stream = b': hello\n\nevent: a\ndata: {"x":\ndata:1}\n\nid: 4\ndata: [DONE]\n\n'.replace(b"\n", ending)
    seen = []
    reader = EventReader(lambda *event: seen.append(event), bytes)
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        reader.feed(stream[start:end])
    assert seen == [("a", b'{"x":\n1}'), (None, b"[DONE]")]


@each_api
def test_a_long_reply_is_streamed_and_reads_the_same(api, server):
    server.reply = lambda asked: FULL
    short, long = (ask_in(api, server, request(max_tokens=limit)) for limit in (8192, 64000))
    assert [bool(asked.streams) for asked in server.calls] == [False, True]
    assert short == long
    assert (long.text, long.reasoning, long.usage.input, long.usage.output) == (FULL.text, "Add them.", 90, 9)
    assert [(call.name, json.loads(call.arguments)) for call in long.tool_calls] == SUMS


def test_a_stream_may_outlast_the_time_limit_while_it_flows(server):
    async def skip_ahead(asked, number):
        await asyncio.sleep(0.02)

    def on_event(event):  # each event finds the clock 40 s later
        loop = asyncio.get_running_loop()
        before = loop.time
        loop.time = lambda: before() + 40 * (event.name == "content_block_stop") + 1

    server.reply, server.between = lambda asked: FULL, skip_ahead
    call = replace(CALL, on_event=on_event)
    assert ask_in("anthropic", server, request(max_tokens=64000), call, timeout=150).text == FULL.text


@each_api
def test_a_stream_that_stops_short_is_never_scored_and_may_have_been_billed(api, server):
    server.reply = lambda asked: Events(events_of(api)[1][:6])
    with pytest.raises(TransientFault, match="broke off") as caught:
        ask_in(api, server, request(max_tokens=64000))
    assert caught.value.usage == Usage()


def test_a_proxys_done_does_not_finish_a_cut_stream(server):
    server.reply = lambda asked: Events([*events_of("chat")[1][:6], (None, b"[DONE]")])
    with pytest.raises(TransientFault, match="broke off"):
        ask_in("chat", server, request(max_tokens=64000))


@pytest.mark.parametrize(
    ("sent", "usage"),
    [(Fault("torn"), Usage()), (error(504, "Timed out."), Usage()), (Fault("drop"), Usage()), (Fault("500"), None)],
)
def test_a_reply_that_was_lost_on_its_way_back_may_have_been_billed(server, sent, usage):
    server.reply = lambda asked: sent
    with pytest.raises(TransientFault) as caught:
        ask_in("chat", server)
    assert caught.value.usage == usage


def test_a_policy_that_fails_a_response_is_an_outcome(server):
    server.reply = lambda asked: Raw(200, {"status": "failed", "error": {"code": "bio_policy", "message": "No."}})
    assert ask_in("responses", server).finish == "filtered"


@each_api
def test_an_error_in_a_stream_means_what_it_would_as_a_status(api, server):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    server.reply = lambda asked: Events([*events_of(api)[1][:3], ("error", overloaded)])
    heard = []
    with pytest.raises(TransientFault, match="Overloaded") as caught:
        ask_in(api, server, call=replace(CALL, on_event=heard.append))
    assert caught.value.rate_limited
    assert len(heard) == 3


def test_a_server_that_will_not_stream_is_asked_plainly(server):
    refusal = error(400, "Your organization must be verified to stream this model.", param="stream")
    server.reply = lambda asked: refusal if "stream" in asked.json else "4"
    assert ask_in("chat", server, request(max_tokens=64000)).text == "4"


@each_api
def test_the_first_event_is_handed_over_before_the_next_is_sent(api, server):
    first, heard = threading.Event(), []

    async def hold(asked, number):
        assert number == 0 or await asyncio.to_thread(first.wait, 60)

    def on_event(event):
        heard.append(event)
        first.set()

    server.reply, server.between = lambda asked: FULL, hold
    asked = request(wire=Wire(api, own_body(api, stream=True)))
    reply = ask(MODELS[api], server.url, asked, replace(CALL, on_event=on_event))
    body, events = events_of(api)
    assert [event.name for event in heard] == [name for name, _ in events]
    assert (reply.wire, reply.text, reply.usage.output) == (body, FULL.text, 9)


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_programs_body_goes_as_it_is(api, server):
    server.reply = lambda asked: Say("4", extra={"novel": [1]})
    headers = {"anthropic-version": "2026-10-21", "Anthropic-Beta": "x", "authorization": "Bearer theirs"}
    asked = request("ignored", wire=Wire(api, own_body(api), headers, "beta=true"))
    reply = ask(MODELS[api], server.url, asked, params={"top_p": 0.5})
    (sent,) = server.calls
    assert (sent.wire, sent.query, sent.json) == (api, "beta=true", own_body(api, model="mock", top_p=0.5))
    assert (sent.headers["anthropic-version"], sent.headers["anthropic-beta"]) == ("2026-10-21", "x")
    assert "theirs" not in repr(sent.headers)
    assert (reply.text, reply.wire["novel"], reply.status) == ("4", [1], 200)


@pytest.mark.parametrize(
    ("response", "finish"),
    [
        (error(400, "tools[0].name is not valid", param="tools"), "refused"),
        (error(400, "Too many.", code="context_length_exceeded"), "over_context"),
    ],
)
def test_a_programs_mistake_comes_back_as_the_server_put_it(server, response, finish):
    server.reply = lambda asked: response
    reply = ask("openai/mock", server.url, request(wire=Wire("chat", own_body("chat"))))
    assert (reply.status, reply.wire, reply.finish, len(server.calls)) == (400, response.body, finish, 1)


@pytest.mark.parametrize(
    ("response", "kind"), [(QUOTA, QuotaSpent), (error(401, "No."), SetupFault), (error(429, "Wait."), TransientFault)]
)
def test_the_accounts_faults_are_not_the_programs(server, response, kind):
    server.reply = lambda asked: response
    with pytest.raises(kind):
        ask("openai/mock", server.url, request(wire=Wire("chat", own_body("chat"))))


@pytest.mark.parametrize(
    ("model", "served", "passed"),
    [
        ("openai/mock", APIS, ["chat", "responses"]),
        ("openai/mock", ["chat"], ["chat"]),
        ("anthropic/mock", APIS, ["anthropic"]),
        ("scripted", APIS, []),
    ],
)
def test_a_provider_says_what_it_passes_and_translates_the_rest(server, model, served, passed):
    async def work(provider):
        reply = await provider.complete(request(wire=Wire("responses", own_body("responses"))), CALL)
        speaks = getattr(provider, "speaks", None)
        return [api for api in APIS if speaks and await speaks(api)], reply.wire is not None

    server.apis = served
    assert using(model, None if model == "scripted" else server.url, work) == (passed, "responses" in passed)


def test_unused_fields_stay_out_of_the_stored_bytes():
    assert msgspec.json.decode(msgspec.json.encode(request())).keys() == {"messages", "max_tokens", "temperature"}


def test_stop_words_and_formats_are_written_or_refused_by_name():
    both = request(stop=("END",), response_format=SCHEMA)
    assert APIS["chat"].write_request(both, "m").items() >= {"stop": ["END"], "response_format": SCHEMA}.items()
    written = APIS["anthropic"].with_params(
        APIS["anthropic"].write_request(both, "m"), {"output_config": {"effort": "low"}}
    )
    assert written["stop_sequences"] == ["END"]
    assert written["output_config"] == {
        "format": {"type": "json_schema", "schema": {"type": "string"}},
        "effort": "low",
    }
    flat = {"type": "json_schema", **SCHEMA["json_schema"]}
    assert APIS["responses"].write_request(request(response_format=SCHEMA), "m")["text"] == {"format": flat}
    with pytest.raises(FieldRefused, match="`stop`"):
        APIS["responses"].write_request(both, "m")
    with pytest.raises(FieldRefused, match="`response_format`"):
        APIS["anthropic"].write_request(request(response_format={"type": "json_object"}), "m")


def test_tools_go_to_responses_where_chat_refuses_them_and_the_reasoning_comes_back(server):
    refusal = "Function tools with reasoning_effort are not supported for mock in /v1/chat/completions. "
    refusal += "Please use /v1/responses instead."

    def reply(asked):
        if asked.wire == "chat" and asked.tools:
            return error(400, refusal, param="reasoning_effort")
        return FULL if asked.tools and not asked.tool_results else "4"

    async def work(provider):
        first = await provider.complete(request(tools=(CALCULATOR,)), CALL)
        turn = Message("assistant", first.text, first.tool_calls, opaque=first.opaque)
        results = [Message("tool", "4", tool_call_id=call.id) for call in first.tool_calls]
        await provider.complete(request([Message("user", "Add."), turn, *results], tools=(CALCULATOR,)), CALL)
        await provider.complete(request(), CALL)

    server.reply = reply
    using("openai/mock", server.url, work, params={"reasoning_effort": "low"})
    assert [asked.wire for asked in server.calls] == ["chat", "responses", "responses", "chat"]
    sent = server.calls[2].json
    assert (sent["store"], sent["reasoning"], sent["tools"][0]["name"]) == (False, {"effort": "low"}, "calculator")
    assert sent["input"][1:5] == events_of("responses")[0]["output"]
    assert [item["call_id"] for item in sent["input"][5:]] == ["call_0", "call_1"]


def test_a_model_that_has_only_responses_is_asked_there(server):
    refusal = error(404, "This model is only supported in v1/responses and not in v1/chat/completions.", param="model")
    server.reply = lambda asked: refusal if asked.wire == "chat" else "4"
    assert ask("openai/mock", server.url, request(seed=1)).text == "4"
    assert server.calls[1].json.keys() == {"model", "input", "max_output_tokens", "temperature", "store"}


@pytest.mark.slow
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_the_real_sdks_read_the_stand_ins_streams_as_ipm_does(api, server):
    import anthropic
    import openai
    from anthropic.types import Message as AnthropicMessage
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    server.reply = lambda asked: FULL
    turns = [{"role": "user", "content": "Hi"}]
    client = openai.OpenAI(api_key="x", base_url=server.url)
    if api == "anthropic":
        client = anthropic.Anthropic(api_key="x", base_url=server.root)
        with client.messages.stream(model="mock", messages=turns, max_tokens=9) as stream:
            whole = stream.get_final_message()
    elif api == "chat":
        with client.chat.completions.stream(model="mock", messages=turns, stream_options={"include_usage": True}) as s:
            whole = s.get_final_completion()
    else:
        with client.responses.stream(model="mock", input=turns) as stream:
            whole = stream.get_final_response()
    {"chat": ChatCompletion, "responses": Response, "anthropic": AnthropicMessage}[api].model_validate(
        events_of(api)[0]
    )
    theirs, ours = APIS[api].read_reply(whole.to_dict(warnings=False)), ask_in(api, server, request(max_tokens=64000))
    assert msgspec.structs.replace(theirs, opaque=()) == msgspec.structs.replace(ours, opaque=())
