"""Requests in the shapes that coding agents send, to a server of another API."""

import json

import pytest

import ipm
from tests.support.server import Say

HELLO = [{"role": "user", "content": "Hello"}]
SCHEMA = {"type": "object", "properties": {"topic": {"type": "string"}}}
GEMINI = "/v1beta/models/theirs:generateContent"
TURN = {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
CLAUDE = {
    "model": "m",
    "max_tokens": 99,
    "messages": HELLO,
    "thinking": {"type": "adaptive", "display": "omitted"},
    "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
    "output_config": {"effort": "medium"},
    "tools": [{"name": "a", "input_schema": SCHEMA}, {"name": "b", "input_schema": SCHEMA, "defer_loading": True}],
}


def test_geminis_request_is_said_in_chats_words(bench):
    look = {"functionCall": {"name": "look", "args": {"snake_case": 1}}, "thoughtSignature": "x"}
    answers = [{"function_response": {"name": "look", "response": {"output": each}}} for each in "AB"]
    turns = [*TURN["contents"], {"role": "model", "parts": [look, look]}, {"role": "user", "parts": answers}]
    dialect = {"type": "OBJECT", "properties": {"top_k": {"type": "ARRAY", "min_items": 1, "nullable": True}}}
    config = {
        "temperature": 1,
        "topP": 0.95,
        "topK": 64,
        "maxOutputTokens": 9,
        "thinking_config": {"thinking_level": "LOW"},
    }
    tools = [{"functionDeclarations": [{"name": "look", "parameters": dialect}]}]
    bench.server.reply = lambda asked: Say("Hi", tokens_in=7, tokens_out=3)
    [answer] = bench.post((GEMINI, {"contents": turns, "generationConfig": config, "tools": tools}))
    sent = bench.server.calls[-1].json
    assert [sent[name] for name in ("top_p", "top_k", "max_tokens", "reasoning_effort")] == [0.95, 64, 9, "low"]
    _, said, *results = sent["messages"]
    assert [(call["id"], call["function"]["arguments"]) for call in said["tool_calls"]] == [
        (result["tool_call_id"], '{"snake_case": 1}') for result in results
    ]
    assert len({result["tool_call_id"] for result in results}) == 2
    assert sent["tools"][0]["function"]["parameters"]["properties"] == {
        "top_k": {"type": ["array", "null"], "minItems": 1}
    }
    assert answer.json()["candidates"][0]["content"]["parts"] == [{"text": "Hi"}]
    assert answer.json()["usageMetadata"]["totalTokenCount"] == 10


def test_geminis_request_reaches_its_own_server_with_only_the_switches_applied(bench):
    system = {"systemInstruction": {"role": "user", "parts": [{"text": "Be brief."}]}}
    body = TURN | {"generationConfig": {"topK": 3, "thinkingConfig": {"thinkingBudget": 9}}, "novel": 1}
    source = f"""import json, urllib.request as web
url = os.environ["GOOGLE_GEMINI_BASE_URL"] + "{GEMINI}"
web.urlopen(web.Request(url, json.dumps({body | system}).encode(), {{"x-goog-api-key": os.environ["GEMINI_API_KEY"]}}))
print(1)"""
    bench.program(source, "--parts", "system", "--max-tokens", 5, model="gemini/mock")
    body["generationConfig"]["maxOutputTokens"] = 10
    assert (bench.server.calls[-1].path, bench.server.calls[-1].json) == ("/v1beta/models/mock:generateContent", body)


def test_claude_codes_settings_are_carried_and_a_deferred_tool_stays_hidden_until_it_is_loaded(bench):
    use = {"type": "tool_use", "id": "1", "name": "a", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "tool_reference", "tool_name": "b"}]}
    later = [*HELLO, {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    bench.post(("/v1/messages", CLAUDE), ("/v1/messages", CLAUDE | {"messages": later}))
    first, second = bench.server.calls[-2:]
    assert first.json.keys() == {"model", "messages", "max_tokens", "tools", "reasoning_effort"}
    assert (first.json["reasoning_effort"], first.tools, second.tools) == ("medium", ["a"], ["a", "b"])


def test_a_tool_in_a_namespace_is_offered_flat_and_called_by_its_own_name(bench):
    space = {"type": "namespace", "name": "mcp", "tools": [{"type": "function", "name": "get", "parameters": SCHEMA}]}
    body = {"model": "m", "input": HELLO, "tools": [space], "reasoning": {"effort": "low", "summary": "auto"}}
    body |= {"parallel_tool_calls": False, "client_metadata": {"turn_id": "1"}}
    bench.server.reply = lambda asked: Say("", tool_calls=[("mcp__get", {})]) if asked.tools else "ready"
    again = ("/v1/responses", lambda last: body | {"input": [*HELLO, *last["output"]]})
    [call] = bench.post(("/v1/responses", body), again, model="anthropic/mock")[0].json()["output"]
    sent = bench.server.calls[-1].json
    assert (call["namespace"], call["name"], sent["messages"][1]["content"][0]["name"]) == ("mcp", "get", "mcp__get")
    assert (sent["output_config"], sent["tool_choice"]["disable_parallel_tool_use"]) == ({"effort": "low"}, True)


@pytest.mark.parametrize(
    ("path", "body", "model", "name"),
    [
        (GEMINI, TURN | {"generationConfig": {"thinkingConfig": {"thinkingBudget": 9}}}, "openai", "thinkingConfig"),
        (GEMINI, TURN | {"tools": [{"googleSearch": {}}]}, "openai", "googleSearch"),
        (GEMINI, TURN | {"generationConfig": {"topK": 3}}, "ollama", "top_k"),
        ("/v1/messages", CLAUDE | {"thinking": {"type": "enabled", "budget_tokens": 9}}, "openai", "thinking"),
        ("/v1/messages", CLAUDE | {"context_management": {"edits": [{"type": "compact"}]}}, "openai", "management"),
        ("/v1/responses", {"input": "Hi", "text": {"verbosity": "low"}}, "anthropic", "verbosity"),
        ("/v1/responses/compact", {"input": "Hi"}, "anthropic", "compact"),
    ],
)
def test_what_would_change_the_reply_is_refused_by_name(bench, path, body, model, name):
    with pytest.raises(ipm.InputError, match=f"no translation: [^,;]*{name};"):
        bench.post((path, body), model=f"{model}/mock")


def test_a_schema_is_put_in_the_form_that_anthropic_takes(bench):
    schema = {"type": "object", "properties": {"age": {"type": "integer", "minimum": 1}}}
    form = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
    bench.post(("/v1/chat/completions", {"messages": HELLO, "response_format": form}), model="anthropic/mock")
    sent = bench.server.calls[-1].json["output_config"]["format"]["schema"]
    assert sent["additionalProperties"] is False
    assert sent["properties"]["age"] == {"type": "integer", "description": "{minimum: 1}"}
    schema["properties"]["scores"] = {"type": "object", "additionalProperties": {"type": "number"}}
    with pytest.raises(ipm.InputError, match="an object that names no properties"):
        bench.post(
            ("/v1/chat/completions", {"messages": HELLO, "response_format": form}),
            model="anthropic/mock",
            out=bench.folder / "b",
        )


@pytest.mark.parametrize("change", [None, "system", "tools", "question"])
@pytest.mark.parametrize(("model", "signature"), [("anthropic/mock", "signed"), ("gemini/mock", "c2ln")])
def test_signed_thinking_goes_back_only_where_its_server_takes_it(bench, model, signature, change):
    def body(changed=None, *more):
        tools = [{"type": "function", "function": {"name": name}} for name in ("a", "b")[: 1 + (changed == "tools")]]
        opening = [("system", f"Be {changed == 'system'}."), ("user", f"Is it {changed == 'question'}?")]
        return {"tools": tools, "messages": [*({"role": role, "content": text} for role, text in opening), *more]}

    def again(last):
        said = last["choices"][0]["message"]
        return body(change, said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "1"})

    bench.server.reply = lambda asked: Say("Hm.", reasoning="So.", tool_calls=[("a", {})] * bool(asked.tools))
    bench.post(("/v1/chat/completions", body()), ("/v1/chat/completions", again), model=model)
    assert (signature in json.dumps(bench.server.calls[-1].json)) == (not change or model == "gemini/mock")
