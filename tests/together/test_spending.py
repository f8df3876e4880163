"""Budgets, keys and references, where a judge, a batch and several models meet."""

import shlex
import subprocess
import sys
import time

import pytest

import ipm as api
from ipm.api import phases as carrying_out
from ipm.engine.sending import batching
from ipm.models.providers import endpoints
from ipm.report.frontier import models_report
from tests.support.batches import BatchServer
from tests.support.command import COMMAND, environment, ipm
from tests.support.server import Fault, Say
from tests.support.workbench import adding

KEY = "gsk-a-named-key-0123456789"


def judged(judge):
    return ["--ladder", "A0", "--judge", "openai/judge", "--judge-base-url", judge.url]


def test_repeating_a_command_gives_its_judge_no_second_budget(run, server, other):
    for _ in range(2):
        run(*judged(other), "--max-calls", 5, data="rubrics.jsonl", expect=3)
    assert len(server.calls) + len(other.calls) == 5


def test_what_a_judge_spent_on_a_pilot_counts_when_the_run_goes_on(run, server, other):
    run(*judged(other), "--pilot", 2, data="rubrics.jsonl")
    run(*judged(other), "--max-calls", 5, data="rubrics.jsonl", expect=3)
    assert len(server.calls) + len(other.calls) == 5


def test_one_budget_covers_each_models_judge(run, server, other):
    stopped = run(*judged(other), "-m", "openai/second", "--max-calls", 12, data="rubrics.jsonl", expect=3)
    assert len(server.calls) + len(other.calls) == 12 and "stopped: None" not in stopped.err


def test_scoring_again_keeps_to_the_runs_budget(run, server, other):
    run(*judged(other), "--max-calls", 4, "--out", "run", data="rubrics.jsonl", expect=3)
    assert "ipm score run --max-calls 8 --judge" in ipm("score", "run", expect=3).err
    assert len(server.calls) + len(other.calls) == 4
    ipm("score", "run", "--max-calls", 5, expect=3)
    assert len(server.calls) + len(other.calls) == 5
    ipm("score", "run", "--max-calls", 7)


def test_a_forecast_and_a_dry_run_speak_of_the_judge(run, other):
    flags = [*judged(other), "--judge-price", "1000,1000", "--out", "run"]
    assert run(*flags, "--dry-run", data="rubrics.jsonl").json["judge_left_out"]
    foreseen = run(*flags, "--pilot", 1, data="rubrics.jsonl").json["forecast"]["judge"]
    assert "The judge takes about $" in ipm("report", "run", expect=3).out
    bill = run(*flags, data="rubrics.jsonl").json["judge"]
    assert (foreseen["calls"], foreseen["usd"]) == (bill["calls"], pytest.approx(bill["usd"], rel=0.1))


def test_a_judge_marks_a_reply_once_however_many_models_give_it(run, server, other):
    server.reply = lambda asked: "Hello"
    found = run(*judged(other), "-m", "openai/second", data="rubrics.jsonl").json
    assert [each["rungs"]["A0"]["quality"]["mean"] for each in found["models"].values()] == [1, 1]
    assert len(other.calls) == 3


def test_references_go_only_to_the_judge_that_was_named(run, server, other, monkeypatch):
    def interrupted(runner, run_to_a_stop=carrying_out.run_to_a_stop):
        run_to_a_stop(runner)
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(carrying_out, "run_to_a_stop", interrupted)
        told = run(*judged(other), "--limit", 1, "--out", "run", data="rubrics.jsonl", expect=130).err
    ipm(*shlex.split(told.partition("To go on: ipm ")[2].splitlines()[0]))
    ipm("extend", "run", "--limit", 2, "--judge", "openai/judge")
    assert ipm("extend", "run", "--limit", 3, "--json").json["unmeasured"] == 0
    assert other.calls and not any("It greets" in asked.text for asked in server.calls)


def two_models(here, top, first, second):
    models = zip(("openai/a", "openai/b"), (first, second), strict=True)
    entries = "".join(f'[[models]]\nname = "{name}"\n{more}\n' for name, more in models)
    (here / "two.toml").write_text(f"k = 1\ndev = true\nlimit = 1\n{top}\n{entries}")
    return "two.toml"


def at(server):
    return f'base_url = "{server.url}"\n'


def test_a_named_key_does_not_go_to_a_cloud_and_to_another_server(here, server, other, monkeypatch):
    monkeypatch.setattr(endpoints, "is_cloud", lambda provider, url: url == server.url)
    file = two_models(here, 'data = "sums.csv"\nladder = "A0"\napi_key_env = "ONE_KEY"', at(server), at(other))
    assert "its own api_key_env" in ipm("run", file, expect=2, ONE_KEY=KEY).err
    assert not server.requests and not other.requests


def test_several_models_have_one_judge(here, server, other):
    file = two_models(here, 'data = "rubrics.jsonl"\nladder = "A0"\njudge = "openai/judge"', at(server), at(other))
    assert "--judge-base-url" in ipm("run", file, expect=2).err and not server.requests


def test_a_later_model_that_cannot_run_is_found_before_the_first_is_paid_for(run, server):
    run("--ladder", "A0", "--out", "both/openai-second", model="openai/second")
    sent = len(server.calls)
    assert "different run" in run("--ladder", "A1", "-m", "openai/second", "--out", "both", expect=2).err
    assert len(server.calls) == sent
    with BatchServer(adding, models=None) as batches:
        flags = ["--data", "sums.csv", "--ladder", "A0", "--batch", "--base-url", batches.url]
        assert "--batch needs" in ipm("run", "-m", "openai/a", "-m", "vllm/b", *flags, expect=2).err
        assert not batches.jobs


def test_several_models_are_piloted_and_reused(run):
    flags = ["--ladder", "A0", "-m", "openai/second"]
    piloted = run(*flags, "--pilot", 2, "--out", "both").json
    assert sum("Forecast from 2 tasks" in line for line in models_report(piloted).opening.findings) == 2
    more = run(*flags, "--reuse", "both", "--out", "more").json
    assert [each["calls"]["reused"] for each in more["models"].values()] == [2, 2]


def test_the_frontier_of_stopped_runs_is_judged_by_betting(run, here):
    (here / "many.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(20)))
    flags = ["--ladder", "A0,A1", "-m", "openai/second", "--until-settled", "--margin", 0.2]
    found = run(*flags, data="many.csv").json
    [alone, _] = (each["cheapest"] for each in found["models"].values())
    assert alone["rung"] is None and found["match"]["cheapest"] is None


def test_a_named_key_reaches_no_program_and_no_record(run, here, server, other):
    (here / "mine.py").write_text(
        f"import os\nprint(os.getenv('KEY_A'), os.getenv('KEY_B'), file=open({str(here / 'saw')!r}, 'a'))\nprint(1)"
    )
    top = f'data = "sums.csv"\nladder = "base"\nprogram = "{sys.executable} -S mine.py"'
    file = two_models(here, top, at(server) + 'api_key_env = "KEY_A"', at(other) + 'api_key_env = "KEY_B"')
    ipm("run", file, KEY_A=KEY + "a", KEY_B=KEY + "b")
    assert (here / "saw").read_text() == "None None\n" * 2

    (here / "my.py").write_text("import os\nasync def solve(task, context):\n    raise ValueError(os.environ['KEY_C'])")
    run("--agent", "my.py:solve", "--api-key-env", "KEY_C", "--limit", 1, "--out", "crashed", KEY_C=KEY)
    assert KEY not in (here / "crashed" / "journal.jsonl").read_text()


def test_a_named_key_is_not_sealed(here, run, monkeypatch):
    flags = ("--ladder", "A0", "--api-key-env", "KEY_D", "--out", "run")
    assert "--system holds the value of a secret" in run(*flags, "--system", f"Use {KEY}.", KEY_D=KEY, expect=2).err
    (here / "keys.csv").write_text(f"question,answer\nWhat is 1 + 1? Use {KEY}.,2\n")
    run(*flags, data="keys.csv", KEY_D=KEY)
    monkeypatch.setattr(endpoints, "_NAMED", set())  # as in a new process
    assert "an API key" in ipm("seal", "run", expect=1, KEY_D=KEY).err


@pytest.fixture
def batched(monkeypatch):
    monkeypatch.setattr(batching, "LULL_SECONDS", 0.01)
    monkeypatch.setattr(batching, "FIRST_POLL", 0.01)
    with BatchServer(adding) as server:
        options = {"data": "sums.csv", "limit": 1, "k": 1, "dev": True, "price": "2,10", "batch": True}
        server.run = lambda **more: api.run_ladder("openai/mock", base_url=server.url, **options | more)
        yield server


def test_a_batch_carries_an_sdk_clients_request_as_it_was_written(batched):
    async def solve(task, context):
        messages = [{"role": "user", "content": task.prompt}]
        done = await context.openai().chat.completions.create(model="any", messages=messages, top_p=0.5)
        return done.choices[0].message.content

    summary = batched.run(agent=solve, ladder="base").summary()
    [(_, _, body)] = batched.jobs[0]["lines"]
    assert (body.get("top_p"), body["model"], summary["rungs"]["base"]["quality"]["mean"]) == (0.5, "mock", 1)


def test_a_batch_keeps_its_discount_at_another_price(batched):
    run = batched.run(ladder="A0")
    assert api.open_run(run.folder, price="2,10").summary()["spent"]["usd"] == run.summary()["spent"]["usd"]


def test_a_batch_that_is_still_out_is_not_submitted_again_by_a_reuse(batched, monkeypatch):
    async def gives_up(self, token):
        self._traffic.stop("it was interrupted")

    with monkeypatch.context() as patched:
        patched.setattr(batching.Batcher, "_wait_for", gives_up)
        batched.run(ladder="A0", out="run")
    with pytest.raises(api.InputError, match="not yet collected"):
        api.extend_run("run", limit=2)
    api.resume_run("run")
    assert api.extend_run("run", limit=2).summary()["status"] == "complete"
    assert len(batched.ran) == 2 == sum(len(job["lines"]) for job in batched.jobs)


def test_the_register_says_whose_agent_it_was_and_that_a_model_judged_it(here, server, other):
    (here / "my.py").write_text("async def solve(task, context):\n    return (await context.ask(task.prompt)).text")
    flags = ["-m", "openai/mock", "--base-url", server.url, *judged(other), "--agent", "my.py:solve"]
    ipm("run", *flags, "--ladder", "steps", "--data", "rubrics.jsonl", "--out", "run")
    entries = ipm("register", "add", "run", "--register", "register.jsonl", "--json").json["entries"]
    assert [each["label"] for each in entries] == ["A0", "base (my.py:solve)"]
    assert (here / "register.md").read_text().count("model-judged") == 2
    assert ipm("register", "check", "--register", "register.jsonl", "--json").json["status"] == "passed"


def test_a_pilot_with_a_control_forecasts_its_time_too(run):
    piloted = run("--ladder", "A0", "--control", "vote", "--pilot", 2).json
    assert piloted["forecast"]["seconds"] and ipm("verify", piloted["run"], "--json").json["status"] == "passed"


def test_calls_in_flight_at_a_kill_count_against_the_budget(here, server):
    (here / "many.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(40)))
    flags = ["run", "--model", "openai/mock", "--base-url", server.url, "--data", "many.csv", "--ladder", "A0"]
    flags += ["--max-calls", "20", "--concurrency", "4", "--price", "1,1", "--out", "run", "--json"]
    server.delay = lambda asked: 60 if "What is" in asked.text else 0
    for kill in (1, 2, 3):
        with subprocess.Popen([*COMMAND, *flags], env=environment(), stderr=subprocess.DEVNULL) as process:
            while len(server.calls) < 1 + 4 * kill and process.poll() is None:
                time.sleep(0.02)
            process.kill()
    server.delay = 0
    spent = ipm(*flags, expect=3).json["spent"]
    assert (len(server.calls), spent["calls"], spent["lost"]) == (20, 20, 12)
    assert (
        ipm("verify", ipm("seal", "run", "--json").json["archive"], "--json", expect=3).json["results"]["spent"]
        == spent
    )


def overthinking(asked):
    """At a dollar for 100,000 tokens, each call costs $0.60."""
    return Say("Answer: 1", tokens_out=60_000) if "What is" in asked.text else "ready"


def test_a_models_own_ceiling_is_reserved_where_a_server_may_bill_past_the_limit(run, server):
    server.reply, server.delay = overthinking, 0.05
    server.routes = {"/v1/models": {"data": [{"id": "mock", "context_length": 65_000}]}}
    flags = ("--ladder", "A0..A1", "--price", "0,10", "--max-tokens", 100)
    assert run(*flags, "--max-usd", 0.5, expect=2) and not server.calls
    assert 1.2 <= run(*flags, "--max-usd", 2, expect=3).json["spent"]["usd"] <= 2


def test_with_no_known_ceiling_calls_go_singly_and_a_passed_budget_is_said(run, server):
    server.reply, server.delay = overthinking, 0.05
    done = run("--ladder", "A0..A1", "--price", "0,10", "--max-tokens", 100, "--max-usd", 0.5, expect=3)
    assert done.json["calls"]["sent"] == 1 and "passes its budget of $0.5" in done.err
    assert "over_budget" in [warning["code"] for warning in done.json["warnings"]]


def test_a_request_that_the_server_drops_counts_against_the_budget(run, server):
    server.reply = lambda asked: Fault("drop") if "What is" in asked.text else "ready"
    run("--ladder", "A0", "--max-calls", 6, expect=3)
    assert len(server.calls) == 6


def test_a_long_reply_that_the_budget_can_pay_for_is_kept(run, agent, server):
    def reply(asked):
        limit = asked.json.get("max_tokens") or asked.json.get("max_completion_tokens") or 20_000
        return Say(adding(asked), tokens_out=min(limit, 20_000), finish="stop" if limit >= 20_000 else "cut_off")

    server.reply = lambda asked: reply(asked) if "What is" in asked.text else "ready"
    flags = agent("return (await context.ask(ipm.statement(task))).text")
    assert run(*flags, "--price", "0,50", "--max-usd", 6, "--limit", 2).json["pending"] == 0


@pytest.mark.parametrize("out", [(), ("--out", "run")], ids=["found", "named"])
def test_the_calls_of_a_preflight_that_was_killed_still_count(here, server, out):
    flags = ["run", "--data", "sums.csv", "-m", "openai/mock", "--base-url", server.url, "--price", "1,1", *out]
    flags += ["--ladder", "A0", "-k", "1", "--dev", "--sample-temperature", "1", "--max-calls", "5", "--json"]
    server.delay = lambda asked: 60 if len(server.calls) == 2 else 0  # one has returned, and one is in flight
    with subprocess.Popen([*COMMAND, *flags], env=environment(), stderr=subprocess.DEVNULL) as process:
        while len(server.calls) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    summary = ipm(*flags, expect=3).json
    assert [summary["spent"][kind] for kind in ("calls", "lost", "failed_attempts")] == [4, 1, 1]
    assert len(server.calls) == 5
    assert ipm("resume", summary["run"], "--max-calls", 8, "--json").json["spent"]["calls"] == 7
    assert len(server.calls) == 8
    assert ipm("verify", summary["run"], "--json").json["status"] == "passed"
