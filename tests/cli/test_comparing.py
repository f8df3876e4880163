import csv
import json

import pytest

from ipm.core.rung import RungInfo
from ipm.store.run import Hashes, hash_tasks
from tests.support.command import ipm
from tests.support.runs import Played, task, write_run


@pytest.fixture
def made(tmp_path):
    """A run in which every rung solves its first so many tasks, or does what a function says."""

    def make(name, play, rungs=None, **options):
        if rungs:
            options["info"] = {"rungs": [RungInfo(name=n, components=() if n == "A0" else None) for n in rungs]}
        return write_run(tmp_path / name, play if callable(play) else lambda n, *_: n < play, **options).folder

    return make


def flat(done):
    return " ".join(done.out.split())


def pack_of(tasks):
    return {
        "tasks": tasks,
        "info": {"hashes": Hashes(pack=hash_tasks(tasks), tasks=hash_tasks(tasks), prompts="", build="")},
    }


def test_only_a_confirmed_loss_is_a_regression(made):
    base, near, worse = made("base", 25), made("near", 23), made("worse", 5)
    assert "Inconclusive" in ipm("compare", base, near, "--fail-on-regression").out
    assert "Worsens quality by 0.667" in flat(ipm("compare", base, worse, "--fail-on-regression", expect=1))
    assert ipm("compare", base, worse, "--json").json["regression"]
    assert (worse / "compare.html").exists()


def test_an_incomplete_run_does_not_pass(made):
    part = made("part", lambda number, *_: 1 if number < 3 else None)
    assert "NOT DECIDED" in ipm("compare", made("base", 25), part, "--fail-on-regression", expect=3).out


def test_a_renamed_scaffold_is_still_compared(made):
    base = made("base", lambda n, rung, *_: n < (6 if rung == "A0" else 20), ["A0", "mine.py:solve"])
    new = made("new", lambda n, rung, *_: n < 6 and rung == "A0", ["A0", "renamed.py:solve"])
    out = flat(ipm("compare", base, new, "--fail-on-regression", expect=1))
    assert "new (renamed.py:solve against mine.py:solve) scores 0.000 against 0.667" in out


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ("A0 a b", "A0", 1),  # the scaffold is gone
        ("A0 a b", "A0 c b", 1),  # one in the middle may have been renamed
        ("A0 a b", "A0 b", 0),
        ("A0 b", "A0 a b", 0),
        ("A0 a", "A0 a b", 1),  # the new last rung has nothing to meet
    ],
)
def test_a_gate_fails_where_a_rung_that_may_have_changed_has_no_partner(made, before, after, code):
    runs = made("base", 20, before.split()), made("new", 20, after.split())
    assert ("could not be wholly compared" in flat(ipm("compare", *runs, "--max-loss", 0.2, expect=code))) == bool(code)
    ipm("compare", *runs)


def test_a_gate_fails_on_tasks_that_lost_their_scores_or_their_text(made):
    base = made("base", 20)
    unscored = made("unscored", lambda n, *_: Played(None, unmeasured="the scorer raised") if n < 9 else n < 20)
    assert "have no score" in ipm("compare", base, unscored, "--fail-on-regression", expect=1).err
    edited = made("edited", 20, **pack_of([task(n, prompt="Other.") if n < 2 else task(n) for n in range(30)]))
    assert "2 tasks kept the id but not the text" in ipm("compare", base, edited, "--min-quality", 0, expect=1).err
    ipm("compare", base, made("fewer", 20, tasks=25), "--fail-on-regression")


@pytest.mark.parametrize(
    ("flag", "limit", "code", "words"),
    [
        ("--max-loss", 0.05, 1, "more tasks may pass"),  # none was seen, but 30 tasks can't rule one out
        ("--max-loss", 0.1, 0, "a loss of up to 0.092"),
        ("--min-quality", 0.5, 0, "score 0.500"),
        ("--min-quality", 0.51, 1, "0.51 is required"),
        ("--max-cost-ratio", 2, 0, "2 times as much in tokens"),
        ("--max-cost-ratio", 1.9, 1, "1.9 is allowed"),
    ],
)
def test_thresholds(made, flag, limit, code, words):
    dearer = made("dearer", lambda n, *_: Played(float(n < 15), tokens=200))
    out = flat(ipm("compare", made("base", 15), dearer, flag, limit, expect=code))
    assert words in out and ("FAILED" if code else "PASSED") in out


@pytest.mark.parametrize("option", ["--max-loss=5", "--min-quality=80", "--max-cost-ratio=0", "--max-loss=nan"])
def test_a_threshold_out_of_range_is_refused(made, option):
    assert option.split("=")[0] in ipm("compare", made("a", 1), made("b", 1), option, expect=2).err


def test_a_scripted_run_does_not_pass_for_a_real_one(made):
    scripted = made("scripted", 30, info={"synthetic": True})
    assert "A script's scores" in ipm("compare", made("base", 15), scripted, "--fail-on-regression", expect=1).err


def test_a_cost_that_one_side_lacks_fails_the_gate(made):
    priced = made("priced", lambda *_: Played(1, usd=0.001))
    for name, play, model in (("a", Played(1), "openai/dear"), ("b", Played(1, tokens=None), "openai/m")):
        other = made(name, lambda *_, play=play: play, model=model)
        assert "can't be compared" in ipm("compare", priced, other, "--max-cost-ratio", 9, expect=1).err
    ipm("compare", priced, made("same-model", 30), "--max-cost-ratio", 1)


def test_the_same_score_for_half_the_tokens_is_said(made):
    lean = made("lean", lambda n, *_: Played(float(n < 20), tokens=50))
    assert "the same score, 0.667, for 50% of the tokens" in flat(ipm("compare", made("base", 20), lean))


def test_any_two_cells_of_a_pack_that_has_grown_and_been_renumbered(made):
    small = made("a:small", lambda n, rung, *_: n < (10 if rung == "A0" else 20), ["A0", "my.py:solve"])
    grown = [task(n, prompt=task(39 - n).prompt, family="sums") for n in range(40)]
    big = made("big", lambda n, *_: 39 - n < 20 or 39 - n >= 30, **pack_of(grown))
    [found] = ipm("compare", f"{small}:my.py:solve", f"{big}:a0", "--json").json["comparisons"]
    assert (found["from"], found["to"], found["tasks"]) == ("a:small:my.py:solve", "big:A0", 30)
    assert (found["delta"]["mean"], found["delta"]["high"]) == (0, pytest.approx(0.0916, abs=1e-4))  # task by task
    assert found["own_score"] == 0.75
    [within] = ipm("compare", f"{small}:A0", f"{small}:my.py:solve", "--json").json["comparisons"]
    assert within["delta"]["mean"] == pytest.approx(1 / 3)
    assert "its rungs are A0, A1" in ipm("compare", small, f"{big}:A7", expect=2).err


def test_packs_with_no_task_in_common_are_refused(made):
    other = made("b", 1, **pack_of([task(n, prompt=f"Spell {n}.") for n in range(30)]))
    assert "different packs" in ipm("compare", made("a", 1), other, expect=2).err


def test_the_file_has_the_format_that_its_name_says(made, tmp_path):
    runs = made("base", 25), made("worse", 5)
    for ending in ("csv", "json", "md", "html"):
        ipm("compare", *runs, "--out", tmp_path / f"x.{ending}")
    rows = csv.DictReader((tmp_path / "x.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [(row["to_rung"], row["verdict"]) for row in rows] == [("A0", "worsens"), ("A1", "worsens")]
    assert json.loads((tmp_path / "x.json").read_text())["regression"]
    assert (tmp_path / "x.html").read_text(encoding="utf-8").startswith("<!doctype")
    assert ".csv" in ipm("compare", *runs, "--out", tmp_path / "x.xlsx", expect=2).err


def test_the_summary_for_a_pull_request_is_printed_even_where_the_gate_fails(made):
    out = ipm("compare", made("base", 25), made("worse", 5), "--format", "md", "--max-loss", 0.1, expect=1).out
    assert out.startswith("# worse against base")
    assert "- Gate: FAILED." in out and "| A1 | 0.833 | 0.167 |" in out


def test_a_fall_on_every_rung_is_a_regression(tmp_path):
    for name, right in (("before", 30), ("after", 23)):
        write_run(tmp_path / name, lambda number, *_, right=right: number < right, ladder="A0..A5")
    done = ipm("compare", tmp_path / "before", tmp_path / "after", "--fail-on-regression", "--json", expect=1)
    assert done.json["regression"] and "The score fell on" in done.err


def test_a_saving_passes_though_the_bare_model_costs_the_same(tmp_path):
    for name, tokens in (("before", 10_000), ("after", 1000)):
        write_run(
            tmp_path / name, lambda _, rung, *__, tokens=tokens: Played(1, tokens=100 if rung == "A0" else tokens)
        )
    ipm("compare", tmp_path / "before", tmp_path / "after", "--max-cost-ratio", 0.5)
    ipm("compare", tmp_path / "before", tmp_path / "after", "--max-cost-ratio", 0.05, expect=1)
