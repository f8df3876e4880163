"""What an HTTP error means: an outcome of the call, a fault that may pass, or one that needs the user.

Compatible servers agree on neither statuses nor codes, so their words are read as well.
"""

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC
from difflib import SequenceMatcher
from email.utils import parsedate_to_datetime

import msgspec

from ipm.core.messages import Reply, Request, Usage
from ipm.core.provider import ProviderConfig, QuotaSpent, SetupFault, ToolsRefused, TransientFault
from ipm.models.providers.endpoints import CLOUD_KEYS, Endpoint
from ipm.models.wire import Json, as_count, as_object, as_text, decode, excerpt
from ipm.text import listed, printable

_QUOTA = (
    r"insufficient_quota|credit_balance_exhausted|billing_(not_active|hard_limit|error)|spend_limit_(exceeded|reached)"
    r"|credit balance is too low|specified api usage limits|insufficient (balance|credits)|budget_exceeded"
)
_TOO_LONG = (
    r"context_length_exceeded|string_above_max_length|maximum (context|model|prompt) length|(prompt|input) is too long"
    r"|exceeds? (the )?(model's )?(available |maximum )?context|context (length|window|size) (is|of) "
    r"|longer than the (model's )?context|input token count.*exceeds|reduce the length of the messages"
)
_FILTERED = (
    r"content[_ ]filter|content[_ ](management )?policy|data_inspection_failed|content exists risk"
    r"|was flagged|prohibited_content|bio_policy|misalignment_policy|limited access to this content"
)
# The server's parser gave up on what the model wrote. A model may write a tool call where none was offered.
_UNPARSED = (
    r"tool_use_failed|(failed to parse|error parsing) (tool|input at pos|xml)|xml syntax error|expected element type"
    r"|invalid tool call arguments|does not match the expected peg-|tool call validation failed|output_parse_failed"
)
_RATE = r"rate_limit_exceeded|tokens per (min|day)"
_NO_MODEL = (
    r"model_not_found|(unknown|invalid|no such) model|model(\b|s/).*(not found|not exist)|not a valid model|model: "
    r"|DeploymentNotFound|model identifier is invalid"
)
_NO_IMAGES = r"image|multimodal|vision"
_UNSUPPORTED = r"not support|unsupported|requires --"
UNREAD = Usage(0, 0, 0, 0, 0)  # of a request that was turned away
_REFUSALS = (400, 403, 413, 422)
_GAVE_UP_WAITING = (504, 524)  # a proxy did, and the model may have gone on to answer and to bill
_STATUSES = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "bio_policy": 400,
    "misalignment_policy_violation": 400,
    "image_content_policy_violation": 400,
    "billing_error": 402,
    "context_length_exceeded": 400,
    "insufficient_quota": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
    "validationException": 400,
    "throttlingException": 429,
}


@dataclass(frozen=True)
class Failure:
    """An error response, with keys taken out."""

    status: int
    headers: Mapping[str, str]  # names in lower case
    content: bytes
    usage: Usage | None = None  # where the server had begun to answer

    @property
    def message(self) -> str:
        body = as_object(decode(self.content))
        error = body.get("error")
        found = (as_object(error).get("message"), error, body.get("message"), body.get("detail"))
        return next(filter(as_text, found), None) or self.content.decode(errors="replace")

    @property
    def param(self) -> str | None:
        body = as_object(decode(self.content))
        return as_text(as_object(body.get("error", body)).get("param"))

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self.content[:8000].decode(errors="replace"), re.IGNORECASE) is not None

    def blames(self, parameter: str) -> bool:
        if self.param:
            return re.split(r"[.\[]", self.param)[0] == parameter
        return re.search(rf"\b{re.escape(parameter)}\b", self.message[:2000]) is not None


def error_in(body: Json, usage: Usage | None = None) -> Failure:
    """An error that came after a 200, with the status that it would have had."""
    error = as_object(body.get("error"))
    status = as_count(error.get("code")) or 0
    if not 400 <= status < 600:
        status = _STATUSES.get(str(error.get("code"))) or _STATUSES.get(str(error.get("type")), 500)
    return Failure(status, {}, msgspec.json.encode(body), usage)


def is_about_the_request(failure: Failure) -> bool:
    """Whether the error should go back to the program that wrote the request, and not to the user."""
    if not 400 <= failure.status < 500 or failure.status in (401, 403, 413) or _may_pass(failure):
        return False
    return not (is_out_of_money(failure) or failure.says(r"api[ _]key") or failure.says(_NO_MODEL))


def outcome(failure: Failure) -> Reply | None:
    """The errors that are about this one prompt or reply. They are scored, and the run goes on."""
    if is_out_of_money(failure) or failure.says(_RATE):
        return None
    refused, failed = failure.status in _REFUSALS, failure.status in (400, 500)
    used = failure.usage or Usage()
    if (refused and failure.says(_TOO_LONG)) or failure.says("exceed_context_size_error"):  # llama.cpp's may be a 500
        return Reply("", "over_context", failure.usage or UNREAD)
    if failed and failure.says(_UNPARSED):
        return Reply("", "bad_tool_call", used, refusal="unparsed_output")
    if failed and failure.says("token repeat limit reached"):
        return Reply("", "cut_off", used, refusal="repetition")
    if failed and failure.says("max_tokens or model output limit was reached"):
        return Reply("", "cut_off", used)
    if refused and failure.says(_FILTERED):
        return Reply("", "filtered", used)
    return None


def room_for_reply(failure: Failure) -> int | None:
    """The tokens left after the prompt, where a server refused the prompt and the token limit taken together."""
    message = failure.message.replace(",", "")
    if found := re.search(r"(\d+) \+ \d+ > (\d+)", message):
        return int(found[2]) - int(found[1])
    window = re.search(r"context length (?:is|of) (?:only )?(\d+)", message)
    prompt = re.search(r"(\d+) (?:input tokens|in the messages|of text input|tokens from the input)", message)
    return int(window[1]) - int(prompt[1]) if window and prompt else None


def longest_reply(failure: Failure) -> int | None:
    """The model's own most output tokens, where a server refused a higher limit."""
    found = re.search(r"max_tokens: \d+ > (\d+)", failure.message)
    return int(found[1]) if found else None


def is_out_of_money(failure: Failure) -> bool:
    return failure.status == 402 or (failure.status < 500 and failure.says(_QUOTA))


def fault(
    failure: Failure, request: Request, endpoint: Endpoint, config: ProviderConfig, offered: Sequence[str]
) -> Exception:
    status = failure.status
    said = f"{endpoint.url} answered {status}" + (f" ({excerpt(failure.message)})" if failure.content else "")
    if is_out_of_money(failure):
        return QuotaSpent(f"{said}; add credit or raise the account's limit")
    if status == 401 or (status == 400 and failure.says(r"api[ _]key")):
        return key_refused(endpoint)
    if status in (413, 429) and failure.says("request too large") and failure.says("tokens per|rate.limit"):
        return SetupFault(f"{said}; one call is over the account's rate limit, so lower --max-tokens")
    if status == 413:
        return SetupFault(f"{said}; the server or its proxy limits a request's bytes, so raise that limit")
    if _may_pass(failure):
        crowded = failure.says("context size has been exceeded")  # llama.cpp's slots share one cache
        return TransientFault(
            f"{said}; lower --concurrency, or give the server a larger context" if crowded else said,
            retry_after=_wait_asked_for(failure),
            rate_limited=status in (429, 503, 529),
            crowded=crowded,
            usage=failure.usage or (Usage() if status in _GAVE_UP_WAITING else None),
            final=failure.headers.get("x-should-retry") == "false",
        )
    if 300 <= status < 400:
        target = excerpt(failure.headers.get("location", "another address").partition("?")[0])
        return SetupFault(f"{endpoint.url} redirects to {target}, and ipm follows no redirect; correct --base-url")
    if status in (404, 405) and config.params.get("api") == "responses" and not failure.says(_NO_MODEL):
        return SetupFault(f"{said}; it has no Responses API, so remove --param api")
    if request.tools and failure.says(r"tool|function"):
        return ToolsRefused(f"{said}; use --tool-protocol text")
    if failure.says(_NO_MODEL):
        return unknown_model(endpoint, config.name, offered)
    if status in (404, 405, 501) and not failure.says(r"\bmodel\b"):
        return SetupFault(f"{said}; check --base-url: {_url_advice(endpoint)}")
    if status == 403 and endpoint.cloud and not endpoint.key:
        return SetupFault(f"{said}; check that this account may use the model, or {endpoint.sign_in}")
    if status == 403:
        return SetupFault(f"{said}; check that the key in {endpoint.key_variable} may use this model")
    return SetupFault(f"{said}; {_parameter_advice(failure, request, config)}")


def key_refused(endpoint: Endpoint) -> SetupFault:
    """The server's own words are left out: they often quote part of the key."""
    problem = f"refused the key in {endpoint.key_variable}" if endpoint.key else "wants a key"
    advice = endpoint.sign_in
    if not endpoint.cloud and endpoint.provider in CLOUD_KEYS:
        advice += f" ({CLOUD_KEYS[endpoint.provider][0]} is never sent to another server)"
    return SetupFault(f"{endpoint.url} {problem}; {advice}")


def unknown_model(endpoint: Endpoint, name: str, offered: Sequence[str]) -> SetupFault:
    nearest = sorted(offered, key=lambda other: -SequenceMatcher(None, name.lower(), other.lower()).ratio())
    advice = f"give --model one that it offers: {listed(nearest)}" if offered else "check the name in --model"
    if endpoint.provider == "ollama":
        advice = f"run `ollama pull {name}`, or {advice}"
    return SetupFault(printable(f"{endpoint.url} has no model {name}; {advice}"))


def retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers[name]) * unit
        except (KeyError, ValueError):
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    until = _moment(headers.get("retry-after"))
    # Measured on the server's clock where it gives one, since ours may differ.
    return None if until is None else max(until - (_moment(headers.get("date")) or time.time()), 0.0)


def _wait_asked_for(failure: Failure) -> float | None:
    if (seconds := retry_after(failure.headers)) is not None:
        return seconds
    told = re.search(r"(?:try again|retry) in ((?:\d{1,9}(?:\.\d+)?(?:h|ms|m|s))+)\b", failure.message[:2000])
    units = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
    return sum(float(n) * units[unit] for n, unit in re.findall(r"([\d.]+)([hms]+)", told[1])) if told else None


def _moment(http_date: str | None) -> float | None:
    try:
        moment = parsedate_to_datetime(http_date or "")
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def _may_pass(failure: Failure) -> bool:
    if failure.status == 501 or (failure.status == 500 and failure.says(_UNSUPPORTED)):  # llama.cpp refuses with 500
        return False
    return (
        failure.status in (408, 409, 425, 429)
        or failure.status >= 499
        or failure.headers.get("x-should-retry") == "true"
    )


def _url_advice(endpoint: Endpoint) -> str:
    if route := {"anthropic": "/v1/messages", "gemini": "/v1beta/models"}.get(endpoint.provider):
        return f"it has no {route}, so if the server speaks OpenAI's API, use --model openai/NAME"
    if endpoint.url.endswith("/chat/completions"):
        return "leave out /chat/completions"
    if endpoint.url != f"{endpoint.root}/v1":
        return f"most servers need it to end in one /v1, as in {endpoint.root}/v1"
    return "it has no /chat/completions, so check the port and the path"


def _parameter_advice(failure: Failure, request: Request, config: ProviderConfig) -> str:
    if request.temperature is not None and failure.blames("temperature"):
        sampled = ", and no --sample-temperature" if request.temperature else ""
        return f"use --temperature default{sampled}, which is recorded as a deviation"
    if failure.says("budget_tokens") and failure.says("max_tokens"):
        return "raise --max-tokens above the thinking budget, or lower the budget in --param thinking"
    if blamed := next(filter(failure.blames, config.params), None):
        return f"remove or correct --param {printable(blamed)}"
    if failure.says(r"max_(completion_|new_)?tokens"):
        return "change --max-tokens (rungs that think ask for twice as many)"
    if failure.says(_NO_IMAGES) and any(not isinstance(message.content, str) for message in request.messages):
        return "use a model that reads images, or --encoding text"
    return "check --model and each --param" if config.params else "check --model and --base-url"
