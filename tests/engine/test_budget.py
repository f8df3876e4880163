import asyncio

import pytest

import ipm
from ipm.engine.sending.budget import Budget, Need
from ipm.engine.sending.traffic import Traffic
from tests.support import command
from tests.support.ladders import small_suite, trials_of, varied
from tests.support.server import Say, Server, error


@pytest.fixture
def server():
    with Server(varied, delay=0.005) as running:
        yield running


@pytest.fixture
def run(tmp_path, server):
    suite = small_suite(tmp_path, 3)
    return lambda **options: ipm.run_ladder(
        "openai/mock", base_url=server.url, suite=suite, out=tmp_path / "run", **options
    ).summary()


def test_max_calls_counts_calls_in_flight_and_earlier_starts(run, server):
    for cap in (25, 25, 60):
        assert run(max_calls=cap, concurrency=32)["status"] == "incomplete"
        assert len(server.calls) == cap
    assert run()["status"] == "complete"


@pytest.mark.parametrize("usage", [True, False])
def test_max_usd_is_never_passed_even_if_every_reply_is_full_or_uncounted(run, server, usage):
    server.reply = lambda asked: Say("{}", tokens_out=asked.json["max_tokens"], usage=usage)
    for cap in (0.03, 0.03, 0.06):
        assert run(max_usd=cap, price="1,10", max_tokens=100, concurrency=32)["status"] == "incomplete"
        assert cap / 3 < (server.usage["input"] + 10 * server.usage["output"]) / 1e6 <= cap


def test_max_usd_needs_a_price(run, server):
    with pytest.raises(ipm.InputError, match="--price"):
        run(max_usd=1)
    assert not server.requests


def test_rungs_are_charged_list_prices_while_spending_allows_for_the_cache(run, server, tmp_path):
    server.reply = lambda asked: Say("{}", tokens_in=1000, tokens_out=100, cached=800)
    run(ladder="A1,A2", price="10,20,1")
    assert trials_of(tmp_path / "run")["T0", 0, "A2"].cost.usd == pytest.approx(8 * 0.012)
    assert ipm.open_run(tmp_path / "run").calls()["spent_usd"].iloc[-1] == pytest.approx(0.0048)


def test_a_dry_run_sends_nothing_and_brackets_the_real_run(run, server, tmp_path):
    arguments = ["--model", "openai/mock", "--base-url", server.url, "--suite", tmp_path / "suite", "--price", "1,2"]
    estimate = command.ipm("run", *arguments, "--dry-run", "--json", cwd=tmp_path).json
    assert not server.requests
    assert not (tmp_path / "trials").exists()
    assert (estimate["trials"], estimate["calls"]) == (54, {"least": 9 * 18, "most": 9 * (1 + 8 + 1 + 40 + 1 + 16) + 2})
    run(price="1,2")
    tokens_in, tokens_out = server.usage["input"], server.usage["output"]
    real = {"calls": len(server.calls), "tokens": tokens_in + tokens_out, "usd": (tokens_in + 2 * tokens_out) / 1e6}
    for axis, value in real.items():
        assert estimate[axis]["least"] <= value <= estimate[axis]["most"]


def test_concurrency_is_reached_and_never_passed(run, server):
    server.delay = 0.05
    run(concurrency=5, ladder="A2")
    assert server.most_in_flight == 5


def test_isolate_runs_one_trial_at_a_time_with_no_sharing(run, server):
    calls = run(isolate=True, ladder="A0,A1,loop")["calls"]
    assert (server.most_in_flight, calls["sent"]) == (1, calls["charged"])


def test_a_run_under_a_tight_rate_limit_slows_down_and_loses_nothing(run, server):
    server.delay = 0.02
    server.reply = lambda asked: error(429, "Slow down.") if server._in_flight > 3 else varied(asked)
    assert run(concurrency=32, ladder="A2", retries=4)["status"] == "complete"
    assert len(server.calls) < 3 * len(server.answered)


def test_the_limit_halves_once_for_a_burst_of_refusals_and_recovers():
    async def scenario():
        traffic = Traffic(16, Budget())
        for ticket in [await traffic.admit(0, Need()) for _ in range(16)]:
            traffic.failed(ticket, overloaded=True)
        assert traffic.limit == 8
        for _ in range(120):
            traffic.returned(await traffic.admit(0, Need()), None)
        assert traffic.limit == 16

    asyncio.run(scenario())


def test_a_prompt_turned_away_for_its_length_does_not_make_the_cost_unknown(run, server):
    too_long = error(400, "This model's maximum context length is 9 tokens.", code="context_length_exceeded")
    server.reply = lambda asked: too_long if "Question 0" in asked.text else varied(asked)
    assert run(ladder="A0")["spent"]["tokens"] == server.usage["input"] + server.usage["output"]


def test_a_refused_sample_temperature_is_found_before_the_run(run, server, tmp_path):
    refusal = error(400, "temperature must be at most 1", param="temperature")
    server.reply = lambda asked: refusal if asked.json["temperature"] > 1 else varied(asked)
    with pytest.raises(ipm.InputError, match="temperature"):
        run(sample_temperature=1.5)
    assert not (tmp_path / "run").exists()
