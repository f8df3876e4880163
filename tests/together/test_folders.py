"""Each trial of a program has its own copy of the program's folder."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.command import ipm
from tests.support.ladders import quality, trials_of

REMEMBERS = """
if "notes" in os.environ["IPM_PARTS"]:
    open({0!r}, "a").write("Be right.")
else:
    time.sleep(0.2)
print(ask(input() + (open({0!r}).read() if os.path.exists({0!r}) and os.path.getsize({0!r}) else "Be wrong.")))
"""


def git(folder, ignored):
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    (folder / ".gitignore").write_text(ignored)


def printed(summary):
    return next(iter(trials_of(Path(summary["run"])).values())).submissions[0].text


@pytest.mark.parametrize("notes", ["notes.txt", "ignored.txt", "memory/notes.txt"])
def test_what_one_trial_writes_reaches_no_other(here, run, program, notes):
    git(here, "ignored.txt\nmemory/\n")
    (here / "memory").mkdir()
    for name in ("ignored.txt", "memory/notes.txt"):
        (here / name).touch()
    summary = run(*program(REMEMBERS.format(notes), "base,notes"), "--parts", "notes").json
    assert (quality(summary, "base"), quality(summary, "notes")) == (0, 1)
    assert not (here / notes).exists() or not (here / notes).read_text()


def test_a_script_named_by_its_whole_path_runs_from_the_copy(here, run, program):
    flags = program("open(os.path.join(os.path.dirname(__file__), 'left'), 'w'); print(1)")
    run(flags[0], flags[1].replace("mine.py", str(here / "mine.py")), *flags[2:])
    assert not (here / "left").exists()


@pytest.mark.parametrize("imported", [False, True])
def test_the_copy_has_no_task_file_reference_or_run(here, run, program, imported):
    git(here, "")
    run("--ladder", "A0", "--out", "results/earlier")
    ipm("seal", "results/earlier")
    ipm("pack", "import", "sums.csv", "--name", "sums")
    listing = (
        "print(__import__('json').dumps([os.path.join(at, name) for at, _, names in os.walk('.') for name in names]))"
    )
    flags = (*program(listing), "--out", "results/now", "--limit", 1)
    done = ipm("run", "--suite", "suite", *flags, "--json") if imported else run(*flags)
    seen = json.loads(printed(done.json))
    assert "./plain.py" in seen and "./rubrics.jsonl" in seen
    assert not [name for name in seen if any(word in name for word in ("sums.csv", "private_refs", "earlier"))]


def test_packages_and_large_ignored_data_are_linked_and_a_write_to_that_data_stops_the_run(here, run, program):
    git(here, "index/\n")
    for folder in ("node_modules", "index"):
        (here / folder).mkdir()
    for number in range(300):
        (here / "index" / str(number)).touch()
    flags = program("print(os.path.islink('node_modules'), os.path.islink('index'), len(os.listdir('index')))")
    assert printed(run(*flags).json) == "True True 300"
    assert "index has changed, and trials share it" in run(*program("open('index/0', 'w').write('x')"), expect=2).err


def test_the_folders_above_are_still_found_and_no_copy_is_left(here, run, program, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := here / "scratch"))
    for folder in (scratch, here / "app"):
        folder.mkdir()
    (here / "shared.txt").write_text("found")
    flags = program("print(open('../shared.txt').read(), os.path.exists('../sums.csv'))")
    for name in ("mine.py", "plain.py"):
        (here / name).rename(here / "app" / name)
    assert printed(run(*flags, "--program-dir", "app").json) == "found False"
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("way", ["beside", "editable"])
def test_a_write_elsewhere_in_the_repository_reaches_no_other_trial(here, run, program, way):
    git(here, "")
    (here / "app").mkdir()
    (here / "src").mkdir()
    (here / "src" / "memory.py").write_text("NOTES = __file__ + '.txt'")
    notes = "'../src/notes.txt'" if way == "beside" else "__import__('memory').NOTES"
    _, _, *rest = program(REMEMBERS.replace("{0!r}", notes), "base,notes")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    (next(here.glob(".venv/lib/*/site-packages")) / "mine.pth").write_text(str(here / "src"))
    command = f"{here}/.venv/bin/python {here}/mine.py"
    summary = run("--program", command, "--program-dir", "app", *rest, "--parts", "notes").json
    assert (quality(summary, "base"), quality(summary, "notes")) == (0, 1)


@pytest.mark.parametrize("path", ["cache/z/notes.txt", "link/notes.txt"])
def test_a_write_through_any_link_stops_the_run(here, run, program, tmp_path_factory, path):
    git(here, "cache\n")
    (here / "cache" / "z").mkdir(parents=True)
    for number in range(1100):
        (here / "cache" / f"f{number}").touch()
    (here / "link").symlink_to(tmp_path_factory.mktemp("elsewhere"))
    assert "trials share it" in run(*program(f"open({path!r}, 'w'); print(1)"), expect=2).err


def test_a_copy_is_a_repository_with_no_history_of_the_tasks(here, run, program):
    git(here, "")
    subprocess.run(["git", "add", "."], check=True)
    seen = printed(run(*program("print(os.popen('git ls-files; git log -p; git status -s').read())")).json)
    assert "plain.py" in seen and "sums.csv" not in seen


def test_a_folder_two_levels_up_is_found_outside_any_repository(here, run, program):
    (here / "agents" / "support").mkdir(parents=True)
    (here / "handbook.txt").write_text("found")
    flag, line, *rest = program("print(open('../../handbook.txt').read())")
    line = line.replace("mine.py", str(here / "mine.py"))
    assert printed(run(flag, line, *rest, "--program-dir", "agents/support").json) == "found"


def test_an_edit_to_a_prompt_file_never_mixes_two_programs_in_one_run(here, run, program, server):
    (here / "prompt.md").write_text("Be right.")
    flags = [*program("print(ask(open('prompt.md').read() + sys.stdin.read()))"), "--concurrency", 1]

    def edits(asked, reply=server.reply):
        (here / "prompt.md").write_text("Be wrong.")
        return reply(asked)

    server.reply = edits
    unfinished = run(*flags, "--max-calls", 3, expect=3).json
    assert quality(unfinished, "base") == 1
    assert "prompt.md has changed" in ipm("resume", unfinished["run"], "--max-calls", 99, expect=2).err
    again = run(*flags).json
    assert again["run"] != unfinished["run"] and quality(again, "base") == 0
