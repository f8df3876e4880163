"""Production logs, in the forms that their tools export."""

import csv
import io
import json

import pytest

from ipm.tasks.task import AGREEMENT

TOOL = {"name": "weather", "description": "Today's weather.", "parameters": {"type": "object"}}
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
CHAT = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Rain in Oslo?"}]},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "dry"},
    ],
    "tools": [{"type": "function", "function": TOOL}],
}
REPLY = {"role": "assistant", "content": "No rain."}
RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        {"role": "user", "content": "Rain in Oslo?"},
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "c1", **CALL["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": "dry"},
    ],
    "tools": [TOOL],
}
SPAN = {
    "gen_ai.operation.name": "chat",
    "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
    "gen_ai.input.messages": [
        {"role": "user", "parts": [{"type": "text", "content": "Rain in Oslo?"}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "name": "weather", "arguments": {"city": "Oslo"}}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "dry"}]},
    ],
    "gen_ai.tool.definitions": [TOOL],
    "gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "text", "content": "No rain."}]}],
}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows), "log.jsonl"


def table(row):
    text = io.StringIO()
    csv.writer(text).writerows([row, [each if isinstance(each, str) else json.dumps(each) for each in row.values()]])
    return text.getvalue(), "log.csv"


def otlp(*spans):
    def typed(value):
        return {"stringValue": value if isinstance(value, str) else json.dumps(value)}

    spans = [{"attributes": [{"key": key, "value": typed(value)} for key, value in span.items()]} for span in spans]
    return lines({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


OUTPUT = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "No rain."}]}]
GENERATION = {"traceId": "t", "type": "GENERATION", "input": CHAT, "output": REPLY}
LOGS = {
    "chat completions": lines({"request": CHAT, "response": {"choices": [{"message": REPLY}]}}),
    "a body and its response": lines(CHAT | {"response": {"choices": [{"message": REPLY}]}}),
    "responses": lines({"request": {"body": json.dumps(RESPONSES)}, "response": {"body": {"output": OUTPUT}}}),
    "langfuse": lines(GENERATION, GENERATION | {"type": "SPAN"}),
    "langfuse as a table": table(GENERATION),
    "otlp": otlp(SPAN, {"gen_ai.operation.name": "execute_tool"}, {"http.method": "GET"}),
    "one span a line": lines({"name": "chat", "attributes": SPAN}),
}


@pytest.mark.parametrize("form", LOGS)
def test_a_call_becomes_a_task_with_its_tools_and_its_reply_for_a_judge(read, form):
    draft = read(*LOGS[form])
    [item] = draft.items
    task = item.task
    assert task.system.startswith("Be brief.") and json.dumps(TOOL) in task.system
    said = [turn.content for turn in task.turns]
    assert said == ["Rain in Oslo?", '{"tool": "weather", "arguments": {"city": "Oslo"}}']
    left_out = ["log.jsonl, line 2: left out, as no model call is there"] if form == "langfuse" else []
    assert (task.prompt, task.quality, draft.warnings) == ('{"tool_result": "dry"}', AGREEMENT, left_out)
    assert (item.key.kind, item.key.right) == ("judge", ("No rain.",))


def test_a_call_that_cannot_be_asked_again_is_left_out_and_named(read, refusal):
    picture = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]
    failed = {"request": CHAT, "response": {"error": {"message": "Down."}}}
    draft = read(*lines(GENERATION, failed, GENERATION | {"input": picture}))
    assert [item.task.group for item in draft.items] == ["t"] and "lines 2, 3: left out 2 calls" in draft.warnings[0]
    assert "export the calls with their content" in refusal(*otlp({"gen_ai.operation.name": "chat"}))


@pytest.mark.parametrize(
    "cut",
    [
        {"request": CHAT, "response": {"choices": [{"message": REPLY, "finish_reason": "length"}]}},
        {"request": CHAT, "response": REPLY | {"stop_reason": "max_tokens"}},
        {"request": RESPONSES, "response": {"output": OUTPUT, "status": "incomplete"}},
        {"attributes": SPAN | {"gen_ai.response.finish_reasons": ["length"]}},
        {"attributes": SPAN | {"gen_ai.output.messages": [REPLY | {"finish_reason": "length"}]}},
    ],
)
def test_a_reply_that_was_cut_off_is_no_reference(read, cut):
    draft = read(*lines(GENERATION, {"request": CHAT, "response": {"error": "Down."}}, cut))
    assert len(draft.items) == 1 and "left out 2 calls" in draft.warnings[0] and "cut off" in draft.warnings[0]


def test_tasks_keep_their_numbers_where_calls_are_left_out(read):
    draft = read(*lines(GENERATION, {"request": CHAT, "response": None}, GENERATION | {"type": "SPAN"}, GENERATION))
    assert [item.task.id for item in draft.items] == ["1", "4"]


def test_no_row_beside_a_logged_call_is_lost_silently(read, refusal):
    call, task = {"input": "Rain?", "output": REPLY}, {"input": "1 + 1?", "output": "2"}
    assert "line 3: it is a logged model call, unlike most rows" in refusal(*lines(task, task, call))
    assert "line 2: left out" in read(*lines(call, task, call)).warnings[0]
    step = {"traceId": "t", "type": "SPAN", "input": "a", "output": "b"}
    assert "lines 1, 2: left out" in read(*lines(step, step, call)).warnings[0]
