"""A finished command costs nothing, but only while what it measures is the same."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import ipm as api
from tests.support.command import ipm

PYTHON = f"{shlex.quote(sys.executable)} -S"
ASKING = (
    "import ipm\n{}\nasync def solve(task, context):\n    return (await context.ask(ipm.statement(task, {}))).text\n"
)


def quality(summary, rung="base"):
    return summary["rungs"][rung]["quality"]["mean"]


@pytest.fixture
def solve(server):
    options = {"base_url": server.url, "data": "sums.csv", "ladder": "base", "k": 1, "dev": True}
    return lambda agent: api.run_ladder("openai/mock", agent=agent, **options)


def test_a_sweep_from_python_measures_each_configuration_and_finds_each_again(solve, server):
    def made(config):
        async def agent(task, context):
            return (await context.ask(api.statement(task, config["advice"]))).text

        return agent

    sweep = [{"advice": "Be right."}, {"advice": "Be wrong."}]
    runs = [solve(made(config)) for config in sweep]
    assert [quality(run.summary()) for run in runs] == [1, 0]
    sent = len(server.calls)
    assert [solve(made(config)).folder for config in sweep] == [run.folder for run in runs]
    assert len(server.calls) == sent


@pytest.mark.parametrize("subject", [("--agent", "my.py:solve"), ("--program", f"{PYTHON} mine.py")])
def test_an_edit_to_a_file_that_ipm_cannot_see_is_noticed_by_what_is_asked(run, here, subject):
    shutil.copy(Path(__file__).parent.parent / "gateway" / "programs" / "plain.py", here)
    advice = "__import__('pathlib').Path('advice.txt').read_text()"
    (here / "my.py").write_text(ASKING.format("", advice))
    reply = f"post(input() + {advice})[1]['choices'][0]['message']['content']"
    (here / "mine.py").write_text(f"from plain import post\nprint({reply})")
    flags = [*subject, "--ladder", "base", "--limit", 1]
    (here / "advice.txt").write_text("Be right.")
    first = run(*flags).json
    (here / "advice.txt").write_text("Be wrong.")
    assert "Warning: " in run(*flags, "--out", first["run"]).err
    second = run(*flags)
    assert (quality(first), quality(second.json)) == (1, 0) and "now asks or answers something else" in second.err


def test_an_agent_that_never_asks_the_same_twice_is_not_paid_for_again(run, here, server):
    (here / "my.py").write_text(ASKING.format("import uuid", "str(uuid.uuid4())"))
    first, sent = run("--agent", "my.py:solve").json, len(server.calls)
    assert run("--agent", "my.py:solve").json["run"] == first["run"] and len(server.calls) == sent


def test_a_source_that_is_named_only_later_is_another_run(run, here):
    (here / "my.py").write_text(ASKING.format("", "''"))
    (here / "handbook.txt").write_text("")
    flags = ["--agent", "my.py:solve", "--ladder", "base"]
    assert run(*flags).json["run"] != run(*flags, "--source", "handbook.txt").json["run"]


def test_an_edited_command_model_is_neither_found_again_nor_reused(run, here):
    def saying(text):
        (here / "model.py").write_text(f"print({json.dumps({'text': text})!r})")

    flags, model = ["--ladder", "A0", "--limit", 1], f"command/{PYTHON} model.py"
    saying("Answer: 1")
    first = run(*flags, model=model).json
    assert quality(first, "A0") == 1 and run(*flags, model=model).json["run"] == first["run"]
    saying("Answer: 77")
    assert "Warning: " in run(*flags, "--out", first["run"], model=model).err
    assert quality(run(*flags, model=model).json, "A0") == 0
    reusing = run(*flags, "--reuse", first["run"], "--out", "new", model=model)
    assert quality(reusing.json, "A0") == 0 and "has changed" in reusing.err


def test_corrected_answers_cost_nothing_and_stay_corrected(run, here, server):
    right = (here / "sums.csv").read_text()
    (here / "sums.csv").write_text(right.replace("?,4", "?,5"))
    first, sent = run("--ladder", "A0").json, len(server.calls)
    (here / "sums.csv").write_text(right)
    again = run("--ladder", "A0").json
    assert (quality(first, "A0"), quality(again, "A0"), len(server.calls)) == (0.75, 1, sent)
    assert ipm("verify", again["run"], "--json").json["status"] == "passed"
    assert quality(ipm("score", again["run"], "--json").json, "A0") == 1


def test_each_agent_gets_its_own_neighbours_as_they_now_are(run, solve, here, server):
    for folder, advice in (("a", "Be right."), ("b", "Be wrong.")):
        (here / folder).mkdir()
        (here / folder / "own_advice.py").write_text(f"TEXT = {advice!r}")
        (here / folder / f"{folder}.py").write_text(ASKING.format("import own_advice", "own_advice.TEXT"))
    assert "both import own_advice.py" in run("--ladder", "a/a.py:solve,b/b.py:solve", expect=2).err
    assert not server.calls
    assert [quality(solve(agent).summary()) for agent in ("a/a.py:solve", "b/b.py:solve", "a/a.py:solve")] == [1, 0, 1]
    (here / "a" / "own_advice.py").write_text("TEXT = 'Be very wrong.'")
    assert quality(solve("a/a.py:solve").summary()) == 0


def test_an_extension_measures_what_it_is_given_and_keeps_nothing_found_for_another(run, here, server):
    shutil.copy(Path(__file__).parent.parent / "gateway" / "programs" / "plain.py", here)
    (here / "my.py").write_text(ASKING.format("", "'Be wrong.'"))
    run("--program", f"{PYTHON} plain.py", "--parts", "auto", "--limit", 1, "--out", "run")

    def extended(*flags):
        return ipm("extend", "run", "--json", *flags).json

    assert extended("--parts", "system")["method"]["parts"] == ["system"]
    as_agent = extended("--agent", "my.py:solve")
    assert (as_agent["method"]["agent"], quality(as_agent)) == ("my.py:solve", 0)


def test_an_extension_matches_its_control_afresh(run, here):
    def musing(times):
        first = f"[(await context.ask(ipm.statement(task))).text for _ in range({times})][0]"
        (here / "my.py").write_text(ASKING.format("", first))

    musing(1)
    before = run("--agent", "my.py:solve", "--control", "vote", "--out", "run").json["control"]["samples"]
    musing(8)
    assert ipm("extend", "run", "--json").json["control"]["samples"] > before


def test_same_model_vouches_for_one_address_only(run, server, other):
    run("--ladder", "A0", "--out", "a")
    assert not ipm("extend", "a", "--base-url", other.url, "--same-model", "--out", "b", "--json").json["calls"]["sent"]
    third = other.url.replace("127.0.0.1", "localhost")
    assert ipm("extend", "b", "--base-url", third, "--out", "c", "--json").json["calls"]["reused"] == 0


def test_an_extension_takes_a_longer_file_of_another_name(run, here):
    run("--ladder", "A0", "--out", "run")
    (here / "more.csv").write_text((here / "sums.csv").read_text() + "What is 9 + 1?,10\n")
    calls = ipm("extend", "run", "--data", "more.csv", "--json").json["calls"]
    assert (calls["reused"], calls["sent"]) == (4, 1)


def test_an_unfinished_run_is_not_silently_finished_by_another_agent(run, here):
    (here / "my.py").write_text(ASKING.format("import os", "os.environ['ADVICE']"))
    flags = ["--agent", "my.py:solve", "--ladder", "base"]
    folder = run(*flags, "--pilot", 1, ADVICE="Be right.").json["run"]
    assert "add --fresh" in run(*flags, ADVICE="Be wrong.", expect=2).err
    assert quality(run(*flags, "--fresh", ADVICE="Be wrong.").json) == 0
    again = run(*flags, ADVICE="Be right.").json
    assert (again["run"], quality(again)) == (folder, 1)
