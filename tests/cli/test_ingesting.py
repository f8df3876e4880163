"""`ipm ingest`: verdicts on trials that other tools ran."""

import csv
import json

import numpy as np
import pytest

from ipm import open_run
from tests.support.command import ipm
from tests.support.needs import public_data


@pytest.fixture
def ingest(tmp_path):
    def run(source, *flags, out="run", expect=0):
        if isinstance(source, str):
            (tmp_path / "trials.csv").write_text(source, "utf-8")
            source = "trials.csv"
        done = ipm("ingest", source, *flags, "--out", out, "--json", cwd=tmp_path, expect=expect)
        return done.err if expect == 2 else done.json

    return run


def means(summary):
    return {name: rung["quality"]["mean"] for name, rung in summary["rungs"].items()}


def test_supabases_skills_gain_what_was_published(ingest, tmp_path):
    summary = ingest(public_data("results/supabase-skills.csv"), "--rung-field", "skills")
    assert means(summary) == pytest.approx({"0": 94 / 110, "1": 100 / 110})
    assert (summary["tasks"], summary["trials"], round(summary["gain"]["mean"], 3)) == (22, 220, 0.055)
    assert summary["rungs"]["1"]["short_name"] == "skills=1" and summary["steps"][0]["worth"]["verdict"] == "cant_tell"
    by_task = open_run(tmp_path / "run").trials().groupby(["task", "rung"])["quality"].mean().unstack()
    gains = by_task["1"] - by_task["0"]
    plain = gains.mean() + np.array([-2.0796, 2.0796]) * gains.sem()  # t, on 21 degrees of freedom
    assert list(plain.round(3)) == [-0.001, 0.111]
    assert summary["gain"]["low"] < plain[0] and plain[1] < summary["gain"]["high"]


def test_tau_bench_has_its_published_scores_and_its_halves_do_not_differ(ingest):
    source = public_data("results/tau-bench-airline.csv")
    [rung] = ingest(source)["rungs"].values()
    assert (rung["quality"]["mean"], rung["pass_all"]["mean"]) == pytest.approx((0.42, 0.2))
    rows = csv.DictReader(source.read_text().splitlines())
    halves = "".join(f"{row['task']},{int(row['trial']) // 2},{row['trial']},{row['reward']}\n" for row in rows)
    summary = ingest("task,rung,trial,reward\n" + halves, out="halves")
    assert summary["tasks"] == 50 and summary["gain"]["low"] < 0 < summary["gain"]["high"]


def test_real_harbor_jobs_are_named_by_their_agents(ingest):
    summary = ingest(public_data("results/harbor/shim"))
    assert (means(summary), summary["tasks"]) == ({"nop": 0, "oracle": 1}, 3)
    assert summary["rungs"]["oracle"]["scores"]["performance"]["mean"] == 1
    assert summary["rungs"]["oracle"]["cost"]["usd"] is summary["rungs"]["oracle"]["cost"]["tokens"] is None
    assert means(ingest(public_data("results/harbor/offline"), out="offline")) == pytest.approx({"oracle": 1 / 3})


def test_each_rung_is_compared_with_the_baseline_and_nothing_unknown_is_given(ingest, tmp_path):
    arms = {"big": (25, "0,20"), "old": (10, "0,10"), "new": (10, "0,05")}
    rows = [f"t{n};{arm};{n < right};{usd}" for arm, (right, usd) in arms.items() for n in range(30)]
    summary = ingest("Results of May\n\nTask ID;Arm;Passed;Cost\n" + "\n".join(rows), "--baseline", "old")
    assert [(step["from"], step["to"], step["delta"]["mean"]) for step in summary["steps"]] == [
        ("old", "big", 0.5),
        ("old", "new", 0),
    ]
    big = summary["rungs"]["big"]
    assert big["cost"]["usd"] == pytest.approx(0.2) and summary["cheapest"]["rung"] == "big"
    assert {big["strict"], big["format_ok"], big["cost"]["list_usd"], big["cost"]["calls"], summary["ssr"]} == {None}
    assert summary["faults"] == [] and "nan" not in ipm("report", tmp_path / "run", "--full").out
    assert ipm("compare", "run:old", "run:big", "--json", cwd=tmp_path).json["comparisons"][0]["verdict"] == "improves"


def test_a_trial_with_no_score_is_unmeasured_unless_zero_is_asked_for(ingest):
    table = "task,rung,score\na,x,1\na,y,\nb,x,0\nb,y,1\n"
    summary = ingest(table)
    assert (means(summary), summary["unmeasured"]) == ({"x": 0, "y": 1}, 1)
    assert "holds another run" in ingest(table, "--missing", "zero", expect=2)
    summary = ingest(table, "--missing", "zero", out="zero")
    assert (means(summary), summary["unmeasured"], len(summary["deviations"])) == ({"x": 0.5, "y": 0.5}, 0, 1)


def test_repeats_pair_by_their_labels(ingest):
    summary = ingest("task,rung,model,score\na,x,weak,0\na,x,strong,1\na,y,strong,1\n", "--repeat-field", "model")
    assert means(summary) == {"x": 1, "y": 1}


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("name,score\na,1\n", 'no "task" among "name", "score"; give --task-field'),
        ("task,score,reward\na,1,0\n", "name one with --score-field"),
        ("task,score\na,1\nb,85\n", "line 3: the score is not between 0 and 1"),
        ("task,score\na,good\n", 'line 2: the score "good" is not a number'),
        ("task,trial,score\na,0,1\na,0,0\n", "line 3: a on trials has the repeat 0 already"),
        ("task,score\na,1\nAverage,1\n", "sums up the other rows"),
        ("task,rung,score\na,old,1\nAverage,old,1\na,new,1\n", 'line 3: "Average" sums up the other rows'),
        ("task,rung,score\na,old,1\nb,OLD,1\n", 'line 3: the rung "OLD" is spelt "old" above'),
        ("task,score\n", "holds no trial"),
    ],
)
def test_a_bad_table_gets_one_line(ingest, tmp_path, table, said):
    assert said in ingest(table, expect=2).splitlines()[-1] and not (tmp_path / "run").exists()


def test_an_empty_cost_is_pointed_out(tmp_path):
    (tmp_path / "trials.csv").write_text("task,score,cost\na,1,0.1\nb,1,\n")
    assert "line 3: the cost is empty" in ipm("ingest", "trials.csv", "--out", "run", cwd=tmp_path).err


def write_trial(job, task, reward, agent=None, **more):
    folder = job / f"{task}__{len(list(job.glob('*')))}"
    folder.mkdir(parents=True)
    result = {
        "task_name": task,
        "task_checksum": task,
        "config": {"trial_name": folder.name, "agent": {"name": "pi", "skills": [], **(agent or {})}},
        "agent_result": {"n_input_tokens": 90, "n_output_tokens": 10, "cost_usd": 0.5},
        "verifier_result": {"rewards": {"reward": reward}},
    }
    (folder / "result.json").write_text(json.dumps(result | more))


def test_harbors_rungs_are_named_by_what_differs_and_never_by_a_key(ingest, tmp_path):
    for task in "abc":
        write_trial(tmp_path / "job", task, 1, {"skills": ["my/pdf"], "kwargs": {"api_key": f"hush-{task}"}})
        failure = {"reward_valid": False, "exception_info": {"exception_type": "ApiError"}} if task == "c" else {}
        write_trial(tmp_path / "job", task, 0, **failure)
    summary = ingest(tmp_path / "job")
    assert list(means(summary).items()) == [("base", 0), ("skills=pdf", 1)] and "hush" not in json.dumps(summary)
    assert summary["unmeasured_reasons"] == {"Harbor has no valid reward (ApiError)": 1}
    assert (summary["rungs"]["base"]["cost"]["tokens"], summary["rungs"]["base"]["cost"]["usd"]) == (100, 0.5)


def test_jobs_whose_tasks_differ_are_not_taken_for_repeats(ingest, tmp_path):
    write_trial(tmp_path / "jobs" / "plain", "a", 0)
    write_trial(tmp_path / "jobs" / "skilled", "a", 1, task_checksum="other")
    summary = ingest(tmp_path / "jobs")
    assert means(summary) == {"job=plain": 0, "job=skilled": 1} and "differ between" in summary["deviations"][0]
