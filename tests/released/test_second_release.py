"""What the second release wrote opens with the same figures, verifies, and resumes with no call sent twice."""

import json

import pytest

from tests.released import scenes, second
from tests.released.comparing import OF_ONE_OCCASION, assert_kept, named
from tests.support.command import ipm
from tests.support.server import Server


def expected(name):
    return json.loads((second.EXPECTED / f"{name}.json").read_text())


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with Server(second.reply, models=None) as running:
        monkeypatch.chdir(scenes.lay_out(tmp_path, running.url, second.FIXTURES))
        yield running


def assert_verifies(path, *flags):
    found = ipm("verify", path, "--run-scaffolds", "--json", *flags).json
    assert [found["checks"][name]["status"] for name in ("hashes", "accounting", "scores")] == ["passed"] * 3
    return found


@pytest.mark.parametrize("name", [*second.FINISHED, "extended", "planned"])
def test_a_finished_run_verifies_opens_and_scores_the_same(name, server):
    run = f"runs/{name}"
    assert assert_verifies(run)["checks"]["replay"]["status"] == ("partial" if name == "program" else "passed")
    assert_kept(expected(name), ipm("report", run, "--json").json)
    assert_kept(expected(name), ipm("score", run, "--json").json)
    assert server.calls == []


def test_an_experiment_on_several_models_opens_the_same():
    assert_kept(expected("models"), ipm("report", "runs/models", "--json").json)


@pytest.mark.parametrize("name", second.UNFINISHED)
def test_an_unfinished_run_opens_the_same_and_resumes_with_only_the_missing_calls(name, server):
    run = f"runs/{name}"
    assert_kept(expected(f"{name}-so-far"), ipm("report", run, "--json", expect=3).json)
    command = named("resume", run) if name == "unfinished" else ("resume", run)
    summary = ipm(*command, *scenes.ENOUGH, "--json", OPENAI_BASE_URL=server.url).json
    assert scenes.sent(server.calls) == {key: expected(name)[key] for key in ("requests", "preflights")}
    assert_kept(expected(name)["summary"], summary, *OF_ONE_OCCASION)
    assert_verifies(run)


def test_a_plan_still_runs_the_tasks_that_it_fixed(server):
    command = (*named("run", "--plan", "plan.json", "--out", "runs/new"), "--deviation", "ipm was upgraded", "--json")
    summary = ipm(*command, OPENAI_BASE_URL=server.url).json
    assert_kept(expected("planned"), summary, *OF_ONE_OCCASION, "deviations", "run", "id", "cap")
    assert [deviation[:13] for deviation in summary["deviations"]] == ["the build was"]


def test_an_archive_verifies_with_the_same_results():
    assert_kept(expected("archive"), assert_verifies("planned.zip", "--suite", "suite"))


def test_a_register_lists_and_checks():
    assert_kept(expected("register")["list"], ipm("register", "list", "--json").json)
    assert_kept(expected("register")["check"], ipm("register", "check", "--json").json)
