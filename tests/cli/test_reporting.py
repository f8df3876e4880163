import csv
import gzip
import json

import pytest

from ipm.store.run import Hashes
from tests.support.command import ipm
from tests.support.needs import public_data
from tests.support.runs import Played, write_run


def solving(count):
    return lambda number, *_: number < count


def test_report_writes_the_page_and_takes_another_metric(tmp_path):
    store = write_run(tmp_path / "run", lambda number, rung, *_: Played(1, format_ok=rung == "A1"))
    summary = ipm("report", store.folder, "--metric", "strict", "--json").json
    assert (summary["metric"], summary["gain"]["mean"], summary["run"]) == ("strict", 1, str(store.folder))
    assert "Improves strict quality by 1.000" in store.report.read_text(encoding="utf-8")


def test_report_on_an_incomplete_run_shows_what_it_has(tmp_path):
    store = write_run(tmp_path / "run", lambda number, *_: 1 if number else None, model="openai/caf\u00e9")
    done = ipm("report", store.folder, expect=3, PYTHONIOENCODING="ascii")
    assert "29 tasks measured" in done.out
    assert f"ipm resume {store.folder}" in done.err


def test_a_folder_that_is_no_run_gets_one_line(tmp_path):
    assert ipm("export", tmp_path, expect=2).err.count("\n") == 1


def test_only_a_confirmed_loss_fails(tmp_path):
    base, near, worse = (write_run(tmp_path / f"r{count}", solving(count)).folder for count in (25, 23, 5))
    assert "Inconclusive" in ipm("compare", base, near, "--fail-on-regression").out
    assert "Worsens quality by 0.667" in ipm("compare", base, worse, "--fail-on-regression", expect=1).out
    assert ipm("compare", base, worse, "--json").json["regression"]
    assert (worse / "compare.html").exists()


def test_an_incomplete_run_does_not_pass_the_regression_check(tmp_path):
    base = write_run(tmp_path / "base", solving(25)).folder
    part = write_run(tmp_path / "part", lambda number, *_: 1 if number < 3 else None).folder
    assert "INCOMPLETE" in ipm("compare", base, part, "--fail-on-regression", expect=3).out


def test_different_packs_are_refused(tmp_path):
    other = {"hashes": Hashes(pack="o" * 64, tasks="", prompts="", build="")}
    runs = write_run(tmp_path / "a", solving(1)).folder, write_run(tmp_path / "b", solving(1), info=other).folder
    assert "different packs" in ipm("compare", *runs, expect=2).err


def test_export_prints_trials_as_csv(tmp_path):
    out = ipm("export", write_run(tmp_path / "run", solving(1), tasks=2).folder).out
    rows = [(row["task"], row["rung"], row["quality"], row["usd"]) for row in csv.DictReader(out.splitlines())]
    assert rows == [
        ("T000", "A0", "1.0", ""),
        ("T000", "A1", "1.0", ""),
        ("T001", "A0", "0.0", ""),
        ("T001", "A1", "0.0", ""),
    ]


@pytest.mark.slow
def test_the_published_gain_of_the_gsm8k_verifier(tmp_path):
    with gzip.open(public_data("gsm8k") / "example_model_solutions.jsonl.gz", "rt", encoding="utf-8") as file:
        solutions = [json.loads(line) for line in file]

    def run(name):
        play = lambda number, *_: solutions[number][name]["is_correct"]  # noqa: E731
        return write_run(tmp_path / name, play, tasks=len(solutions), ladder="A0").folder

    assert "0.174 [0.147, 0.200]" in ipm("compare", run("6b_finetuning"), run("6b_verification")).out
