"""Outputs that are a part of the input."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, product

import numpy as np

from ipm.extensions.symbolic.families.panels import layouts
from ipm.extensions.symbolic.grids import Grid, palette, same
from ipm.extensions.symbolic.rules import Demonstrations, Family, Made, checked, ratio
from ipm.extensions.symbolic.scene import MEASURES, Piece, Scene, extreme

View = Callable[[Scene, Piece], Grid]


def pick(pairs: Demonstrations, query: Scene) -> Made:
    """Choose one piece by a measure or a colour, and show it."""

    @cache
    def pieces(scene: Scene) -> dict[str, list[Piece]]:
        panels = {name: scene.cut(chain(*layout)) for name, layout in layouts(scene, pairs.parts, pairs.size).items()}
        return scene.groupings | {"gap": scene.gaps} | panels

    def choices(kind: str, view: View) -> Family:
        return lambda _, scene: ((how, view(scene, piece)) for how, piece in _chosen(pieces(scene)[kind], pairs))

    for kind, (shown, view) in product(pieces(pairs[0][0]), _views(pairs)) if pairs.shrinks else ():
        if all(any(same(view(scene, piece), output) for piece in pieces(scene)[kind]) for scene, output in pairs):
            for how, grid in checked(choices(kind, view))(pairs, query):
                yield f"{shown} of the {kind} with {how}", grid


def _views(pairs: Demonstrations) -> Iterator[tuple[str, View]]:
    if (size := pairs.size) and all(len(palette(output)) == 1 for _, output in pairs):
        yield "the colour", lambda _, piece: np.full(size, piece.colour)
        return
    yield "the box", lambda _, piece: piece.window
    yield "the cells", lambda scene, piece: np.where(piece.mask, piece.window, scene.background)
    yield "the inside", lambda _, piece: piece.window[1:-1, 1:-1]


def _chosen(pieces: list[Piece], pairs: Demonstrations) -> Iterator[tuple[str, Piece]]:
    measured = {name: measure(pieces) for name, measure in MEASURES.items()}
    for colour in pairs.colours:
        measured[f"colour {colour}"] = [int(np.count_nonzero(piece.cells == colour)) for piece in pieces]
    for name, end in product(measured, (max, min)):
        if piece := extreme(pieces, measured[name], end):
            yield f"the {end.__name__} of {name}", piece


@checked
def window(pairs: Demonstrations, scene: Scene) -> Made:
    """A corner, an edge or the middle of the input, of a fixed size or a fixed share."""
    whole = scene.grid.shape
    sizes = {f"{pairs.size}": pairs.size, f"one of {pairs.parts} parts": pairs.parts and ratio(whole, pairs.parts)}
    for name, size in sizes.items():
        if pairs.shrinks and size and not np.greater(size, whole).any():
            for down, across in product(range(3), repeat=2):
                top, left = np.subtract(whole, size) * (down, across) // 2
                yield f"of {name}, {down}/2 down and {across}/2 across", scene.grid[top:, left:][: size[0], : size[1]]
