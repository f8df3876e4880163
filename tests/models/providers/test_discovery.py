import pytest

from ipm.core.provider import SetupFault
from tests.support.asking import ask, describe
from tests.support.server import Raw, error


def listing(**entry):
    return {"/v1/models": {"data": [entry]}}


@pytest.mark.parametrize("path", ["", "/", "/v1/v1", "/v1/chat/completions"])
@pytest.mark.parametrize("models", [("mock",), None])
def test_a_url_that_is_nearly_right_is_corrected_in_words(server, path, models):
    server.models = models
    with pytest.raises(SetupFault, match=f"{server.url}$|leave out /chat/completions"):
        ask("openai/mock", server.root + path)


@pytest.mark.parametrize("path", ["", "/v1", "/v1/"])
def test_anthropics_url_may_end_in_v1_or_not(server, path):
    assert ask("anthropic/mock", server.root + path).text == "4"


@pytest.mark.parametrize("route", [error(404, "No"), error(403, "No"), Raw(501), Raw(200, b"<html>"), Raw(200, [1])])
def test_a_server_need_not_list_its_models(model, server, route):
    server.routes = {"/v1/models": route}
    assert ask(model, server.url).text == "4"


def test_an_alias_that_is_not_listed_works(model, server):
    server.routes = listing(id="mock-2026-01-01")
    assert ask(model, server.url).text == "4"


def test_a_wrong_name_is_met_with_the_nearest_right_ones(model, server):
    server.models = ["a", "b", "c", "d", "e", "f", "mock-2"]
    with pytest.raises(SetupFault, match=r"has no model mock; .* offers: mock-2, .* and 2 more"):
        ask(model, server.url)


def test_llama_cpp_may_not_answer_under_another_models_name(model, server):
    server.models, server.routes = None, listing(id="small", owned_by="llamacpp")
    with pytest.raises(SetupFault, match="offers: small"):
        describe(model, server.url)
    assert not server.calls


@pytest.mark.parametrize(
    ("name", "routes"),
    [
        ("llamacpp/mock", listing(id="/m/Mock.gguf") | {"/props": {"default_generation_settings": {"n_ctx": 512}}}),
        ("llamacpp/mock", listing(id="other", aliases=["mock"], meta={"n_ctx": 512})),
        ("vllm/org/mock", listing(id="org/mock", max_model_len=512)),
        (
            "ollama/mock",
            listing(id="mock:latest") | {"/api/ps": {"models": [{"name": "mock:latest", "context_length": 512}]}},
        ),
    ],
)
def test_a_local_server_tells_its_context_size(server, name, routes):
    server.routes = routes
    traits = describe(name, server.url)
    assert (traits.context_tokens, traits.local) == (512, True)
    assert not server.calls


def test_a_loopback_address_alone_does_not_make_a_model_local(server):
    server.models = ["mock", "big:120b-cloud"]
    assert not describe("openai/mock", server.url).local
    assert not describe("ollama/big:120b-cloud", server.url).local


def test_a_model_that_ollama_lacks_is_to_be_pulled(server):
    with pytest.raises(SetupFault, match="ollama pull qwen3"):
        describe("ollama/qwen3", server.url)
