"""ipm as users get it: from a wheel, or from a git URL, and run outside the checkout."""

import json
import shutil
import subprocess
import sys
from functools import partial

import pytest

from ipm.engine.build import build_hash
from tests.support import tutorial
from tests.support.command import environment, ipm_process
from tests.support.needs import ROOT
from tests.support.workspaces import needing

pytestmark = pytest.mark.slow

PYTHON = [sys.executable, "-m"]


def call(*command, **how):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    call(*PYTHON, "build", "--no-isolation", "--outdir", folder, ROOT)  # by way of the source archive
    return next(folder.glob("*.whl"))


def windows_git_url(folder):
    """A repository of the working tree, with CRLF in every text file."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    for name in ("ipm", "packs", "private_refs", "sandbox", "examples"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "manifest.json", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    for path in filter(lambda path: path.is_file(), list(folder.rglob("*"))):
        path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    git = [
        "git",
        "-C",
        folder,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "core.autocrlf=false",
    ]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        call(*git, *step)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, windows_git_url])
def test_an_installed_copy_runs_the_ladder_the_self_test_and_the_tutorial_with_the_same_build_hash(tmp_path, source):
    site = tmp_path / "site"
    call(*PYTHON, "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, source(tmp_path / "source"))
    outside = {"cwd": tmp_path, "env": environment(PYTHONPATH=str(site))}
    assert str(site) in call(sys.executable, "-c", "import ipm.tasks.suite as s; print(s.BUILT_IN)", **outside)
    assert "30/30" in call(*PYTHON, "ipm", "selftest", **outside)
    summary = json.loads(call(*PYTHON, "ipm.run", "--ladder", "A0..A5", "--json", **outside))
    assert (summary["status"], summary["synthetic"], summary["trials"]) == ("complete", True, 540)
    assert json.loads((tmp_path / summary["run"] / "run.json").read_text())["hashes"]["build"] == build_hash()
    tutorial.follow(tmp_path, partial(ipm_process, PYTHONPATH=str(site)))
    if source is wheel:
        needing("bubblewrap")
        tutorial.follow(tmp_path, partial(ipm_process, PYTHONPATH=str(site)), "docs/coding-tutorial.md")
        call("sh", "-c", "patch -d files -p1 < trials/trim/trimmed.patch", cwd=tmp_path / "shop")
        left = (tmp_path / "shop/files/AGENTS.md").read_text()
        skills = [file.parent.name for file in tmp_path.glob("shop/files/.agents/skills/*/SKILL.md")]
        assert ("## Money" in left, "## Tone" in left, skills) == (True, False, ["receipts"])
