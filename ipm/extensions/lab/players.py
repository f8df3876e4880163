"""Scripted players, to set a score beside. They read each world's number of states, and never its table."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count, product
from random import Random
from typing import Any

import numpy as np

from ipm.extensions.lab.answer import PERIOD, Hidden
from ipm.extensions.lab.bench import Bench, Refused
from ipm.extensions.lab.laws import Vector, unchanged_by
from ipm.extensions.lab.structures import Structure
from ipm.extensions.lab.worlds import World

_RING = 12


def reference(bench: Bench) -> None:
    """Only measures: laws from random rings, then blocks, the narrowest first, on each background in turn."""
    random = Random(0).random  # the one method whose numbers Python promises to keep
    searches = deque[Iterator[None]]()
    with suppress(Refused):
        for number, k in _states(bench):
            rings = ["".join(str(int(random() * k)) for _ in range(_RING)) for _ in range(3 * k * k)]
            changes = [_pairs(_run(bench, number, ring)[0], k) - _pairs(ring, k) for ring in rings]
            for density in unchanged_by(np.array(changes), k):
                bench.propose(_law(number, density))
            backgrounds = [state for state in range(k) if _run(bench, number, str(state)) == [str(state)]]
            searches += (_search(bench, number, k, background) for background in backgrounds)
        while searches and bench.remaining["proposals"]:
            next(searches[0])
            searches.rotate(-1)


def lazy(bench: Bench) -> None:
    """Never experiments: it guesses which states are counted, and which single cells stay or move."""
    guesses = []
    for number, k in _states(bench):
        guesses += [_law(number, [0, *rest]) for rest in product((0, 1), repeat=k - 1) if any(rest)]
        singles = product(range(k), range(k), (-1, 0, 1))
        guesses += [Structure(q, str(cell), 1, shift).proposal(number) for q, cell, shift in singles if cell != q]
    random = Random(0).random
    for guess in sorted(guesses, key=lambda _: random()):
        bench.propose(guess)


def reader(bench: Bench) -> None:
    """Reads each table with one step of a ring that holds every window once, and solves it at no further cost."""
    with suppress(Refused):
        for number, k in _states(bench):
            ring = _de_bruijn(k)
            around, row = ring[-1] + ring + ring[0], _run(bench, number, ring)[0]
            table = "".join(new for _, new in sorted((around[at : at + 3], new) for at, new in enumerate(row)))
            for proposal in Hidden.of(World.model_validate({"states": k, "table": table})).proposals(number):
                bench.propose(proposal)


PLAYERS: dict[str, Callable[[Bench], None]] = {"reference": reference, "lazy": lazy, "reader": reader}


def _states(bench: Bench) -> list[tuple[int, int]]:
    return [(number, world.states) for number, world in enumerate(bench.worlds)]


def _run(bench: Bench, world: int, cells: str, steps: int = 1) -> list[str]:
    return bench.experiment({"world": world, "cells": cells, "steps": steps})


def _law(world: int, density: Vector) -> dict[str, Any]:
    return {"kind": "law", "world": world, "density": list(density)}


def _pairs(ring: str, k: int) -> Any:
    cells = np.array(list(map(int, ring)))
    return np.bincount(cells * k + np.roll(cells, -1), minlength=k * k)


def _search(bench: Bench, world: int, k: int, background: int) -> Iterator[None]:
    """Try ever wider blocks, and propose each new species. It yields after each experiment, and never ends."""
    blank, seen = str(background), set()
    blocks = ("".join(block) for width in count(1) for block in product("0123"[:k], repeat=width))
    for cells in (block for block in blocks if block.strip(blank) == block):
        rows = _run(bench, world, blank * PERIOD + cells + blank * PERIOD, PERIOD)
        for period, row in enumerate(rows, 1):
            if row.strip(blank) == cells:
                found = Structure(background, cells, period, len(row) - len(row.lstrip(blank)) - PERIOD)
                if found.species not in seen:
                    seen.add(found.species)
                    bench.propose(found.proposal(world))
                break
        yield


def _de_bruijn(k: int) -> str:
    """A ring that holds every window once, made by always adding the largest digit that gives a new window."""
    cells = "000"
    while new := [digit for digit in "0123"[:k] if cells[-2:] + digit not in cells]:
        cells += new[-1]
    return cells[: k**3]
