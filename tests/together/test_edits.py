"""A figure is that of the agent, the model and the tasks as they are now."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import ipm as api
from tests.support.command import ipm
from tests.support.ladders import quality

PYTHON = f"{shlex.quote(sys.executable)} -S"
ASKING = (
    "import ipm\n{}\nasync def solve(task, context):\n    return (await context.ask(ipm.statement(task, {}))).text\n"
)


@pytest.fixture
def solve(server):
    options = {"base_url": server.url, "data": "sums.csv", "ladder": "base", "k": 1, "dev": True}
    return lambda agent: api.run_ladder("openai/mock", agent=agent, **options)


def test_a_sweep_from_python_measures_each_configuration(solve):
    def made(config):
        async def agent(task, context):
            return (await context.ask(api.statement(task, config["advice"]))).text

        return agent

    sweep = [{"advice": "Be right."}, {"advice": "Be wrong."}]
    runs = [solve(made(config)) for config in sweep]
    assert [quality(run.summary()) for run in runs] == [1, 0]


def test_a_source_that_is_named_only_later_is_another_run(run, here):
    (here / "my.py").write_text(ASKING.format("", "''"))
    (here / "handbook.txt").write_text("")
    flags = ["--agent", "my.py:solve", "--ladder", "base"]
    assert run(*flags).json["run"] != run(*flags, "--source", "handbook.txt").json["run"]


def test_an_edited_command_model_is_neither_found_again_nor_reused(run, here):
    def saying(text):
        (here / "model.py").write_text(f"print({json.dumps({'text': text})!r})")

    flags, model = ["--ladder", "A0", "--tasks", 1], f"command/{PYTHON} model.py"
    saying("Answer: 1")
    first = run(*flags, model=model).json
    assert quality(first, "A0") == 1
    saying("Answer: 77")
    assert quality(run(*flags, model=model).json, "A0") == 0
    reusing = run(*flags, "--reuse", first["run"], "--out", "new", model=model)
    assert quality(reusing.json, "A0") == 0 and "has changed" in reusing.err


def test_corrected_answers_cost_nothing_and_stay_corrected(run, here, server):
    right = (here / "sums.csv").read_text()
    (here / "sums.csv").write_text(right.replace("?,4", "?,5"))
    first, sent = run("--ladder", "A0").json, len(server.calls)
    (here / "sums.csv").write_text(right)
    again = run("--ladder", "A0", "--reuse", first["run"]).json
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
    shutil.copy(Path(__file__).parent.parent / "models" / "gateway" / "programs" / "plain.py", here)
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


LOOKS_UP = """
@ipm.tool{}
def advice() -> str:
    print(file=open("uses", "a"))
    return open("advice.txt").read()
@ipm.agent(parts=["one", "two"], tools=[advice])"""
ADVISED = "return (await context.ask(ipm.statement(task, (await context.use_tool('advice', {})).output))).text"


def test_reuse_runs_a_tool_again_so_the_gate_sees_that_its_data_broke(here, run, agent):
    flags = agent(ADVISED, LOOKS_UP.format(""))
    (here / "advice.txt").write_text("Be right.")
    run(*flags, "--out", "before")
    (here / "advice.txt").write_text("Be wrong.")
    assert quality(run(*flags, "--reuse", "before", "--out", "after").json) == 0
    ipm("compare", "before", "after", "--min-quality", 0.9, expect=1)


@pytest.mark.parametrize(("declared", "uses"), [("", 4), ("(pure=True)", 1)])
def test_each_trial_runs_a_tool_itself_unless_it_is_pure(here, run, agent, server, declared, uses):
    (here / "advice.txt").write_text("Be right.")
    flags = (*agent(ADVISED, LOOKS_UP.format(declared), "base,one,two,one+two"), "--limit", 1, "--out", "run")
    run(*flags, "--tool-protocol", "native", "--max-calls", 1, expect=3)
    assert run(*flags, "--tool-protocol", "native").json["calls"]["sent"] == 1
    assert len((here / "uses").read_text()) == uses  # the resume ran none again


def test_a_finished_command_measures_again_and_first_names_the_earlier_run(here, run, server):
    first = run("--ladder", "A0").json
    server.reply = lambda asked: "Answer: 77"
    again = run("--ladder", "A0")
    assert (quality(first, "A0"), quality(again.json, "A0")) == (1, 0)
    assert again.err.index(f"--reuse {first['run']}") < again.err.index("calls sent")
    assert quality(run("--ladder", "A0", "--price", "1,1").json, "A0") == 0
    assert run("--ladder", "A0", "--reuse", first["run"]).json["calls"]["sent"] == 0


def test_a_finished_folder_is_refused_with_the_ways_on_and_no_code_runs(here, run, program, server):
    flags = (*program(f"print(file=open({str(here / 'starts')!r}, 'a')); print(ask(input()))"), "--out", "run")
    run(*flags)
    sent, said = len(server.calls), run(*flags, expect=2).err
    assert "ipm report run" in said and "--reuse run" in said
    assert (len(server.calls), len((here / "starts").read_text())) == (sent, 4)


def test_an_unfinished_run_is_resumed_unless_a_fresh_one_is_asked_for(run):
    pilot = run("--ladder", "A0", "--pilot", 1).json["run"]
    assert run("--ladder", "A0", "--pilot", 2).json["run"] == pilot
    fresh = run("--ladder", "A0", "--fresh").json["run"]
    assert run("--ladder", "A0").json["run"] not in (pilot, fresh)


def test_several_models_go_on_together_and_are_measured_again_together(run, server):
    flags = ("-m", "openai/second", "--ladder", "A0")
    stopped = run(*flags, "--max-calls", 7, expect=3).json
    assert run(*flags).json["page"] == stopped["page"] and len(server.calls) == 10
    server.reply = lambda asked: "Answer: 77"
    assert [quality(each, "A0") for each in run(*flags).json["models"].values()] == [0, 0]


def test_a_limit_is_a_fair_sample_of_a_sorted_sheet_and_a_larger_one_holds_it(here, run):
    rows = "".join(f"What is {n} + 1?,{n + 1 + (n >= 30)}\n" for n in range(300))
    (here / "sorted.csv").write_text(f"question,answer\n{rows}")
    small, large = (run("--ladder", "A0", "--limit", limit, data="sorted.csv").json for limit in (30, 60))
    score = small["rungs"]["A0"]["quality"]
    assert score["low"] < 0.1 < score["high"] < 0.4
    assert set(api.open_run(small["run"]).trials()["task"]) < set(api.open_run(large["run"]).trials()["task"])


def test_a_second_model_name_stops_the_run_until_it_is_routed(run, program, server):
    flags = program("ask('Hello', model='small'); print(ask(input(), model='big'))")
    assert "--route big=PROVIDER/NAME" in run(*flags, expect=2).err
    routed = run(*flags, "--route", "small=openai/tiny", "--route-price", "small=1,1", "--price", "9,9").json
    assert routed["spent"]["models"]["openai/tiny"]["calls"] == 4


def test_a_part_that_only_switches_the_model_is_not_called_idle(run, program):
    flags = program("print(ask(input(), model='big' if os.environ['IPM_PARTS'] else 'small'))", "base,big")
    assert "two models, big and small" in run(*flags, "--parts", "big", expect=2).err


@pytest.mark.parametrize(
    ("sent", "param", "code"),
    [("top_p=0.3", "top_p=0.9", 2), ("top_p=0.9", "top_p=0.9", 0), ("seed=1", "top_p=0.9", 0)],
)
def test_a_param_never_replaces_a_programs_own_value(run, program, server, sent, param, code):
    done = run(*program(f"print(ask(input(), {sent}))"), "--param", param, expect=code)
    assert ("the agent sets top_p itself" in done.err) == bool(code)
    assert any("What is" in asked.text for asked in server.calls) != bool(code)


def test_a_param_never_replaces_a_functions_own_value(run, agent):
    flags = agent("return (await context.ask('Hi', stop='END')).text")
    assert "the agent sets stop itself" in run(*flags, "--param", 'stop=["X"]', expect=2).err


def test_edited_scores_never_verify_with_exit_code_0(here, run, server):
    server.reply = lambda asked: "Answer: 77"
    run("--ladder", "A0", "--out", "run")
    scores = here / "run" / "scores.jsonl"
    scores.write_text(scores.read_text().replace("0.0", "1.0"))
    ipm("report", "run")
    ipm("verify", "run", expect=1)
    shutil.rmtree(here / "trials" / "data")
    assert "NOT VERIFIED" in ipm("verify", "run", expect=3).out


def test_a_finished_run_is_finished_without_its_report(run, server):
    first = run("--ladder", "A0").json
    Path(first["run"], "report.html").unlink()
    server.reply = lambda asked: "Answer: 0"
    assert quality(run("--ladder", "A0").json, "A0") == 0


def test_a_gate_fails_where_a_programs_change_of_model_was_not_measured(run, program):
    for name, more in (("big", ()), ("tiny", ("--reuse", "big"))):
        run(*program(f"print(ask(input(), model={name!r}))"), "--out", name, *more)
    assert "asks for tiny in place of big" in " ".join(
        ipm("compare", "big", "tiny", "--max-loss", 1, expect=1).out.split()
    )


@pytest.mark.parametrize(("calls", "limit", "code"), [((1, 10), 1.2, 1), ((10, 1), 0.5, 0), ((10, 9), 0.5, 1)])
def test_the_cost_gate_does_not_depend_on_the_order_of_the_rungs(run, program, calls, limit, code):
    for name, count in zip(("before", "after"), calls, strict=True):
        run(
            *program(f"task = input(); print([ask(task + ' ' * n) for n in range({count})][0])", "base,A0"),
            "--out",
            name,
        )
    ipm("compare", "before", "after", "--max-cost-ratio", limit, expect=code)


def test_a_resumed_run_keeps_the_cap_that_it_began_with(run, agent, monkeypatch):
    flags = agent("for step in range(9):\n    context.keep((await context.ask(ipm.statement(task), step=step)).text)")
    with monkeypatch.context() as earlier:
        earlier.setattr("ipm.agents.lineup.RUNAWAY", 3)
        run(*flags, "--pilot", 1, "--out", "run")
    assert ipm("resume", "run", "--json").json["rungs"]["base"]["outcomes"] == {"at_cap": 4}
