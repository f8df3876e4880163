"""Tasks that change files, and the back ends that they run on."""

import os
import shlex
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from ipm.workspaces.coding.bubblewrap import bubblewrap_works
from tests.support.needs import lacking

ALLOWED = {"IPM_ALLOW_CODE_EXEC": "1"}
IMAGE = os.environ.get("IPM_SANDBOX_BASE_IMAGE", "python:3.12-slim")
SANDBOXES = ["bubblewrap", pytest.param("docker", marks=pytest.mark.slow)]


@cache
def _engine_answers():
    return shutil.which("docker") and not subprocess.run(["docker", "info"], capture_output=True).returncode


def needing(kind):
    if kind == "docker" and not _engine_answers():
        lacking("docker", "no Docker engine answers")
    if kind == "bubblewrap" and not bubblewrap_works():
        lacking("bubblewrap", "bubblewrap does not work here")
    return kind


def write(folder, files):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return Path(folder)


def rewarding(condition):
    return f"#!/bin/sh\nif {condition}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"


def task(folder, word="right", **more):
    """It asks for a word in a file. `more` are further files, with __ for / and _ for a dot."""
    files = {
        "instruction.md": f"Write the word {word} in answer.txt.\n",
        "environment/answer.txt": "todo\n",
        "tests/test.sh": rewarding(f"grep -qx {shlex.quote(word)} /app/answer.txt") + "echo hidden-test-output\n",
        "solution/solve.sh": f"#!/bin/sh\necho {word} > answer.txt\n",
    }
    return write(folder, files | {name.replace("__", "/").replace("_", "."): text for name, text in more.items()})


def tasks(folder, count, **more):
    for number in range(count):
        task(Path(folder, f"t{number:02}"), f"word{number}", **more)
    return Path(folder)
