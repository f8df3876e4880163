"""A chart's names, lines and ticks."""

from itertools import pairwise

import pytest

from ipm.report import charts
from ipm.report.blocks import Chart, Report, Section
from ipm.report.html import as_page
from ipm.report.numbers import AXIS_NAMES


def rung(usd, mean):
    quality = {"mean": mean, "low": max(0, mean - 0.2), "high": min(1, mean + 0.2)}
    return {"label": "", "quality": quality, "cost": dict.fromkeys(AXIS_NAMES) | {"usd": usd}}


def model(price, *scores):
    costs = {"A0": 1, "hint*": 1.08, "critic": 4.1, "hint+critic": 4.23, "control": 4.9}
    return {name: rung(price * cost, score) for (name, cost), score in zip(costs.items(), scores, strict=True)}


MODELS = [
    model(6.17e-6, 0.083, 0.5, 0.083, 0.5, 0.333),
    model(6.17e-5, 0.458, 0.667, 0.458, 0.667, 0.667),
    model(2.07e-4, 0.583, 1, 0.583, 1, 0.792),
]


def test_only_a_ladder_is_joined():
    [plot] = charts.cost_plots(MODELS[:1], "quality", ladders=[["A0", "hint+critic"]])
    assert [(dot.after, dot) for dot in plot.lines[0] if dot.after] == [(plot.lines[0][0], plot.lines[0][3])]


def test_a_dot_bears_its_name_or_a_letter_that_is_the_same_for_every_model():
    [plot] = charts.cost_plots(MODELS, "quality")
    assert [[dot.mark for dot in line] for line in plot.lines] == [["A0", "a", "b", "c", "d"]] * 3
    assert [dot.caption for dot in plot.lines[2][:2]] == ["0.583 at 0.207", "hint*: 1.000 at 0.224"]


def test_dots_that_cover_each_other_are_all_in_the_key_under_marks_of_their_own():
    names = ["a", *(f"a long name {n}" for n in range(40))]
    [plot] = charts.cost_plots([dict.fromkeys(names, rung(1, 0.5))], "quality")
    page = as_page(Report("", "", [Section("curve", "Curve", [Chart("", [plot], "quality")])]))
    assert len({dot.mark for dot in plot.lines[0]}) == page.count("0.500 at 1<") == 41


@pytest.mark.parametrize(("others", "marked"), [(4, 4), (5, 0)])
def test_other_rungs_are_marked_only_while_they_are_few(others, marked):
    [plot] = charts.cost_plots(MODELS[:1], "quality", {f"other {n}": rung(1e-5, 0.5) for n in range(others)})
    assert (len(plot.others), sum(bool(dot.mark) for dot in plot.others)) == (others, marked)


@pytest.mark.parametrize("low", [3e-6, 6e-5, 0.004, 0.7, 130, 2e9])
@pytest.mark.parametrize("times", [1.5, 4, 12, 100, 3000, 1e6])
def test_ticks_are_plain_decimals_that_fit_a_phone(low, times):
    marks = charts.cost_scale([low, low * times]).marks()
    assert len(marks) > 1 and not any("e" in text for _, text in marks)
    for (start, one), (end, other) in pairwise(marks):
        assert (end - start) * 2.9 > 6.7 * len(one + other) / 2


def test_fractions_of_a_cent_are_drawn_for_a_thousand_trials():
    [plot] = charts.cost_plots([{"A0": rung(5e-5, 0.5), "A1": rung(2e-4, 0.6)}], "quality")
    assert plot.x_title == "dollars per 1,000 trials, log scale"
    assert plot.x.marks() == [(plot.lines[0][0].x, "0.05"), (50, "0.1"), (plot.lines[0][1].x, "0.2")]
