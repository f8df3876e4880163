"""What the first release wrote still opens, scores and verifies, with its figures."""

import json
import subprocess
import sys

import pytest

from ipm import PackDraft
from tests.released import comparing, scenes, second
from tests.released.comparing import OF_ONE_OCCASION, changes
from tests.released.scenes import EXPECTED, FIXTURES
from tests.support.command import environment, ipm
from tests.support.server import Server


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


def assert_verifies(path):
    found = ipm("verify", path, "--suite", "suite", "--run-scaffolds", "--json").json
    assert [problem for check in found["checks"].values() for problem in check["problems"]] == []
    assert [found["checks"][name]["status"] for name in ("hashes", "accounting", "scores")] == ["passed"] * 3
    assert "d421a4b" in found["checks"]["replay"]["skipped"][0]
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
    assert_verifies(run)
    assert server.calls == []


@pytest.mark.parametrize("name", scenes.UNFINISHED)
def test_an_unfinished_run_opens_and_names_the_release_that_can_finish_it(name, server):
    run = f"runs/{name}"
    assert_kept(expected(f"{name}-so-far"), ipm("report", run, "--json", expect=3).json)
    for command in (("resume", run), ("extend", run), ("run", *scenes.MODEL, "--out", run)):
        assert "d421a4b" in ipm(*command, expect=2).err
    assert server.calls == []


def test_a_plan_names_the_release_that_can_run_it():
    assert "d421a4b" in ipm("run", "--plan", "plan.json", expect=2).err


def test_an_archive_verifies_with_the_same_results():
    found, released = assert_verifies("finished.zip"), expected("archive")
    assert_kept(released, found, "status", "replay")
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
    done = subprocess.run([sys.executable, "program.py"], env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert_kept(expected("program"), json.loads(done.stdout), *OF_ONE_OCCASION, "prompts")


def test_a_drafts_released_arguments_keep_their_places():
    assert PackDraft([], "Cards.", None, {}, ["Card 2 is odd."]).warnings == ["Card 2 is odd."]
