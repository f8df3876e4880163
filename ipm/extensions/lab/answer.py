"""The hidden answer: every law of a world, and every species within the bounds."""

from collections.abc import Iterator

import numpy as np

from ipm.extensions.lab.laws import laws_of
from ipm.extensions.lab.structures import Structure
from ipm.extensions.lab.worlds import World
from ipm.files import Document

WIDTHS = {3: 7, 4: 6}  # the widest block that is searched, by the number of states
PERIOD = 8


class Hidden(Document):
    laws: tuple[tuple[int, ...], ...]  # a basis, less the trivial laws
    structures: tuple[Structure, ...]  # the narrowest of each species

    @classmethod
    def of(cls, world: World) -> "Hidden":
        found = (each for background in world.backgrounds for each in _structures(world, background))
        return cls(laws=tuple(map(tuple, laws_of(world))), structures=tuple(found))

    def proposals(self, world: int) -> list[dict[str, object]]:
        laws = [{"kind": "law", "world": world, "density": list(density)} for density in self.laws]
        return [*laws, *(structure.proposal(world) for structure in self.structures)]


def _structures(world: World, background: int) -> Iterator[Structure]:
    """Find the narrowest structure of each species on a background.

    Runs all the blocks at once. States are renumbered so that the background is 0, and a row is then a number whose
    lowest digit is its leftmost cell.
    """
    k, width = world.states, WIDTHS[world.states]
    rule = np.array(list(map(int, world.table))).reshape(k, k, k)
    table = ((np.roll(rule, -background, axis=(0, 1, 2)) - background) % k).astype(np.uint8).ravel()
    powers = k ** np.arange(width + 2 * PERIOD + 1, dtype=np.float64)  # exact, as none passes 2**53
    blocks = np.arange(k**width)
    blocks = blocks[blocks % k > 0]
    cells = (blocks // k ** np.arange(width)[:, None] % k).astype(np.uint8)  # a block a column
    running = np.ones(len(blocks), dtype=bool)
    for period in range(1, PERIOD + 1):
        wide = np.zeros((len(cells) + 4, len(blocks)), dtype=np.uint8)
        wide[2:-2] = cells
        cells = table.take((wide[:-2] * k + wide[1:-1]) * k + wide[2:])
        rows = np.einsum("c,cb->b", powers[: len(cells)], cells)
        start = np.searchsorted(powers, rows / blocks)
        back = running & (powers[start] * blocks == rows)
        running &= ~back
        for place, first in zip(*np.unique(start[back], return_index=True), strict=True):
            digits = np.base_repr(blocks[back][first], k)[::-1]
            block = "".join(str((int(digit) + background) % k) for digit in digits)
            yield Structure(background, block, period, int(place) - period)
