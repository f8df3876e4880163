import json
import random
from collections import Counter
from itertools import product

import numpy as np
import pytest

from ipm.extensions.lab.answer import Hidden
from ipm.extensions.lab.bench import Bench, LabBudget, Refused
from ipm.extensions.lab.score import score
from ipm.extensions.lab.worlds import World
from tests.support.labs import worlds_of
from tests.support.needs import public_data

WORLD = World(states=3, table="000112222000111121000122212")
LAW = {"kind": "law", "world": 0, "density": [1, 0, 0]}
GLIDER = {"kind": "structure", "world": 0, "background": 1, "cells": "2", "period": 2, "shift": 2}


def test_the_shared_cases_hold():
    for case in json.loads(public_data("../cases/lab.json").read_text())["worlds"]:
        world = World(states=case["states"], table=case["table"])
        hidden, bench, experiment = Hidden.of(world), Bench([world], LabBudget()), case["experiment"]
        assert len(hidden.laws) == case["hidden"]["laws"]
        assert sorted(list(each.species) for each in hidden.structures) == case["hidden"]["species_list"]
        assert bench.experiment({name: experiment[name] for name in ("world", "cells", "steps")}) == experiment["rows"]
        assert [bench.propose(each["proposal"]) for each in case["proposals"]] == [
            each["verdict"] for each in case["proposals"]
        ]
        found = score(bench, [hidden], "blackbox")
        assert found["structures"].pop("bounds") == {"width": 10 - world.states, "period": 8}
        assert {name: found[name] for name in case["score"]} == case["score"]


class BruteForce:
    """Verdicts from running rings alone. It shares no code with the lab, and knows nothing of fluxes."""

    def __init__(self, world):
        self.k, self.table = world.states, np.array([int(digit) for digit in world.table])
        rings = np.array(list(product(range(self.k), repeat=7)))
        before, after = self.pair_counts(rings), self.pair_counts(self.step(rings))
        self.changes = np.unique(after - before, axis=0)
        self.differences = np.unique(before - before[0], axis=0)  # a trivial law has one sum on all of them
        self.sums, self.species = [], set()

    def step(self, rings):
        return self.table[(np.roll(rings, 1, -1) * self.k + rings) * self.k + np.roll(rings, -1, -1)]

    def pair_counts(self, rings):
        pairs = rings * self.k + np.roll(rings, -1, -1)
        return np.stack([(pairs == pair).sum(axis=1) for pair in range(self.k**2)], axis=1)

    def law(self, density):
        density = np.repeat(density, self.k**2 // len(density))
        if (self.changes @ density).any():
            return "refuted"
        if not (sums := self.differences @ density).any():
            return "trivial"
        if np.linalg.matrix_rank(np.array([*self.sums, sums])) == len(self.sums):
            return "repeat"
        self.sums.append(sums)
        return "certified"

    def structure(self, background, cells, period, shift):
        if self.step(np.array([background]))[0] != background:
            return "refuted"
        rows = [np.array([*map(int, cells), *[background] * (len(cells) + 4 * period)])]
        if (rows[0] == background).all():
            return "trivial"
        for _ in range(period):
            rows.append(self.step(rows[-1]))
        moves = [(t, s) for t in range(1, period + 1) for s in range(-t, t + 1)]
        returns = [(t, s) for t, s in moves if (rows[t] == np.roll(rows[0], s)).all()]
        if (period, shift) not in returns:
            return "refuted"
        known = (background, *returns[0]) in self.species
        self.species.add((background, *returns[0]))
        return "repeat" if known else "certified"


def test_verdicts_and_the_number_of_laws_agree_with_brute_force_on_rings():
    dice, seen = random.Random(1), Counter()
    for world, hidden in worlds_of().items():
        bench, brute, k = Bench([world], LabBudget()), BruteForce(world), world.states
        assert len(hidden.laws) == k * k - np.linalg.matrix_rank(brute.changes) - k
        for _ in range(60):
            g = [dice.randint(-5, 5) for _ in range(k)]
            density = np.array([7 + g[a] - g[b] for a in range(k) for b in range(k)])
            density += sum(dice.choice((0, 0, 1, -3)) * np.array(law) for law in hidden.laws)
            density[dice.randrange(k * k)] += dice.random() < 0.3
            density = density.tolist() if dice.random() < 0.8 else [dice.randint(0, 1) for _ in range(k)]
            verdict = bench.propose({"kind": "law", "world": 0, "density": density})
            assert verdict == brute.law(density), (world, density)
            seen["law", verdict] += 1
        for _ in range(100):
            background, cells, period, shift = dice.choice(hidden.structures)
            times, blank = dice.randint(1, 2), str(background)
            claim = {"background": background, "cells": blank + cells, "period": period * times, "shift": shift * times}
            claim |= dice.choice(
                [
                    {},
                    {"cells": cells + blank * dice.randint(0, 6) + cells},
                    {"cells": "".join(dice.choices(world.digits, k=dice.randint(1, 3)))},
                    {"background": dice.randrange(k)},
                    {"period": period * times + 1},
                    {"shift": dice.randint(-period, period)},
                ]
            )
            verdict = bench.propose({"kind": "structure", "world": 0, **claim})
            assert verdict == brute.structure(**claim), (world, claim)
            seen["structure", verdict] += 1
    assert len(seen) == 8 and min(seen.values()) >= 10


@pytest.mark.parametrize(
    "proposal",
    [
        *(None, "law", [LAW], {}, LAW | {"why": "it is"}, LAW | {"kind": "rule"}, LAW | {"kind": ["law"]}),
        *(LAW | {"world": world} for world in (1, -1, True, "0", 0.0)),
        *(LAW | {"density": each} for each in ([1, 0], [True, 0, 0], [1.0, 0, 0], [10**6 + 1, 0, 0], "100", [0] * 99)),
        *(GLIDER | {"cells": cells} for cells in ("", "3", "2 2", "٢", 212, "2" * 33, "\ud800", "2\n")),
        *(GLIDER | change for change in ({"period": 0}, {"period": 33}, {"shift": 3}, {"background": 3})),
    ],
    ids=ascii,
)
def test_a_malformed_proposal_is_invalid_and_is_charged(proposal):
    bench = Bench([WORLD], LabBudget(proposals=3))
    verdicts = [bench.propose(each) for each in (proposal, LAW, GLIDER, LAW)]
    assert verdicts == ["invalid", "certified", "certified", None]


@pytest.mark.parametrize(
    "change",
    [{"world": 1}, {"cells": ""}, {"cells": "013"}, {"cells": "0" * 257}, {"steps": 65}, {"steps": 4}, {"steps": True}],
)
def test_a_malformed_or_unaffordable_experiment_is_refused_and_free(change):
    bench, asked = Bench([WORLD], LabBudget(cell_updates=12)), {"world": 0, "cells": "0012", "steps": 3}
    with pytest.raises(Refused):
        bench.experiment(asked | change)
    assert len(bench.experiment(asked)) == 3 and bench.remaining == {"proposals": 200, "cell_updates": 0}
