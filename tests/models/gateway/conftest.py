import shlex
import shutil
import sys
from pathlib import Path

import httpx2
import pytest

from tests.support import command
from tests.support.ladders import small_suite
from tests.support.server import Say, Server

KEY = "sk-the-real-key-0123456789"
PYTHON = f"{shlex.quote(sys.executable)} -S"


def handbook(asked):
    """A model that is right only when `lookup` has told it the answer."""
    if asked.tool_results:
        return Say(f'{{"answer": {asked.tool_results[-1]}}}')
    return Say("I will look.", tool_calls=[("lookup", {"topic": "x"})]) if "lookup" in asked.tools else '{"answer": 0}'


class Bench:
    """A folder, a model's server and `ipm run` on the two."""

    key, python = KEY, PYTHON

    def __init__(self, folder, server):
        self.folder, self.server, self.out = folder, server, folder / "run"
        shutil.copy(Path(__file__).parent / "programs" / "plain.py", folder)

    def arguments(self, *options, tasks=1, model="openai/mock"):
        if not (self.folder / "suite").exists():
            small_suite(self.folder, tasks)
        served = ["--model", model, "--base-url", self.server.url, "--price", "1,1"]
        return ["run", *served, "--suite", "suite", "-k", 1, "--dev", "--out", "run", "--json", *options]

    def ipm(self, *arguments, expect=0, **variables):
        return command.ipm(*arguments, cwd=self.folder, expect=expect, IPM_API_KEY=KEY, **variables)

    def run(self, *options, tasks=1, model="openai/mock", expect=0, **variables):
        return self.ipm(*self.arguments(*options, tasks=tasks, model=model), expect=expect, **variables)

    def program(self, source, *options, **more):
        (self.folder / "mine.py").write_text(f"import os, sys, time\nfrom plain import post\n{source}\n")
        return self.run("--program", f"{PYTHON} mine.py", "--ladder", "base", *options, **more)

    def agent(self, source, *options, **more):
        (self.folder / "my.py").write_text(f"import asyncio, time, ipm\n{source}\n")
        return self.run("--agent", "my.py:solve", *options, **more)

    def solve(self, function, tasks=1, model="openai/mock", **options):
        """From Python, with a function that may keep what it sees."""
        import ipm

        suite = self.folder / "suite" if (self.folder / "suite").exists() else small_suite(self.folder, tasks)
        options = {"ladder": "base", "k": 1, "dev": True, "out": self.out, "suite": suite} | options
        return ipm.run_ladder(model, base_url=self.server.url, agent=function, **options).summary()

    def post(self, *requests, headers=None, **options):
        """One trial that posts each (path, body) to the gateway. Returns the responses."""
        responses = []

        def solve(task, context):
            client = context.anthropic()
            with httpx2.Client(base_url=str(client.base_url), trust_env=False, timeout=60) as http:
                for path, body in requests:
                    given = body(responses[-1].json()) if callable(body) else body
                    responses.append(
                        http.post(path, json=given, headers={"x-api-key": client.api_key, **(headers or {})})
                    )
            return "1"

        self.solve(solve, **options)
        return responses

    def assert_counts_match(self, summary):
        spent = summary["spent"]
        assert summary["calls"]["sent"] + summary["calls"]["preflight"] == len(self.server.answered)
        assert (spent["tokens_in"], spent["tokens_out"]) == (self.server.usage["input"], self.server.usage["output"])


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("IPM_API_KEY", KEY)
    monkeypatch.setenv("BENCH", str(tmp_path))  # a program runs in a copy of it
    with Server(handbook, key=KEY, models=None) as server:
        yield Bench(tmp_path, server)
