"""Worlds for tests."""

from functools import cache

from ipm.extensions.lab.planting import draw_worlds

SEED = 2**127 + 982_451_653  # long enough that it can be searched for in any text


@cache
def worlds_of(seed=SEED):
    """Each world of the seed's first lab, with its hidden answer."""
    return draw_worlds(seed, 0)


def everything(seed=SEED):
    return [each for number, hidden in enumerate(worlds_of(seed).values()) for each in hidden.proposals(number)]
