import numpy as np
import pytest

from ipm.statistics import betting


def values(up=0, down=0, same=0):
    return np.array([1.0] * up + [-1.0] * down + [0.0] * same)


@pytest.mark.parametrize(
    ("differences", "alone", "one_of_five"),
    [
        (values(same=100), (-0.0588, 0.0588), (-0.0767, 0.0767)),
        (values(30), (0.6377, 1), (0.5372, 1)),
        (values(25, 5, 70), (0.0372, 0.3649), (0.0062, 0.3940)),
        (values(293, 64, 962), (0.1318, 0.2167), (0.1249, 0.2237)),
    ],
)
def test_the_test_vectors(differences, alone, one_of_five):
    for comparisons, ends in ((1, alone), (5, one_of_five)):
        delta = betting.change(differences, comparisons, 0.05)["delta"]
        assert (delta["low"], delta["high"]) == pytest.approx(ends, abs=5e-5)
        assert delta["mean"] == pytest.approx(differences.mean())


def test_the_verdict_the_interval_and_p_agree():
    dice, seen = np.random.default_rng(1), set()
    for _ in range(150):
        sample = dice.choice([-1, -0.25, 0, 1 / 3, 1], dice.integers(1, 400), p=dice.dirichlet([0.3, 0.3, 4, 0.3, 0.3]))
        change = betting.change(sample, int(dice.integers(1, 6)), 0.1)
        low, mean, high = (change["delta"][end] for end in ("low", "mean", "high"))
        inside = "negligible" if max(high, -low) <= 0.1 else "inconclusive"
        assert -1 <= low <= mean <= high <= 1
        assert change["verdict"] == ("improves" if low > 0 else "worsens" if high < 0 else inside)
        assert (change["p"] < 0.05) == (low > 0 or high < 0)
        seen.add(change["verdict"])
    assert len(seen) == 4


@pytest.mark.parametrize("seen", [values(6, 2, 32), values(2, 2, 36), values(1, 5, 34), values(same=40)])
def test_the_tasks_named_settle_most_studies_and_half_as_many_do_not(seen):
    dice, needed = np.random.default_rng(2), betting.tasks_to_settle(seen, 5, 0.05)

    def share_settled(total):
        studies = (np.append(seen, dice.choice(seen, total - len(seen))) for _ in range(200))
        return np.mean([betting.verdict(study, 0.01, 0.05) != "inconclusive" for study in studies])

    assert share_settled(needed) >= 0.72
    assert share_settled(needed // 2) < 0.5


def test_no_change_and_no_margin_is_never_settled():
    assert betting.tasks_to_settle(values(3, 3, 20), 1, 0.0) is None


def test_a_plans_smallest_gain_is_found_in_about_four_studies_of_five():
    dice, gain = np.random.default_rng(4), betting.smallest_detectable_gain(200)
    studies = dice.choice([1.0, -1.0, 0.0], (300, 200), p=[gain + 0.05, 0.05, 0.9 - gain])
    assert 0.72 < np.mean([betting.verdict(study, 0.05, 0) == "improves" for study in studies]) < 0.88
    assert betting.smallest_detectable_gain(4) is None
