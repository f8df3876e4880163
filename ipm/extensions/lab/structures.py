"""Structures: finitely many cells on a background, which reappear after some steps, moved or not."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ipm.extensions.lab.worlds import World


class Structure(NamedTuple):
    background: int
    cells: str  # trimmed
    period: int  # the minimal one
    shift: int

    @property
    def species(self) -> tuple[int, int, int]:
        return self.background, self.period, self.shift

    def proposal(self, world: int) -> dict[str, Any]:
        return {"kind": "structure", "world": world, **self._asdict()}


def history(world: World, background: int, cells: str, steps: int) -> Iterator[tuple[int, str]]:
    """After each step on an endless line of the background: how far the first cell has moved, and the trimmed cells."""
    blank, offset = str(background), 0
    for _ in range(steps):
        row = world.inside(blank * 2 + cells + blank * 2)
        offset += len(row) - len(row.lstrip(blank)) - 1
        cells = row.strip(blank)
        yield offset, cells


def first_return(world: World, background: int, cells: str, steps: int) -> Structure | None:
    for period, (shift, later) in enumerate(history(world, background, cells, steps), 1):
        if later == cells:
            return Structure(background, cells, period, shift)
    return None
