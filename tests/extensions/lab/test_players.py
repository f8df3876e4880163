from statistics import fmean

import pytest

from ipm.extensions.lab.bench import Bench, LabBudget
from ipm.extensions.lab.players import PLAYERS
from ipm.extensions.lab.score import score
from ipm.extensions.lab.setup import lab_id
from tests.support.labs import SEED, worlds_of


def played(player, seed=SEED, **budget):
    PLAYERS[player](bench := Bench(list(worlds_of(seed)), LabBudget(**budget)))
    return score(bench, list(worlds_of(seed).values()), "blackbox")


def test_a_seed_gives_eight_rich_worlds_for_good():
    worlds = worlds_of()
    assert sorted(world.states for world in worlds) == [3] * 4 + [4] * 4
    assert all(2 <= len(hidden.laws) <= 5 and len(hidden.structures) >= 6 for hidden in worlds.values())
    assert lab_id(list(worlds)) == "79033b7bb2b3"


def test_the_reader_finds_everything_with_364_updates():
    found = played("reader")
    assert (found["quality"], found["used"]["cell_updates"], found["structures"]["beyond_bounds"]) == (1, 364, 0)


@pytest.mark.parametrize("budget", [{"cell_updates": 0}, {"cell_updates": 9000}, {"proposals": 5}])
def test_the_reference_keeps_to_any_budget_and_claims_only_what_it_measured(budget):
    found = played("reference", **budget)
    assert all(found["used"][name] <= most for name, most in budget.items())
    assert found["verdicts"]["certified"] == found["used"]["proposals"]


@pytest.mark.slow
def test_over_twenty_seeds_the_players_stand_well_apart():
    means = {player: fmean(played(player, seed)["quality"] for seed in range(20)) for player in PLAYERS}
    assert means == {"lazy": pytest.approx(0.23, abs=0.03), "reference": pytest.approx(0.77, abs=0.03), "reader": 1}
    assert len({world for seed in range(20) for world in worlds_of(seed)}) == 160
