"""A chart's names, lines and ticks."""

import math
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
    assert [(dot.after.name, dot.name) for dot in plot.lines[0] if dot.after] == [("A0", "hint+critic")]


@pytest.mark.parametrize("width", [320, 860])
def test_in_a_crowd_every_dot_is_named_and_a_name_is_nearest_its_own_dot_or_has_a_leader(width):
    [plot] = charts.cost_plots(MODELS, "quality", ladders=[["A0", "hint+critic"]] * 3)
    assert [[dot.name for dot in line] for line in plot.lines] == [list(each) for each in MODELS]
    at = {dot: (dot.x * width / 100, -dot.mean * 2.5) for line in plot.lines for dot in line}
    for dot in (dot for dot in at if not dot.leader):
        x, y, half = at[dot][0] + dot.offset[0], at[dot][1] + dot.offset[1], 3.7 * len(dot.name)
        gaps = {each: math.hypot(max(0, abs(a - x) - half), max(0, abs(b - y) - 7)) for each, (a, b) in at.items()}
        assert min(gaps, key=gaps.get) is dot and gaps[dot] < 10


def test_a_plot_says_how_many_names_found_no_room():
    [plot] = charts.cost_plots([{f"a long name {n}": rung(1, 0.5) for n in range(40)}], "quality")
    page = as_page(Report("", "", [Section("curve", "Curve", [Chart("", [plot], "quality")])]))
    assert f"no room to name {40 - page.count('>a long name')} of the dots" in page


def test_the_names_of_dots_that_touch_are_in_the_order_of_their_costs():
    [plot] = charts.cost_plots([{"A0": rung(0.76, 0), "A1": rung(0.765, 0), "A2": rung(2.3, 0)}], "quality")
    first, second, _ = plot.lines[0]
    assert (first.name, second.name) == ("A0", "A1") and first.offset[0] < second.offset[0]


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


def test_a_votes_levels_are_named_off_the_plot_where_they_can_cover_nothing():
    zero = {"mean": 0, "low": 0, "high": 0.4}
    plot = charts.vote_plot({"vote_at": [zero] * 3, "candidates": 3, "ceiling": zero, "single": zero})
    page = as_page(Report("", "", [Section("votes", "Votes", [Chart("", [plot], "quality")])]))
    drawn, beneath = page.split("<svg")[1].split("</svg>")
    assert "mean candidate" not in drawn and "mean candidate" in beneath and drawn.count('class="join"') == 2
