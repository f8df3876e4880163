import json
import shlex
import shutil

import pytest

from ipm.api.packs import import_pack, selftest
from ipm.tasks.suite import BUILT_IN
from tests.support.command import ipm
from tests.support.server import Server

TABLE = "question,answer\nTwo and two?,4\nBond?,007\n"
ADD = {"id": "add", "prompt": "Add.", "function": "add", "tests": [{"args": [n, 2], "expected": n + 2} for n in (1, 5)]}


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "tasks.csv").write_text(TABLE)
    import_pack(tmp_path / "tasks.csv", "mine", tmp_path / "suite")
    return tmp_path / "suite"


def test_from_a_table_to_a_ladder_in_two_commands(tmp_path):
    (tmp_path / "tasks.csv").write_text(TABLE + "Bond?,007\n")
    done = ipm("pack", "import", "tasks.csv", "--name", "mine", "--suite", "my suite", cwd=tmp_path)
    assert "3/3 passed" in done.out
    assert "duplicate prompts" in done.err and "constant answer" in done.err
    command = shlex.split(done.out.split("Next: ipm ")[1])
    assert command[-2:] == ["--model", "PROVIDER/NAME"]
    with Server(reply=lambda asked: '{"answer": 4}') as server:
        model = ["openai/mock", "--base-url", server.url]
        run = ipm(*command[:-1], *model, "--ladder", "A0..A1", "--out", "run", "--json", cwd=tmp_path)
    assert run.json["rungs"]["A0"]["quality"]["mean"] == pytest.approx(1 / 3)


def test_list_verify_and_hash_follow_an_edit(suite):
    [pack] = ipm("pack", "list", "--suite", suite, "--json").json["packs"]
    assert (pack["name"], pack["tasks"], pack["families"], pack["sealed"]) == ("mine", 2, {"general": 2}, False)
    assert "3 files" in ipm("pack", "verify", "--suite", suite).out

    name = "private_refs/mine/references/references.jsonl"
    (suite / name).write_text((suite / name).read_text().replace('"value": 4', '"value": true'))
    assert f"{name} has changed" in ipm("pack", "verify", "--suite", suite, "--json", expect=1).json["problem"]
    assert f"{name} has changed" in ipm("selftest", "--suite", suite, "--out", suite.parent, expect=1).err
    report = json.loads((suite.parent / "validation_report.json").read_text())
    assert (report["ok"], report["passed"]) == (False, None)

    assert ipm("pack", "hash", "--suite", suite, "--json").json["changed"] == [name]
    failed = ipm("selftest", "--suite", suite, expect=1)
    assert "FAILED 1: the reference breaks the schema" in failed.out and "1/2 passed, 1 failed" in failed.out


def test_a_refused_import_changes_nothing(suite):
    before = (suite / "manifest.json").read_bytes()
    (suite.parent / "bad.csv").write_text(TABLE + "Empty?,\n")
    refused = ipm("pack", "import", "bad.csv", "--name", "mine", "--replace", cwd=suite.parent, expect=2)
    assert refused.out == "" and refused.err.count("\n") == 1 and "line 4" in refused.err
    assert "--replace" in ipm("pack", "import", "tasks.csv", "--name", "mine", cwd=suite.parent, expect=2).err
    assert (suite / "manifest.json").read_bytes() == before


def test_an_import_does_not_vouch_for_an_edited_suite(suite):
    (suite / "packs/mine/notes.txt").write_text("")
    done = ipm("pack", "import", "tasks.csv", "--name", "other", cwd=suite.parent, expect=1)
    assert "Imported 2 tasks" in done.out and "passed" not in done.out
    assert "not self-tested" in done.err and "packs/mine/notes.txt is not listed" in done.err


def test_hash_does_not_make_a_suite_of_any_folder(tmp_path):
    assert "not a suite" in ipm("pack", "hash", "--suite", tmp_path, expect=2).err
    assert not any(tmp_path.iterdir())


def test_a_users_code_runs_only_with_the_switch(tmp_path):
    (tmp_path / "code.jsonl").write_text(json.dumps(ADD | {"solution": "def add(a, b):\n    return a - b\n"}))
    command = ("pack", "import", "code.jsonl", "--name", "code", "--replace")
    assert "0/1 passed, 1 not run" in ipm(*command, cwd=tmp_path).out
    assert ipm("selftest", "--suite", tmp_path / "suite", "--json", expect=1).json["not_run"] == 1
    assert "the solution scored 0, not 1" in ipm(*command, cwd=tmp_path, expect=1, IPM_ALLOW_CODE_EXEC="1").out


def test_the_built_in_pack_passes_with_no_switch_and_says_so(tmp_path):
    done = ipm("selftest", "--out", tmp_path / "new")
    assert "30/30" in done.out and "only the solutions that ipm ships" in done.err
    report = json.loads((tmp_path / "new" / "validation_report.json").read_text())
    assert (report["format_version"], report["ok"], report["passed"], report["tasks"]) == (1, True, 30, 30)


def test_that_exception_can_be_refused_and_does_not_reach_a_copy(tmp_path, monkeypatch):
    for folder in ("packs", "private_refs", "sandbox"):
        shutil.copytree(BUILT_IN / folder, tmp_path / folder)
    shutil.copy(BUILT_IN / "manifest.json", tmp_path)
    assert len(selftest(tmp_path).having("not_run")) == 10
    monkeypatch.setenv("IPM_ALLOW_CODE_EXEC", "0")
    assert len(selftest().having("not_run")) == 10


def test_generate_writes_and_tests_a_pack(tmp_path):
    command = ("pack", "generate", "--name", "fresh", "--seed", "1", "--size", "9", "--sealed", "--json")
    made = ipm(*command, cwd=tmp_path, IPM_ALLOW_CODE_EXEC="1").json
    assert (made["tasks"], made["selftest"]["passed"]) == (9, 9)
    assert json.loads((tmp_path / "suite/packs/fresh/pack.json").read_text())["sealed"]


def test_a_package_adds_an_importer(tmp_path, monkeypatch):
    (tmp_path / "extra-1.dist-info").mkdir()
    (tmp_path / "extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    (tmp_path / "extra-1.dist-info/entry_points.txt").write_text(
        "[ipm.importers]\ncards = my_cards:read_cards\nbroken = absent:read\n"
    )
    example = (BUILT_IN / "docs/importing.md").read_text().split("## Your own importer")[1]
    (tmp_path / "my_cards.py").write_text(example.split("```python\n")[1].split("```")[0])
    (tmp_path / "deck.txt").write_text("Capital of Peru? :: Lima\nCapital of Togo? :: Lomé\n", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)

    def run(format, expect):
        arguments = ("pack", "import", "deck.txt", "--name", "deck", "--format", format)
        return ipm(*arguments, cwd=tmp_path, expect=expect)

    assert "cards, conceptarc" in run("unknown", 2).err
    assert "failed to load" in run("broken", 2).err
    assert "2/2 passed" in run("cards", 0).out
