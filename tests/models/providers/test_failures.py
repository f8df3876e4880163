"""Every failure has one meaning, whichever API met it."""

import gzip
import socket

import pytest

from ipm.core.messages import Reply, Usage
from ipm.core.provider import QuotaSpent, SetupFault, ToolsRefused, TransientFault
from ipm.models.providers.failures import retry_after
from tests.models.providers.server_errors import ERRORS, UNPARSED
from tests.support.asking import CALCULATOR, ask, describe, request
from tests.support.server import ALL_FAULTS, QUOTA, Events, Fault, Raw, error


@pytest.mark.parametrize("name", ALL_FAULTS)
def test_a_passing_fault_is_one_attempt(model, server, name):
    server.reply = lambda asked: Fault(name)
    with pytest.raises(TransientFault, match=server.url) as caught:
        ask(model, server.url, timeout=0.5 if name == "hang" else 60)
    assert len(server.calls) == 1
    assert caught.value.timed_out == (name == "hang")
    assert caught.value.rate_limited == (name in ("429", "503", "529"))
    assert caught.value.retry_after == (0.01 if name in ("429", "503") else None)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, None),
        ({"retry-after": "3"}, 3),
        ({"retry-after": "3", "retry-after-ms": "2500"}, 2.5),
        ({"retry-after": "3", "retry-after-ms": "soon"}, 3),
        ({"retry-after": "-1"}, 0),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "later"}, None),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:30 GMT", "date": "Wed, 21 Oct 2015 07:28:00 GMT"}, 30),
        ({"retry-after": "Wed Oct 21 07:28:30 2015", "date": "Wed, 21 Oct 2015 07:28:00 GMT"}, 30),
    ],
)
def test_retry_after_is_read_in_all_its_forms(headers, seconds):
    assert retry_after(headers) == seconds


@pytest.mark.parametrize(
    "response",
    [
        QUOTA,
        error(429, "Limit reached.", code="project_spend_limit_exceeded"),
        error(429, "Limit reached.", type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
        error(400, "Your credit balance is too low to access the API."),
        error(402, "Pay up."),
        Raw(429, gzip.compress(b'{"error": {"code": "insufficient_quota"}}'), {"Content-Encoding": "gzip"}),
    ],
)
def test_a_spent_quota_is_no_rate_limit(model, server, response):
    server.reply = lambda asked: response
    with pytest.raises(QuotaSpent, match="add credit"):
        ask(model, server.url)


@pytest.mark.parametrize("name", ERRORS)
def test_each_real_error_has_one_meaning(model, server, name):
    response, (meaning, detail) = ERRORS[name]
    server.reply = lambda asked: response
    asked = request(tools=(CALCULATOR,) if meaning is ToolsRefused else ())
    if isinstance(meaning, str):
        usage = Usage(0, 0, 0, 0, 0) if meaning == "over_context" else Usage()  # only that one is known to be unread
        assert ask(model, server.url, asked) == Reply("", meaning, usage, refusal=detail)
    else:
        with pytest.raises(meaning, match=detail):
            ask(model, server.url, asked)
    assert len(server.calls) == 1


@pytest.mark.parametrize("name", [name for name in ERRORS if ERRORS[name][1] == UNPARSED and "groq" not in name])
def test_the_models_fault_is_an_outcome_in_a_stream_too(model, server, name):
    server.reply = lambda asked: Events([(None, ERRORS[name][0].body)])
    assert ask(model, server.url, request(max_tokens=64000)).finish == "bad_tool_call"


@pytest.mark.parametrize(("words", "seconds"), [("4.77s. Need more?", 4.77), ("9m38.5s.", 578.5), ("20ms", 0.02)])
def test_a_wait_is_read_from_the_message_where_no_header_gives_it(server, words, seconds):
    server.reply = lambda asked: error(429, f"Rate limit reached. Please try again in {words}")
    with pytest.raises(TransientFault) as caught:
        ask("openai/mock", server.url)
    assert caught.value.retry_after == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("message", "limit"),
    [
        ("maximum context length is 100 tokens. However, you requested 124 tokens (60 in the messages, 64 in the", 40),
        (
            "'max_tokens' is too large. The maximum context length is 100 tokens and your request has 60 input tokens",
            40,
        ),
        ("input length and `max_tokens` exceed context limit: 60 + 64 > 100", 40),
        ("maximum context length is 100 tokens, and your prompt contains at least 37 input tokens", None),
    ],
)
def test_a_prompt_that_fits_gets_the_room_that_is_left(model, server, message, limit):
    server.reply = lambda asked: error(400, message) if asked.json.get("max_tokens") == 64 else "4"
    assert ask(model, server.url).text == "4"
    assert [asked.json.get("max_tokens") for asked in server.calls] == [64, limit]


@pytest.mark.parametrize(
    ("response", "fix"),
    [
        (error(400, "Only 1 is supported.", code="unsupported_value", param="temperature"), "--temperature default"),
        (error(400, "`temperature` is deprecated for this model."), "--temperature default"),
        (error(400, "Unrecognized request argument supplied: efort"), "--param efort"),
        (Raw(422, {"detail": [{"loc": ["body", "efort"], "msg": "Extra inputs"}]}), "--param efort"),
        (error(400, "max_tokens: 64 > 32, which is the most for this model"), "--max-tokens"),
        (error(429, "Request too large for mock on tokens per min"), "--max-tokens"),
        (error(401, "Bad key"), "IPM_API_KEY"),
        (error(403, "Forbidden"), "IPM_API_KEY"),
        (error(404, "model: mock", type="not_found_error"), "has no model mock"),
        (Raw(404, b"<html>\nNothing\x1b[2J here\n</html>"), "--base-url"),
    ],
)
def test_a_fault_in_the_set_up_names_its_fix_in_one_line(model, server, response, fix):
    server.reply = lambda asked: response
    with pytest.raises(SetupFault, match=fix) as caught:
        ask(model, server.url, params={"efort": "low"})
    assert str(caught.value).isprintable()


def test_a_dead_server_is_named_with_the_fix(model):
    with socket.socket() as bound:  # bound but not listening, so the port is ours and refuses
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}/v1"
        with pytest.raises(TransientFault, match=f"cannot connect to {url}; start the server") as caught:
            describe(model, url)
    assert not caught.value.timed_out


def test_https_to_a_plain_server_says_so(model, server):
    with pytest.raises(SetupFault, match="start --base-url with http://"):
        describe(model, server.url.replace("http:", "https:"))
