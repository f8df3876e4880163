"""Fixtures for running ipm as a user would: a folder with tasks, a server, and an agent or a program to write."""

import re
import shlex
import shutil
import sys
from pathlib import Path
from textwrap import indent

import pytest

from tests.support.command import ipm
from tests.support.marking import write_lines
from tests.support.server import Server


def adding(asked):
    """Right unless it is told to be wrong."""
    if "It greets" in asked.text:
        return "Verdict: PASS"
    found = re.search(r"What is (\d+)", asked.text)
    if not found:
        return f"Hello {len(asked.text)} from {asked.json['model']}"
    return f"Answer: {0 if 'wrong' in asked.text else int(found[1]) + 1}"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "sums.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(4)))
    rows = [
        {"id": name, "question": f"Greet {name}.", "rubric": f"It greets {name}."} for name in ("Al", "Ada", "Cleo")
    ]
    write_lines(tmp_path / "rubrics.jsonl", rows)
    return tmp_path


@pytest.fixture
def server():
    with Server(adding, models=None) as server:
        yield server


@pytest.fixture
def program(here):
    """Writes `mine.py`, which may use `post` and `ask`, and gives the flags that run it."""
    shutil.copy(Path(__file__).parent.parent / "models" / "gateway" / "programs" / "plain.py", here)

    def program(source, ladder="base"):
        ask = "def ask(text, **body): return post(text, **body)[1]['choices'][0]['message']['content']"
        (here / "mine.py").write_text(f"import os, socket, sys, time\nfrom plain import post\n{ask}\n{source}\n")
        return "--program", f"{shlex.quote(sys.executable)} -S mine.py", "--ladder", ladder

    return program


@pytest.fixture
def agent(here):
    """Writes `my.py`, whose `solve` has this body, and gives the flags that run it."""

    def agent(body, top="", ladder="base"):
        (here / "my.py").write_text(
            f"import asyncio, json, os, ipm\n{top}\nasync def solve(task, context):\n{indent(body, '    ')}"
        )
        return "--agent", "my.py:solve", "--ladder", ladder

    return agent


@pytest.fixture
def other():
    with Server(adding, models=None) as server:
        yield server


@pytest.fixture
def run(server):
    def run(*flags, model="openai/mock", data="sums.csv", **more):
        served = ["--model", model, *(["--base-url", server.url] if model.startswith("openai/") else [])]
        return ipm("run", *served, "--data", data, "-k", 1, "--dev", "--json", *flags, **more)

    return run
