"""Simulated agents with many parts, whose true scores are known, and a trim of one in memory. All SYNTHETIC."""

import itertools
import random
from dataclasses import dataclass

import numpy as np

from ipm.designs.trim.confirmation import Split
from ipm.designs.trim.rounds import Notes, confirmation_of, next_round
from ipm.designs.trim.search import SearchSpace
from ipm.designs.trim.trials import SEARCH, Tried

MARGIN = 0.05


class Parts:
    """Four parts are needed alone, two stand in for each other, two work only together, and one does harm.

    Each of those seven faults breaks a share of the tasks. If `diffuse`, which tasks is drawn anew in every trial.
    """

    def __init__(self, seed, parts=30, noise=0.01, diffuse=False, tasks=1000, harm=0.1):
        dice = np.random.default_rng([seed, parts])
        self.seed, self.noise, self.diffuse, self.tasks = seed, noise, diffuse, tasks
        self.names = [f"p{number}" for number in range(parts)]
        self._roles = [self.names[number] for number in dice.permutation(parts)[:9]]
        self._shares = [*dice.uniform(0.05, 0.25, 4), *dice.uniform(0.1, 0.25, 2), harm]
        self._needs, self._doable = dice.random((tasks, 7)) < self._shares, dice.random(tasks) < 0.8
        self._prices = dict(zip(self.names, dice.lognormal(0, 0.8, parts).tolist(), strict=True))
        self._base = 0.15 * sum(self._prices.values())

    def _faults(self, off):
        a, b, c, d, this, that, one, other, harmful = (name in off for name in self._roles)
        return [a, b, c, d, this and that, one or other, not harmful]

    def _survival(self, off):
        return np.prod([1 - share for share, holds in zip(self._shares, self._faults(off), strict=True) if holds])

    def loss(self, off):
        return 0.8 * (1 - 2 * self.noise) * (self._survival(()) - self._survival(off))

    def cost(self, off):
        return self._base + sum(price for name, price in self._prices.items() if name not in off)

    def passes(self, task, repeat, off):
        dice = _dice(self.seed, task, repeat, off)
        if self.diffuse:
            right = dice.random() < self._survival(off)
        else:
            right = not any(map(bool.__and__, self._needs[task].tolist(), self._faults(off)))
        return bool(right and self._doable[task]) != (dice.random() < self.noise)

    def best_saving(self):
        """Of any configuration that loses at most half the margin."""
        kept = itertools.chain.from_iterable(itertools.combinations(self._roles[:8], size) for size in range(9))
        options = (set(self.names).difference(each) for each in kept)
        return self.cost(()) - min(self.cost(off) for off in options if self.loss(off) <= MARGIN / 2)


class JustOver:
    """One dear part is worth a hair over the margin, and 29 others nothing. Any claim that drops it is false.

    If `lucky`, the part makes no difference on the search's own tasks or, where it has them all, on their first two
    repeats. So the search always drops it.
    """

    names, worth = ("dear", *(f"idle{number}" for number in range(29))), 0.051

    def __init__(self, seed, tasks, noise=0.0, lucky=False):
        self.seed, self.tasks, self._noise, self._lucky = seed, tasks, noise, lucky
        self.searched = set()  # the search's tasks, where it has only some

    def loss(self, off):
        return self.worth * ("dear" in off)

    def cost(self, off):
        return 2 + 8 * ("dear" not in off) + 0.1 * len(set(self.names[1:]).difference(off))

    def passes(self, task, repeat, off):
        if self._lucky and (task in self.searched if self.searched else repeat < 2):
            return True
        return _dice(self.seed, task, repeat, off).random() < 1 - self._noise - self.loss(off)


def _dice(seed, task, repeat, off):
    return random.Random(f"{seed} {task} {repeat} {sorted(off)}")


@dataclass(frozen=True)
class Outcome:
    dropped: frozenset[str]
    confirmed: bool
    search_trials: int
    confirm_trials: int
    search_cost: float  # in trials of the whole agent
    tested: frozenset[str]  # every part that some tested candidate dropped


def tell(world, split):
    world.searched = {int(task[1:]) for task in split.searched} if split.scope == "fresh tasks" else set()


def in_memory(world):
    """The design's own rounds, with the world in place of the engine."""
    split = Split.of([[f"t{number}"] for number in range(world.tasks)], MARGIN)
    tell(world, split)
    problem, notes, trials = SearchSpace(world.names, split.searched, MARGIN), Notes(), []
    wanted = [(frozenset(), task, 0) for task in split.searched[:10]]
    while wanted:
        rung = "confirmation" if notes.terms else SEARCH
        for off, task, repeat in wanted:
            scores = {"quality": float(world.passes(int(task[1:]), repeat, off))}
            trials.append(Tried(task, repeat, rung, off, scores, {"usd": world.cost(off)}))
        notes, wanted = next_round(problem, split, notes, trials, 3, None)
    found, searched = confirmation_of(problem, split, notes.terms, trials), sum(t.rung == SEARCH for t in trials)
    chosen, tested = found.chosen, frozenset().union(*(each.cuts for each in found.attempts if each.pairs))
    confirmed = bool(chosen and chosen.is_confirmed)
    cost = sum(trial.costs["usd"] for trial in trials[:searched]) / world.cost(())
    return Outcome(chosen.cuts if chosen else frozenset(), confirmed, searched, len(trials) - searched, cost, tested)
