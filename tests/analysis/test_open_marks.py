"""Nothing is confirmed, anywhere, that would vanish if the marks that are open went the other way."""

import itertools
import random

import numpy as np
import pytest

from ipm import compare_runs, open_run
from ipm.designs.arrangement import Variant
from ipm.statistics.fixed import difference
from tests.support.command import ipm
from tests.support.runs import Played, task, write_run

TASKS = 100
OPEN = {
    "unsure": {"unsure": True, "text": "It may be 1."},
    "cut off while thinking": {"outcome": "cut_off", "text": ""},
}
either = pytest.mark.parametrize("why", OPEN)


def cheap(number, why=None):
    """It fails every other task, and `why` leaves those marks open."""
    return Played(1, tokens=50) if number % 2 else Played(0, tokens=50, **OPEN.get(why, {}))


def worded(folder, why):
    return write_run(
        folder,
        lambda number, _, __, name: cheap(number, why) if name == "base" else 1,
        [task(number, variants={"tidy": "?"}) for number in range(TASKS)],
        "A0",
        info={"variants": [Variant(name="base"), Variant(name="tidy", wording="tidy")]},
    ).folder


@pytest.mark.parametrize("why", [None, *OPEN])
def test_a_wording(tmp_path, why):
    summary = open_run(worded(tmp_path / "run", why)).summary()
    best, [contrast] = summary["best_variant"], summary["variant_contrasts"]
    assert best["lead"]["verdict"] == contrast["verdict"] == ("inconclusive" if why else "improves")
    assert best["match"]["undecided"] == ([{"variant": "base", "rung": "A0"}] if why else [])
    out = " ".join(ipm("report", tmp_path / "run").out.split())
    assert ("Use A0 with tidy" in out, "hangs on 50 replies" in out) == (not why, why == "unsure")


@pytest.mark.parametrize("why", [None, *OPEN])
def test_a_model(tmp_path, why):
    write_run(tmp_path / "small", lambda number, *_: cheap(number, why), TASKS, "A0", model="openai/small")
    write_run(tmp_path / "big", lambda *_: 1, TASKS, "A0", model="openai/big")
    match = ipm("report", tmp_path, "--json").json["match"]
    assert match["undecided"] == ([{"model": "openai/small", "rung": "A0"}] if why else [])
    assert ("Use openai/big" in ipm("report", tmp_path).out) == (not why)


@either
def test_a_kind_of_task(tmp_path, why):
    tasks = [task(number, family="ab"[number % 2]) for number in range(TASKS)]
    store = write_run(tmp_path / "run", lambda number, rung, *_: cheap(number, why) if rung == "A0" else 1, tasks)
    found = open_run(store.folder).summary()["breakdowns"]["family"]["a"]
    assert found["gain"]["mean"] == 1 and found["gain"]["low"] < 0 and found["parts"]["A0 to A1"]["low"] < 0


def test_a_part_is_not_safe_to_remove_on_answers_that_may_be_wrong(tmp_path):
    def play(number, rung, *_):
        if rung == "A0":
            return Played(1, tokens=50, unsure=bool(number % 2), text="1 or so")
        return number >= 5

    [step] = open_run(write_run(tmp_path / "run", play, TASKS).folder).summary()["steps"]
    assert step["worth"]["verdict"] == "cant_tell" and step["worth"]["most"] > 0.45


@either
def test_a_fall_is_not_confirmed_but_fails_a_gate(tmp_path, why):
    base = write_run(tmp_path / "base", lambda *_: 1, TASKS, "A0").folder
    new = write_run(tmp_path / "new", lambda number, *_: cheap(number, why), TASKS, "A0").folder
    found = compare_runs(base, new, fail_on_regression=True)
    assert (found["comparisons"][0]["verdict"], found["gate"]["status"]) == ("inconclusive", "failed")
    assert compare_runs(new, base)["comparisons"][0]["verdict"] == "inconclusive"


def test_no_loss_is_ruled_out_on_answers_that_may_be_wrong(tmp_path):
    base = write_run(tmp_path / "base", lambda *_: 1, TASKS, "A0").folder
    new = write_run(tmp_path / "new", lambda n, *_: Played(1, unsure=bool(n % 2), text="1 or so"), TASKS, "A0").folder
    assert "--judge" in ipm("compare", base, new, "--max-loss", 0.1, expect=1).out


def test_a_gate_says_when_its_own_limit_hangs_on_unsure_marks(tmp_path):
    base = write_run(tmp_path / "base", lambda *_: 1, TASKS, "A0").folder
    new = write_run(tmp_path / "new", lambda n, *_: Played(int(n >= 15), unsure=n >= 70, text="1?"), TASKS, "A0").folder
    said = " ".join(ipm("compare", base, new, "--max-loss", 0.3, expect=1).out.split())
    assert "--judge" in said and "more tasks" not in said and "marked either way, the change" in said
    assert "--judge" not in ipm("compare", base, new, "--max-loss", 0.6).out
    assert "shown to score 0.550" in " ".join(ipm("compare", base, new, "--min-quality", 0.8, expect=1).out.split())


@pytest.mark.parametrize(("unsure", "use"), [(2, "A0"), (40, "A1")])
def test_a_tie_that_rests_on_many_unsure_marks_is_no_tie(tmp_path, unsure, use):
    def play(number, rung, *_):
        return Played(1, tokens=50, unsure=number < unsure, text="1?") if rung == "A0" else 1

    assert open_run(write_run(tmp_path / "run", play, TASKS).folder).summary()["cheapest"]["use"] == use


def test_the_same_reply_is_marked_alike_on_both_sides(tmp_path):
    runs = [write_run(tmp_path / name, lambda n, *_: cheap(n, "unsure"), TASKS, k=2).folder for name in "ab"]
    assert compare_runs(*runs, max_loss=0.05)["gate"]["status"] == "passed"
    assert open_run(runs[0]).summary()["steps"][0]["verdict"] == "negligible"


def test_a_trial_that_could_not_be_marked_counts_against_a_wording(tmp_path):
    """The scorer failed on half of one wording's replies. On the rest, that wording wins."""

    def play(number, _, __, name):
        if number % 2:
            return name == "tidy" or number % 10 != 1
        return Played(None, unmeasured="the scorer raised", doubtful=True) if name == "tidy" else 1

    tasks = [task(number, variants={"tidy": "?"}) for number in range(TASKS)]
    variants = [Variant(name="base"), Variant(name="tidy", wording="tidy")]
    summary = open_run(write_run(tmp_path / "run", play, tasks, "A0", info={"variants": variants}).folder).summary()
    [contrast] = summary["variant_contrasts"]
    assert (contrast["tasks"], contrast["delta"]["mean"], contrast["verdict"]) == (50, 0.2, "inconclusive")


@pytest.mark.parametrize("seed", range(5))
def test_the_extremes_are_the_worst_and_best_of_every_way_to_mark_the_unsure_replies(tmp_path, seed):
    """With repeats, groups of unequal size, and replies that recur on both rungs."""
    draw, groups = random.Random(seed), [range(3), range(3, 5), *([number] for number in range(5, 12))]
    said = {key: draw.choice("abcd") for key in itertools.product(range(12), ("A0", "A1"), range(3))}
    marks = {"a": 1, "b": 0, "c": 1, "d": 0}  # c and d are unsure

    def play(number, rung, repeat, _):
        return Played(marks[text := said[number, rung, repeat]], text=text, unsure=text in "cd")

    def gains(number):
        for c, d in itertools.product((0, 1), repeat=2):
            score = marks | {"c": c, "d": d}
            yield np.mean([score[said[number, "A1", k]] - score[said[number, "A0", k]] for k in range(3)])

    tasks = [task(number, group=str(place)) for place, group in enumerate(groups) for number in group]
    found = open_run(write_run(tmp_path / "run", play, tasks, k=3).folder).summary()["overall"]["widest"]
    worst, best = (np.array([np.mean([end(gains(n)) for n in group]) for group in groups]) for end in (min, max))
    assert (found["low"], found["high"]) == pytest.approx((difference(worst)["low"], difference(best)["high"]))
