"""Where keys go. The clouds' own addresses are tested as pure functions, and are never called."""

import dataclasses
import logging
import traceback

import pytest

from ipm.core.provider import SetupFault, TransientFault
from ipm.models.providers import served
from ipm.models.providers.endpoints import check_base_url, find_endpoint
from tests.support.asking import ask, request
from tests.support.server import Raw, Say, Server, error

KEY = "sk-own/1234567890"
ACCOUNTS = {
    "OPENAI_API_KEY": "sk-cloud-secret-1",
    "OPENAI_ADMIN_KEY": "sk-cloud-secret-2",
    "OPENAI_ORG_ID": "org-cloud-secret",
    "OPENAI_PROJECT_ID": "proj-cloud-secret",
    "OPENAI_CUSTOM_HEADERS": "X-Team: cloud-secret",
    "ANTHROPIC_API_KEY": "sk-cloud-secret-3",
    "ANTHROPIC_AUTH_TOKEN": "sk-cloud-secret-4",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Team: cloud-secret",
}


@pytest.fixture
def accounts(monkeypatch):
    for name, value in ACCOUNTS.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("by_variable", [False, True])
def test_another_server_gets_nothing_of_a_cloud_account(model, server, accounts, monkeypatch, by_variable):
    if by_variable:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        assert find_endpoint(model.partition("/")[0], None).url == server.url
    assert ask(model, None if by_variable else server.url).text == "4"
    assert "cloud-secret" not in repr(server.requests)


def test_another_server_gets_the_key_meant_for_it(model, server, accounts, monkeypatch):
    server.key = KEY
    with pytest.raises(SetupFault, match=r"set IPM_API_KEY .*_API_KEY is never sent to another server"):
        ask(model, server.url)
    monkeypatch.setenv("IPM_API_KEY", f"{KEY}\n")
    assert ask(model, server.url).text == "4"


def test_a_cloud_gets_its_own_key_and_the_sdks_headers(model, server, accounts, monkeypatch):
    def stand_in(provider, url, variable, usual):
        return dataclasses.replace(find_endpoint(provider, None, variable), url=url)

    monkeypatch.setattr(served, "find_endpoint", stand_in)
    server.key = ACCOUNTS[f"{model.partition('/')[0].upper()}_API_KEY"]
    assert ask(model, server.url).text == "4"
    sent = server.calls[0]
    assert (sent.headers["x-team"], sent.headers["content-type"]) == ("cloud-secret", "application/json")
    assert sent.headers["x-stainless-lang"] == "python"  # the vendor's own client sent it
    assert sent.json["max_completion_tokens" if sent.api == "openai" else "max_tokens"] == 64
    if sent.api == "anthropic":  # under the SDK's own version, every model refuses a temperature
        assert (sent.headers["anthropic-version"], sent.json["temperature"]) == ("2023-06-01", 0)
        assert "authorization" not in sent.headers
    else:
        assert sent.headers["openai-project"] == "proj-cloud-secret"


def test_a_model_with_a_key_variable_of_its_own_gets_that_key_alone(model, server, monkeypatch):
    monkeypatch.setenv("IPM_API_KEY", "sk-another-models-key")
    with pytest.raises(SetupFault, match="ITS_KEY is not set"):
        ask(model, server.url, api_key_env="ITS_KEY")
    monkeypatch.setenv("ITS_KEY", KEY)
    server.key, server.reply = KEY, lambda asked: f"It is {KEY}."
    assert ask(model, server.url, request(max_tokens=64000), api_key_env="ITS_KEY").text == "It is [key]."
    assert "another" not in repr(server.requests)


def test_azures_old_url_is_told_its_new_one():
    with pytest.raises(SetupFault, match="/openai/v1"):
        check_base_url("https://example.org/openai/deployments/a?api-version=2024-10-21")


@pytest.mark.parametrize(
    ("setting", "root"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8", "http://127.0.0.1:8"),
        ("box", "http://box:11434"),
        ("::1", "http://[::1]:11434"),
        ("[::]:8", "http://127.0.0.1:8"),
        ("https://example.org/ollama/", "https://example.org/ollama"),
        ('"http://box:8/v1"', "http://box:8"),
    ],
)
def test_ollama_host_is_followed(monkeypatch, setting, root):
    monkeypatch.setenv("OLLAMA_HOST", setting)
    assert find_endpoint("ollama", None).url == f"{root}/v1"
    assert find_endpoint("ollama", "http://other/v1").url == "http://other/v1"


@pytest.mark.parametrize(
    ("provider", "url", "variable"),
    [
        ("openai", None, "OPENAI_API_KEY"),
        ("openai", "https://API.openai.com:443/v1/", "OPENAI_API_KEY"),
        ("openai", "https://eu.api.openai.com/v1", "OPENAI_API_KEY"),
        ("openai", "http://api.openai.com/v1", "IPM_API_KEY"),
        ("openai", "https://api.openai.com.example.org/v1", "IPM_API_KEY"),
        ("openai", "https://example.org/api.openai.com", "IPM_API_KEY"),
        ("openai", "https://api.anthropic.com/v1", "IPM_API_KEY"),
        ("anthropic", None, "ANTHROPIC_API_KEY"),
        ("anthropic", "https://example.org", "IPM_API_KEY"),
        ("ollama", None, "IPM_API_KEY"),
    ],
)
def test_the_key_is_chosen_by_the_host(accounts, provider, url, variable):
    endpoint = find_endpoint(provider, url)
    assert (endpoint.key_variable, endpoint.key) == (variable, ACCOUNTS.get(variable))
    assert "cloud-secret" not in repr(endpoint)


def test_a_missing_or_mangled_key_is_named(monkeypatch):
    with pytest.raises(SetupFault, match="OPENAI_API_KEY is not set"):
        find_endpoint("openai", None)
    monkeypatch.setenv("OPENAI_API_KEY", "“sk-secret”")
    with pytest.raises(SetupFault, match=r"^OPENAI_API_KEY holds .* copy the key again$"):
        find_endpoint("openai", None)


def test_a_redirect_is_not_followed(model, server, monkeypatch):
    monkeypatch.setenv("IPM_API_KEY", KEY)
    with Server() as elsewhere:
        moved = Raw(307, headers={"Location": f"{elsewhere.url}/chat/completions/{KEY}"})
        server.reply, server.routes = lambda asked: moved, {"/v1/models": moved}
        with pytest.raises(SetupFault, match=f"redirects to {elsewhere.url}") as caught:
            ask(model, server.url)
    assert not elsewhere.requests
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("status", [200, 400, 401, 403, 429, 500])
def test_a_key_that_a_server_echoes_is_in_no_error_or_log(model, server, monkeypatch, caplog, status):
    monkeypatch.setenv("IPM_API_KEY", KEY)
    server.reply = lambda asked: error(status, f"You sent {asked.headers['authorization']}")
    with caplog.at_level(logging.DEBUG), pytest.raises((SetupFault, TransientFault)) as caught:
        ask(model, server.url)
    assert KEY not in "".join(traceback.format_exception(caught.value)) + caplog.text


@pytest.mark.parametrize(("key", "text"), [(KEY, "It is [key]."), ("EMPTY", "It is EMPTY."), ("1234", "It is 1234.")])
def test_a_key_is_taken_out_of_a_reply_but_a_placeholder_is_not(model, server, monkeypatch, key, text):
    monkeypatch.setenv("IPM_API_KEY", key)
    server.reply = lambda asked: Say(f"It is {key}.")
    assert ask(model, server.url).text == text


@pytest.mark.parametrize(
    "url",
    [
        "http://me:hunter2@example.org/v1",
        "http://me:hunter2/x@example.org/v1",
        "me:hunter2@example.org",
        "https://example.org/v1?key=hunter2",
        "https://example.org/sk-hunter2-secret/v1",
        "localhost:8000/v1",
        "ftp://example.org",
        "http://",
        "http://[::1/v1",
        "http://example.org:99999",
        "http://exa mple.org",
        "http://example..org",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url, monkeypatch):
    monkeypatch.setenv("IPM_API_KEY", "sk-hunter2-secret")
    with pytest.raises(SetupFault, match="--base-url") as caught:
        check_base_url(url)
    assert "hunter2" not in str(caught.value)
