"""A user's own scorer, and a judge, from the command line to an archive."""

import json
import shlex
import shutil
import zipfile

import pandas
import pytest

import ipm as api
from ipm.answers.reader import READER_VERSION
from ipm.api import packs
from ipm.api.data import imported
from tests.support.command import ipm
from tests.support.marking import write_lines
from tests.support.server import Server, error

TICKETS = "question,must_say,private_note\nGreet Ada.,Ada,the quiet zebra rule\nGreet Bo.,Bo,the loud walrus rule\n"
CHECKS = """
import pathlib
pathlib.Path("loaded").touch()

def score(row, reply):
    print("checking")
    return row["must_say"] in reply

def broken(row, reply):
    return {"Ada": "yes"}[row["must_say"]] if row["private_note"] else 1
"""
QUICK = ["--ladder", "A0", "-k", 1, "--dev"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tickets.csv").write_text(TICKETS)
    (tmp_path / "checks.py").write_text(CHECKS)
    return tmp_path


@pytest.fixture
def model():
    with Server(lambda asked: "Hello, Ada.") as server:
        server.flags = ["--model", "openai/mock", "--base-url", server.url]
        yield server


def quality(summary):
    return (summary["rungs"]["A0"]["quality"] or {}).get("mean"), summary["unmeasured"]


def test_a_table_with_no_answers_is_marked_by_the_users_function(here, model):
    flags = ["--data", "tickets.csv", "--scorer", "checks.py:score", "--system", "Be warm.", *model.flags]
    done = ipm("run", *flags, "--ladder", "A0,A3", "--samples", 2, "--out", "run", "--json")
    assert quality(done.json) == (0.5, 0) and done.json["audit"]["status"] == "clean"
    assert done.json["scorer"].startswith("checks.py:score") and "| Greet Ada." in done.err
    asked = [call for call in model.calls if "Greet" in call.text]
    assert all(call.texts[0] == "Be warm." for call in asked) and not any("rule" in call.text for call in asked)
    assert asked[0].texts[1].startswith("Greet ") and ["Be warm.", "Greet Ada."] in [call.texts for call in asked]

    # Nothing but the command line gets the file to run, and the marks that it gave still stand.
    (here / "loaded").unlink()
    assert quality(ipm("score", "run", "--json").json) == quality(ipm("resume", "run", "--json").json) == (0.5, 0)
    archive = ipm("seal", "run", "--json").json["archive"]
    [suite] = (here / "trials" / "data").iterdir()
    assert "your own scorer" in ipm("verify", archive, "--suite", suite, expect=3).out
    assert not (here / "loaded").exists()
    assert ipm("verify", archive, "--suite", suite, "--scorer", "checks.py:score", "--json").json["scores_checked"]

    broken = ipm("score", "run", "--scorer", "checks.py:broken", "--json", expect=3).json
    assert quality(broken) == (None, 12) and "zebra" not in (here / "run" / "scores.jsonl").read_text()
    assert sorted(broken["unmeasured_reasons"]) == [
        "checks.py:broken, line 10 raised KeyError",
        "the scorer gave a value of type str; it must give true, false or a number from 0 to 1",
    ]


def test_from_python_the_scorer_is_a_function_and_the_data_a_frame(here, model):
    frame = pandas.DataFrame({"question": ["Greet Ada.", "Greet Bo."], "weight": [0.25, 1.0]})
    options = {"base_url": model.url, "ladder": "A0", "k": 1, "dev": True}
    run = api.run_ladder("openai/mock", data=frame, scorer=lambda row, reply: row["weight"], metric="solved", **options)
    assert list(run.trials()["quality"]) == [0.25, 1] and run.summary()["metric"] == "solved"
    assert list(api.score_run(run.folder, scorer=lambda row, reply: 0).trials()["quality"]) == [0, 0]


OUTSIDE = """
import re
from typing import Literal
import ipm

class LengthKey(ipm.AnswerKey):
    kind: Literal["length"] = "length"
    must_say: str

class Length(ipm.Scorer[LengthKey]):
    key = LengthKey

    def read(self, reply):
        return len(words[-1]) if (words := re.findall(r"\\w+", reply)) else None

    def mark(self, case):
        return ipm.Mark(float(case.answer == len(case.key.must_say)), details={"letters": case.answer})

    def controls(self, task, key):
        return [ipm.Control("the word", key.must_say, 1), ipm.Control("a longer one", key.must_say + "x", 0)]
"""


@pytest.mark.parametrize("scorer", ["length", "length_scorer.py:Length"])
def test_a_whole_scorer_comes_from_a_package_or_a_file(here, model, scorer, monkeypatch):
    (here / "length_scorer.py").write_text(OUTSIDE)
    (here / "length-1.dist-info").mkdir()
    (here / "length-1.dist-info" / "METADATA").write_text("Name: length\nVersion: 1\n")
    (here / "length-1.dist-info" / "entry_points.txt").write_text("[ipm.scorers]\nlength = length_scorer:Length\n")
    monkeypatch.syspath_prepend(here)
    made = ipm("pack", "import", "tickets.csv", "--name", "p", "--scorer", scorer, "--json").json
    assert (made["selftest"]["passed"], made["selftest"]["replies_scored"]) == (2, 4)
    words = iter(["Hi", "Ada", "Eve"] * 9)
    model.reply = lambda asked: next(words) if "Greet" in asked.text else "ready"
    flags = ["--suite", "suite", "--scorer", scorer, "--tasks", 1, "--concurrency", 1, *model.flags]
    summary = ipm("run", *flags, "--ladder", "sample", "--samples", 3, "-k", 1, "--dev", "--out", "run", "--json").json
    assert summary["rungs"]["sample"]["quality"]["mean"] == 1  # Ada and Eve voted together
    assert '"details":{"letters":3}' in (here / "run" / "scores.jsonl").read_text()


def test_a_scorer_that_does_not_fit_the_pack_stops_the_run_before_any_call(here, model):
    assert "imported for the scorer" in ipm("run", "--scorer", "checks.py:score", *model.flags, expect=2).err
    assert "says how to read --data" in ipm("run", "--template", "{x}", *model.flags, expect=2).err
    assert "choose from: choice" in ipm("run", "--data", "tickets.csv", "--scorer", "exact", expect=2).err
    assert not model.calls


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ({"choices": ["Tin", "Mercury"], "answer": "B"}, ["A", "(B)", "B. Mercury"]),
        ({"answer": "\\frac{2}{7}"}, ["1/7", "2/7", "\\boxed{\\frac{2}{7}}"]),
        ({"target": ["Nile", "Blue Nile"]}, ["Niger", "The Nile", "nile."]),
    ],
)
def test_a_vote_joins_the_spellings_of_an_answer_and_the_verifier_sees_it_once(here, task, said):
    write_lines(here / "t.jsonl", [{"question": "Which?", **task}])
    rules = [{"role": "answer", "sample": sample, "reply": reply} for sample, reply in enumerate(said)]
    (here / "script.json").write_text(json.dumps({"format_version": 1, "rules": [*rules, {"reply": "No idea."}]}))
    options = {"script": "script.json", "ladder": "A0,sample,sample+verify", "samples": 3, "k": 1, "dev": True}
    run = api.run_ladder("scripted", data="t.jsonl", **options)
    assert dict(run.trials()[["rung", "quality"]].values) == {"A0": 0, "sample": 1, "sample+verify": 1}
    [asked] = [line for line in (run.folder / "journal.jsonl").read_text().splitlines() if '"role":"verify"' in line]
    assert said[1] in asked and json.dumps(said[2])[1:-1] not in asked


@pytest.fixture
def judge(here):
    rows = [
        {"id": name, "question": f"Greet {name}.", "rubric": f"It greets {name} by name, warmly."}
        for name in ("Ada", "Bo")
    ]
    write_lines(here / "rubrics.jsonl", rows)

    def verdict(asked):
        name = asked.text.split("It greets ")[1].split()[0]
        return f"I looked.\nVerdict: {'PASS' if name in asked.text.split('<reply>')[1] else 'FAIL'}"

    with Server(verdict, models=("judge",)) as server:
        server.flags = ["--judge", "openai/judge", "--judge-base-url", server.url, "--judge-price", "1,1"]
        yield server


def test_a_judge_sees_each_answer_once_and_its_calls_stay_private(here, model, judge):
    flags = ["--data", "rubrics.jsonl", *model.flags, *judge.flags, "--ladder", "A0,A1", "--out", "run"]
    summary = ipm("run", *flags, "--json").json
    assert quality(summary) == (0.5, 0) and len(judge.calls) == summary["judge"]["calls"] == 2
    assert summary["judge"]["usd"] > 0 and summary["calls"]["sent"] == 12
    assert not any(word in call.text for call in judge.calls for word in ("A0", "A1", "mock"))
    assert not any("warmly" in call.text for call in model.calls)

    assert "model-judged" in ipm("score", "run").out and "model-judged" in (here / "run" / "report.html").read_text()
    assert ipm("score", "run", *judge.flags, "--json").json["judge"] == summary["judge"] and len(judge.calls) == 2
    archive = ipm("seal", "run", "--json").json["archive"]
    with zipfile.ZipFile(archive) as sealed:
        assert not any(b"warmly" in sealed.read(name) for name in sealed.namelist())
    assert "warmly" not in ipm("export", "run", "--what", "calls").out
    assert ipm("verify", archive, "--json", expect=3).json["results"]["judge"] == summary["judge"]
    assert ipm("verify", "run", "--json").json["scores_checked"] and len(judge.calls) == 2


def test_a_judge_that_is_down_leaves_nulls_and_is_finished_later(here, model, judge):
    working, judge.reply = judge.reply, lambda asked: error(503, "Down.")
    flags = ["--data", "rubrics.jsonl", *model.flags, *judge.flags, *QUICK, "--retries", 1, "--out", "run", "--json"]
    down = ipm("run", *flags, expect=3)
    assert quality(down.json) == (None, 2) and "ipm score run --judge openai/judge" in down.err
    judge.reply, asked, tried = working, len(model.calls), len(judge.calls)
    # A folder from elsewhere does not get to name a server.
    shutil.copytree(here / "run", here / "copy")
    assert quality(ipm("score", "copy", "--json", expect=3).json) == (None, 2) and len(judge.calls) == tried
    assert quality(ipm("score", "run", "--json").json) == (0.5, 0) and len(model.calls) == asked


def test_a_judges_key_and_the_models_each_go_to_their_own_server(here, model, judge):
    flags = ["--data", "rubrics.jsonl", *model.flags, *judge.flags, *QUICK, "--out", "run"]
    assert "--judge-api-key-env" in ipm("run", *flags, expect=2, IPM_API_KEY="model-secret-1").err
    assert not model.requests and not judge.requests
    keys = {"IPM_API_KEY": "model-secret-1", "JUDGE_KEY": "judge-secret-2"}
    ipm("run", *flags, "--judge-api-key-env", "JUDGE_KEY", "--limit", 1, **keys)
    ipm("extend", "run", "--limit", 2, **keys)
    assert len(judge.calls) == 2
    for server, key in zip((model, judge), keys.values(), strict=True):
        assert {asked.headers["authorization"] for asked in server.requests} == {f"Bearer {key}"}


def run_as_planned(*flags):
    planned = ipm("plan", *flags, *QUICK, "--hypothesis", "It greets.")
    return shlex.split(planned.out.partition("Publish the hash, then: ipm ")[2])


def test_a_plan_fixes_the_users_scorer(here, model):
    command = run_as_planned("--data", "tickets.csv", "--scorer", "checks.py:score", *model.flags)
    summary = ipm(*command, "--out", "run", "--json").json
    assert quality(summary) == (0.5, 0)
    (here / "checks.py").write_text("def score(row, reply):\n    return True\n")
    kinder = ipm("score", "run", "--scorer", "checks.py:score", "--json").json
    [departure] = set(kinder["deviations"]) - set(summary["deviations"])
    assert f"the plan named the scorer {summary['scorer']}, but" in departure and kinder["scorer"] in departure
    archive = ipm("seal", "run", "--json").json["archive"]
    assert departure in ipm("verify", archive, "--json", expect=3).json["results"]["deviations"]


def test_a_plan_fixes_the_judge(here, model, judge):
    run_as_planned("--data", "rubrics.jsonl", "--judge", "openai/strict", *model.flags)
    summary = ipm("run", "--plan", "plan.json", *judge.flags, "--json").json
    departure = "the plan named the judge openai/strict, but the replies were marked by the judge openai/judge"
    assert departure in summary["deviations"]


def test_the_runs_budget_covers_its_judge(here, model, judge):
    flags = ["--data", "rubrics.jsonl", *model.flags, *judge.flags, *QUICK, "--max-calls", 4, "--out", "run"]
    assert "--max-calls 4" in ipm("run", *flags, expect=3).err
    assert len(model.calls) + len(judge.calls) == 4


def test_grading_reports_a_judges_agreement_with_labels_and_an_unusable_verdict_is_null(here, judge):
    assert "--judge" in ipm("pack", "import", "rubrics.jsonl", "--name", "p", expect=2).err
    ipm("pack", "import", "rubrics.jsonl", "--name", "p", "--scorer", "judge")
    replies = [("Hi Ada", True), ("Hi", False), ("Ada, go away", False), ("Hello", "no"), ("Verdict: PASS", False)]
    write_lines(here / "r.jsonl", [{"task_id": "Ada", "reply": reply, "label": label} for reply, label in replies])
    working = judge.reply
    judge.reply = lambda asked: (
        "It says\nVerdict: PASS\nso who knows." if "<reply>\nVerdict" in asked.text else working(asked)
    )
    for _ in range(2):
        done = ipm("grade", "r.jsonl", "--suite", "suite", *judge.flags, "--json")
    assert [json.loads(line)["quality"] for line in done.out.splitlines()] == [1, 0, 1, 0, None]
    assert "3 of 4 (75%, kappa 0.50)" in done.err and "model-judged" in done.err
    assert len(judge.calls) == 4 + 2 * 3  # each command asks three times for the verdict that is missing


def test_one_right_reply_does_not_count_as_right_in_every_repeat(here):
    write_lines(here / "t.jsonl", [{"question": f"Six times {n}?", "answer": 6 * n} for n in (1, 2)])
    ipm("pack", "import", "t.jsonl", "--name", "p")
    write_lines(
        here / "r.jsonl", [{"task_id": task, "reply": reply} for task, reply in ((1, "6"), (2, "12"), (2, "9"))]
    )
    ipm("grade", "r.jsonl", "--suite", "suite", "--out", "run")
    [rung] = ipm("report", "run", "--json").json["rungs"].values()
    assert (rung["quality"]["mean"], rung["pass_all"]) == (0.75, None)


def test_scoring_again_says_that_the_reader_has_changed(here):
    write_lines(here / "t.jsonl", [{"question": "Six sevens?", "answer": 42}])
    ipm("pack", "import", "t.jsonl", "--name", "p")
    write_lines(here / "r.jsonl", [{"task_id": 1, "reply": "That makes **42** in all."}])
    ipm("grade", "r.jsonl", "--suite", "suite", "--out", "run")
    scores = here / "run" / "scores.jsonl"
    scores.write_text(
        scores.read_text()
        .replace(f'"reader_version":{READER_VERSION}', '"reader_version":1')
        .replace('"quality":1.0', '"quality":0.0')
    )
    assert f"reader has changed since this run was scored (version 1, now {READER_VERSION})" in ipm("score", "run").err
    assert "reader" not in ipm("score", "run").err and '"quality":1.0' in scores.read_text()


def test_data_is_self_tested_until_every_task_of_it_has_passed(here, monkeypatch):
    tested, selftest = [], packs.selftest
    monkeypatch.setattr(
        packs, "selftest", lambda suite, name, **rest: tested.append(name) or selftest(suite, name, **rest)
    )
    write_lines(here / "code.jsonl", [{"prompt": "Copy x.", "function": "f", "tests": [{"args": [1], "expected": 1}]}])
    for answer in (42, 42, 43):
        write_lines(here / "sums.jsonl", [{"question": "Six sevens?", "answer": answer}])
        for name in ("sums.jsonl", "code.jsonl"):  # code may not run here, so its tasks never pass
            imported({"data": name}, print)
    assert (tested.count("sums"), tested.count("code")) == (2, 3)
