"""What a server bills beyond its top-level token counts. No test here calls a cloud: a URL only picks the price."""

import pytest

import ipm
from ipm.core.messages import Reply, Request, Usage
from ipm.core.provider import Call
from ipm.engine.sending.dispatch import Outgoing
from ipm.engine.sending.models import Model
from ipm.models.apis import APIS
from ipm.models.meters.prices import price_list
from tests.support.ladders import calls_of, small_suite
from tests.support.server import Say, Server

OPUS, GPT, FLASH = "anthropic/claude-opus-5", "openai/gpt-5.4", "gemini/gemini-3.5-flash"
TOKENS = {"input_tokens": 1000, "output_tokens": 100}
CHAT = {"prompt_tokens": 1000, "completion_tokens": 100}
PLAIN = {OPUS: 0.0075, GPT: 0.004, FLASH: 0.0024}  # what those tokens cost
SEARCHES = {"server_tool_use": {"web_search_requests": 3, "web_fetch_requests": 2}}
COMPACTED = {
    "iterations": [{"type": "compaction", "input_tokens": 150_000, "output_tokens": 4000}, {"type": "message"} | TOKENS]
}
ADVISED = {"iterations": [{"type": "advisor_message", "model": "claude-haiku-4-5"} | TOKENS] * 2}
SEARCH, OPEN = ({"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page"))
GROUNDED = {"candidates": [{"groundingMetadata": {"webSearchQueries": ["a", "b"]}}]}
COUNTED = {"promptTokenCount": 1000, "candidatesTokenCount": 60, "thoughtsTokenCount": 40}


@pytest.mark.parametrize(
    ("model", "api", "body", "more"),
    [
        (OPUS, "anthropic", {"usage": TOKENS | {"speed": "standard", "inference_geo": "global"}}, 0),
        (OPUS, "anthropic", {"usage": TOKENS | COMPACTED}, 0.85),
        (OPUS, "anthropic", {"usage": TOKENS | SEARCHES}, 0.03),
        (OPUS, "anthropic", {"usage": TOKENS | {"speed": "fast"}}, 0.0075),
        (OPUS, "anthropic", {"usage": TOKENS | SEARCHES | {"inference_geo": "us"}}, 0.03075),
        (OPUS, "anthropic", {"usage": TOKENS | ADVISED}, 0.003),
        (GPT, "responses", {"usage": TOKENS, "output": [SEARCH, OPEN, {"type": "file_search_call"}]}, 0.0125),
        (
            GPT,
            "responses",
            {"usage": TOKENS, "output": [SEARCH], "tool_usage": {"web_search": {"num_requests": 4}}},
            0.04,
        ),
        (FLASH, "gemini", {"usageMetadata": COUNTED} | GROUNDED, 0.028),
    ],
)
def test_each_item_is_in_the_price(model, api, body, more):
    prices, usage = price_list(model, None, None), APIS[api].usage(body)
    assert prices.listed(usage) == prices.spent(usage) == pytest.approx(PLAIN[model] + more)


@pytest.mark.parametrize(
    ("model", "price", "api", "body"),
    [
        (OPUS, None, "anthropic", {"usage": TOKENS | {"server_tool_use": {"novel_requests": 1}}}),
        (OPUS, None, "anthropic", {"usage": TOKENS | {"iterations": [{"type": "fallback_message"} | TOKENS]}}),
        (OPUS, None, "anthropic", {"usage": TOKENS | {"inference_geo": "mars"}}),
        (
            OPUS,
            None,
            "anthropic",
            {"usage": TOKENS, "content": [{"type": "server_tool_use", "name": "bash_code_execution"}]},
        ),
        ("anthropic/claude-opus-4-6", None, "anthropic", {"usage": TOKENS | {"speed": "fast"}}),
        (OPUS, "5,25", "anthropic", {"usage": TOKENS | SEARCHES}),
        (OPUS, "5,25", "anthropic", {"usage": TOKENS | {"speed": "fast"}}),
        (OPUS, "5,25", "anthropic", {"usage": TOKENS | ADVISED}),
        (GPT, None, "responses", {"usage": TOKENS, "output": [{"type": "image_generation_call"}]}),
        (GPT, None, "responses", {"usage": TOKENS, "output": [{"type": "code_interpreter_call"}]}),
        (GPT, None, "chat", {"usage": CHAT | {"prompt_tokens_details": {"audio_tokens": 9}}}),
        ("openai/gpt-5-search-api", None, "chat", {"usage": CHAT, "model": "gpt-5-search-api"}),
    ],
)
def test_an_item_with_no_price_makes_the_cost_unknown(model, price, api, body):
    prices, usage = price_list(model, price, None), APIS[api].usage(body)
    assert usage.input == 1000 or usage.advice
    assert prices.listed(usage) is prices.spent(usage) is None


@pytest.mark.parametrize(("name", "uplift"), [("gpt-5.4", 1.1), ("gpt-6.3-astra", 1.1), ("gpt-4o", 1)])
def test_a_regional_host_adds_a_tenth_on_recent_models(name, uplift):
    usual, regional = (price_list(f"openai/{name}", None, url) for url in (None, "https://eu.api.openai.com/v1"))
    usage = Usage(1000, 100)
    assert regional.listed(usage) == regional.spent(usage) == pytest.approx(uplift * usual.spent(usage))
    assert regional.most(1000, 100) == pytest.approx(uplift * usual.most(1000, 100))


@pytest.mark.parametrize(("tier", "usd"), [("flex", 0.002), ("batch", 0.004), ("default", 0.004), ("scale", None)])
def test_a_rung_is_charged_on_the_tier_that_answered(tier, usd):
    model, reply = Model(GPT, [], price_list(GPT, None, None)), Reply("", usage=Usage(1000, 100), service_tier=tier)
    assert Outgoing(model, "", Request((), 1, 0), Call(None, "answer")).returned(reply).list_usd == pytest.approx(usd)


@pytest.fixture
def run(tmp_path):
    def start(model, usage, **options):
        options = {"suite": small_suite(tmp_path, 3), "ladder": "A0", "max_tokens": 9, "concurrency": 1} | options
        with Server(lambda asked: "ok" if "ready" in asked.text else Say("1", extra={"usage": usage})) as server:
            return ipm.run_ladder(model, base_url=server.url, out=tmp_path / "run", **options)

    return start


def test_a_cache_hit_in_deepseeks_words_is_spent_at_the_cached_rate(run):
    usage = CHAT | {"prompt_cache_hit_tokens": 900, "prompt_cache_miss_tokens": 100}
    assert calls_of(run("openai/mock", usage, price="10,20,1").folder)[0].spent_usd == pytest.approx(0.0039)


def test_the_budget_is_held_against_the_whole_bill(run):
    usage = TOKENS | COMPACTED | SEARCHES | {"speed": "fast"}
    stopped = run("anthropic/mock", usage, price="5,25,web_search=10,fast=2", max_usd=3)
    assert [call.spent_usd for call in calls_of(stopped.folder)] == [pytest.approx(2 * 0.8575 + 0.03)]
    assert "--max-usd 3" in stopped.summary()["stopped"]


def test_a_budget_stops_the_run_at_an_item_that_it_cannot_count(run):
    summary = run("anthropic/mock", TOKENS | SEARCHES, price="5,25", max_usd=9).summary()
    assert (summary["calls"]["sent"], summary["rungs"]["A0"]["cost"]["usd"]) == (1, None)
    assert "billed for web_search" in summary["stopped"]
