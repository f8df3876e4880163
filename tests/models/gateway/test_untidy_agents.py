import threading
import time

import pytest

import ipm
from tests.support.ladders import calls_of, trials_of

ASKING = "async def solve(task, context):\n    text = (await context.ask(task.prompt)).text\n"


def outcomes(bench, rung="base"):
    return {
        task: (trial.outcome, trial.reason) for (task, _, name), trial in trials_of(bench.out).items() if name == rung
    }


def test_a_blocked_loop_is_named_and_holds_up_no_call(bench):
    """The agent blocks until the other rung's calls, on every task, have been journalled."""

    async def solve(task, context):
        for _ in range(3000):
            time.sleep(0.02)
            if len(calls_of(bench.out)) == 3:
                break
        time.sleep(0.6 * (task.id == "T0"))
        return str(len(calls_of(bench.out)))

    bench.server.delay = 0.1
    bench.solve(solve, tasks=3, ladder="A0,base", concurrency=2)
    own = [trial for trial in trials_of(bench.out).values() if trial.rung == "base"]
    assert {trial.submissions[0].text for trial in own} == {"3"}
    assert {call.attempts for call in calls_of(bench.out)} == {1}
    assert any((trial.blocked or "").startswith("test_untidy_agents.py, line") for trial in own)


@pytest.mark.parametrize(
    "source",
    [
        "async def solve(task, context):\n    if task.id == 'T1':\n        await asyncio.Future()\n    return '1'",
        "async def solve(task, context):\n    if task.id == 'T1':\n        time.sleep(300)\n    return '1'",
        "async def solve(task, context):\n    while task.id == 'T1':\n        pass\n    return '1'",
        "def solve(task, context):\n    while task.id == 'T1':\n        pass\n    return '1'",
    ],
    ids=["waiting", "sleeping", "spinning", "in a thread"],
)
def test_one_that_never_returns_ends_at_the_time_limit_and_takes_no_other_with_it(bench, source):
    said = bench.agent(source, "--time-limit", 0.8, tasks=3).err
    assert outcomes(bench) == {"T0": ("answered", None), "T1": ("at_cap", "time_limit"), "T2": ("answered", None)}
    assert "base ran past --time-limit (on T1)" in said


def test_waiting_for_the_model_is_not_its_own_time(bench):
    bench.server.delay = lambda asked: 1.2 * ("Question" in asked.text)
    bench.agent(ASKING + "    return text", "--time-limit", 0.8, "--ladder", "base")
    assert outcomes(bench) == {"T0": ("answered", None)}


def test_a_tool_that_never_returns_fails_as_a_tool(bench):
    @ipm.tool
    def stuck() -> str:
        return threading.Event().wait(300)

    @ipm.agent(tools=[stuck])
    def solve(task, context):
        return context.use_tool("stuck", {}).output

    bench.solve(solve, time_limit=0.8)
    assert "no result in 0.8 s" in trials_of(bench.out)["T0", 0, "base"].submissions[0].text


def test_one_that_fails_on_its_first_trials_stops_the_run_and_none_is_scored(bench, capsys):
    source = "import os\n" + ASKING + "    return text + os.environ['NEEDED']"
    (bench.folder / "my.py").write_text(source)
    options = {"tasks": 40, "ladder": "A0,base", "concurrency": 2}
    with pytest.raises(ipm.InputError, match=r"failed on each of its first .* my.py, line 4: KeyError"):
        bench.solve(f"{bench.folder}/my.py:solve", **options)
    assert 'my.py", line 4, in solve' in capsys.readouterr().err
    assert (outcomes(bench), len(calls_of(bench.out)) < 20) == ({}, True)
    summary = bench.ipm("resume", "run", "--json", NEEDED=" ").json
    assert (summary["rungs"]["base"]["outcomes"], summary["calls"]["sent"]) == ({"answered": 40}, 80)


def test_one_that_keeps_an_answer_before_it_fails_is_scored(bench):
    bench.agent(ASKING + "    context.keep(text)\n    raise ValueError", "--ladder", "base", tasks=6)
    assert [outcome for outcome, _ in outcomes(bench).values()] == ["scaffold_error"] * 6


def test_one_that_fails_at_once_on_many_tasks_but_not_on_all_is_a_finding(bench):
    bench.server.delay = 0.1
    source = "def solve(task, context):\n    assert task.id == 'T3'\n    return context.ask('x').text"
    bench.agent(source, "--ladder", "base", tasks=5)
    assert [outcome for outcome, _ in outcomes(bench).values()].count("scaffold_error") == 4


@pytest.mark.parametrize(
    "line", ["raise asyncio.CancelledError", "asyncio.current_task().cancel(); await asyncio.sleep(1)"]
)
def test_a_cancelled_error_is_one_trials_error_and_loses_no_call(bench, line):
    done = bench.agent(f"{ASKING}    if task.id == 'T1':\n        {line}\n    return text", tasks=3)
    assert outcomes(bench)["T1"][0] == "scaffold_error"
    assert "CancelledError" in outcomes(bench)["T1"][1]
    assert (done.json["calls"]["sent"], len(done.err.splitlines()) < 10) == (6, True)


@pytest.mark.parametrize(("varying", "warned"), [("time.time_ns()", True), ("1", False)])
def test_one_that_asks_otherwise_at_a_resume_is_told_what_that_cost(bench, varying, warned):
    source = (
        f"@ipm.agent\ndef solve(task, context):\n    context.ask(str({varying}))\n    return context.ask('Then?').text"
    )
    bench.agent(source, "--ladder", "base", "--max-calls", 2, expect=3)
    assert ("No trial used 1 paid call" in bench.ipm("resume", "run", "--max-calls", 9).out) == warned


def test_a_resume_notices_an_edit_to_a_module_that_it_imports(bench):
    (bench.folder / "helping").mkdir()
    (bench.folder / "helping" / "__init__.py").write_text("from . import deep")
    (bench.folder / "helping" / "deep.py").write_text("WORD = 'a'")
    bench.agent(f"import helping\n{ASKING}    return text", "--max-calls", 2, expect=3)
    (bench.folder / "helping" / "deep.py").write_text("WORD = 'b'")
    assert "helping/deep.py, which my.py:solve uses, has changed" in bench.ipm("resume", "run", expect=2).err


def test_answers_with_no_call_among_metered_ones_are_pointed_out(bench):
    summary = bench.agent(
        "def solve(task, context):\n    return '1' if task.id == 'T0' else context.ask('x').text", tasks=2
    ).json
    assert "On base, 1 of 2 trials answered with no metered call" in str(summary["warnings"])
    assert summary["audit"]["status"] == "partial"


def test_one_that_hangs_does_not_hold_up_a_stop(bench, monkeypatch):
    monkeypatch.setattr("ipm.engine.agent_host.hosting._GRACE_SECONDS", 0.2)
    source = "@ipm.agent\nasync def solve(task, context):\n    await asyncio.Future()"
    assert bench.agent(source, "--max-calls", 1, expect=3).json["pending"] == 2


def test_what_it_prints_stays_out_of_the_results(bench):
    done = bench.agent("print('loading')\ndef solve(task, context):\n    print('thinking')\n    return '1'")
    assert (done.json["status"], "loading\n" in done.err, "thinking\n" in done.err) == ("complete", True, True)
