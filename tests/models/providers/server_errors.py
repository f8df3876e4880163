"""Errors in the words of the servers that send them, from their sources and their users' public reports, and what each
must mean to ipm. Names of models and accounts are replaced. A meaning is an outcome, or a fault and words it holds."""

from ipm.core.provider import QuotaSpent, SetupFault, ToolsRefused, TransientFault
from tests.support.server import Raw, error

TOO_LONG, FILTERED, CUT_OFF = ("over_context", None), ("filtered", None), ("cut_off", None)
UNPARSED = ("bad_tool_call", "unparsed_output")


def openai(status, message, code=None, param=None):
    return error(status, message, type="invalid_request_error", param=param, code=code)


def anthropic(status, kind, message):
    return Raw(status, {"type": "error", "error": {"type": kind, "message": message}})


def ollama(status, message):
    return error(status, message, type="api_error", param=None, code=None)


def llamacpp(status, message, kind="server_error"):
    return error(status, message, code=status, type=kind)


def groq(status, message):
    return error(status, message, type="tokens", code="rate_limit_exceeded")


ERRORS = {
    "openai: safety policy": (openai(400, "This request was blocked.", "bio_policy"), FILTERED),
    "openai: context": (
        openai(400, "Your input exceeds the context window of this model.", "context_length_exceeded", "input"),
        TOO_LONG,
    ),
    "openai: reasoning used the limit": (
        openai(
            400,
            "Could not finish the message because max_tokens or model output limit was reached. "
            "Please try again with higher max_tokens.",
        ),
        CUT_OFF,
    ),
    "openai: flagged": (
        openai(400, "Invalid prompt: your prompt was flagged as potentially violating our usage policy."),
        FILTERED,
    ),
    "openai: over the tokens a minute": (
        groq(429, "Request too large for mock on tokens per min (TPM): Limit 30000, Requested 342389."),
        (SetupFault, "lower --max-tokens"),
    ),
    "openai: quota": (
        openai(429, "You exceeded your current quota, please check your plan.", "insufficient_quota"),
        (QuotaSpent, "add credit"),
    ),
    "openai: temperature": (
        openai(400, "Only the default (1) value is supported.", "unsupported_value", "temperature"),
        (SetupFault, "--temperature default"),
    ),
    "azure: filter": (
        openai(400, "The response was filtered due to the prompt.", "content_filter", "prompt"),
        FILTERED,
    ),
    "anthropic: context": (
        anthropic(400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"),
        TOO_LONG,
    ),
    "anthropic: filter": (
        anthropic(400, "invalid_request_error", "Output blocked by content filtering policy"),
        FILTERED,
    ),
    "anthropic: bytes": (
        anthropic(413, "request_too_large", "Request exceeds the maximum size"),
        (SetupFault, "limits a request's bytes"),
    ),
    "anthropic: thinking budget": (
        anthropic(400, "invalid_request_error", "`max_tokens` must be greater than `thinking.budget_tokens`."),
        (SetupFault, "raise --max-tokens above the thinking budget"),
    ),
    "anthropic: credit": (
        anthropic(400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
        (QuotaSpent, "add credit"),
    ),
    "anthropic: overloaded": (anthropic(529, "overloaded_error", "Overloaded"), (TransientFault, "Overloaded")),
    "groq: over the tokens a minute": (
        groq(
            413,
            "Request too large for model `mock` in organization `org` service tier `on_demand` on tokens per minute "
            "(TPM): Limit 6000, Requested 14810, please reduce your message size and try again.",
        ),
        (SetupFault, "lower --max-tokens"),
    ),
    "groq: tool call": (openai(400, "Failed to call a function.", "tool_use_failed"), UNPARSED),
    "ollama: context": (ollama(400, "the input length exceeds the context length"), TOO_LONG),
    "ollama: loop": (ollama(500, "prediction aborted, token repeat limit reached"), ("cut_off", "repetition")),
    "ollama: xml": (ollama(500, "XML syntax error on line 8: element <function> closed by </parameter>"), UNPARSED),
    "ollama: element": (ollama(500, "expected element type <function> but have <parameter>"), UNPARSED),
    "ollama: arguments": (
        ollama(500, 'llama-server returned invalid tool call arguments for "f": unexpected end of JSON input'),
        UNPARSED,
    ),
    "ollama: json": (ollama(500, "error parsing tool call: raw='{', err=unexpected end of JSON input"), UNPARSED),
    "ollama: no tools": (ollama(400, "library/mock does not support tools"), (ToolsRefused, "--tool-protocol text")),
    "llama.cpp: context": (llamacpp(500, "Try increasing it.", "exceed_context_size_error"), TOO_LONG),
    "llama.cpp: parser": (
        llamacpp(500, "The model produced output that does not match the expected peg-native format"),
        UNPARSED,
    ),
    "llama.cpp: gemma's parser": (
        llamacpp(500, "The model produced output that does not match the expected peg-gemma4 format"),
        UNPARSED,
    ),
    "llama.cpp: shared cache": (
        llamacpp(500, "Context size has been exceeded."),
        (TransientFault, "lower --concurrency"),
    ),
    "llama.cpp: no tools": (llamacpp(500, "tools param requires --jinja flag"), (ToolsRefused, "--tool-protocol text")),
    "vllm: context": (
        Raw(400, {"message": "This model's maximum context length is 64 tokens (90 in the messages)"}),
        TOO_LONG,
    ),
    "vllm: no tools": (
        error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        (ToolsRefused, "--tool-protocol text"),
    ),
    "openrouter: no tools": (
        error(404, "No endpoints found that support tool use.", code=404),
        (ToolsRefused, "--tool-protocol text"),
    ),
    "nginx: bytes": (
        Raw(413, b"<html><title>413 Request Entity Too Large</title></html>"),
        (SetupFault, "limits a request's bytes"),
    ),
}
