"""Features that are each tested alone elsewhere, here used together."""

import re
import sys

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
def other():
    with Server(adding, models=None) as server:
        yield server


@pytest.fixture
def run(server):
    def run(*flags, model="openai/mock", data="sums.csv", **more):
        served = ["--model", model, *(["--base-url", server.url] if model.startswith("openai/") else [])]
        return ipm("run", *served, "--data", data, "-k", 1, "--dev", "--json", *flags, **more)

    return run
