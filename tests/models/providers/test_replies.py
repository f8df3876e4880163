"""What each API is sent, and how its replies are read."""

import asyncio
import base64
import gzip
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.core.messages import Message, Reply, ToolCall, Usage
from ipm.core.provider import SetupFault, TransientFault
from ipm.tasks.statement import Image
from tests.support.asking import CALCULATOR, CALL, ask, request, using
from tests.support.server import Raw, Say, Server, error


def chat(message, finish="stop", **rest):
    return Raw(200, {"choices": [{"message": message, "finish_reason": finish}], **rest})


def test_a_bare_call_holds_the_prompt_and_nothing_else(model, server):
    assert ask(model, server.url).text == "4"
    messages = [{"role": "user", "content": "What is 2 + 2?"}]
    assert server.calls[0].json == {"model": "mock", "messages": messages, "max_tokens": 64, "temperature": 0}


def test_the_default_temperature_is_left_out_and_params_go_along(model, server):
    ask(model, server.url, request(temperature=None, seed=7), params={"thinking": {"type": "adaptive"}})
    sent = server.calls[0].json
    assert "temperature" not in sent
    assert sent["thinking"] == {"type": "adaptive"}
    assert sent.get("seed") == (7 if model.startswith("openai") else None)


@pytest.mark.parametrize("name", ["model", "messages", "temperature", "max_completion_tokens", "n", "stream", "Tools"])
def test_a_param_cannot_change_the_experiment(model, server, name):
    with pytest.raises(SetupFault, match=f"--param cannot set {name}"):
        ask(model, server.url, params={name: 2})
    assert not server.requests


def test_both_apis_count_tokens_alike(model, server):
    server.reply = lambda asked: Say("4", reasoning="2 and 2", tokens_in=100, tokens_out=9, cached=60)
    assert ask(model, server.url) == Reply("4", usage=Usage(100, 9, cached=60), reasoning="2 and 2", model="mock")


def test_cache_writes_and_thinking_are_parts_of_the_totals(server):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 100, "output_tokens": 9}
    usage["output_tokens_details"] = {"thinking_tokens": 7}
    server.reply = lambda asked: Raw(200, {"content": [], "stop_reason": "max_tokens", "usage": usage})
    assert ask("anthropic/mock", server.url) == Reply("", "cut_off", Usage(125, 9, 20, 100, 7))


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (None, Usage()),
        ("n/a", Usage()),
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, Usage()),
        ({"prompt_tokens": 7.0, "completion_tokens": -1, "prompt_tokens_details": None}, Usage(7)),
        ({"prompt_tokens": True, "completion_tokens": 3}, Usage(output=3)),
        ({"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 50}, Usage(7, 43)),
        (
            {"prompt_tokens": 7, "completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 8}},
            Usage(7, 9, reasoning=8),
        ),
    ],
)
def test_usage_is_null_where_the_server_did_not_count(server, usage, expected):
    server.reply = lambda asked: chat({"content": "4"}, usage=usage)
    assert ask("openai/mock", server.url) == Reply("4", usage=expected)


@pytest.mark.parametrize("finish", ["stop", "cut_off", "filtered"])
def test_finish_reasons_have_one_name(model, server, finish):
    server.reply = lambda asked: Say("so far", finish, usage=False)
    assert ask(model, server.url) == Reply("so far", finish, model="mock")


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (chat({"content": "4"}, None), Reply("4")),
        (chat({"content": "4"}, "eos", model=7, system_fingerprint=[]), Reply("4")),
        (chat({"content": None}, usage={"completion_tokens": 1}), Reply("", "empty", Usage(output=1))),
        (chat({"content": "\n", "reasoning_content": "4"}), Reply("\n", "only_reasoning", reasoning="4")),
        (chat({"content": "It"}, "content_filter: RECITATION"), Reply("It", "filtered")),
        (chat({"role": "assistant"}, "function_call_filter: MALFORMED_FUNCTION_CALL"), Reply("", "bad_tool_call")),
        (chat({"content": None, "reasoning": "hm"}, "length"), Reply("", "cut_off", reasoning="hm")),
        (chat(None, "content_filter"), Reply("", "filtered")),
        (chat({"content": None, "refusal": "No."}), Reply("", "refused", refusal="No.")),
        (chat({"content": None, "tool_calls": []}, "tool_calls"), Reply("", "bad_tool_call")),
        (chat({"content": [{"type": "text", "text": "4"}, {"type": "text", "text": "2"}]}), Reply("42")),
        (chat({"content": [{"thinking": [{"text": "hm"}]}, {"text": "4"}]}), Reply("4", reasoning="hm")),
        (chat({"content": "a\ud83db \U0001f600"}), Reply("a\ufffdb \U0001f600")),
        (chat({"content": "4"}, timings={"per_second": float("nan")}), Reply("4")),
        (Raw(200, b'\xef\xbb\xbf{"choices": [{"message": {"content": "a\xe2\x82"}}]}'), Reply("a\ufffd")),
        (Raw(200, b'\n\n{"choices": [{"message": {"content": "4"}}]}', {"Content-Type": "text/plain"}), Reply("4")),
        (
            Raw(200, gzip.compress(b'{"choices":[{"message":{"content":"4"}}]}'), {"Content-Encoding": "gzip"}),
            Reply("4"),
        ),
        (
            chat({"tool_calls": [{"function": {"name": "calculator", "arguments": {"expression": "1"}}}]}),
            Reply("", tool_calls=(ToolCall("call_0", "calculator", '{"expression": "1"}'),)),
        ),
    ],
)
def test_an_odd_reply_is_kept(server, response, expected):
    server.reply = lambda asked: response
    assert ask("openai/mock", server.url) == expected


@pytest.mark.parametrize(
    "response", [chat({"content": "half"}, "abort"), chat({}, None), chat(None), chat({"content": 4}), Raw(200, [])]
)
def test_an_unfinished_reply_is_not_scored(server, response):
    server.reply = lambda asked: response
    with pytest.raises(TransientFault, match="no reply"):
        ask("openai/mock", server.url)


FIELDS = [
    *("content", "tool_calls", "function", "arguments", "name", "id", "reasoning", "refusal", "prompt_tokens"),
    *("type", "text", "thinking", "tool_use", "input", "input_tokens"),
]
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(st.characters(), max_size=3) | st.sampled_from(FIELDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=4),
)


def test_any_json_gives_a_storable_reply_or_a_passing_fault(model, server):
    @given(st.dictionaries(st.sampled_from(FIELDS), VALUES), VALUES)
    def check(inner, usage):
        body = {"choices": [{"message": inner}], "content": [inner], "usage": usage}
        server.reply = lambda asked: Raw(200, body)
        try:
            reply = using(model, server.url, lambda provider: provider.complete(request(), CALL))
        except TransientFault:
            return
        assert msgspec.json.decode(msgspec.json.encode(reply), type=Reply).text == reply.text

    check()


def test_a_conversation_with_tools_gives_the_thinking_back(model, server):
    sums = [("calculator", {"expression": "2+2"}), ("calculator", {"expression": "3+3"})]
    server.reply = lambda asked: "4" if asked.tool_results else Say(tool_calls=sums, reasoning="Add them.")
    opening = [Message("system", "Be brief."), Message("user", "Add.")]
    first = ask(model, server.url, request(opening, tools=(CALCULATOR,)))
    assert [(call.name, json.loads(call.arguments)) for call in first.tool_calls] == sums

    results = [Message("tool", text, tool_call_id=call.id) for call, text in zip(first.tool_calls, "46", strict=True)]
    turn = Message("assistant", first.text, first.tool_calls, opaque=first.opaque)
    assert ask(model, server.url, request([*opening, turn, *results], tools=(CALCULATOR,))).text == "4"
    sent = server.calls[1]
    assert (sent.tools, sent.tool_results, sent.texts[0]) == (["calculator"], ["4", "6"], "Be brief.")
    if sent.api == "anthropic":
        _, assistant, _ = sent.json["messages"]
        assert assistant["content"][0] == {"type": "thinking", "thinking": "Add them.", "signature": "signed"}
        assert [block["type"] for block in assistant["content"][1:]] == ["tool_use", "tool_use"]
    else:
        assert sent.json["messages"][2]["reasoning_content"] == "Add them."


def test_interleaved_thinking_goes_back_in_its_order(server):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "a"}
    use = {"type": "tool_use", "id": "a", "name": "calculator", "input": {}}
    blocks = [thought, {"type": "text", "text": "One."}, use, {"type": "redacted_thinking", "data": "b"}, use]
    server.reply = lambda asked: Raw(200, {"content": blocks, "stop_reason": "tool_use"})
    assert turn_sent_back("anthropic/mock", server)["content"] == blocks


def test_ollamas_and_vllms_reasoning_goes_back(server):
    call = {"id": "a", "function": {"name": "calculator", "arguments": "{}"}}
    server.reply = lambda asked: chat({"reasoning": "Hm.", "tool_calls": [call]}, "tool_calls")
    assert turn_sent_back("vllm/mock", server)["reasoning"] == "Hm."


def turn_sent_back(model, server):
    first = ask(model, server.url)
    turn = Message("assistant", first.text, first.tool_calls, opaque=first.opaque)
    ask(model, server.url, request([Message("user", "Add."), turn, Message("tool", "4", tool_call_id="a")]))
    return server.calls[1].messages[1]


def test_a_garbled_tool_call_does_not_spoil_the_next_turn(model, server):
    turn = Message("assistant", "", (ToolCall("a", "calculator", '{"expression": '),))
    ask(model, server.url, request([Message("user", "Add."), turn, Message("tool", "Not JSON.", tool_call_id="a")]))
    sent = server.calls[0].json["messages"][1]
    assert (
        sent["content"][0]["input"] == {} if sent["content"] else sent["tool_calls"][0]["function"]["arguments"] == "{}"
    )


def test_images_are_sent_in_place(model, server, tmp_path):
    (tmp_path / "a.png").write_bytes(b"\x89PNG")
    ask(model, server.url, request(("Before", Image("a.png"), "After")), images=tmp_path)
    before, image, after = server.calls[0].json["messages"][0]["content"]
    assert (before["text"], after["text"]) == ("Before", "After")
    assert base64.b64encode(b"\x89PNG").decode() in json.dumps(image)


def test_a_server_that_wants_other_words_is_asked_in_them_from_then_on(server):
    def reply(asked):
        if "max_tokens" in asked.json:
            return error(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
        return error(400, 'Unknown name "seed": Cannot find field.') if "seed" in asked.json else "4"

    async def twice(provider):
        return [(await provider.complete(request(seed=1), CALL)).text for _ in range(2)]

    server.reply = reply
    assert using("openai/mock", server.url, twice) == ["4", "4"]
    assert len(server.calls) == 4
    assert server.calls[-1].json["max_completion_tokens"] == 64


@pytest.mark.slow
def test_a_thousand_calls_are_in_flight_at_once(model):
    async def flood(provider):
        calls = [asyncio.create_task(provider.complete(request(), CALL)) for _ in range(1000)]
        async with asyncio.timeout(60):
            while len(server.calls) < 1000:
                await asyncio.sleep(0.05)
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)

    with Server(delay=600) as server:
        using(model, server.url, flood, connections=1000)
    assert server.most_in_flight == 1000
