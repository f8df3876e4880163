"""A fault of ipm's, a server's or a judge's is never scored against the agent."""

import time

import pytest

from tests.support.command import ipm
from tests.support.ladders import quality, trials_of
from tests.support.server import Raw, Say, error
from tests.support.workbench import adding

NOTHING = Raw(
    200,
    {
        "choices": [{"message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 0},
    },
)
ASKS = "return (await context.ask(ipm.statement(task))).text"


def spell(server, answer, calls):
    """The first `calls` requests about a task get this answer."""
    left = iter(range(calls))
    server.reply = lambda asked: answer if "What is" in asked.text and next(left, None) is not None else adding(asked)


def messages(summary):
    return " ".join(warning["message"] for warning in summary["warnings"])


def silence(finish, tokens):
    choice = {"message": {"role": "assistant", "content": ""}, "finish_reason": finish}
    return Raw(200, {"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": tokens}})


@pytest.mark.parametrize("answer", [silence("length", 0), silence("stop", 1), error(400, "Bad."), error(404, "Gone.")])
def test_a_program_never_sees_a_servers_bad_spell(run, program, server, answer):
    spell(server, answer, 16)
    assert quality(run(*program("print(ask(input()))")).json) == 1


@pytest.mark.parametrize("kind", ["ladder", "program"])
def test_a_spell_of_empty_replies_is_waited_out(run, program, server, kind):
    spell(server, NOTHING, 20)
    summary = run(*(program("print(ask(input()))") if kind == "program" else ("--ladder", "A0"))).json
    assert [rung["quality"]["mean"] for rung in summary["rungs"].values()] == [1]


def test_empty_replies_that_last_leave_their_trials_pending(run, server):
    spell(server, NOTHING, 10_000)
    done = run("--ladder", "A0", "--retries", 2, expect=3)
    assert done.json["pending"] == 4 and "empty reply with no output token" in done.err


def rate_limited_for(server, seconds):
    began = {}

    def reply(asked):
        waited = time.monotonic() - began.setdefault(asked.body, time.monotonic())
        return (
            error(429, "Slow down.", {"Retry-After": "2"})
            if "What is" in asked.text and waited < seconds
            else adding(asked)
        )

    server.reply = reply


@pytest.mark.parametrize("on_timeout", ["raise", "print('Answer: 0')"])
def test_a_client_that_times_out_during_ipms_retries_is_run_again(run, program, server, on_timeout):
    rate_limited_for(server, 0.9)
    flags = program(
        f"socket.setdefaulttimeout(0.5)\ntry:\n    print(ask(input()))\nexcept TimeoutError:\n    {on_timeout}"
    )
    summary = run(*flags).json
    assert (quality(summary), summary["calls"]["sent"]) == (1, 4)


def test_so_is_a_function_that_sets_its_own_deadline(run, agent, server):
    rate_limited_for(server, 0.9)
    assert quality(run(*agent("return (await asyncio.wait_for(context.ask(ipm.statement(task)), 0.5)).text")).json) == 1


def test_a_client_that_is_too_hasty_for_the_model_itself_is_scored(run, program, server):
    server.delay = lambda asked: 0.8 if "What is" in asked.text else 0
    flags = program("socket.setdefaulttimeout(0.2)\ntry:\n    print(ask(input()))\nexcept TimeoutError:\n    print(-1)")
    assert quality(run(*flags).json) == 0


FALLS_BACK = """
import urllib.request
question = input()
if "search" in os.environ["IPM_PARTS"] and {when}:
    try:
        headers = {{"Authorization": "Bearer " + {key}}}
        urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + {path!r}, {body}, headers))
    except OSError:
        pass
print(ask(question))
"""


@pytest.mark.parametrize(
    ("path", "key", "body", "cause"),
    [
        ("/moderations", "os.environ['OPENAI_API_KEY']", "b'{}'", "no POST /v1/moderations"),
        ("/chat/completions", "'sk-mine'", "b'{}'", "a key of its own"),
        ("/chat/completions", "os.environ['OPENAI_API_KEY']", "b' ' * 2**25 + b'{}'", "limit of 32 MB"),
    ],
)
def test_a_request_that_is_not_served_leaves_its_trial_unmeasured(run, program, path, key, body, cause):
    source = FALLS_BACK.format(when="'What is 2' in question", path=path, key=key, body=body)
    summary = run(*program(source, "base,search"), "--parts", "search", "--isolate").json
    [(reason, count)] = summary["unmeasured_reasons"].items()
    assert cause in reason and (count, summary["tasks"]) == (1, 3)


def test_a_rung_that_is_never_served_stops_the_run_with_no_gain_of_0(run, program):
    source = FALLS_BACK.format(when="True", path="/moderations", key="os.environ['OPENAI_API_KEY']", body="b'{}'")
    assert "no POST /v1/moderations" in run(*program(source, "base,search"), "--parts", "search", expect=2).err


def test_a_long_agent_meets_no_cap_and_no_token_limit(run, program, agent, server):
    for flags in (
        program("question = input()\nfor turn in range(80):\n    ask(f'Turn {turn}')\nprint(ask(question))", "A0,base"),
        agent(f"for turn in range(80):\n    await context.ask('Again')\n{ASKS}", ladder="A0,base"),
    ):
        assert quality(run(*flags, "--limit", 1).json) == 1
    assert not [asked for asked in server.calls if "ready" not in asked.text and "max_tokens" in asked.json]
    run(*flags, "--limit", 1, "--max-tokens", 77)
    assert server.calls[-1].json["max_tokens"] == 77


def test_a_reply_that_a_budgets_limit_cuts_is_not_scored(run, agent, server):
    server.reply = lambda asked: (
        Say("Let me", "cut_off") if "What is" in asked.text and "max_tokens" in asked.json else adding(asked)
    )
    done = run(*agent(ASKS), "--price", "1,10", "--max-usd", 0.05, "--out", "run", expect=3)
    assert done.json["pending"] == 4 and "--max-usd" in done.err
    assert quality(ipm("resume", "run", "--max-usd", 50, "--json").json) == 1


@pytest.fixture
def judged(here, run, server, other):
    """Half of the replies are wrong, and the judge gives a verdict only on the others."""
    rows = "".join(f'{{"question": "Greet {n}.", "rubric": "It is warm."}}\n' for n in range(20))
    (here / "greetings.jsonl").write_text(rows)
    server.reply = lambda asked: "Go away" if asked.text.rstrip(".")[-1] in "13579" else "Welcome"
    other.reply = lambda asked: "Verdict: PASS" if "Welcome" in asked.text else "Hard to say."
    flags = ("--ladder", "A0", "--judge", "openai/judge", "--judge-base-url", other.url, "--out", "run")
    return lambda **expected: run(*flags, data="greetings.jsonl", **expected)


def test_a_run_with_missing_verdicts_is_incomplete_and_fails_a_gate_until_the_judge_gives_them(judged, server, other):
    summary = judged(expect=3).json
    assert summary["status"] == "incomplete" and summary["rungs"]["A0"]["quality"]["low"] < 0.5
    ipm("compare", "run", "run", "--min-quality", 0.9, expect=1)
    other.reply, sent = (lambda asked: "Verdict: FAIL"), len(server.calls)
    assert quality(judged().json, "A0") == 0.5 and len(server.calls) == sent


def test_a_judge_is_asked_again_at_once(judged, other):
    first = other.reply
    other.reply = lambda asked: "Verdict: FAIL" if "Keep it short" in asked.text else first(asked)
    assert quality(judged().json, "A0") == 0.5


def test_a_run_with_no_measured_trial_does_not_exit_with_0(run):
    done = ipm("run", "--ladder", "A0", "--tasks", "CODE-001", "--json", expect=3)
    assert done.json["status"] == "incomplete" and "IPM_ALLOW_CODE_EXEC" in done.err.splitlines()[-1]
    ipm("run", "--ladder", "A0", "--tasks", "CODE-001", "--no-score")


@pytest.mark.parametrize(
    "call",
    [
        "await context.ask('Use it', tools=[{'name': 'look'}])",
        "await context.ask('Hi', tools=[{'name': 'look'}]); await context.openai().chat.completions.create("
        "model='m', messages=[{'role': 'user', 'content': 'Use it'}])",
    ],
)
def test_tools_that_the_agent_runs_itself_are_not_called_unused(run, agent, server, call):
    server.reply = lambda asked: Say(tool_calls=[("look", {})]) if "Use it" in asked.text else adding(asked)
    summary = run(*agent(f"{call}\n{ASKS}"), "--out", "run").json
    assert "never used" not in messages(summary) and summary["rungs"]["base"]["tools"]["used"] is None
    assert "their use is unknown" in " ".join(ipm("report", "run", "--full").out.split())


@pytest.mark.parametrize(
    "ending",
    [
        error(500, "prediction aborted, token repeat limit reached"),
        Raw(200, {"choices": [{"message": {"content": "a a a"}, "finish_reason": "repetition"}]}),
    ],
)
def test_a_reply_ended_for_repetition_gets_no_advice_to_raise_the_limit(here, run, server, ending):
    spell(server, ending, 100)
    run("--ladder", "A0", "--out", "run")
    assert {trial.reason for trial in trials_of(here / "run").values()} == {"repetition"}
    assert "aise --max-tokens" not in " ".join(ipm("report", "run", "--full").out.split())


def test_no_gain_is_confirmed_that_the_unmarked_replies_could_undo(here, run, server):
    rows = "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(60))
    (here / "many.csv").write_text(f"question,answer\n{rows}")
    (here / "checks.py").write_text("def score(row, reply):\n    return {'yes': 1, 'no': 0}[reply]\n")

    def reply(asked):
        """Thinking mends a third of the tasks, and breaks the others so badly that the scorer fails."""
        third = "What is" in asked.text and int(asked.text.split()[2]) % 3 == 0
        return ("yes" if third else "??") if asked.json["max_tokens"] > 2048 else ("no" if third else "yes")

    server.reply = reply
    [step] = run("--ladder", "A0,A1", "--scorer", "checks.py:score", data="many.csv").json["steps"]
    assert step["verdict"] == "inconclusive" and step["delta"]["low"] < -1 / 3


def test_thinking_is_not_credited_for_escaping_a_token_limit_that_nobody_chose(here, run, server):
    (here / "many.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(20)))

    def reply(asked):
        is_cut = "What is" in asked.text and asked.json["max_tokens"] < 3000
        return (
            Say("", finish="cut_off", reasoning="Hm.", tokens_out=asked.json["max_tokens"]) if is_cut else adding(asked)
        )

    server.reply = reply
    verdicts = [
        run("--ladder", "A0,A1", *more, data="many.csv").json["steps"][0]["verdict"]
        for more in ((), ("--max-tokens", 2000))
    ]
    assert verdicts == ["inconclusive", "improves"]
