"""What the solver sees in a grid: a background, objects, and groups of objects that touch."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ipm.extensions.symbolic.grids import (
    NOTHING,
    ORIENTATIONS,
    Box,
    Grid,
    Mask,
    commonest,
    palette,
    rarest,
    same,
    signature,
)

_WITH_CORNERS = np.ones((3, 3), dtype=bool)


@dataclass(eq=False)
class Piece:
    """Some cells of a grid. `mask` picks them out of `box`."""

    grid: Grid
    box: Box
    mask: Mask

    @property
    def window(self) -> Grid:
        return self.grid[self.box]

    @property
    def corner(self) -> tuple[int, int]:
        return self.box[0].start, self.box[1].start

    @cached_property
    def cells(self) -> Grid:
        return self.window[self.mask]

    @cached_property
    def picture(self) -> Grid:
        return np.where(self.mask, self.window, NOTHING)

    @cached_property
    def colour(self) -> int:
        return commonest(self.cells)

    @cached_property
    def holes(self) -> int:
        if min(self.mask.shape) < 3:
            return 0
        return int(ndimage.label(np.pad(~self.mask, 1, constant_values=True))[1]) - 1

    @property
    def on_border(self) -> bool:
        return any(side.start == 0 or side.stop == end for side, end in zip(self.box, self.grid.shape, strict=True))

    @cached_property
    def outline(self) -> int:
        """Equal for pieces of one shape, however each is turned."""
        if self.mask.all():
            return hash(tuple(sorted(self.mask.shape)))
        return min(hash(signature(turn(self.mask.astype(np.int64)))) for turn in ORIENTATIONS.values())


Measure = Callable[[Sequence[Piece]], list[int]]


def _each(measure: Callable[[Piece], int]) -> Measure:
    return lambda pieces: [int(measure(piece)) for piece in pieces]


def _copies(kind: Callable[[Piece], Hashable]) -> Measure:
    def count(pieces: Sequence[Piece]) -> list[int]:
        kinds = [kind(piece) for piece in pieces]
        counts = Counter(kinds)
        return [counts[kind] for kind in kinds]

    return count


# Numbers that can be compared, each given for every piece of a scene.
MEASURES: dict[str, Measure] = {
    "size": _each(lambda piece: piece.cells.size),
    "area": _each(lambda piece: piece.mask.size),
    "height": _each(lambda piece: piece.mask.shape[0]),
    "width": _each(lambda piece: piece.mask.shape[1]),
    "holes": _each(lambda piece: piece.holes),
    "colours": _each(lambda piece: len(palette(piece.cells))),
    "odd cells": _each(lambda piece: int((piece.window != piece.colour).sum())),
    "solid": _each(lambda piece: bool(piece.mask.all())),
    "symmetric": _each(lambda piece: same(piece.picture[:, ::-1], piece.picture)),
    "on the border": _each(lambda piece: piece.on_border),
    "top": _each(lambda piece: piece.corner[0]),
    "left": _each(lambda piece: piece.corner[1]),
    "copies": _copies(lambda piece: signature(piece.picture)),
    "copies of its shape": _copies(lambda piece: signature(piece.mask)),
    "copies of its colour": _copies(lambda piece: piece.colour),
}


@dataclass(eq=False)
class Scene:
    grid: Grid
    background: int

    @cached_property
    def ink(self) -> Mask:
        """The cells that are not background."""
        return np.asarray(self.grid != self.background)

    @cached_property
    def drawing(self) -> Grid:
        return np.where(self.ink, self.grid, NOTHING)

    @cached_property
    def colours(self) -> list[int]:
        return sorted(palette(self.grid) - {self.background})

    @cached_property
    def main_colour(self) -> int:
        return commonest(self.grid[self.ink])

    @cached_property
    def rare_colour(self) -> int:
        return rarest(self.grid[self.ink])

    @cached_property
    def objects(self) -> list[Piece]:
        """Cells of one colour, joined edge to edge."""
        return [piece for colour in self.colours for piece in self._connected(self.grid == colour)]

    @cached_property
    def chains(self) -> list[Piece]:
        """Objects of one colour that meet at corners."""
        return [piece for colour in self.colours for piece in self._connected(self.grid == colour, _WITH_CORNERS)]

    @cached_property
    def clusters(self) -> list[Piece]:
        """Objects of any colour that touch."""
        return self._connected(self.ink, _WITH_CORNERS)

    @cached_property
    def layers(self) -> list[Piece]:
        """All the objects of each colour."""
        return self._labelled(self.drawing + 1)

    @cached_property
    def gaps(self) -> list[Piece]:
        """Stretches of background."""
        return self._connected(~self.ink)

    @property
    def groupings(self) -> dict[str, list[Piece]]:
        return {"object": self.objects, "chain": self.chains, "cluster": self.clusters, "layer": self.layers}

    def cut(self, boxes: Iterable[Box]) -> list[Piece]:
        """The ink in each box."""
        return [Piece(self.grid, box, self.ink[box]) for box in boxes]

    def _connected(self, mask: Mask, reach: Mask | None = None) -> list[Piece]:
        return self._labelled(ndimage.label(mask, reach)[0].astype(np.int64))

    def _labelled(self, labels: Grid) -> list[Piece]:
        boxes = enumerate(ndimage.find_objects(labels), 1)
        return [Piece(self.grid, (box[0], box[1]), labels[box] == label) for label, box in boxes if box]


def extreme(pieces: Sequence[Piece], values: Sequence[int], pick: Callable[[Sequence[int]], int]) -> Piece | None:
    """The piece whose value is picked. A tie is no answer, unless the pieces that tie look alike."""
    if not pieces:
        return None
    best = pick(values)
    first, *rest = (piece for piece, value in zip(pieces, values, strict=True) if value == best)
    return first if all(same(piece.window, first.window) for piece in rest) else None
