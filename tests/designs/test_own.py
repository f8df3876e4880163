"""A design from outside the package: it chooses its rungs by the scores so far, and gets verdicts and a report."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

import ipm as api
from ipm.store.run import RunStore
from tests.support.command import COMMAND, environment, ipm

AGENT = """
import ipm

@ipm.agent(parts={"care": [False, True], "manners": [False, True], "notes": [1, 2, 3]})
async def solve(task, context):
    words = "" if "care" in context.parts else "Be wrong."
    more = "Please." * 9 * context.levels["manners"], "Note." * 9 * context.levels["notes"]
    return (await context.ask(ipm.statement(task, words, *more))).text
"""
HALVES = """
def design(study):
    first, kept_back = study.tasks[:10], study.tasks[10:]
    whole = study.run(tasks=first)
    lowest = {part: levels[0] for part, levels in study.parts.items()}
    tried = {part: study.run({part: level}, first) for part, level in lowest.items()}
    if study.round == 1:
        total = lambda rung: sum(study.scores(rung, first).values())
        idle = {part: lowest[part] for part, rung in tried.items() if total(rung) >= total(whole)}
        study.notes["idle"] = list(idle)
        lean, careless = study.run(idle, kept_back), study.run(lowest, kept_back)
        study.run(tasks=kept_back)
        study.compare(lean, whole, "the idle parts")
        study.compare(careless, lean, "the rest")
        study.compare(tried["care"], whole, "care, on the tasks that chose it", family="afterthoughts")
    elif study.round == 2:
        assert study.notes == {"idle": ["manners", "notes"]}
"""


@pytest.fixture
def flags(here, server):
    (here / "many.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(40)))
    (here / "my.py").write_text(AGENT)
    (here / "halves.py").write_text(HALVES)
    options = ["--model", "openai/mock", "--base-url", server.url, "--data", "many.csv", "-k", "1", "--dev", "--json"]
    return [*options, "--agent", "my.py:solve", "--design", "halves.py:design"]


def decisions(folder):
    return RunStore(Path(folder)).info.decisions


def test_it_gets_its_verdicts_and_its_report(flags):
    summary = ipm("run", *flags, "--out", "run").json
    found = {each["name"]: each for each in summary["contrasts"]}
    assert (summary["status"], summary["trials"]) == ("complete", 4 * 10 + 3 * 30)
    assert [(each["verdict"], each["tasks"], each["delta"]["mean"]) for each in found.values()] == [
        ("inconclusive", 30, 0),
        ("improves", 30, 1),
        ("suggestive", 10, 1),
    ]
    assert found["the idle parts"]["cost_ratio"]["tokens"]["mean"] > 1.3
    lean = summary["rungs"]["care+notes=1"]
    assert (lean["label"], lean["tasks"], lean["quality"]["mean"]) == ("without manners, notes=1", 30, 1)
    printed = " ".join(ipm("report", "run", "--full").out.split())
    assert "the rest: Improves quality by 1.000" in printed and "chose it cannot be confirmed" in printed
    assert 'the idle parts: the gain of "whole agent" over "without manners, notes=1"' in printed
    assert "What the design asked" in Path("run/report.html").read_text()
    assert len(api.open_run("run").trials()) == summary["trials"]
    archive = ipm("seal", "run", "--json").json["archive"]
    checked = ipm("verify", archive, "--suite", next(Path("trials/data").iterdir()), "--run-scaffolds", "--json").json
    assert checked["results"]["contrasts"] == summary["contrasts"]
    assert {check["status"] for check in checked["checks"].values()} == {"passed"}
    assert not ipm("compare", "run", "run", "--json").json["regression"]


@pytest.mark.parametrize("calls", [15, 41, 70])
def test_killed_and_resumed_it_decides_the_same(flags, server, calls):
    undisturbed = ipm("run", *flags, "--out", "whole").json
    server.requests.clear()
    server.delay = lambda asked: 60 if len(server.calls) > calls else 0
    with subprocess.Popen(
        [*COMMAND, "run", *flags, "--out", "run"], env=environment(), stderr=subprocess.DEVNULL
    ) as process:
        while len(server.calls) <= calls and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    server.delay, before = 0, Path("run/journal.jsonl").read_bytes()
    assert ipm("report", "run", "--json", expect=3).json["status"] == "incomplete"
    resumed = ipm("resume", "run", "--json").json
    assert decisions("run") == decisions("whole") and len(decisions("run")) == 2
    assert [each["delta"] for each in resumed["contrasts"]] == [each["delta"] for each in undisturbed["contrasts"]]
    assert Path("run/journal.jsonl").read_bytes().startswith(before[: before.rfind(b"\n")])


def test_a_run_is_not_complete_until_its_design_says_so(flags):
    ipm("run", *flags, "--out", "run")
    lines = Path("run/journal.jsonl").read_text().splitlines(True)
    first = next(place for place, line in enumerate(lines) if json.loads(line)["type"] == "decision")
    Path("run/journal.jsonl").write_text("".join(lines[:first]))
    assert "has yet to decide" in ipm("report", "run", expect=3).out
    assert ipm("run", *flags, "--out", "run").json["trials"] == 130


def test_a_function_from_python_designs_a_run_of_the_built_in_ladder():
    def design(study):
        bare = dict.fromkeys(study.parts, False)
        study.contrast("think", {study.run(bare): -1, study.run(bare | {"think": True}): 1})

    summary = api.run_ladder(design=design, tasks="MATH-001,MATH-003").summary()
    plain = api.run_ladder(ladder="A0,A1", tasks="MATH-001,MATH-003").summary()
    assert summary["contrasts"][0]["delta"] == plain["gain"]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("study.run({'notes': 4})", "line 2: notes has no level 4; choose from 1, 2, 3"),
        ("study.run({'critic': False})", "has no part 'critic'"),
        ("study.run(tasks=['nine'])", "has no task 'nine'"),
        ("study.compare(study.run(), 'other')", "has no rung 'other'"),
        ("study.contrast('x', {study.run(): 1, study.run({'notes': 1}): 1})", "add up to 0"),
        ("study.run(); study.notes['x'] = {1}", "must be JSON"),
        ("study.run(); 1 / (study.round - 1)", "line 2: ZeroDivisionError"),
        ("study.scores(study.run(), name='qualty')", "no trial has a score named 'qualty'"),
        ("pass", "asks for no trial"),
    ],
)
def test_a_faulty_design_gets_one_line(here, flags, body, said):
    (here / "halves.py").write_text(f"def design(study):\n    {body}\n")
    assert said in ipm("run", *flags, "--limit", 2, expect=2).err.splitlines()[-1]


def test_another_users_design_is_not_run_unless_it_is_named(here, flags):
    ipm("run", *flags, "--max-calls", 9, "--out", "run", expect=3)
    assert "--design" in ipm("resume", "run", expect=2, IPM_STATE_DIR=str(here / "another")).err


def test_a_pilot_of_just_the_first_round_goes_on_with_the_same_command(flags):
    assert "The pilot is done" in ipm("run", *flags, "--pilot", 10, "--out", "run").err
    assert ipm("run", *flags, "--out", "run").json["status"] == "complete"


def test_resuming_from_the_script_that_holds_the_agent_does_not_run_the_script_again(here):
    (here / "script.py").write_text(
        "import ipm\nprint('begun')\n"
        "async def solve(task, context):\n    return (await context.ask(ipm.statement(task))).text\n"
        "run = ipm.run_ladder(agent=solve, ladder='base', tasks='MATH-001', max_calls=1)\n"
        "print(ipm.resume_run(run.folder, max_calls=9).summary()['status'])\n"
    )
    done = subprocess.run([sys.executable, "script.py"], env=environment(), capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["begun", "complete"]
