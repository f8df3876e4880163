"""Whole runs, where a server's ways could cost the model its score or the user their money."""

import random
import zlib
from collections import Counter

import pytest

import ipm
from ipm.engine.sending.traffic import Traffic
from ipm.store import journal
from ipm.store.records import BilledRecord
from tests.support import command
from tests.support.ladders import calls_of, small_suite, trials_of
from tests.support.server import Raw, Say, Server, error

RIGHT = '{"answer": 1}'


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return small_suite(tmp_path_factory.mktemp("suite"), tasks=80)


@pytest.fixture
def server():
    with Server(lambda asked: RIGHT) as running:
        yield running


@pytest.fixture
def run(suite, server, tmp_path):
    def start(model="openai/mock", **options):
        usual = {"suite": suite, "base_url": server.url, "out": tmp_path / "run", "ladder": "A0", "limit": 2}
        return ipm.run_ladder(model, **usual | options)

    return start


def in_the_run(server, reply):
    """The preflight is answered well."""
    server.reply = lambda asked: reply(asked) if "Question" in asked.text else "ready"


def outcomes(done):
    return Counter((trial.outcome, trial.reason) for trial in trials_of(done.folder).values())


def bill(server):
    return (server.usage["input"] + 10 * server.usage["output"]) / 1e6


def test_empty_replies_that_pass_do_not_lower_the_score(run, server):
    tries = Counter()

    def reply(asked):
        tries[asked.text] += 1
        return "" if tries[asked.text] <= zlib.crc32(asked.body) % 3 else RIGHT

    in_the_run(server, reply)
    summary = run(limit=20, price="1,10").summary()
    assert summary["rungs"]["A0"]["quality"]["mean"] == 1
    assert len(server.calls) > 70
    assert summary["spent"]["usd"] == pytest.approx(bill(server))


@pytest.mark.parametrize(
    ("said", "ladder", "outcome", "tries"),
    [
        (Say(""), "A0", ("empty", None), 7),
        (Say("", reasoning=RIGHT), "A0", ("only_reasoning", None), 1),
        (Say("", tokens_out=31), "tools", ("bad_tool_call", "swallowed_tool_call"), 1),
    ],
)
def test_a_reply_that_says_nothing_is_never_an_answer(run, server, said, ladder, outcome, tries):
    in_the_run(server, lambda asked: said)
    assert outcomes(run(ladder=ladder)) == {outcome: 6}
    assert sum("Question" in asked.text for asked in server.calls) == 6 * tries


def test_a_failed_attempt_that_was_billed_is_in_the_spending_and_the_budget(run, server):
    failed = {"choices": [{"message": {"content": "{"}, "finish_reason": "error"}]}
    in_the_run(server, lambda asked: Say(RIGHT, tokens_out=100, extra=failed if len(server.calls) % 3 else {}))
    for _ in range(2):
        done = run(limit=20, price="1,10", max_tokens=100, max_usd=0.02, concurrency=1)
        assert done.summary()["spent"]["usd"] == pytest.approx(bill(server))
        assert 0.015 < bill(server) <= 0.02
    assert len(list(journal.read(done.folder / "journal.jsonl", BilledRecord))) > len(calls_of(done.folder))


@pytest.mark.parametrize("seed", range(3))
def test_the_budget_holds_where_reasoning_is_billed_beyond_the_limit(run, server, seed):
    dice = random.Random(seed)
    server.delay = 0.01
    in_the_run(server, lambda asked: Say(RIGHT, tokens_out=dice.randint(300, 1100)))
    for _ in range(3):  # a resume knows what the earlier calls cost
        done = run(limit=80, price="1,10", max_tokens=100, max_usd=0.25, concurrency=64)
        assert done.summary()["status"] == "incomplete"
        assert 0.2 < bill(server) <= 0.25


def test_an_ample_budget_does_not_slow_the_start(run, server):
    server.delay = lambda asked: 0.3 * ("Question" in asked.text)
    run(limit=8, price="1,10", max_usd=50, concurrency=16)
    assert server.most_in_flight == 16


def test_a_limit_that_lasts_a_minute_and_names_no_wait_is_outlasted(run, server, monkeypatch):
    waited = []

    async def pause(traffic, seconds):
        waited.append(seconds)

    monkeypatch.setattr(Traffic, "pause", pause)
    in_the_run(server, lambda asked: error(429, "Rate limit reached.") if sum(waited) < 65 else RIGHT)
    assert run(limit=1, k=1, dev=True).summary()["status"] == "complete"


def test_a_call_that_the_server_says_not_to_retry_is_sent_once(run, server):
    in_the_run(server, lambda asked: Raw(500, b"No.", {"x-should-retry": "false"}))
    assert run(limit=1).summary()["status"] == "incomplete"
    assert sum("Question" in asked.text for asked in server.calls) == 3


def test_a_full_shared_context_lowers_the_concurrency(run, server, monkeypatch):
    limits, failed = [], Traffic.failed

    def watched(traffic, *ticket, **how):
        failed(traffic, *ticket, **how)
        limits.append(traffic.limit)

    monkeypatch.setattr(Traffic, "failed", watched)
    in_the_run(server, lambda asked: error(500, "Context size has been exceeded.") if len(limits) < 8 else RIGHT)
    assert run(limit=20, concurrency=32).summary()["status"] == "complete"
    assert min(limits) <= 16


@pytest.mark.parametrize("ladder", ["A0..A1", "A0..A5"])
def test_a_thinking_budget_over_the_smallest_limit_is_found_before_the_run(run, server, tmp_path, ladder):
    refusal = error(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
    server.reply = lambda asked: refusal if asked.json["max_tokens"] <= 1500 else RIGHT
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 1500}}
    with pytest.raises(ipm.InputError, match="raise --max-tokens above the thinking budget"):
        run("anthropic/mock", ladder=ladder, max_tokens=1024, params=thinking)
    assert not (tmp_path / "run" / "run.json").exists()


def test_a_fall_back_to_tools_in_text_says_why(run, server, capsys):
    server.reply = lambda asked: error(400, "mock does not support tools") if asked.tools else RIGHT
    run(ladder="tools")
    assert f"in text: {server.url} answered 400 (mock does not support tools)." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("said", "ladder", "words"),
    [
        (Say(""), "A0", "were empty"),
        (Say("", reasoning=RIGHT), "A0", "reasoning parser"),
        (Say("", tokens_out=31), "tools", "drops a tool call that it cannot parse"),
        (Say("", "filtered"), "A0", "content filter"),
        (Raw(200, {"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]}), "A0", "were refused"),
        (error(500, "prediction aborted, token repeat limit reached"), "A0", "More tokens won't help"),
    ],
)
def test_the_verdict_names_what_the_server_did(suite, server, tmp_path, said, ladder, words):
    in_the_run(server, lambda asked: said)
    flags = ["--suite", suite, "--base-url", server.url, "--limit", 2, "--ladder", f"{ladder},A1"]
    told = " ".join(command.ipm("run", "--model", "openai/mock", *flags, cwd=tmp_path).out.split())
    assert words in told
    assert "easier tasks" not in told


def test_one_filtered_prompt_leaves_the_costs_and_the_report_says_what_they_lack(run, server):
    blocked = iter([error(400, "Blocked.", code="content_filter")])
    in_the_run(server, lambda asked: next(blocked, None) or Say(RIGHT, tokens_in=90, tokens_out=10))
    done = run(limit=4, ladder="A0,A2", price="1,10")
    summary = done.summary()
    assert (summary["spent"]["usd"], summary["spent"]["uncounted"]) == (pytest.approx(bill(server)), 1)
    assert [rung["cost"]["usd"] for rung in summary["rungs"].values()] == pytest.approx([190e-6, 8 * 190e-6])
    assert done.trials()["usd"].isna().sum() == 1
    assert "no token counts for 1 call" in command.ipm("report", done.folder, "--full").out
    repriced = command.ipm("report", done.folder, "--price", "2,20", "--json").json
    assert [rung["cost"]["usd"] for rung in repriced["rungs"].values()] == pytest.approx([380e-6, 8 * 380e-6])
