"""A part's verdict, and the cost ratio behind it."""

import numpy as np
import pytest

from ipm.designs.arrangement import Variant
from ipm.statistics.fixed import cost_multiplier
from tests.support.command import ipm
from tests.support.runs import Played, rungs_in, write_run

PARTS = {rung.name: set(rung.components) for rung in rungs_in("factorial")}


def report(folder, play, *options, **run):
    write_run(folder, play, **run)
    return ipm("report", folder, "--json").json, " ".join(ipm("report", folder, *options).out.split())


def one_part_each(number, rung, *_):
    """`think` pays, `sample` does nothing, `verify` hurts, `tools` saves money, and `loop` moves scores both ways."""
    on = PARTS[rung]
    quality = 0.3 + 0.3 * ("think" in on) - 0.2 * ("verify" in on) + ("loop" in on) * 0.3 * (number % 2 * 2 - 1)
    usd = (1 + number % 3) * (2 if "sample" in on else 1) * (0.5 if "tools" in on else 1)
    return Played(max(0, quality), usd=usd)


def test_each_part_gets_one_of_four_verdicts(tmp_path):
    summary, text = report(tmp_path / "run", one_part_each, ladder="leave-one-out", tasks=100)
    parts = summary["attribution"]["components"]
    assert {name: part["worth"]["verdict"] for name, part in parts.items()} == {
        "think": "pays",
        "sample": "safe_to_remove",
        "verify": "hurts",
        "tools": "pays",
        "loop": "cant_tell",
    }
    assert (parts["sample"]["verdict"], parts["loop"]["verdict"]) == ("negligible", "inconclusive")
    saving = parts["sample"]["worth"]["saving"]
    assert saving["low"] < saving["mean"] == pytest.approx(0.5) and saving["high"] > 0.5
    assert parts["loop"]["worth"]["most"] == parts["loop"]["delta"]["high"] > 0.05
    assert "Safe to remove: sample (saving 50% [46%, 54%] in dollars)." in text
    assert "Can't tell for loop, worth 0.065 at most." in text


def test_a_small_shapley_value_does_not_make_a_needed_part_safe_to_remove(tmp_path):
    def play(number, rung, *_):
        return Played(0.5 + 0.06 * (len(PARTS[rung]) == 5), usd=1 + len(PARTS[rung]))

    think = report(tmp_path / "run", play, ladder="factorial", tasks=100)[0]["attribution"]["components"]["think"]
    assert think["delta"]["high"] < 0.05 < think["worth"]["most"]
    assert think["worth"]["verdict"] != "safe_to_remove"
    assert think["worth"]["saving"]["mean"] == pytest.approx(1 / 6)


def test_a_step_and_a_comparison_are_negligible_inside_the_margin(tmp_path):
    summary, text = report(tmp_path / "run", lambda _, rung, *__: Played(1, usd=1 + 3 * (rung == "A1")), tasks=100)
    assert summary["steps"][0]["verdict"] == "negligible"
    assert "Safe to remove from A1: think (saving 75%" in text
    assert ipm("report", tmp_path / "run", "--margin", 0.01, "--json").json["steps"][0]["verdict"] == "inconclusive"
    compared = ipm("compare", f"{tmp_path}/run:A0", f"{tmp_path}/run:A1", "--json").json
    assert compared["comparisons"][0]["verdict"] == "negligible"


def test_a_wording_has_a_cost_ratio(tmp_path):
    variants = {"variants": [Variant(name="short"), Variant(name="long")]}
    summary, _ = report(tmp_path / "run", lambda *at: Played(1, usd=1 + (at[3] == "long")), ladder="A0", info=variants)
    ratio = summary["variant_contrasts"][0]["cost_ratio"]["usd"]
    assert 1 < ratio["low"] < ratio["mean"] == 2 < ratio["high"]


def test_a_part_that_switches_nothing_is_not_called_safe_to_remove(bench):
    bench.program("post('Hello'); print(1)", "--parts", "typo", "--ladder", "base,typo")
    summary = bench.ipm("report", "run", "--margin", 1, "--json").json
    assert summary["steps"][0]["worth"] is None


@pytest.mark.parametrize("tasks", [10, 30, 200])
@pytest.mark.parametrize(("spread", "noise"), [(0.3, 0.1), (1, 0.3), (1, 0.7)])
def test_the_ratios_interval_covers_the_truth(tasks, spread, noise):
    dice, covered = np.random.default_rng(26), 0
    for _ in range(4000):
        size = dice.lognormal(0, spread, tasks)
        found = cost_multiplier(*(size * dice.lognormal(0, noise, tasks) * times for times in (1, 1.5)))
        covered += found["low"] <= 1.5 <= found["high"]
    assert covered / 4000 >= 0.93
