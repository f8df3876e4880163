"""No test here calls a server: a URL only picks the price."""

from datetime import UTC, datetime

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.core.messages import Usage
from ipm.errors import InputError
from ipm.models.meters.prices import price_list

MODELS = ["openai/gpt-4o-mini", "openai/o4-mini", "anthropic/claude-sonnet-4-5", "anthropic/claude-haiku-4-5"]


@st.composite
def usages(draw):
    fresh, cached, written, visible, reasoning = (draw(st.integers(0, 150_000)) for _ in range(5))
    return Usage(fresh + cached + written, visible + reasoning, cached, written, reasoning)


def test_a_given_price_charges_the_list_and_spends_the_discount():
    prices = price_list("ollama/any", "2, 10, $0.5", None)
    usage = Usage(1_000_000, 100_000, cached=600_000, reasoning=50_000)
    assert prices.listed(usage) == pytest.approx(3.0)
    assert prices.spent(usage) == pytest.approx(2.1)
    assert price_list("ollama/any", "2,10", None).spent(usage) == pytest.approx(3.0)


@pytest.mark.parametrize("usage", [Usage(), Usage(input=5), Usage(output=5)])
def test_unknown_usage_has_no_price(usage):
    prices = price_list("ollama/any", "2,10", None)
    assert prices.listed(usage) is prices.spent(usage) is None


@pytest.mark.parametrize("text", ["", "1", "1,2,3,4,5", "a,b", "-1,2", "nan,1", "1,inf", "1;2"])
def test_a_malformed_price_is_refused(text):
    with pytest.raises(InputError, match="IN,OUT"):
        price_list("openai/gpt-4o-mini", text, None)


@given(st.sampled_from(MODELS), usages())
def test_published_prices_agree_with_the_librarys_own_sums(model, usage):
    provider, name = model.split("/")

    def expected(**cache):
        counts = genai_prices.Usage(input_tokens=usage.input, output_tokens=usage.output, **cache)
        return pytest.approx(float(genai_prices.calc_price(counts, name, provider_id=provider).total_price))

    prices = price_list(model, None, None)
    assert prices.listed(usage) == expected()
    assert prices.spent(usage) == expected(cache_read_tokens=usage.cached, cache_write_tokens=usage.cache_written)
    assert prices.most(usage.input, usage.output) >= max(prices.spent(usage), prices.listed(usage)) * (1 - 1e-12)


def test_a_service_tier_has_its_own_price():
    usage = Usage(1000, 1000)
    flex, usual = (price_list("openai/o4-mini", None, None, params) for params in ({"service_tier": "flex"}, {}))
    assert flex.listed(usage) == pytest.approx(usual.listed(usage) / 2)


@pytest.mark.parametrize(
    ("model", "url"),
    [
        ("openai/gpt-4o-mini", "http://127.0.0.1:9/v1"),
        ("openai/gpt-4o-mini", "https://example.org/v1"),
        ("openai/gpt-4o-mini", "https://api.openai.com.example.org/v1"),
        ("openai/not-a-model", None),
        ("ollama/gpt-oss-120b", None),
        ("hf/gpt-4o-mini", None),
        ("scripted", None),
    ],
)
def test_a_namesake_elsewhere_has_no_price(model, url):
    assert price_list(model, None, url) is None


def test_a_server_named_in_the_environment_is_elsewhere_too(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    assert price_list("openai/gpt-4o-mini", None, None) is None


def test_another_known_seller_has_its_own_list():
    assert price_list("openai/deepseek-chat", None, "https://api.deepseek.com/v1").listed(Usage(1000, 1000)) > 0


def test_what_is_spent_follows_the_tier_that_the_reply_names():
    usage = Usage(1000, 1000)
    usual, flex = (price_list("openai/o4-mini", None, None, params) for params in ({}, {"service_tier": "flex"}))
    assert usual.spent(usage, "priority") > usual.listed(usage) == usual.spent(usage, "default")
    assert flex.spent(usage, "default") == pytest.approx(2 * flex.spent(usage))


def test_a_cache_write_for_an_hour_costs_more():
    for price in (None, "1,5"):
        prices = price_list("anthropic/claude-haiku-4-5", price, None)
        assert prices.spent(Usage(1000, 0, cache_written=1000)) == pytest.approx(0.00125)
        assert prices.spent(Usage(1000, 0, cache_written=1000, cache_written_long=400)) == pytest.approx(0.00155)
    assert price_list("openai/any", "1,5,0.1,3", None).spent(Usage(1000, 0, cache_written=1000)) == pytest.approx(0.003)


def test_the_hour_changes_what_is_spent_and_not_what_a_rung_is_charged():
    prices, usage = price_list("openai/deepseek-chat", None, "https://api.deepseek.com/v1"), Usage(1000, 1000)
    noon, night = (prices.spent(usage, when=datetime.now(UTC).replace(hour=hour)) for hour in (12, 20))
    assert prices.listed(usage) == noon == pytest.approx(2 * night)
