"""Each rung's `cost.usd`, against what a vendor bills when that rung is run by itself."""

import csv
import gc
import io
import json
import shutil
from itertools import count
from pathlib import Path

import pytest

from ipm.authoring.importers import ImportOptions, read_draft
from ipm.authoring.writing import write_pack
from tests.support.caches import PRICE, Vendor
from tests.support.ladders import varied
from tests.support.server import Say

TASKS = 4
RULES = " ".join(f"Rule {n} is that nobody guesses." for n in range(170))
VENDORS = pytest.mark.parametrize("model", ["openai/mock", "anthropic/mock"])


def coding(asked):
    """With the project's notes, it needs fewer turns."""
    turns = 3 if "Project Context" in asked.text else 6
    is_done = len(asked.tool_results) >= turns or not asked.tools
    return '{"answer": 1}' if is_done else Say(tool_calls=[("read", {"path": f"file{len(asked.tool_results)}"})])


class Runs:
    def __init__(self, bench, model, behaviour, *options, facts=0, **cache):
        self.bench, self._model, self._behaviour, self.options, self._cache = bench, model, behaviour, options, cache
        self._numbers, self.is_slow = count(), False
        shutil.copy(Path(__file__).with_name("coder.py"), bench.folder)
        rows = [
            {"id": f"T{n}", "prompt": f"Question {n}:" + f" fact {n} holds," * facts, "reference": {"answer": 1}}
            for n in range(TASKS)
        ]
        (source := bench.folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        write_pack(bench.folder / "suite", "small", read_draft(source, None, ImportOptions()))

    def run(self, ladder, *options, cold=True):
        if cold:
            self.bench.server.reply = self.vendor = Vendor(self._behaviour, **self._cache)
            self.bench.server.delay = self.vendor.slow if self.is_slow else 0
        self.out = f"run{next(self._numbers)}"
        chosen = ("--ladder", ",".join(ladder), "--price", PRICE, "--out", self.out, *self.options, *options)
        return self.bench.run(*chosen, model=self._model).json

    def billed_alone(self, ladder):
        bills = {}
        for rung in ladder:
            self.run([rung])
            bills[rung] = sum(self.vendor.bills) / TASKS
        return pytest.approx(bills, rel=0.02)


def dollars(summary, axis="usd"):
    return {name: rung["cost"][axis] for name, rung in summary["rungs"].items()}


def coder(bench, model, *arguments, **cache):
    api = "anthropic" if model.startswith("anthropic") else "chat"
    program = f"{bench.python} coder.py {api} {' '.join(arguments)}"
    return Runs(bench, model, coding, "--program", program, "--parts", "notes", **cache)


@VENDORS
@pytest.mark.parametrize(("system", "facts"), [((), 400), (("--system", RULES), 150)], ids=["long task", "system"])
def test_the_ladder(bench, model, system, facts):
    runs, ladder = Runs(bench, model, varied, *system, facts=facts), ["A0", "A1", "A2", "A3", "A4", "A5"]
    billed = runs.billed_alone(ladder)
    for order in (ladder, ladder[::-1]):
        for options in ((), ("--no-share",), ("--isolate",)):
            assert dollars(summary := runs.run(order, *options)) == billed, (order, options)
    assert dollars(summary)["A2"] < 0.5 * dollars(summary, "list_usd")["A2"]


@VENDORS
@pytest.mark.parametrize("kind", ["fixed", "moving", "unmarked"])
def test_a_coding_agent(bench, model, kind):
    runs, ladder = coder(bench, model, kind), ["base", "notes"]
    billed = runs.billed_alone(ladder)
    assert dollars(runs.run(ladder)) == billed
    assert dollars(runs.run(ladder[::-1], "--isolate")) == billed


def test_a_call_that_overtook_its_rungs_first_is_the_one_that_wrote(bench):
    runs = coder(bench, "anthropic/mock", "fixed", "late")
    billed, plain = runs.billed_alone(["base", "notes"]), count()
    bench.server.reply = Vendor(coding)
    bench.server.delay = lambda asked: (
        ("Question" in asked.text and "Project Context" not in asked.text and not next(plain)) * 1.5
    )
    assert dollars(runs.run(["notes", "base"], cold=False)) == billed


@VENDORS
def test_what_another_repeat_warmed_is_new(bench, model):
    runs = coder(bench, model)
    billed = runs.billed_alone(["base", "notes"])
    assert dollars(summary := runs.run(["base", "notes"], "-k", 3)) == billed
    assert summary["spent"]["usd"] < 0.8 * summary["charged"]["usd"]


@VENDORS
def test_what_an_earlier_run_warmed_is_new(bench, model):
    runs = coder(bench, model)
    billed = runs.billed_alone(["base", "notes"])
    runs.run(["base", "notes"])
    assert dollars(runs.run(["base", "notes"], cold=False)) == billed


@VENDORS
def test_a_start_that_expired_while_other_rungs_ran_is_still_read(bench, model):
    runs = coder(bench, model, lifetime=3)
    runs.options += ("--isolate",)
    billed = runs.billed_alone(["base", "notes"])
    assert dollars(runs.run(["base", "notes"])) == billed


@VENDORS
def test_a_servers_own_misses_are_paid_for(bench, model):
    runs = coder(bench, model, misses=4)
    assert dollars(runs.run(["base"]))["base"] == pytest.approx(sum(runs.vendor.bills) / TASKS)


@pytest.fixture
def no_pauses():
    """The server is in this process, and a long collection would part calls that left together."""
    gc.disable()
    yield
    gc.enable()


@VENDORS
def test_calls_that_would_leave_together_read_nothing_of_one_another(bench, model, no_pauses):
    """Here they were warm only because another rung's call had returned."""
    runs, ladder = Runs(bench, model, varied, "--system", RULES, facts=150), ["A0", "A1", "A2"]
    runs.is_slow = True
    billed = runs.billed_alone(ladder)
    assert dollars(runs.run(ladder)) == billed
    assert dollars(runs.run(ladder[::-1])) == billed


def test_what_the_server_reread_for_its_own_searches_stays_read(bench):
    usage = {"input_tokens": 50, "output_tokens": 10, "cache_read_input_tokens": 9000}
    searched = Say("1", extra={"usage": usage | {"server_tool_use": {"web_search_requests": 2}}})
    bench.server.reply = lambda asked: searched
    summary = bench.run("--ladder", "A1,A2", "--price", f"{PRICE},web_search=10", model="anthropic/mock").json
    listed = dollars(summary, "list_usd")["A1"]
    assert dollars(summary)["A1"] == pytest.approx(listed - 9000 * 2.7e-6)


@VENDORS
def test_the_control_is_sized_by_what_its_samples_are_billed(bench, model):
    control = Runs(bench, model, varied, facts=400).run(["A0", "A3"], "--control", "vote")["control"]
    assert control["cost_ratio"] == pytest.approx(1, abs=0.2)
    assert control["cost_interval"]["low"] < control["cost_ratio"] < control["cost_interval"]["high"]


def test_everything_uses_the_figure_with_the_cache(bench):
    """The system prompt is dear at list prices, and cheap once it is cached."""
    source = f"""
@ipm.agent(parts=["rules"])
async def solve(task, context):
    if "rules" in context.parts:
        return (await context.ask(task.prompt, system={RULES * 3!r})).text
    await context.ask(task.prompt + " think" * 700, role="plan")
    return (await context.ask(task.prompt + " again" * 700)).text
"""
    bench.server.reply = Vendor(lambda asked: '{"answer": 1}')
    summary = bench.agent(source, "--ladder", "base,rules", "--price", PRICE, tasks=70).json
    usd, listed = dollars(summary), dollars(summary, "list_usd")
    assert usd["rules"] < usd["base"] == listed["base"] < listed["rules"]
    assert summary["cheapest"]["rung"] == "rules"
    assert summary["steps"][0]["cost_ratio"]["usd"]["mean"] == pytest.approx(usd["rules"] / usd["base"])
    assert summary["rungs"]["rules"]["cost_by_step"]["answer"]["usd"] == pytest.approx(usd["rules"])
    bench.ipm("compare", "run:base", "run:rules", "--max-cost-ratio", 0.9)
    rows = [row for row in csv.DictReader(io.StringIO(bench.ipm("export", "run").out)) if row["rung"] == "rules"]
    assert [sum(float(row[axis]) for row in rows) / 70 for axis in ("usd", "list_usd")] == pytest.approx(
        [usd["rules"], listed["rules"]]
    )
    assert dollars(bench.ipm("report", "run", "--price", "6,30,0.6", "--json").json) == pytest.approx(
        {rung: 2 * cost for rung, cost in usd.items()}
    )
    assert dollars(bench.ipm("report", "run", "--price", "3,15", "--json").json) == pytest.approx(listed)
    assert bench.ipm("verify", "run", "--run-scaffolds", "--json").json["status"] == "passed"
