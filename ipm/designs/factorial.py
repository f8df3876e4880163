"""Factorial: every subset of the parts, for each part's Shapley value and each pair's interaction."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from math import factorial

from ipm.core.rung import Configuration
from ipm.designs import steps
from ipm.designs.arrangement import PAIRS, PARTS
from ipm.designs.study import Study
from ipm.errors import InputError

MOST_PARTS = 8


def configurations(parts: Sequence[str]) -> list[Configuration]:
    if len(parts) > MOST_PARTS:
        raise InputError(
            f"--ladder factorial takes at most {MOST_PARTS} parts, and this agent's {len(parts)} "
            f"would make {2 ** len(parts):,} rungs; use --ladder leave-one-out"
        )
    return [{part: part in on for part in parts} for on in _subsets(parts)]


def compare(study: Study) -> None:
    now = study.now
    name_of = cache(lambda on: study.name_of({part: part in on for part in now.parts}))
    for family, size in ((PARTS, 1), (PAIRS, 2)):
        for members in combinations(now.parts, size):
            study.contrast(" and ".join(members), shapley(now.parts, members, name_of), family, parts=members)
    bare = [rung.name for rung in now.rungs if rung.is_bare]
    subsets = set(map(name_of, _subsets(now.parts)))
    others = [rung.name for rung in now.rungs if rung.name not in subsets and not rung.control]
    study.climb([*bare, *map(study.name_of, steps.configurations(now.parts)), *others], by_steps=True)


def shapley(parts: Sequence[str], members: Sequence[str], name_of: Callable[[frozenset[str]], str]) -> dict[str, float]:
    """The weights of one part's Shapley value, or of the Shapley interaction index of several."""
    others = [part for part in parts if part not in members]
    weights = {}
    for present in _subsets(others):
        share = factorial(len(present)) * factorial(len(others) - len(present)) / factorial(len(others) + 1)
        for added in _subsets(members):
            weights[name_of(present | added)] = share * (-1) ** (len(members) - len(added))
    return weights


def _subsets(parts: Sequence[str]) -> list[frozenset[str]]:
    return [frozenset(subset) for size in range(len(parts) + 1) for subset in combinations(parts, size)]
