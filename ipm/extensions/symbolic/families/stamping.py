"""Draw a learned pattern around each object."""

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from ipm.extensions.symbolic.grids import NOTHING, Grid, first_of, placed, signature
from ipm.extensions.symbolic.rules import Demonstrations, Made, Transform, corroborated
from ipm.extensions.symbolic.scene import Piece, Scene

Kind = Callable[[Piece], Hashable]

_KINDS: dict[str, Kind] = {
    "shape": lambda piece: signature(piece.mask),
    "shape and colour": lambda piece: signature(piece.picture),
}
_REACHES = (1, 2, 4)
_MOST_OBJECTS = 40
_OWN_COLOUR = -2


def stamp(pairs: Demonstrations, query: Scene) -> Made:
    """Only the shortest reach that works proposes."""
    if not pairs.keeps_shape or any(len(scene.objects) > _MOST_OBJECTS for scene, _ in pairs):
        return
    for reach in _REACHES:
        tables = {name: corroborated(partial(_learn, kind, reach), pairs) for name, kind in _KINDS.items()}
        if made := {name: grid for name, table in tables.items() if table and (grid := table(query)) is not None}:
            yield from ((f"by {name}, {reach} around", grid) for name, grid in made.items())
            return


def _learn(kind: Kind, reach: int, pairs: Demonstrations) -> Transform:
    sightings: dict[Hashable, list[tuple[Grid, Grid, int]]] = {}
    for scene, output in pairs:
        for piece in scene.objects:
            before, after = (_around(grid, piece, reach) for grid in (scene.grid, output))
            sightings.setdefault(kind(piece), []).append((before, after, piece.colour))
    return partial(_stamped, kind, reach, {key: _pattern(seen) for key, seen in sightings.items()})


def _around(grid: Grid, piece: Piece, reach: int) -> Grid:
    shape = tuple(side + 2 * reach for side in piece.mask.shape)
    return placed(grid, reach - piece.corner[0], reach - piece.corner[1], shape)


def _pattern(sightings: list[tuple[Grid, Grid, int]]) -> Grid:
    """The cells that change, and end the same way around every such object."""
    before, after, colours = (np.array(part) for part in zip(*sightings, strict=True))
    outside, colour = after == NOTHING, after.max(axis=0)
    fixed = ((after == colour) | outside).all(axis=0)
    own = ((after == colours[:, None, None]) | outside).all(axis=0)
    pattern = np.where(own, _OWN_COLOUR, np.where(fixed, colour, NOTHING))
    return np.where(2 * (before != after).sum(axis=0) > (~outside).sum(axis=0), pattern, NOTHING)


def _stamped(kind: Kind, reach: int, patterns: dict[Hashable, Grid], scene: Scene) -> Grid | None:
    canvas = scene.grid
    for piece in scene.objects:
        if (pattern := patterns.get(kind(piece))) is None:
            return None
        pattern = np.where(pattern == _OWN_COLOUR, piece.colour, pattern)
        canvas = first_of(placed(pattern, piece.corner[0] - reach, piece.corner[1] - reach, canvas.shape), canvas)
    return canvas
