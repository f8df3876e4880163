import hashlib
import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm import CheckFailed, InputError, run_ladder
from ipm.api.publishing import seal_run, write_plan
from ipm.authoring.writing import write_pack
from ipm.places import without_paths
from tests.support.publishing import edit_journal, first, problems, repacked, unpacked, verify
from tests.support.puzzles import arc_puzzle, draft_of, write
from tests.support.server import Server, error

TWICE = """from ipm import statement
async def solve(task, context):
    replies = await context.gather(context.ask(statement(task)), context.ask(statement(task)))
    if task.id == "s1":
        open(__file__ + ".absent")
    return replies[0].text
"""


def sealed_bytes(folder):
    return Path(seal_run(folder)["archive"]).read_bytes()


def test_the_same_run_gives_the_same_bytes_anywhere(planned_run, tmp_path, sums, adder):
    one, other = (shutil.copytree(planned_run, tmp_path / name) for name in ("one", "other"))
    os.utime(other / "journal.jsonl", (0, 0))
    content = sealed_bytes(one)
    assert content == sealed_bytes(other) == sealed_bytes(one)
    for private in ("IPM-PRIVATE-", str(sums.parent), str(tmp_path), str(planned_run.parent), adder.url):
        assert private.encode() not in content
    with zipfile.ZipFile(tmp_path / "one.zip") as archive:
        listed = json.loads(archive.read("seal.json"))["files"]
        assert listed == {name: hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist()[1:]}
    assert list(listed) == ["journal.jsonl", "run.json", "scores.jsonl", "tasks.jsonl"]


def test_paths_are_taken_out_and_the_archive_still_replays(here, flags, sums):
    (here / "mine.py").write_text(TWICE)
    local = {"model": f"vllm/{here}/models/tiny", "params": {"adapter": f"{here}/lora/one"}, "share": False, "limit": 2}
    plan = write_plan(flags | local | {"ladder": f"A0,A2,{here}/mine.py:solve"}, "It helps.", None, here / "plan.json")
    run = run_ladder(plan="plan.json", out="run").folder
    assert str(here) in (run / "journal.jsonl").read_text()
    assert str(here).encode() not in sealed_bytes(run)
    found = verify(here / "run.zip", sums, run_scaffolds=True)
    assert found["status"] == "passed"
    assert (found["results"]["method"]["model"], found["results"]["plan"]["hash"]) == ("vllm/tiny", plan["hash"])


def test_a_program_is_named_without_its_folder(here, sums):
    (here / "agent.py").write_text('print(\'{"text": "{}"}\')')
    model = f"command/{sys.executable} -S {here}/agent.py"
    run = run_ladder(model, suite=sums, ladder="A0", limit=1, out="run").folder
    assert str(here).encode() not in sealed_bytes(run)
    found = verify(here / "run.zip", sums)
    assert found["results"]["method"]["model"].endswith(" -S agent.py")
    assert {check["status"] for check in found["checks"].values()} == {"passed"}
    assert (found["status"], found["audit"]["unchecked"]) == (
        "partial",
        "what the program itself read or ran was not seen",
    )


def test_pictures_travel_with_the_run(here):
    write_pack(here / "suite", "arc", draft_of(write(here / "arc" / "p.json", arc_puzzle()).parent, "arc"))
    files = seal_run(run_ladder(suite="suite", ladder="A0", encoding="image", out="run").folder)["files"]
    assert verify(here / "run.zip", here / "suite")["status"] == "passed"
    picture = next(name for name in files if name.startswith("images/"))
    (unpacked(here / "run.zip", here / "copy") / picture).write_bytes(b"another")
    assert f"{picture} is missing or has changed" in problems(verify(repacked(here / "copy")))


def test_why_a_run_stopped_names_no_server(here, flags):
    with Server(reply=lambda asked: error(500, "down") if "What is" in asked.text else "ready") as server:
        run = run_ladder(out="run", retries=0, **flags | {"base_url": server.url}).folder
    assert "127.0.0.1" in (run / "journal.jsonl").read_text()
    assert b"127.0.0.1" not in sealed_bytes(run)
    assert "The run is incomplete." in seal_run(run)["warnings"]


@pytest.mark.parametrize(
    ("comment", "named"),
    [
        ("IPM-PRIVATE-0123", "canary"),
        ("sk-" + "a1" * 16, "an API key"),
        ("a-key-0123456789", "an API key"),
        ("{here}/notes.txt", "the local path"),
    ],
)
def test_what_cannot_be_cleaned_is_refused(here, flags, monkeypatch, comment, named):
    (here / "mine.py").write_text(f"async def solve(task, context):\n    return ''  # {comment.format(here=here)}\n")
    run = run_ladder(out="run", limit=1, **flags | {"ladder": "mine.py:solve"}).folder
    monkeypatch.setenv("IPM_API_KEY", "a-key-0123456789")
    with pytest.raises(CheckFailed, match=f"an agent's source, line 2, holds .*{named}"):
        seal_run(run)
    assert not list(here.glob("*.zip*"))


def test_a_journal_with_a_canary_is_refused(planned_run, tmp_path):
    run = shutil.copytree(planned_run, tmp_path / "run")
    edit_journal(run, lambda records: first(records, "call", role="preflight")[1]["reply"].update(text="IPM-PRIVATE-1"))
    with pytest.raises(CheckFailed, match=r"journal\.jsonl, line 2, holds a private file's canary"):
        seal_run(run)


def test_sealing_never_launders_an_edit(planned_run, tmp_path):
    run = shutil.copytree(planned_run, tmp_path / "run")
    edit_journal(run, lambda records: first(records, "call", task="s0")[1]["reply"].update(model="another"))
    with pytest.raises(CheckFailed, match=r"not sealed: journal\.jsonl, line"):
        seal_run(run)


def test_another_file_is_not_overwritten(planned_run, tmp_path):
    (tmp_path / "mine.zip").write_text("mine")
    with pytest.raises(InputError, match="is something else"):
        seal_run(planned_run, tmp_path / "mine.zip")
    assert (tmp_path / "mine.zip").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("command//opt/me/agent --fast", "command/agent --fast"),
        ('command/python "/my files/agent.py" --data=/a/b', 'command/python "agent.py" --data=b'),
        ("hf/~/models/tiny", "hf/tiny"),
        (r"command/C:\Users\A B\agent.exe", "command/agent.exe"),
        ("hf/org/model", "hf/org/model"),
        ("openai/accounts/one/models/two", "openai/accounts/one/models/two"),
        ("see https://example.org/a/b, and/or 1 / 2", "see https://example.org/a/b, and/or 1 / 2"),
    ],
)
def test_a_published_name(name, published):
    assert without_paths(name) == published


@given(st.text("ab/~ \"'=.", max_size=20))
def test_cleaning_twice_changes_nothing(text):
    assert without_paths(without_paths(text)) == without_paths(text)
