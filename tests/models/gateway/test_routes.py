"""What the SDKs and agents ask of a server besides a plain turn."""

import httpx2
import pytest

from tests.support.ladders import calls_of, trials_of
from tests.support.server import Raw, Say

HELLO = [{"role": "user", "content": "Hello"}]


def test_a_websocket_is_told_to_use_http_and_the_trial_goes_on(bench):
    def solve(task, context):
        client = context.openai()
        headers = {"connection": "Upgrade", "upgrade": "websocket", "authorization": f"Bearer {client.api_key}"}
        return str(httpx2.get(f"{client.base_url}responses", headers=headers, trust_env=False).status_code)

    bench.solve(solve)
    assert [trial.submissions[0].text for trial in trials_of(bench.out).values()] == ["426"]


@pytest.mark.parametrize("model", ["openai/mock", "anthropic/mock"])
def test_a_job_for_the_background_is_one_recorded_call(bench, model):
    def reply(asked):
        return Raw(200, {"id": "resp_1", "status": "queued", "output": []}) if asked.json.get("background") else "1"

    def solve(task, context):
        responses = context.openai().responses
        job = responses.create(model="m", input="Hello", background=True)
        assert responses.cancel(job.id).status == "completed"
        return responses.retrieve(job.id).output_text

    bench.server.reply = reply
    summary = bench.solve(solve, model=model)
    assert [trial.submissions[0].text for trial in trials_of(bench.out).values()] == ["1"]
    assert sum("Hello" in asked.text for asked in bench.server.calls) == 1
    bench.assert_counts_match(summary)


def test_compacting_is_a_paid_call_and_counting_is_not(bench):
    output = [{"type": "compaction", "id": "c", "encrypted_content": "short"}]
    usage = {"input_tokens": 5000, "output_tokens": 300}
    bench.server.posts["/v1/responses/compact"] = lambda asked: {"output": output, "usage": usage}

    def solve(task, context):
        responses = context.openai().responses
        assert responses.input_tokens.count(model="m", input="Hello").input_tokens > 0
        return responses.compact(model="m", input=HELLO).output[0].encrypted_content

    bench.solve(solve, price="1,10", max_tokens=50, params={"seed": 1})
    [trial] = trials_of(bench.out).values()
    assert (trial.submissions[0].text, trial.cost.calls, trial.cost.usd) == ("short", 1, pytest.approx(0.008))
    assert bench.server.calls[-1].json == {"model": "mock", "input": HELLO}


@pytest.mark.parametrize("model", ["openai/mock", "anthropic/mock"])
def test_session_headers_are_sent_on_and_are_no_part_of_a_call(bench, model):
    keys = []
    for run in ("first-session", "second-session"):
        ids = dict.fromkeys(("session-id", "x-session-affinity", "x-claude-code-session-id"), run)
        headers, out = ids | {"cookie": "mine"}, bench.folder / str(len(keys))
        bench.post(("/v1/chat/completions", {"messages": HELLO}), headers=headers, model=model, out=out)
        sent = bench.server.calls[-1].headers
        assert ids.items() <= sent.items() and "cookie" not in sent
        assert run not in (out / "journal.jsonl").read_text()
        keys += [call.key for call in calls_of(out)]
    assert keys[0] == keys[1]


@pytest.mark.parametrize(
    ("path", "model", "said"),
    [
        (
            "/v1/responses",
            "openai",
            {"output": [{"type": "custom_tool_call", "call_id": "1", "name": "exec", "input": "ls"}]},
        ),
        ("/v1/responses", "openai", {"output": [{"type": "apply_patch_call", "call_id": "1", "operation": {}}]}),
        (
            "/v1/messages",
            "anthropic",
            {"content": [{"type": "compaction", "content": "…"}], "stop_reason": "compaction"},
        ),
    ],
)
def test_a_reply_with_no_text_but_something_to_act_on_is_paid_for_once(bench, path, model, said):
    bench.server.reply = lambda asked: Say("1", extra=said if "Hello" in asked.text else {})
    body = {"input": HELLO} if model == "openai" else {"messages": HELLO, "max_tokens": 9}
    [answer] = bench.post((path, body), model=f"{model}/mock")
    assert said.items() <= answer.json().items()
    assert sum("Hello" in asked.text for asked in bench.server.calls) == 1
