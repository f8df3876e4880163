"""A user's own environment, through the example."""

import json
import shutil

import pytest

from ipm import resume_run, run_ladder
from ipm.errors import CheckFailed
from tests.support.command import ipm
from tests.support.needs import ROOT
from tests.support.server import Say, Server

CLASS = "guessing.py:Guessing"
RUN = ("run", "--data", "tasks.jsonl", "--ladder", "A0,tools", "--turns", 8, "-k", 1, "--dev", "--out", "run")


def halving(asked):
    low, high = 1, 100
    for result in asked.tool_results:
        guess = (low + high) // 2
        if result.startswith("equal"):
            return json.dumps({"number": guess})
        low, high = (guess + 1, high) if result.startswith("higher") else (low, guess - 1)
    return Say(tool_calls=[("compare", {"guess": (low + high) // 2})]) if "compare" in asked.tools else '{"number": 1}'


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/guessing", tmp_path / "guessing"))
    with Server(reply=halving) as server:
        yield server


def options(server, **more):
    model = {"model": "openai/mock", "base_url": server.url, "tool_protocol": "native"}
    run = {"data": "tasks.jsonl", "ladder": "tools", "turns": 8, "tasks": "number-1", "k": 1, "dev": True, "out": "run"}
    return model | run | {"environment": CLASS} | more


def test_the_example_runs_only_when_named_and_verifies_without_its_code(example, tmp_path):
    source = tmp_path / "guessing/guessing.py"
    assert len(source.read_text().splitlines()) <= 30
    model = ("-m", "openai/mock", "--base-url", example.url, "--tool-protocol", "native", "--json")
    assert "name it with --environment" in ipm(*RUN, *model, expect=2).err
    rungs = ipm(*RUN, *model, "--environment", CLASS).json["rungs"]
    assert [rung["quality"]["mean"] for rung in rungs.values()] == [0, 1]
    assert "hidden" not in (tmp_path / "guessing/run/tasks.jsonl").read_text()
    source.write_text("raise SystemExit('loaded')")
    archive = ipm("seal", "run", "--out", "run.zip", "--json").json["archive"]
    found = ipm("verify", archive, "--run-scaffolds", "--json", expect=None).json
    assert found["checks"]["replay"]["status"] == "passed"


def test_a_pack_cannot_name_a_file(example, tmp_path):
    tasks = tmp_path / "guessing/tasks.jsonl"
    tasks.write_text(tasks.read_text().replace('"guessing"', '"guessing.py:Guessing"'))
    assert "the environment's name" in ipm(*RUN, expect=2).err


def test_a_resume_rebuilds_the_state_and_refuses_other_code(example, tmp_path):
    assert run_ladder(**options(example, max_calls=3)).summary()["status"] == "incomplete"
    source = tmp_path / "guessing/guessing.py"
    original = source.read_text()
    source.write_text(original.replace("= 7", "= 70"))
    assert "add --environment" in ipm("resume", "run", expect=2).err
    assert "the environment's code has changed" in ipm("resume", "run", "--environment", CLASS, expect=2).err
    source.write_text(original)
    assert resume_run("run", max_calls=99, environment=CLASS).summary()["rungs"]["tools"]["quality"]["mean"] == 1
    assert example.calls[-1].tool_results[-1].startswith("equal; 4 questions")


def test_a_run_that_reuses_part_of_a_play_goes_on_from_its_state(example):
    run_ladder(**options(example, max_calls=3))
    again = run_ladder(**options(example, reuse="run", out="again")).summary()
    assert again["calls"]["reused"] == 2 and example.calls[-1].tool_results[-1].startswith("equal; 4 questions")


def test_an_environment_that_does_not_repeat_itself_stops_the_resume(example, tmp_path):
    source = tmp_path / "guessing/guessing.py"
    source.write_text(source.read_text().replace("= QUESTIONS", "= int(open('questions').read())"))
    source.with_name("questions").write_text("7")
    run_ladder(**options(example, max_calls=3))
    source.with_name("questions").write_text("9")
    with pytest.raises(CheckFailed, match="another result when its state was rebuilt"):
        resume_run("run", max_calls=99, environment=CLASS)
