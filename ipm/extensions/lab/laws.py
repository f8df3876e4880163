"""Conservation laws, in exact arithmetic. A density `f[a*k+b]` is summed over neighbouring pairs."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ipm.extensions.lab.worlds import World

Vector = Sequence[int]


class Span:
    """Integer vectors' span over the rationals, in reduced echelon form."""

    def __init__(self, vectors: Iterable[Vector] = ()) -> None:
        self._rows: dict[int, Vector] = {}  # by pivot
        for vector in vectors:
            self.add(vector)

    def __contains__(self, vector: Vector) -> bool:
        return not any(self._remainder(vector))

    def add(self, vector: Vector) -> bool:
        """Add a vector, and say whether it raised the rank."""
        new = self._remainder(vector)
        pivot = next((place for place, value in enumerate(new) if value), None)
        if pivot is not None:
            self._rows = {place: _cleared(row, new, pivot) for place, row in self._rows.items()} | {pivot: new}
        return pivot is not None

    def null_space(self, size: int) -> list[Vector]:
        scale = math.lcm(*(row[pivot] for pivot, row in self._rows.items()))
        basis = []
        for free in (place for place in range(size) if place not in self._rows):
            values = {free: scale} | {pivot: -row[free] * scale // row[pivot] for pivot, row in self._rows.items()}
            basis.append(_lowest([values.get(place, 0) for place in range(size)]))
        return basis

    def _remainder(self, vector: Vector) -> Vector:
        for pivot, row in self._rows.items():
            vector = _cleared(vector, row, pivot)
        return vector


def trivial_laws(states: int) -> Span:
    """The laws that hold in every world: a constant, and g(a) − g(b)."""
    pairs = [divmod(pair, states) for pair in range(states**2)]
    return Span([[1] * len(pairs), *([(a == state) - (b == state) for a, b in pairs] for state in range(states))])


def on_pairs(density: Vector, states: int) -> list[int]:
    return [value for value in density for _ in range(states)] if len(density) == states else list(density)


def unchanged_by(changes: NDArray[np.int64], states: int) -> list[Vector]:
    """A basis of the non-trivial densities to which every row of `changes` is orthogonal."""
    known = trivial_laws(states)
    square = (changes.T @ changes).tolist()  # it has the same null space, in k² rows
    return [density for density in Span(square).null_space(states**2) if known.add(density)]


def laws_of(world: World) -> list[Vector]:
    return unchanged_by(_equations(world)[1], world.states)


def is_law(world: World, density: Vector) -> bool:
    return not (_equations(world)[1] @ density).any()


def flux(world: World, density: Vector) -> list[int]:
    """J(a,b,c): what flows past the middle of each window in one step."""
    return list((_equations(world)[0] @ density).tolist())


@lru_cache(maxsize=64)
def _equations(world: World) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Two matrices to apply to a density: J(a,b,c), and D(a,b,c,d) − J(a,b,c) + J(b,c,d), which is 0 for a law."""
    k = world.states
    rule = np.array(list(map(int, world.table))).reshape(k, k, k)
    pair = np.eye(k * k, dtype=np.int64).reshape(k, k, k * k)
    a, b, c, d = np.indices((k, k, k, k))
    change = pair[rule[a, b, c], rule[b, c, d]] - pair[b, c]
    flow = change[:, :, :, 0] + change[:, :, 0, 0] + change[:, 0, 0, 0] - 3 * change[0, 0, 0, 0]
    return flow.reshape(-1, k * k), (change - flow[a, b, c] + flow[b, c, d]).reshape(-1, k * k)


def _cleared(vector: Vector, row: Vector, pivot: int) -> Vector:
    if not vector[pivot]:
        return vector
    return _lowest([own * row[pivot] - other * vector[pivot] for own, other in zip(vector, row, strict=True)])


def _lowest(vector: Vector) -> Vector:
    divisor = math.gcd(*vector) or 1
    return [value // divisor for value in vector]
