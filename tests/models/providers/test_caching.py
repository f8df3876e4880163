"""Anthropic's prompt cache, against a stand-in that keeps what is marked once its reply has begun."""

import json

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

    def start(server, out="run", **options):
        usual = {"suite": tmp_path / "long", "ladder": "A0..A2", "price": "10,10,1", "concurrency": 32}
        return ipm.run_ladder("anthropic/mock", base_url=server.url, out=tmp_path / out, **usual | options).folder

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
