"""Prompt caches, against stand-ins that keep what is marked."""

import json
from collections import Counter

import pytest

import ipm
from ipm.authoring.importers import ImportOptions, read_draft
from ipm.authoring.writing import write_pack
from tests.support.ladders import calls_of, results_of, small_suite
from tests.support.server import Say, Server, error


def blocks_of(asked):
    content = asked.messages[0]["content"]
    return [{"text": content}] if isinstance(content, str) else content


def caching_server():
    kept, found = set(), {}

    def arrive(asked):
        found[id(asked)] = blocks_of(asked)[0]["text"] in kept
        return 0.01

    def reply(asked):
        first, *rest = blocks_of(asked)
        size, fresh = len(first["text"]), sum(len(block["text"]) for block in rest)
        usage = {"input_tokens": fresh + size, "output_tokens": 10}
        if "cache_control" in first:
            kept.add(first["text"])
            kind = "read" if found[id(asked)] else "creation"
            usage |= {"input_tokens": fresh, f"cache_{kind}_input_tokens": size}
        return Say('FINAL ANSWER: {"answer": 1}', extra={"usage": usage})

    return Server(reply, delay=arrive)


@pytest.fixture
def run(tmp_path):
    rows = [{"id": f"T{n}", "prompt": f"Tale {n}. " + "And then. " * 400, "reference": {"answer": 1}} for n in range(2)]
    (tmp_path / "long.jsonl").write_text("\n".join(map(json.dumps, rows)))
    write_pack(tmp_path / "long", "long", read_draft(tmp_path / "long.jsonl", None, ImportOptions()))

    def start(server, out="run", model="anthropic/mock", **options):
        usual = {"suite": tmp_path / "long", "ladder": "A0..A2", "price": "10,10,1", "concurrency": 32}
        return ipm.run_ladder(model, base_url=server.url, out=tmp_path / out, **usual | options).folder

    return start


def test_a_statement_is_written_once_and_read_by_every_other_call_about_it(run):
    with caching_server() as server:
        calls = calls_of(run(server))
    assert len(calls) == 2 * 3 * 9
    assert sum(bool(call.reply.usage.cache_written) for call in calls) == 2
    for call in calls:
        usage = call.reply.usage
        assert call.list_usd == pytest.approx((usage.input + 10) * 1e-5)
        change = (usage.cache_written or 0) * 2.5e-6 - (usage.cached or 0) * 9e-6
        assert call.spent_usd == pytest.approx(call.list_usd + change)
    assert sum(call.spent_usd for call in calls) < sum(call.list_usd for call in calls) / 4
    sent = {"".join(block["text"] for block in blocks_of(asked)) for asked in server.calls}
    assert {call.request.messages[0].content for call in calls} <= sent


def test_a_server_that_refuses_the_marks_gets_none_and_the_keys_are_the_same(run):
    with caching_server() as server:
        marked = run(server, "marked")
        answer = server.reply
        refusal = error(400, "messages.0.content.0.cache_control: Extra inputs are not permitted")
        server.reply = lambda asked: refusal if b"cache_control" in asked.body else answer(asked)
        assert results_of(run(server, "plain")) == results_of(marked)


@pytest.mark.parametrize("case", ["short", "sent once", "switched off"])
def test_no_write_is_paid_for_that_could_not_be_read(run, tmp_path, case):
    options = {
        "short": {"suite": small_suite(tmp_path)},
        "sent once": {"ladder": "A0", "k": 1, "dev": True},
        "switched off": {"params": {"cache_control": False}},
    }
    with caching_server() as server:
        run(server, **options[case])
    assert server.calls
    assert not any(b"cache_control" in asked.body for asked in server.calls)


def breakpoint_server():
    """OpenAI's rules from gpt-5.6, at a token a character."""
    kept = set()

    def reply(asked):
        text, ends = "", []
        for block in blocks_of(asked):
            text += block["text"]
            ends += [text] * ("prompt_cache_breakpoint" in block)
        ends += [text] * (asked.json.get("prompt_cache_options") != {"mode": "explicit"} and len(text) > 1024)
        read = max((len(end) for end in ends if end in kept), default=0)
        details = {"cached_tokens": read, "cache_write_tokens": max(map(len, ends), default=0) - read}
        kept.update(ends)
        names = ("prompt_tokens", "completion_tokens") if asked.wire == "chat" else ("input_tokens", "output_tokens")
        usage = {names[0]: len(text), names[1]: 10, f"{names[0]}_details": details}
        return Say('FINAL ANSWER: {"answer": 1}', extra={"usage": usage})

    return Server(reply, models=None)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_openai_is_paid_to_write_only_what_is_read_again(run, api):
    with breakpoint_server() as server:
        recurring = calls_of(run(server, model="openai/gpt-5.6-sol", params={"api": api}))
        once = calls_of(run(server, "once", model="openai/gpt-6", params={"api": api}, ladder="A0", k=1, dev=True))
    assert Counter(bool(call.reply.usage.cache_written) for call in recurring) == {True: 2, False: 52}
    assert sum(bool(call.reply.usage.cached) for call in recurring) == 52
    assert [call.reply.usage.cache_written for call in once] == [0, 0]


def test_an_earlier_model_gets_no_breakpoint_and_nor_does_a_server_that_refuses_them(run):
    with breakpoint_server() as server:
        run(server, "earlier", model="openai/gpt-5.5")
        assert not any(b"prompt_cache" in asked.body for asked in server.calls)
        server.reply = lambda asked: error(400, "Unknown: prompt_cache_options") if b"prompt_c" in asked.body else "1"
        assert len(calls_of(run(server, model="openai/gpt-5.6"))) == 54
