"""Azure, Bedrock and Vertex through the vendors' clients. Every address is loopback, and every sign-in a stand-in."""

import base64
import json
import os
import struct
import zlib
from dataclasses import replace
from importlib.util import find_spec

import pytest
from aiohttp import web

import ipm
from ipm.core.messages import Usage, Wire
from ipm.core.provider import SetupFault, TransientFault
from ipm.models.meters.prices import price_list
from ipm.models.providers.endpoints import find_endpoint
from tests.support.asking import CALL, ask, request
from tests.support.ladders import small_suite
from tests.support.needs import lacking
from tests.support.server import Fault, Raw, Say, Server, error

KEY = "stand-in-key-0123456789"
each_cloud = pytest.mark.parametrize("model", ["azure/mock", "bedrock/mock", "vertex/mock"])


class Clouds(Server):
    """Takes each cloud's paths, and answers as the API behind them does. `paths` are as they came."""

    def __init__(self):
        super().__init__(lambda asked: "4", models=None)
        self.paths = []
        self.posts["/token"] = lambda asked: {"access_token": "granted", "expires_in": 3600}

    def _refusal(self, asked):
        self.paths.append(asked.path)
        if asked.path.startswith(("/model/", "/v1/projects/")):
            asked.json.update(model="mock", stream=asked.path.endswith(("-stream", ":streamRawPredict")))
            asked.path = "/v1/messages"
        asked.path = asked.path.removeprefix("/openai")
        return super()._refusal(asked)

    async def _stream(self, events, asked, request):
        if not request.path.startswith("/model/"):
            return await super()._stream(events, asked, request)
        content = b"".join(amazons_frame(data) for _, data in events)
        return web.Response(body=content, content_type="application/vnd.amazon.eventstream")


def amazons_frame(event):
    named = {b":event-type": b"chunk", b":message-type": b"event", b":content-type": b"application/json"}
    head = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(each)) + each for name, each in named.items())
    body = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    frame = struct.pack(">II", 16 + len(head) + len(body), len(head))
    frame += struct.pack(">I", zlib.crc32(frame)) + head + body
    return frame + struct.pack(">I", zlib.crc32(frame))


@pytest.fixture
def clouds(monkeypatch, tmp_path):
    if not all(map(find_spec, ("botocore", "azure", "pyasn1"))):
        lacking("clouds", "run `pip install '.[azure,bedrock,vertex]'`")
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "CLOUD_ML_"))]:
        monkeypatch.delenv(name)
    private = rsa.generate_private_key(65537, 2048).private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
    )
    with Clouds() as server:
        account = {"type": "service_account", "project_id": "ours", "client_email": "ipm@example.org"}
        account |= {"private_key": private.decode(), "token_uri": f"{server.root}/token"}
        (tmp_path / "account.json").write_text(json.dumps(account))
        for name, value in {
            "HOME": tmp_path,
            "AZURE_OPENAI_ENDPOINT": server.root,
            "AZURE_OPENAI_API_KEY": KEY,
            "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",  # so that it tries no other way to sign in
            "ANTHROPIC_BEDROCK_BASE_URL": server.root,
            "AWS_REGION": "eu-west-1",
            "AWS_ACCESS_KEY_ID": "STANDIN",
            "AWS_SECRET_ACCESS_KEY": KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
            "ANTHROPIC_VERTEX_BASE_URL": server.url,
            "GOOGLE_CLOUD_PROJECT": "ours",
            "GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "account.json",
            "OPENAI_ORG_ID": "another-account",
            "OPENAI_CUSTOM_HEADERS": "X-Team: another-account",
        }.items():
            monkeypatch.setenv(name, str(value))
        yield server


@pytest.mark.parametrize(
    ("model", "path", "sign_in", "version"),
    [
        ("azure/mock", "/openai/v1/chat/completions", f"Bearer {KEY}", None),
        ("bedrock/mock", "/model/mock/invoke", "AWS4-HMAC-SHA256 Credential=STANDIN/", "bedrock-2023-05-31"),
        (
            "vertex/mock",
            "/v1/projects/ours/locations/global/publishers/anthropic/models/mock:rawPredict",
            "Bearer granted",
            "vertex-2023-10-16",
        ),
    ],
)
def test_a_run_signs_in_and_keeps_its_temperature(clouds, tmp_path, model, path, sign_in, version):
    run = ipm.run_ladder(model, suite=small_suite(tmp_path, 1), ladder="A0", max_tokens=9, out=tmp_path / "run")
    sent = clouds.calls[-1]
    assert (run.summary()["status"], clouds.paths[-1]) == ("complete", path)
    assert sent.headers["authorization"].startswith(sign_in) and "/Python" in sent.headers["user-agent"]
    assert (sent.json["temperature"], sent.json.get("anthropic_version")) == (0, version)
    assert "another-account" not in repr(clouds.requests)


def test_azure_signs_in_as_its_command_line_does_where_there_is_no_key(clouds, monkeypatch, tmp_path):
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupFault, match=r"cannot sign in .*; set AZURE_OPENAI_API_KEY, or run `az login`$"):
        ask("azure/mock", None)
    (tmp_path / "az").write_text("""#!/bin/sh\necho '{"accessToken": "granted", "expires_on": 99999999999}'""")
    (tmp_path / "az").chmod(0o755)
    assert ask("azure/mock", None).text == "4"
    assert clouds.calls[-1].headers["authorization"] == "Bearer granted"


@each_cloud
def test_a_stream_is_heard_as_it_comes_and_reads_the_same(clouds, model):
    clouds.reply, heard = lambda asked: Say("Let me see.", tool_calls=[("a", {"b": 1})], cached=3), []
    assert ask(model, None, call=replace(CALL, on_event=heard.append)) == ask(model, None)
    assert len(heard) > 5


def test_a_programs_betas_and_version_go_in_bedrocks_body(clouds):
    body = {"max_tokens": 5, "messages": [{"role": "user", "content": "Hi"}]}
    wire = Wire("anthropic", body, {"anthropic-version": "2026-10-21", "anthropic-beta": "a,b"}, "beta=true")
    assert ask("bedrock/mock", None, request(wire=wire)).wire["content"] == [{"type": "text", "text": "4"}]
    assert [clouds.calls[-1].json[name] for name in ("anthropic_version", "anthropic_beta")] == [
        "2026-10-21",
        ["a", "b"],
    ]


@pytest.mark.parametrize("model", ["azure/mock", "bedrock/mock"])
@pytest.mark.parametrize("max_tokens", [64, 64_000])
@pytest.mark.parametrize(
    ("answer", "usage", "wait"),
    [
        (error(429, f"Slow down, {KEY}.", {"retry-after": "7"}), None, 7),
        (Fault("500"), None, None),
        (Fault("drop"), Usage(), None),
        (Fault("torn"), Usage(), None),
    ],
)
def test_the_client_never_tries_again_and_a_lost_reply_may_have_been_billed(
    clouds, model, max_tokens, answer, usage, wait
):
    clouds.reply = lambda asked: answer
    with pytest.raises(TransientFault) as caught:
        ask(model, None, request(max_tokens=max_tokens))
    assert (len(clouds.calls), caught.value.usage, caught.value.retry_after) == (1, usage, wait)
    assert model != "azure/mock" or KEY not in str(caught.value)


def test_the_client_follows_no_redirect_and_waits_no_longer_than_it_is_told(clouds):
    clouds.reply = lambda asked: Raw(307, headers={"Location": f"{clouds.root}/elsewhere"})
    with pytest.raises(SetupFault, match="follows no redirect"):
        ask("azure/mock", None)
    clouds.reply = lambda asked: Fault("hang")
    with pytest.raises(TransientFault, match="gave no answer") as caught:
        ask("azure/mock", None, timeout=0.05)
    assert caught.value.usage == Usage() and "/elsewhere" not in clouds.paths


def test_a_cloud_that_cannot_be_reached_has_billed_nothing(clouds, monkeypatch):
    with Server() as gone:
        monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", gone.root)
    with pytest.raises(TransientFault, match="cannot connect") as caught:
        ask("bedrock/mock", None)
    assert caught.value.usage is None


@pytest.mark.parametrize("provider", ["azure", "bedrock", "vertex"])
def test_a_sign_in_goes_to_no_address_that_only_an_option_names(provider):
    with pytest.raises(SetupFault, match="would get your sign-in"):
        find_endpoint(provider, "https://example.org/v1")


def test_only_a_price_that_the_address_settles_is_looked_up(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    usage = Usage(1000, 0)
    assert price_list("bedrock/us.anthropic.claude-opus-5", None, None).listed(usage) == pytest.approx(0.0055)
    assert price_list("vertex/claude-opus-5", None, "https://aiplatform.googleapis.com/v1").listed(usage) == 0.005
    assert price_list("vertex/claude-opus-5", None, "https://us-east5-aiplatform.googleapis.com/v1") is None
    assert price_list("azure/gpt-4o", None, "https://ours.openai.azure.com") is None
