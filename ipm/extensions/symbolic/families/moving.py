"""Rules that move things and change no colour."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np

from ipm.extensions.symbolic.grids import NOTHING, STRAIGHT, TURNS, Box, Grid, box_of, first_of, palette, placed
from ipm.extensions.symbolic.rules import Demonstrations, Made, checked
from ipm.extensions.symbolic.scene import Piece, Scene

_SHIFTS = sorted(product(range(-3, 4), repeat=2), key=lambda way: abs(way[0]) + abs(way[1]))
_MOST_MOVERS = 100


@checked
def slide(pairs: Demonstrations, scene: Scene) -> Made:
    """Things move in a straight line until they are stopped: all one way, or each towards a fixed colour."""
    if not pairs.only_rearranges:
        return
    still = [
        colour
        for colour in pairs.colours
        if all(colour != given.background and ((given.grid == colour) == (out == colour)).all() for given, out in pairs)
    ]
    cells = scene.cut(np.s_[row : row + 1, column : column + 1] for row, column in np.argwhere(scene.ink).tolist())
    for kind, pieces in {"cell": cells, "object": scene.objects, "cluster": scene.clusters}.items():
        if len(movers := [piece for piece in pieces if piece.colour not in still]) > _MOST_MOVERS:
            continue
        for name, way in STRAIGHT.items():
            yield f"each {kind} {name}", _slid(scene, dict.fromkeys(movers, way))
        for colour in still:
            target = box_of(scene.grid == colour)
            ways = {piece: _towards(target, piece) for piece in movers} if target else {}
            yield f"each {kind} towards {colour}", _slid(scene, ways)


def _towards(target: Box, piece: Piece) -> list[int]:
    return [int(to.start >= at.stop) - int(to.stop <= at.start) for at, to in zip(piece.box, target, strict=True)]


def _slid(scene: Scene, ways: Mapping[Piece, Sequence[int]]) -> Grid:
    canvas = np.pad(scene.grid, 1, constant_values=NOTHING)  # the rim stops whatever reaches it
    movers = [(np.argwhere(piece.mask) + piece.corner + 1, piece.cells, way) for piece, way in ways.items() if any(way)]
    moved = True
    while moved:
        moved = False
        for cells, colours, way in movers:
            canvas[tuple(cells.T)] = scene.background
            while (canvas[tuple((cells + way).T)] == scene.background).all():
                cells += way
                moved = True
            canvas[tuple(cells.T)] = colours
    return canvas[1:-1, 1:-1]


@checked
def shift(pairs: Demonstrations, scene: Scene) -> Made:
    """Everything moves a few cells."""
    if pairs.keeps_shape and all(palette(output) == palette(given.grid) for given, output in pairs):
        for way in _SHIFTS:
            yield f"by {way}", placed(scene.grid, way[0], way[1], scene.grid.shape, scene.background)
            yield f"by {way}, wrapping round", np.roll(scene.grid, way, axis=(0, 1))


@checked
def turn_each(pairs: Demonstrations, scene: Scene) -> Made:
    """Each piece is mirrored or turned where it stands."""
    if pairs.only_rearranges:
        for (kind, pieces), turn in product(scene.groupings.items(), TURNS):
            yield f"{kind}: {turn}", _turned_in_place(scene, pieces, TURNS[turn])


def _turned_in_place(scene: Scene, pieces: Sequence[Piece], turn: Callable[[Grid], Grid]) -> Grid | None:
    canvas = np.full_like(scene.grid, scene.background)
    for piece in pieces:
        if (picture := turn(piece.picture)).shape != piece.mask.shape:
            return None
        canvas[piece.box] = first_of(picture, canvas[piece.box])
    return canvas
