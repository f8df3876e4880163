"""Rules that move things and change no colour."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from ipm.extensions.symbolic.grids import (
    NOTHING,
    STRAIGHT,
    TURNS,
    Box,
    Grid,
    box_of,
    colour_counts,
    first_of,
    palette,
    placed,
    same,
)
from ipm.extensions.symbolic.rules import GridRule, Pairs, Transform, corroborated, keeps_shape, shared_colours
from ipm.extensions.symbolic.scene import GROUPINGS, Grouping, Piece, Scene

Heading = Callable[[Scene, Piece], tuple[int, int] | None]

_FARTHEST_SHIFT = 3
_MOST_MOVERS = 100


def slide(pairs: Pairs) -> Iterator[GridRule]:
    """Things move in a straight line until they are stopped: all one way, or each towards a fixed colour."""
    if not _only_rearranges(pairs):
        return
    still = [
        colour
        for colour in shared_colours(pairs)
        if all(colour != scene.background and ((scene.grid == colour) == (out == colour)).all() for scene, out in pairs)
    ]
    headings: dict[str, Heading] = {name: partial(_one_way, direction) for name, direction in STRAIGHT.items()}
    headings |= {f"towards {colour}": partial(_towards, colour) for colour in still}
    groupings = {"cell": _cells, "object": GROUPINGS["object"], "cluster": GROUPINGS["cluster"]}
    for kind, way in product(groupings, headings):
        yield GridRule(f"each {kind} {way}", partial(_slid, groupings[kind], headings[way], still))


def _only_rearranges(pairs: Pairs) -> bool:
    return keeps_shape(pairs) and all(same(colour_counts(scene.grid), colour_counts(out)) for scene, out in pairs)


def _cells(scene: Scene) -> list[Piece]:
    boxes = [(slice(row, row + 1), slice(column, column + 1)) for row, column in np.argwhere(scene.ink).tolist()]
    return [Piece(scene.grid, box, scene.ink[box]) for box in boxes]


def _one_way(direction: tuple[int, int], scene: Scene, piece: Piece) -> tuple[int, int]:
    return direction


def _towards(colour: int, scene: Scene, piece: Piece) -> tuple[int, int] | None:
    target = box_of(scene.grid == colour)
    if not target:
        return None
    down, right = (
        int(to.start >= at.stop) - int(to.stop <= at.start) for at, to in zip(piece.box, target, strict=True)
    )
    return (down, right) if down or right else None


def _slid(grouping: Grouping, heading: Heading, still: list[int], scene: Scene) -> Grid | None:
    pieces = [piece for piece in grouping(scene) if piece.colour not in still]
    if len(pieces) > _MOST_MOVERS:
        return None
    canvas = np.pad(scene.grid, 1, constant_values=NOTHING)  # the rim stops whatever reaches it
    movers = [
        (np.argwhere(piece.mask) + _corner(piece.box) + 1, piece.cells, way)
        for piece in pieces
        if (way := heading(scene, piece))
    ]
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


def _corner(box: Box) -> tuple[int, int]:
    return box[0].start, box[1].start


def shift(pairs: Pairs) -> Iterator[GridRule]:
    """Everything moves a few cells, or each colour moves its own way."""
    if not keeps_shape(pairs) or any(palette(output) != palette(scene.grid) for scene, output in pairs):
        return
    for way in _shifts():
        yield GridRule(f"by {way}", partial(_shifted, way))
        yield GridRule(f"by {way}, wrapping round", partial(_rolled, way))
    if _only_rearranges(pairs) and (table := corroborated(_shift_table, pairs)):
        yield GridRule("each colour its own way", table, cost=1)


def _shifts() -> list[tuple[int, int]]:
    steps = range(-_FARTHEST_SHIFT, _FARTHEST_SHIFT + 1)
    return sorted(product(steps, steps), key=lambda way: abs(way[0]) + abs(way[1]))


def _shifted(way: tuple[int, int], scene: Scene) -> Grid:
    return placed(scene.grid, *way, scene.grid.shape, scene.background)


def _rolled(way: tuple[int, int], scene: Scene) -> Grid:
    return np.roll(scene.grid, way, axis=(0, 1))


def _shift_table(pairs: Pairs) -> Transform | None:
    table = {}
    for colour in {colour for scene, _ in pairs for colour in scene.colours}:
        for way in _shifts():
            if all(((_shifted(way, scene) == colour) == (output == colour)).all() for scene, output in pairs):
                table[colour] = way
                break
        else:
            return None

    def apply(scene: Scene) -> Grid | None:
        if not table.keys() >= set(scene.colours):
            return None
        layers = [np.where(_shifted(table[colour], scene) == colour, colour, NOTHING) for colour in scene.colours]
        return first_of(*layers, np.full_like(scene.grid, scene.background))

    return apply


def turn_each(pairs: Pairs) -> Iterator[GridRule]:
    """Each piece is mirrored or turned where it stands."""
    if _only_rearranges(pairs):
        for kind, turn in product(GROUPINGS, TURNS):
            yield GridRule(f"{kind}: {turn}", partial(_turned_in_place, GROUPINGS[kind], TURNS[turn]))


def _turned_in_place(grouping: Grouping, turn: Callable[[Grid], Grid], scene: Scene) -> Grid | None:
    canvas = np.full_like(scene.grid, scene.background)
    for piece in grouping(scene):
        if (picture := turn(piece.picture)).shape != piece.mask.shape:
            return None
        canvas[piece.box] = first_of(picture, canvas[piece.box])
    return canvas
