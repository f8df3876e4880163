"""The gateway as the real SDKs meet it, through `context.openai()` and `context.anthropic()`."""

import asyncio
import threading

import pytest

import ipm
from tests.models.gateway.programs import sdks
from tests.support.ladders import calls_of, trials_of
from tests.support.server import Events, Say, error
from tests.support.wording import chat, chat_events

HELLO = [{"role": "user", "content": "Hello"}]
UPSTREAMS = {
    "chat": ("openai/mock", {}),
    "responses": ("openai/mock", {"api": "responses"}),
    "anthropic": ("anthropic/mock", {}),
    "gemini": ("gemini/mock", {}),
}


def only_trial(bench):
    [trial] = trials_of(bench.out).values()
    return trial


def client_for(api, context):
    return context.anthropic() if api == "anthropic" else context.openai()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("api", "upstream"),
    [
        *((api, api) for api in ("chat", "responses", "anthropic")),
        ("chat", "anthropic"),
        ("responses", "chat"),
        ("anthropic", "responses"),
        ("chat", "responses"),
        ("anthropic", "gemini"),
    ],
)
def test_each_api_reaches_each_server_with_a_tool_and_replays_alike(bench, api, upstream, stream):
    bench.server.apis, (model, params) = (upstream,), UPSTREAMS[upstream]

    @ipm.agent(parts=["later"])
    def solve(task, context):
        if context.parts:
            assert first_is_done.wait(60)
        answer = getattr(sdks, api)(client_for(api, context), task.prompt, stream)
        first_is_done.set()
        return answer

    first_is_done = threading.Event()
    summary = bench.solve(solve, model=model, params=params, ladder="base,later")
    assert [rung["quality"]["mean"] for rung in summary["rungs"].values()] == [1, 1]
    assert (summary["calls"]["sent"], summary["calls"]["charged"]) == (2, 4)
    assert [asked.texts[0] for asked in bench.server.calls if asked.tools] == [sdks.SYSTEM] * 2
    bench.assert_counts_match(summary)


def test_other_fields_pass_both_ways_and_a_limit_is_added(bench):
    bench.server.reply = lambda asked: Say("1", extra={"novel": [2]})

    async def solve(task, context):
        asked = {"messages": HELLO, "temperature": 0.7, "extra_body": {"odd": {"a": 1}}}
        return str((await context.openai().chat.completions.create(model="theirs", **asked)).novel)

    summary = bench.solve(solve, max_tokens=50)
    sent = {"model": "mock", "messages": HELLO, "temperature": 0.7, "odd": {"a": 1}, "max_tokens": 100}
    assert (bench.server.calls[-1].json, only_trial(bench).submissions[0].text) == (sent, "[2]")
    assert "not 0 on base: calls asked for 0.7" in str(summary["warnings"])


def test_a_picture_and_a_choice_of_tool_are_translated(bench):
    picture = {"type": "image_url", "image_url": {"url": "data:image/jpeg;base64,AAAA"}}
    tool = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}

    def solve(task, context):
        messages = [{"role": "user", "content": [picture]}]
        context.openai().chat.completions.create(model="m", messages=messages, tools=[tool], tool_choice=tool)
        return "1"

    bench.solve(solve, model="anthropic/mock")
    sent = bench.server.calls[-1].json
    assert sent["messages"][0]["content"][0]["source"] == {"type": "base64", "media_type": "image/jpeg", "data": "AAAA"}
    assert sent["tool_choice"] == {"type": "tool", "name": "f"}


def test_what_cannot_be_translated_is_refused_by_name_and_not_scored(bench):
    def solve(task, context):
        return context.openai().chat.completions.create(model="m", messages=HELLO, logit_bias={"1": 2}, n=1).id

    with pytest.raises(ipm.InputError, match="no translation: logit_bias;"):
        bench.solve(solve, model="anthropic/mock")
    assert not trials_of(bench.out)


def test_a_route_sends_one_name_to_another_model_at_its_own_price(bench):
    def solve(task, context):
        return str([context.openai().chat.completions.create(model=name, messages=HELLO).model for name in "ab"])

    bench.solve(solve, route=["b=openai/other"], route_price=["b=7,7"], price="1,1")
    assert only_trial(bench).submissions[0].text == "['mock', 'other']"
    first, second = calls_of(bench.out)
    assert second.list_usd == pytest.approx(7 * first.list_usd)
    assert bench.ipm("verify", "run", "--suite", "suite", "--json").json["checks"]["accounting"]["status"] == "passed"


def test_a_bad_request_gets_the_error_that_its_sdk_expects(bench):
    bench.server.reply = lambda asked: error(400, "Bad `odd`.", param="odd") if "odd" in asked.json else "ready"
    raised = []

    def solve(task, context):
        openai, anthropic = context.openai(), context.anthropic()
        create = openai.chat.completions.create
        for ask in (
            lambda: create(model="m", messages="Hello"),
            lambda: create(model="m", messages=HELLO, temperature="hot"),
            lambda: create(model="m", messages=HELLO, tools=[{"function": {}}]),
            lambda: openai.post("/responses", cast_to=object, body=[1]),
            lambda: anthropic.messages.create(model="m", messages=[{"content": "x"}], max_tokens=5),
            lambda: create(model="m", messages=HELLO, extra_body={"odd": 1}, stream=True),
            lambda: openai.with_options(api_key="sk-other").models.list(),
            lambda: anthropic.with_options(api_key="sk-other").models.list(),
        ):
            with pytest.raises(Exception, match=r"ipm: |Bad `odd`") as caught:
                ask()
            raised.append(caught.value.status_code)
        counted = anthropic.messages.count_tokens(model="m", messages=HELLO).input_tokens
        return f"{openai.models.list().data[0].id} {counted > 0}"

    bench.solve(solve)
    assert raised == [400] * 6 + [401, 401]
    assert (only_trial(bench).submissions[0].text, only_trial(bench).cost.calls) == ("openai/mock True", 1)


def test_a_token_ends_with_its_trial(bench):
    clients = []

    def solve(task, context):
        clients.append(context.openai())
        if len(clients) == 1:
            return "1"
        with pytest.raises(Exception, match="not that of a running trial"):
            clients[1].with_options(api_key=clients[0].api_key).chat.completions.create(model="m", messages=HELLO)
        return "refused"

    bench.solve(solve, tasks=2, isolate=True)
    assert [trial.submissions[0].text for trial in trials_of(bench.out).values()] == ["1", "refused"]


def test_an_sdks_error_at_the_cap_is_a_cap_and_not_a_crash(bench):
    @ipm.agent(max_calls=2)
    async def solve(task, context):
        while True:
            context.keep((await context.openai().responses.create(model="m", input="Again")).output_text)

    bench.solve(solve)
    assert (only_trial(bench).outcome, only_trial(bench).cost.calls) == ("at_cap", 2)


@pytest.mark.parametrize("model", ["openai/mock", "anthropic/mock"])
def test_the_first_token_is_passed_on_before_the_last_is_written(bench, model):
    heard = threading.Event()

    async def hold(asked, number):
        assert number < 5 or await asyncio.to_thread(heard.wait, 60)

    def solve(task, context):
        pieces = []
        for chunk in context.openai().chat.completions.create(model="m", messages=HELLO, stream=True):
            if piece := chunk.choices[0].delta.content:
                pieces.append(piece)
                heard.set()
        return f"{len(pieces) > 5} {''.join(pieces)}"

    bench.server.reply, bench.server.between = lambda asked: "a long reply, in many small pieces", hold
    bench.solve(solve, model=model, retries=0)
    assert only_trial(bench).submissions[0].text == "True a long reply, in many small pieces"


def test_a_stream_that_breaks_off_starts_the_trial_again_and_is_not_held_against_it(bench):
    def reply(asked):
        if asked.json.get("stream") and sum("stream" in each.json for each in bench.server.calls) == 1:
            return Events(list(chat_events(chat(Say("The wrong start"), 1, 1)[0], {}))[:3])
        return "The whole reply"

    def solve(task, context):
        chunks = context.openai().chat.completions.create(model="m", messages=HELLO, stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    bench.server.reply = reply
    bench.solve(solve)
    trial = only_trial(bench)
    assert (trial.outcome, trial.submissions[0].text, len(calls_of(bench.out))) == ("answered", "The whole reply", 1)


def test_an_sdk_that_tires_of_waiting_and_asks_again_pays_once(bench):
    async def solve(task, context):
        client, slow = context.openai(), threading.Event()
        bench.server.reply = lambda asked: str(slow.wait(60))
        first = asyncio.ensure_future(client.chat.completions.create(model="m", messages=HELLO))
        while "Hello" not in bench.server.calls[-1].text:
            await asyncio.sleep(0.01)
        first.cancel()
        await asyncio.wait([first])
        await client.models.list()  # by its answer, the gateway has seen the first connection close
        slow.set()
        return (await client.chat.completions.create(model="m", messages=HELLO)).choices[0].message.content

    bench.solve(solve)
    assert only_trial(bench).cost.calls == 1 == sum("Hello" in asked.text for asked in bench.server.calls)
