import csv
import gzip
import json

import pytest

from ipm import open_run, run_ladder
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


def test_another_price_changes_the_dollars_and_leaves_the_run_alone(tmp_path):
    store = write_run(tmp_path / "run", lambda _, rung, *__: Played(1, tokens=110 if rung == "A0" else 310, usd=9))
    ipm("report", store.folder)
    before = {file: file.read_bytes() for file in store.folder.iterdir()}
    summary = ipm("report", store.folder, "--price", "2,10", "--json").json
    assert [rung["cost"]["usd"] for rung in summary["rungs"].values()] == pytest.approx([0.0003, 0.0007])
    assert summary["spent"]["usd"] == summary["charged"]["usd"] == pytest.approx(0.03)
    assert "REPRICED: dollars are at 2,10" in ipm("report", store.folder, "--price", "2,10").out
    assert {file: file.read_bytes() for file in before} == before
    assert "REPRICED" in (store.folder / "repriced.html").read_text(encoding="utf-8")
    assert open_run(store.folder, price="2,10").calls()["list_usd"].sum() == pytest.approx(0.03)
    assert "IN,OUT" in ipm("report", store.folder, "--price", "cheap", expect=2).err


def test_another_price_gives_what_a_run_at_that_price_gives(tmp_path):
    fixed = {
        "tasks": "MATH-009,CON-010",
        "k": 1,
        "dev": True,
    }
    first = run_ladder(out=tmp_path / "first", price="1,1", **fixed)
    found, expected = open_run(first.folder, price="3,15"), run_ladder(out=tmp_path / "other", price="3,15", **fixed)
    for name, rung in found.summary()["rungs"].items():
        for part in ("cost", "waste"):
            assert rung[part]["usd"] == pytest.approx(expected.summary()["rungs"][name][part]["usd"])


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
