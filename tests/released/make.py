"""Make the fixtures and `expected/` with the first release, whose commit is d421a4b.

    git worktree add ../ipm-release d421a4b
    python -m tests.released.make ../ipm-release

Run it to add a fixture, never to make a failing test pass.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.released import scenes
from tests.released.scenes import EXPECTED, FIXTURES, MODEL
from tests.support.command import environment
from tests.support.server import Server

INPUTS = ("sums.csv", "critic.py", "program.py")


class Release:
    def __init__(self, checkout, folder, server):
        self.checkout, self.folder, self.server = checkout, folder, server
        imported = self.python("-c", "import ipm; print(ipm.__file__)").strip()
        assert Path(imported) == checkout / "ipm" / "__init__.py", imported

    def python(self, *arguments, expect=0, **variables):
        variables["PYTHONPATH"] = os.pathsep.join(map(str, [self.checkout, self.folder]))
        done = subprocess.run(
            [sys.executable, "-B", *map(str, arguments)],
            cwd=self.folder,
            env=environment(OPENAI_BASE_URL=self.server.url, **variables),
            capture_output=True,
            text=True,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout

    def ipm(self, *arguments, **options):
        return json.loads(self.python("-m", "ipm", *arguments, "--json", **options))

    def sending(self, *arguments):
        before = len(self.server.calls)
        return {"summary": self.ipm(*arguments), **scenes.sent(self.server.calls[before:])}


def make_fixtures(release):
    ipm, url = release.ipm, release.server.url
    model = (*MODEL, "--base-url", url)
    small = (*model, "--samples", 3, "--tasks", "s0,s1", "-k", 1, "--dev")
    ipm("pack", "import", "sums.csv", "--name", "sums")
    ipm("run", *model, "--ladder", "A0,A1,critic.py:solve", "--tool-protocol", "native", "--out", "runs/finished")
    ipm("run", *small, "--ladder", "factorial", "--tool-protocol", "native", "--out", "runs/factorial")
    ipm("seal", "runs/finished", "--out", "finished.zip")
    ipm("register", "add", "runs/finished")
    ladder = ("--ladder", "A0..A5,critic.py:solve", "--tool-protocol", "text", "--concurrency", 1)
    ipm("run", *small, *ladder, "--max-calls", 20, "--out", "runs/unfinished", expect=3)
    verifier = ("--verifier-model", "openai/judge", "--verifier-base-url", url, "--verifier-price", "3,4")
    params = ("--param", "top_p=0.9", "--verifier-param", "top_p=0.5", "--sample-temperature", 0.7)
    options = (*small, *verifier, *params, "--tasks", "s1", "--ladder", "A2,A5", "--tool-protocol", "native")
    ipm("run", *options, "--max-calls", 11, "--out", "runs/verifier", expect=3)
    ipm("plan", *model, "--ladder", "A0,A1,critic.py:solve", "--limit", 2, "--hypothesis", "The critic helps.")
    ipm("run", "--plan", "plan.json", "--max-calls", 9, "--out", "runs/planned", expect=3)
    ipm(
        "run",
        *MODEL,
        "--ladder",
        "A0..A4",
        "--samples",
        3,
        "--limit",
        2,
        "--param",
        "top_p=0.9",
        "--max-calls",
        14,
        expect=3,
    )


def keep_fixtures(folder, url):
    for unneeded in [*folder.rglob("*.lock"), *folder.rglob("report.html")]:
        if unneeded != folder / "runs" / "finished" / "report.html":
            unneeded.unlink()
    scenes.relocate(folder, {folder.as_posix(): scenes.FOLDER, url: scenes.URL})
    shutil.rmtree(FIXTURES)
    shutil.copytree(folder, FIXTURES)


def expectations(release):
    ipm = release.ipm
    yield "register", {"list": ipm("register", "list"), "check": ipm("register", "check")}
    yield "archive", ipm("verify", "finished.zip", "--suite", "suite", "--run-scaffolds")
    yield "pack", ipm("pack", "list", "--suite", "suite")
    for name in scenes.FINISHED:
        yield name, ipm("report", f"runs/{name}")
    for name in scenes.UNFINISHED:
        yield f"{name}-so-far", ipm("report", f"runs/{name}", expect=3)
    ipm(*scenes.install_program(release.folder))
    yield "program", json.loads(release.python("program.py"))


def main(checkout):
    with tempfile.TemporaryDirectory() as scratch, Server(scenes.reply, models=None) as server:
        first, second = (Path(scratch).resolve() / name for name in ("first", "second"))
        first.mkdir()
        for name in INPUTS:
            shutil.copy(FIXTURES / name, first)
        make_fixtures(Release(checkout, first, server))
        keep_fixtures(first, server.url)
        EXPECTED.mkdir(exist_ok=True)
        for name, value in expectations(Release(checkout, scenes.lay_out(second, server.url), server)):
            text = json.dumps(value, separators=(",", ":")).replace(second.as_posix(), scenes.FOLDER)
            (EXPECTED / f"{name}.json").write_text(text + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
