import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from ipm.statistics import fixed as stats
from ipm.statistics import power

GSM8K = [(1, 1)] * 222 + [(0, 1)] * 293 + [(1, 0)] * 64 + [(0, 0)] * 740
sixtieths = st.lists(st.integers(-60, 60), min_size=1, max_size=40)


def values(numbers):
    return np.array(numbers, dtype=float)


def ends(estimate):
    return pytest.approx((estimate["mean"], estimate["low"], estimate["high"]), abs=5e-5)


def test_a_perfect_score_still_has_an_interval():
    assert ends(stats.score(values([1] * 30))) == (1, 0.9050, 1)


@pytest.mark.parametrize(
    ("differences", "estimate", "p_t", "p_flip"),
    [
        ([0] * 30, (0, -0.0916, 0.0916), 1, 1),
        ([1] * 3, (1, -0.5106, 1), 0.2080, 0.25),
        ([0.25] * 8 + [0] * 22, (0.0667, -0.0373, 0.1623), 0.2110, 0.0078125),
        ([1, 1, 2 / 3, 1 / 3, 1 / 4, -1 / 3, 0, 0, 0, 0], (0.2917, -0.1411, 0.6272), 0.1912, 0.125),
        ([b - a for a, b in GSM8K], (0.1736, 0.1468, 0.1999), 1.69e-35, 3.93e-36),
    ],
)
def test_differences(differences, estimate, p_t, p_flip):
    assert ends(stats.difference(values(differences))) == estimate
    assert stats.p_t(values(differences)) == pytest.approx(p_t, rel=3e-3, abs=0)
    assert stats.p_flip(values(differences)) == pytest.approx(p_flip, rel=3e-3, abs=0)


def test_survival_ratio():
    assert ends(stats.survival_ratio(*values(GSM8K).T)) == (0.5553, 0.5033, 0.6110)
    assert stats.survival_ratio(*values([(0, 1)] + [(0, 0)] * 29).T) is None


def test_cost_multiplier():
    bare = values(range(1, 11))
    assert ends(stats.cost_multiplier(bare, values([*range(4, 37, 4), 100]))) == (5.0909, 2.0939, 12.3774)
    assert stats.cost_multiplier(bare * 0, bare) is None
    assert stats.cost_multiplier(bare, values([math.nan, *range(9)])) is None


@given(sixtieths)
def test_p_flip_equals_a_count_of_every_sign_pattern(steps):
    sums = Counter({0: 1})
    for step in steps:
        sums = Counter({s + step: n for s, n in sums.items()}) + Counter({s - step: n for s, n in sums.items()})
    exact = Fraction(sum(n for s, n in sums.items() if abs(s) >= abs(sum(steps))), 2 ** len(steps))
    assert stats.p_flip(values(steps) / 60) == pytest.approx(float(exact), rel=1e-9, abs=0)


@pytest.mark.parametrize("losses", [49_900, 49_000, 45_000])
def test_p_flip_keeps_tiny_tails_on_100_000_tasks(losses):
    differences = values([-1] * losses + [1] * (100_000 - losses))
    assert stats.p_flip(differences) == pytest.approx(2 * binom.cdf(losses, 100_000, 0.5), rel=1e-7, abs=0)


@given(st.lists(sixtieths, min_size=1, max_size=5))
def test_a_confirmed_change_has_an_interval_without_0(family):
    for change in stats.changes([values(steps) / 60 for steps in family]):
        delta = change["delta"]
        assert delta["low"] <= delta["mean"] <= delta["high"]
        assert (change["verdict"] == "inconclusive") == (delta["low"] <= 0 <= delta["high"])


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=60))
def test_the_ratio_excludes_1_just_when_the_gain_excludes_0(pairs):
    bare, scaffolded = values(pairs).T / 3
    ratio, gain = stats.survival_ratio(bare, scaffolded), stats.difference(scaffolded - bare)
    if ratio:
        assert ratio["low"] <= ratio["mean"] <= ratio["high"]
        assert (ratio["low"] <= 1 <= ratio["high"]) == (gain["low"] <= 0 <= gain["high"])


def test_holm():
    assert stats.holm([0.04, 0.01, 0.03, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])


def test_a_step_that_passes_alone_is_suggestive_among_five():
    step, flat = values([1] * 7 + [0] * 23), values([0] * 30)
    assert stats.changes([step])[0]["verdict"] == "improves"
    assert stats.changes([-step])[0]["verdict"] == "worsens"
    assert [change["verdict"] for change in stats.changes([step, *[flat] * 4])] == ["suggestive"] + ["inconclusive"] * 4


def test_many_small_gains_and_a_few_total_losses_confirm_nothing():
    differences = values([0.05] * 10)
    assert stats.p_flip(differences) < 0.01
    assert stats.changes([differences])[0]["verdict"] == "inconclusive"


def test_the_smallest_detectable_gain_follows_the_formula():
    assert power.smallest_detectable_gain(172) == pytest.approx(0.1)
    assert power.smallest_detectable_gain(248, comparisons=5) == pytest.approx(0.1)


@pytest.mark.parametrize(("tasks", "alone", "of_five"), [(30, 0.34, 0.44), (100, 0.14, 0.18), (1000, 0.033, 0.041)])
def test_the_smallest_detectable_gain_is_near_the_exact_one(tasks, alone, of_five):
    assert power.smallest_detectable_gain(tasks) == pytest.approx(alone, rel=0.05)
    assert power.smallest_detectable_gain(tasks, 5) == pytest.approx(of_five, rel=0.1)
    assert power.smallest_detectable_gain(5) is None
