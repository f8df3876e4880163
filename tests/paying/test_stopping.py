import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks import paying
from benchmarks.simulated import run, simulating
from ipm import InputError, extend_run, open_run, resume_run, run_ladder
from ipm.analysis.forecast import remainder
from ipm.statistics import betting
from ipm.store.records import DecisionRecord, StopRecord, TrialRecord
from tests.paying.support import ONCE, adding, keys, records, rewrite, verified
from tests.support.command import ipm
from tests.support.publishing import sums_suite
from tests.support.server import Server, error

# Thinking gains 0.2, and verifying without candidates does nothing.
STOPPING = {"ladder": "A0,A1,think+verify", "until_settled": True, "margin": 0.3, "k": "auto"}


@pytest.fixture(scope="module")
def stopped(suite, tmp_path_factory):
    with simulating(pages=True):
        return run("steady-1", suite=suite, out=tmp_path_factory.mktemp("stopped") / "run", **STOPPING).folder


def test_each_comparison_stops_at_its_first_settled_look_and_frees_its_rungs(stopped, suite, simulated):
    summary, ledger = open_run(stopped).summary(), open_run(stopped).ledger()
    rise, flat = summary["steps"]
    assert (summary["status"], summary["margin"], summary["left_out"]) == ("complete", 0.3, None)
    assert (rise["verdict"], flat["verdict"], summary["overall"]["verdict"]) == ("improves", "negligible", "improves")
    assert flat["tasks"] < summary["overall"]["tasks"] <= rise["tasks"] < 120
    table = open_run(stopped).trials().pivot_table("quality", "task", "rung")
    rises = (table["A1"] - table["A0"])[[task.id for [task] in ledger.schedule.groups[: rise["tasks"]]]].to_numpy()
    assert rise["delta"] == pytest.approx(betting.interval(rises, 0.025))
    assert all(betting.interval(rises[:count], 0.025)["low"] <= 0 for count in range(20, len(rises), 10))
    ran = {name: reach["tasks"] for name, reach in summary["stopping"]["rungs"].items()}
    assert ran == {"A0": rise["tasks"], "A1": rise["tasks"], "think+verify": summary["overall"]["tasks"]}
    assert summary["trials"] == sum(ran.values()) + 20 * 2 * 3 == len(records(stopped, TrialRecord))
    assert summary["repeats"]["tasks"] == 20 and "XA-02" in summary["deviations"][0]
    assert "leans away from 0" in (stopped / "report.html").read_text()


def test_stops_and_resumes_change_no_decision_and_no_call(stopped, suite, simulated):
    run("steady-1", suite=suite, out="run", pilot=25, concurrency=1, **STOPPING)
    for calls in (141, 175):
        assert resume_run("run", max_calls=calls, concurrency=30).summary()["status"] == "incomplete"
    assert resume_run("run", max_calls=9999).summary()["steps"] == open_run(stopped).summary()["steps"]
    assert records("run", DecisionRecord) == records(stopped, DecisionRecord) and keys("run") == keys(stopped)
    assert verified("run")["status"] == "passed"


def test_more_tasks_for_a_settled_run_cost_nothing(suite, simulated):
    first = run("steady-1", suite=suite, limit=110, **STOPPING)
    assert first.summary()["stopping"]["tasks"] < 110
    more = extend_run(first, limit=120).summary()
    assert (more["calls"]["sent"], more["steps"]) == (0, first.summary()["steps"])


def test_a_stopped_run_is_sealed_and_verified(stopped, suite):
    ipm("seal", stopped, "--out", "run.zip")
    found = verified("run.zip", "--suite", suite)
    assert found["status"] == "passed" and "stopping rule" in found["checks"]["scores"]["covered"]


@pytest.mark.parametrize(
    "forge",
    [
        lambda look: replace(
            look, decision=look.decision | {"settled": [*look.decision.get("settled", ()), "steps/A0 to A1"]}
        ),
        lambda look: look if "dropped" in look.decision else None,
        lambda look: replace(look, decision=look.decision | {"dropped": []}),
    ],
)
def test_verify_catches_a_decision_that_the_scores_do_not_call_for(stopped, forge):
    shutil.copytree(stopped, "run", ignore=shutil.ignore_patterns("report.html"))
    rewrite("run", lambda record: forge(record) if isinstance(record, DecisionRecord) else record)
    assert verified("run", expect=1)["status"] == "failed"


def test_a_lost_call_holds_the_look_back(suite):

    def reply(asked):
        return error(400, "no") if broken and "What is 7 +" in asked.text else adding(asked)

    with Server(reply) as server:
        broken, flags = (
            True,
            {"suite": suite, "tasks": [f"t{n}" for n in range(21)], "ladder": "A0,A1", "until_settled": True, **ONCE},
        )
        summary = run_ladder("openai/mock", base_url=server.url, out="run", **flags).summary()
        assert summary["status"] == "incomplete" and not records("run", DecisionRecord)
        assert summary["steps"][0]["tasks"] == open_run("run").ledger().unbroken < summary["tasks"]
        broken = False
        assert resume_run("run").summary()["status"] == "complete" and records("run", DecisionRecord)


def test_a_plan_fixes_the_rule_and_the_register_takes_the_run(suite):
    with Server(adding) as server:
        flags = ("-m", "openai/mock", "--base-url", server.url, "--suite", suite, "--ladder", "A0,A1", "-k", "auto")
        assert "margin of 0.1" in ipm("plan", *flags, "--until-settled", "--margin", 0.1, "--hypothesis", "Up.").out
        assert "margin was 0.1" in ipm("run", "--plan", "plan.json", "--margin", 0.2, expect=2).err
        summary = ipm("run", "--plan", "plan.json", "--out", "run", "--json").json
        again = ipm("run", "--plan", "plan.json", "--out", "again", "--reuse", "run")
    assert summary["plan"]["comparison"]["verdict"] == "improves" and summary["tasks"] < 60
    assert "the plan's author may have seen" in " ".join(again.out.split())
    for folder in ("run", "again"):
        ipm("register", "add", folder)


def test_a_sealed_pack_has_one_use_however_it_is_piloted_or_extended(here):
    with Server() as server:
        flags = ("-m", "openai/mock", "--base-url", server.url, "--ladder", "A0", "--hypothesis", "None.")
        ipm("plan", *flags, "--suite", sums_suite(here, sealed=True))
        ipm("run", "--plan", "plan.json", "--pilot", 1, "--out", "run")
        sent = len(server.calls)
        for second in (("run", "--plan", "plan.json", "--pilot", 1), ("run", "--plan", "plan.json", "--reuse", "run")):
            assert "is sealed" in ipm(*second, "--out", "other", expect=2).err
        assert "is sealed" in ipm("extend", "run", "-k", 4, expect=2).err
        assert len(server.calls) == sent
        assert ipm("run", "--plan", "plan.json", "--out", "run", "--json").json["status"] == "complete"


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"until_settled": True, "score": False}, "--no-score"),
        ({"until_settled": True, "ladder": "A0"}, "two or more"),
        ({"until_settled": True, "tasks": "CODE-001"}, "IPM_ALLOW_CODE_EXEC"),
        ({"margin": 0.1}, "is for --until-settled"),
        ({"k": "some"}, "-k: input should be a valid integer"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(options, why):
    with pytest.raises(InputError, match=why):
        run_ladder(**options, out="run")
    assert not Path("run").exists()


def test_a_pilot_forecasts_and_the_same_command_goes_on(suite, simulated):
    command = (
        "run",
        "-m",
        "simulated/steady-1",
        "--suite",
        suite,
        "--ladder",
        "A0,A1",
        "--limit",
        40,
        "--price",
        "1,4",
    )
    assert "--pilot" in ipm(*command, "--dry-run").out
    assert "Forecast from 10 tasks" in ipm(*command, "--pilot", 10, "--out", "run").out
    pilot = ipm(*command, "--pilot", 10, "--out", "run", "--json").json
    whole = ipm(*command, "--out", "run", "--json").json
    assert (pilot["tasks"], pilot["calls"]["sent"], whole["calls"]["sent"]) == (10, 60, 240)
    assert pilot["forecast"]["calls"]["mean"] == pilot["forecast"]["calls"]["high"] == 240
    assert pilot["forecast"]["usd"]["mean"] == pytest.approx(whole["spent"]["usd"], rel=0.25)
    assert "forecast" not in whole


@pytest.mark.parametrize(("spread", "dear"), [(0.0, 0.03), (0.5, 0.03), (1.0, 0.03), (1.5, 0)])
def test_a_forecast_covers_skewed_bills(spread, dear):
    dice = np.random.default_rng(3)
    bills = dice.lognormal(0, spread, (4000, 200)) * np.where(dice.random((4000, 200)) < dear, 10, 1)
    found = [(remainder(row[:10], np.ones(10), 190), row[10:].sum()) for row in bills]
    assert np.mean([each["low"] <= bill <= each["high"] for each, bill in found]) >= 0.9


def test_the_command_that_would_settle_a_step_does_and_costs_what_was_said(suite, simulated):
    first = run("steady-1", suite=suite, ladder="A0,A1", limit=20, price="1,4", out="first", **ONCE)
    offer = first.summary()["extension"]
    assert f"ipm extend first --limit {offer['limit']}" in ipm("report", "first").out
    more = extend_run(first, limit=offer["limit"]).summary()
    assert more["steps"][0]["verdict"] == "improves"
    assert more["calls"]["sent"] == offer["cost"]["calls"]
    assert more["spent"]["usd"] == pytest.approx(offer["cost"]["usd"], rel=0.25)


@pytest.mark.slow
def test_null_studies_seldom_claim_a_difference_however_slow_wrong_answers_are(here, simulated):
    found = paying.nulls(here, studies=40, tasks=100, twins=3)
    assert found["claimed"] <= 2 < found["padded_t_would_claim"]
    assert found["same"] == 3


@pytest.mark.slow
def test_stopping_reaches_the_fixed_runs_verdicts_for_less(here, simulated):
    found = paying.savings(here, tasks=400, worlds=["steady"], ladder="A0,A1,think+verify")["steady"]
    assert found["stopped_verdicts"] == found["fixed_verdicts"] == ["improves", "negligible", "improves"]
    assert found["share"] < 0.2


@pytest.mark.slow
def test_pilots_cover_the_bill(here, simulated):
    assert paying.pilots(here, runs=20, tasks=60, worlds=["lognormal"])["lognormal"]["covered"] >= 18


def test_a_deleted_look_is_made_again_just_as_it_was(stopped, simulated):
    shutil.copytree(stopped, "run")
    first = next(look for look in records(stopped, DecisionRecord) if "dropped" in look.decision)
    rewrite("run", lambda record: None if record == first or isinstance(record, StopRecord) else record)
    assert resume_run("run", max_calls=0).summary()["steps"] == open_run(stopped).summary()["steps"]
    assert records("run", DecisionRecord) == records(stopped, DecisionRecord)


def test_tasks_that_cannot_be_scored_are_never_paid_for_once_all_is_settled():
    summary = ipm("run", "--ladder", "A0,A1", "-k", "auto", "--until-settled", "--margin", 0.9, "--out", "run")
    assert "10 tasks could not have been scored and never ran" in summary.out
    assert len(keys("run")) == 20 * 3 * 2


@pytest.mark.parametrize("layout", ["factorial", "leave-one-out"])
def test_each_parts_share_is_settled_too(suite, simulated, layout):
    Path("agent.py").write_text(
        "import ipm\n"
        "@ipm.agent(parts=['care', 'nothing'])\n"
        "async def solve(task, context):\n"
        "    return (await context.ask(ipm.statement(task), think='care' in context.parts)).text\n"
    )
    options = {"agent": "agent.py:solve", "ladder": layout, "until_settled": True, "margin": 0.3, **ONCE}
    summary = run("steady-1", suite=suite, out="run", max_tokens=2048, **options).summary()
    verdicts = {part: share["verdict"] for part, share in summary["attribution"]["components"].items()}
    assert verdicts == {"care": "improves", "nothing": "negligible"} and summary["stopping"]["tasks"] < 120
    assert verified("run", "--run-scaffolds")["status"] == "passed"


def test_a_judge_marks_each_answer_once_across_looks_and_extensions():
    rows = ({"id": f"t{n}", "question": f"What is {n} + 1000?", "rubric": f"It says {n + 1000}."} for n in range(26))
    Path("rubrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def verdict(asked):
        right = asked.text.split("It says ")[1][:4] in asked.text.split("<reply>")[1]
        return f"Verdict: {'PASS' if right else 'FAIL'}"

    with Server(adding) as model, Server(verdict, models=("judge",)) as judge:
        marking = {"judge": "openai/judge", "judge_base_url": judge.url}
        options = {"data": "rubrics.jsonl", "ladder": "A0,A1", "limit": 22, "until_settled": True, "margin": 0, **ONCE}
        first = run_ladder("openai/mock", base_url=model.url, out="first", **options, **marking)
        assert records("first", DecisionRecord)[0].decision["measured"] == 40
        assert first.summary()["judge"]["calls"] == len(judge.calls)
        more = extend_run(first, ladder="A0,A1,think+verify", **marking).summary()
        assert more["judge"]["calls"] == len(judge.calls) == len({asked.body for asked in judge.calls})
        assert more["calls"]["reused"] and not more["unmeasured"]
