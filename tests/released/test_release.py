"""What the first release wrote still opens, scores, verifies and resumes, with its figures and no call sent twice."""

import json
import subprocess
import sys

import pytest

from ipm import PackDraft
from tests.released import comparing, scenes, second
from tests.released.comparing import OF_ONE_OCCASION, changes, named
from tests.released.scenes import ENOUGH, EXPECTED, FIXTURES
from tests.support.command import environment, ipm
from tests.support.server import Server

NEW_BUILD = ("--deviation", "ipm was upgraded")


def expected(name):
    return json.loads((EXPECTED / f"{name}.json").read_text())


def assert_kept(released, now, *free):
    """This release named the tasks that would settle a fixed run, which are too few for an extension."""
    comparing.assert_kept(released, now, "to_settle", *free)


@pytest.fixture
def server():
    with Server(scenes.reply, models=None) as running:
        yield running


@pytest.fixture(autouse=True)
def here(server, tmp_path, monkeypatch):
    monkeypatch.chdir(scenes.lay_out(tmp_path, server.url))
    return tmp_path


def assert_finished_as_the_release_did(name, summary, server, *free):
    released, sent = expected(name), scenes.sent(server.calls)
    assert sent["requests"] == released["requests"]
    assert sent["preflights"] <= released["preflights"]
    assert_kept(released["summary"], summary, *OF_ONE_OCCASION, *free)


def assert_verifies(path):
    found = ipm("verify", path, "--suite", "suite", "--run-scaffolds", "--json").json
    assert [problem for check in found["checks"].values() for problem in check["problems"]] == []
    assert [found["checks"][name]["status"] for name in ("hashes", "accounting", "replay", "scores")] == ["passed"] * 4
    assert found["audit"]["status"] == "clean"
    return found


def test_the_comparison_notices_a_changed_or_dropped_figure_but_not_an_added_one():
    released = {"a": [{"mean": 0.5}], "b": None, "warnings": [{"code": "floor"}]}
    assert not list(changes(released, released | {"c": 1}, ()))
    assert len(list(changes(released, {"a": [{"mean": 0.5001}], "warnings": []}, ()))) == 3


def test_no_fixture_holds_a_path_or_a_server():
    for file in filter(
        lambda file: file.is_file(),
        [file for folder in (FIXTURES, EXPECTED, second.FIXTURES, second.EXPECTED) for file in folder.rglob("*")],
    ):
        if "__pycache__" not in file.parts:
            assert not [mark for mark in (b"/tmp/", b"/home/", b"/root/", b"127.0.0.1") if mark in file.read_bytes()]


@pytest.mark.parametrize("name", scenes.FINISHED)
def test_a_finished_run_verifies_opens_and_scores_the_same_and_sends_nothing(name, server):
    run = f"runs/{name}"
    assert_verifies(run)
    assert_kept(expected(name), ipm("report", run, "--json").json)
    assert_kept(expected(name), ipm("score", run, "--json").json)
    assert_kept(expected(name), ipm(*named("resume", run), "--json").json, "spent")
    assert_verifies(run)
    assert server.calls == []


@pytest.mark.parametrize("name", ["unfinished", "verifier"])
def test_an_unfinished_run_resumes_with_only_the_missing_calls(name, server):
    assert ipm("report", f"runs/{name}", "--json", expect=None).json["status"] == "incomplete"
    summary = ipm(*named("resume", f"runs/{name}"), *ENOUGH, "--json").json
    assert_finished_as_the_release_did(name, summary, server)
    assert_verifies(f"runs/{name}")


@pytest.mark.parametrize(
    "command", [("resume", "runs/planned"), ("run", "--plan", "plan.json", "--out", "runs/planned")]
)
def test_an_unfinished_planned_run_resumes_with_the_build_as_its_only_deviation(command, server):
    command = named(*command)
    assert "the build was" in ipm(*command, *ENOUGH, expect=2).err
    summary = ipm(*command, *ENOUGH, *NEW_BUILD, "--json").json
    assert_finished_as_the_release_did("planned", summary, server, "deviations")
    (deviation,) = summary["deviations"]
    assert deviation.startswith("the build was")
    assert_verifies("runs/planned")


def test_a_plan_runs_with_the_build_as_its_only_deviation(server):
    summary = ipm(*named("run", "--plan", "plan.json", "--out", "runs/new"), *NEW_BUILD, "--json").json
    assert_finished_as_the_release_did("plan", summary, server, "deviations", "prompts", "cap")
    (deviation,) = summary["deviations"]
    assert deviation.startswith("the build was")
    assert_verifies("runs/new")


def test_the_same_command_finds_its_unfinished_run_under_trials(server, here):
    summary = ipm(*scenes.IN_DEFAULT_FOLDER, "--json", OPENAI_BASE_URL=server.url).json
    assert_finished_as_the_release_did("default-folder", summary, server)
    assert len(list((here / "trials").iterdir())) == 1


def test_the_same_command_finds_it_when_it_names_a_server(server, here):
    """The release put a hash of the URL in the folder's name, and the test's port is new each time."""
    (folder,) = (here / "trials").iterdir()
    info = json.loads((folder / "run.json").read_text())

    def ending(urls):
        hashes = {name: value for name, value in info["hashes"].items() if name != "build"}
        return scenes.digest([info["settings"], hashes, [rung["source_hash"] for rung in info["rungs"]], urls])[:6]

    assert folder.name.endswith(ending([]))
    info["local"]["operation"]["base_urls"] = [server.url]
    (folder / "run.json").write_text(json.dumps(info))
    folder = folder.rename(folder.with_name(folder.name[:-6] + ending([server.url])))
    summary = ipm(*scenes.IN_DEFAULT_FOLDER, "--base-url", server.url, "--json").json
    assert_finished_as_the_release_did("default-folder", summary, server, "run")
    assert list((here / "trials").iterdir()) == [folder]


def test_an_archive_verifies_with_the_same_results():
    found, released = assert_verifies("finished.zip"), expected("archive")
    assert_kept(released, found, "status")
    assert_kept(released["results"], found["results"])


def test_a_register_lists_checks_and_grows():
    released = expected("register")
    assert_kept(released["list"], ipm("register", "list", "--json").json)
    assert_kept(released["check"], ipm("register", "check", "--json").json)
    upgrade = ("--rung", "A1", "--supersedes", 2, "--tier", 2, "--evidence", "scored elsewhere")
    ipm("register", "add", "runs/finished", *upgrade)
    assert ipm("register", "check", "--head", released["list"]["head"], "--json").json["entries"] == 4


def test_an_imported_pack_is_whole_and_passes_its_self_test():
    assert_kept(expected("pack"), ipm("pack", "list", "--suite", "suite", "--json").json)
    ipm("pack", "verify", "--suite", "suite")
    assert "4/4" in ipm("selftest", "--suite", "suite").out


def test_a_program_written_for_the_public_api_finds_the_same(here):
    ipm(*scenes.install_program(here), PYTHONPATH=str(here))
    # Its stand-in model knows only the first prompts: it takes a tool's whole message for a number.
    start = (
        "import functools, runpy, ipm; ipm.run_ladder = functools.partial(ipm.run_ladder, prompt_version=1); "
        "runpy.run_path('program.py', run_name='__main__')"
    )
    done = subprocess.run([sys.executable, "-c", start], env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert_kept(expected("program"), json.loads(done.stdout), *OF_ONE_OCCASION, "prompts")


def test_the_demo_makes_the_same_calls_and_gives_the_same_figures(here):
    summary = ipm(*scenes.DEMO, "--out", "demo", "--json", IPM_ALLOW_CODE_EXEC="1").json
    assert scenes.call_keys(here / "demo") == expected("demo")["keys"]
    assert_kept(expected("demo")["summary"], summary, *OF_ONE_OCCASION, "prompts")


def test_a_drafts_released_arguments_keep_their_places():
    assert PackDraft([], "Cards.", None, {}, ["Card 2 is odd."]).warnings == ["Card 2 is odd."]
