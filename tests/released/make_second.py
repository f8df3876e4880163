"""Make `second_fixtures/` and `second_expected/` with the second release, whose commit is 89c1183.

    git worktree add ../ipm-release 89c1183
    python -m tests.released.make_second ../ipm-release

Run it to add a fixture, never to make a failing test pass.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.released import scenes, second
from tests.released.make import Release
from tests.released.scenes import ENOUGH
from tests.released.second import EXPECTED, FIXTURES
from tests.support.server import Server

INPUTS = ("sums.csv", "greetings.jsonl", "advised.py", "asking.py")


def add_wordings(release):
    shutil.copytree(release.folder / "suite", release.folder / "worded")
    [file] = (release.folder / "worded" / "packs" / "sums" / "tasks").iterdir()
    tasks = list(map(json.loads, file.read_text().splitlines()))
    for task in tasks:
        task["variants"] = {"hint/none": f"{task['prompt']} Now.", "hint/carry": f"{task['prompt']} Carry."}
    file.write_text("".join(json.dumps(task) + "\n" for task in tasks))
    release.ipm("pack", "hash", "--suite", "worded")


def make_fixtures(release):
    ipm = release.ipm
    ipm("pack", "import", "sums.csv", "--name", "sums")
    ipm("pack", "generate", "--family", "lab", "--seed", 7, "--size", 1, "--name", "labs", "--suite", "labs")
    add_wordings(release)
    for name, options in second.FINISHED.items():
        ipm("run", *options, "--out", f"runs/{name}")
    for name, options in second.UNFINISHED.items():
        ipm("run", *options, "--concurrency", 1, "--out", f"runs/{name}", expect=3)
    ipm("extend", "runs/leave-one-out", "--limit", 14, "--out", "runs/extended")
    ipm("run", *second.SUMS, "-m", "openai/big", "--ladder", "A0,A1", "--limit", 6, "--out", "runs/models")
    planned = (*second.MODEL, "--suite", "suite", *second.AGENT, "--limit", 2, "--comparison", "base,advice")
    ipm("plan", *planned, "--hypothesis", "Advice helps.")
    ipm("run", "--plan", "plan.json", "--out", "runs/planned")
    ipm("seal", "runs/planned", "--out", "planned.zip")
    ipm("register", "add", "runs/planned")


def expectations(release):
    ipm = release.ipm
    yield "register", {"list": ipm("register", "list"), "check": ipm("register", "check")}
    yield "archive", ipm("verify", "planned.zip", "--suite", "suite", "--run-scaffolds")
    for name in (*second.FINISHED, "extended", "planned", "models"):
        yield name, ipm("report", f"runs/{name}")
    for name in second.UNFINISHED:
        yield f"{name}-so-far", ipm("report", f"runs/{name}", expect=3)
        yield name, release.sending("resume", f"runs/{name}", *ENOUGH)


def main(checkout):
    with tempfile.TemporaryDirectory() as scratch, Server(second.reply, models=None) as server:
        made, copy = (Path(scratch).resolve() / name for name in ("made", "copy"))
        made.mkdir()
        for name in INPUTS:
            shutil.copy(FIXTURES / name, made)
        make_fixtures(Release(checkout, made, server))
        for unneeded in [*made.rglob("*.lock"), *made.rglob("report.html"), *made.rglob("*.lean")]:
            unneeded.unlink()
        scenes.relocate(made, {made.as_posix(): scenes.FOLDER, server.url: scenes.URL})
        shutil.rmtree(FIXTURES)
        shutil.copytree(made, FIXTURES)
        EXPECTED.mkdir(exist_ok=True)
        for name, value in expectations(Release(checkout, scenes.lay_out(copy, server.url, FIXTURES), server)):
            text = json.dumps(value, separators=(",", ":")).replace(copy.as_posix(), scenes.FOLDER)
            (EXPECTED / f"{name}.json").write_text(text + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
