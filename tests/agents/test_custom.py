import re

import pytest

import ipm
from tests.support import command
from tests.support.ladders import calls_of, small_suite, trials_of, varied, write_script
from tests.support.needs import ROOT
from tests.support.server import Server, error


@pytest.fixture
def agent(tmp_path):
    suite = small_suite(tmp_path)

    def run(body, rungs="", **options):
        (tmp_path / "agent.py").write_text(f"import asyncio, ipm\nasync def solve(task, context):\n{body}")
        if "model" not in options:
            options["script"] = write_script(tmp_path, {"reply": '{"answer": 1}'})
        ladder = f"{rungs}{tmp_path}/agent.py:solve"
        done = ipm.run_ladder(ladder=ladder, suite=suite, k=1, dev=True, out=tmp_path / "run", **options)
        return done.summary(), trials_of(done.folder).get(("T0", 0, "agent.py:solve"))

    return run


def test_the_example_in_the_docs_is_short_and_runs(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "agents.md").read_text(), re.S)[1]
    assert len(example.splitlines()) < 20
    (tmp_path / "my_agent.py").write_text(example)
    arguments = ["--ladder", "A0..A5,my_agent.py:solve", "--tasks", "MATH-001,MATH-002", "--json"]
    rung = command.ipm("run", *arguments, cwd=tmp_path).json["rungs"]["my_agent.py:solve"]
    assert (rung["quality"]["mean"], rung["cost"]["calls"]) == (1, 3)


def test_it_shares_calls_with_the_built_in_rungs(agent):
    summary, _ = agent("    return (await context.ask(ipm.statement(task))).text", "A0,")
    assert (summary["calls"]["sent"], summary["calls"]["charged"]) == (1, 2)


def test_an_endless_scaffold_is_stopped_at_the_cap_with_its_best_answer(agent):
    _, trial = agent("    while True:\n        context.keep((await context.ask('Again.')).text)")
    assert (trial.outcome, trial.cost.calls, trial.submissions[0].text) == ("at_cap", 1000, '{"answer": 1}')


@pytest.mark.parametrize(
    "line",
    ["return 1 / 0", "return 7", "await context.ask(7)", "await context.ask('x', sample='a')", "raise SystemExit"],
)
def test_its_error_is_a_named_outcome_and_leaves_the_journal_readable(agent, line):
    summary, trial = agent(f"    {line}")
    assert (trial.outcome, summary["status"]) == ("scaffold_error", "complete")
    assert trial.reason.startswith("agent.py")


def test_catching_a_lost_call_does_not_finish_the_trial(agent):
    with Server(lambda asked: error(500, "Down.") if "doomed" in asked.text else "ready") as server:
        summary, trial = agent(
            "    try:\n        await context.ask('doomed')\n    except Exception:\n        return '1'",
            model="openai/mock",
            base_url=server.url,
            retries=0,
        )
    assert (trial, summary["status"]) == (None, "incomplete")


def test_a_call_that_it_gives_up_on_is_still_journalled_and_charged(agent, tmp_path):
    with Server(varied, delay=0.3) as server:
        _, trial = agent(
            "    try:\n        await asyncio.wait_for(context.ask('slow'), 0.05)\n"
            "    except TimeoutError:\n        return '1'",
            model="openai/mock",
            base_url=server.url,
        )
    assert len(calls_of(tmp_path / "run")) == trial.cost.calls == 1


def test_seconds_are_the_critical_path(agent, tmp_path):
    with Server(varied, delay=0.02) as server:
        _, trial = agent(
            "    await context.gather(context.ask('a'), context.ask('b'))\n    return (await context.ask('c')).text",
            model="openai/mock",
            base_url=server.url,
            concurrency=1,
        )
    a, b, c = (call.seconds for call in calls_of(tmp_path / "run"))
    assert trial.cost.seconds == pytest.approx(max(a, b) + c, abs=1e-5)


def test_a_request_with_a_canary_is_never_sent_even_if_the_scaffold_catches_the_error(agent, tmp_path):
    private = next((tmp_path / "suite" / "private_refs").rglob("*.jsonl"))
    body = (
        f"    try:\n        await context.ask(open({str(private)!r}).read())\n    except Exception:\n        return '1'"
    )
    with Server(varied) as server, pytest.raises(ipm.CheckFailed, match="canary"):
        agent(body, model="openai/mock", base_url=server.url)
    assert not any(b"IPM-PRIVATE-" in asked.body for asked in server.requests)
    assert b"IPM-PRIVATE-" not in (tmp_path / "run" / "journal.jsonl").read_bytes()


def test_a_package_can_add_a_scaffold(tmp_path):
    (tmp_path / "extra.py").write_text("async def solve(task, context):\n    return '{\"books\": 18}'\n")
    metadata = tmp_path / "extra-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: extra\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[ipm.scaffolds]\nguess = extra:solve\n")
    done = command.ipm(
        "run", "--ladder", "A0,guess", "--tasks", "MATH-001", "--json", cwd=tmp_path, PYTHONPATH=str(tmp_path)
    )
    assert done.json["rungs"]["guess"]["quality"]["mean"] == 1
