"""What is known about each cell of a scene: features that sort cells into kinds, and places to take a colour from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ipm.extensions.symbolic.grids import (
    COLOURS,
    DIAGONAL,
    DIRECTIONS,
    NOTHING,
    STRAIGHT,
    TURNS,
    Grid,
    Mask,
    box_of,
    commonest,
    first_of,
    neighbour,
    palette,
    rarest,
    signature,
)
from ipm.extensions.symbolic.scene import MEASURES, Piece, Scene

Named = Iterator[tuple[str, Grid | Mask]]


class CellFacts(NamedTuple):
    features: dict[str, Grid]
    sources: dict[str, Grid]  # where a source has no colour to give, the cell keeps its own


def facts_of(scene: Scene) -> CellFacts:
    near = {name: neighbour(scene.drawing, direction) for name, direction in DIRECTIONS.items()}
    sight = {name: _first_seen(scene.drawing, direction) for name, direction in DIRECTIONS.items()}
    nearby = dict(_colours_nearby(scene, near, sight))
    features = {
        "colour": scene.grid,
        "ink": scene.ink,
        "main colour": scene.grid == scene.main_colour,
        "rare colour": scene.grid == scene.rare_colour,
        **nearby,
        **{f"any {name}": colours != NOTHING for name, colours in nearby.items()},
        **dict(_position(scene)),
        **dict(_adjacency(scene, near, sight)),
        **dict(_piece_features(scene, "object", [scene.objects, scene.gaps])),
        **dict(_piece_features(scene, "cluster", [scene.clusters])),
    }
    sources = nearby | dict(_colours_afar(scene))
    return CellFacts(
        {name: np.broadcast_to(values, scene.grid.shape).astype(np.int64) for name, values in features.items()},
        {name: first_of(colours, scene.grid) for name, colours in sources.items()},
    )


def _first_seen(drawing: Grid, direction: tuple[int, int]) -> Grid:
    seen = neighbour(drawing, direction)
    for doubling in range(max(drawing.shape).bit_length()):
        seen = first_of(seen, neighbour(seen, (direction[0] << doubling, direction[1] << doubling)))
    return seen


def _colours_nearby(scene: Scene, near: dict[str, Grid], sight: dict[str, Grid]) -> Iterator[tuple[str, Grid]]:
    def between(one: str, other: str) -> Grid:
        return np.where(sight[one] == sight[other], sight[one], NOTHING)

    across, along = between("left", "right"), between("up", "down")
    in_row, in_column = first_of(sight["left"], sight["right"]), first_of(sight["up"], sight["down"])
    for name in DIRECTIONS:
        yield f"colour seen {name}", sight[name]
    for name in STRAIGHT:
        yield f"colour next {name}", near[name]
    yield "colour on both sides", across
    yield "colour above and below", along
    yield "colour between, rows first", first_of(across, along)
    yield "colour between, columns first", first_of(along, across)
    yield "colour between, diagonally", first_of(between("up-left", "down-right"), between("up-right", "down-left"))
    yield "colour in the row", in_row
    yield "colour in the column", in_column
    yield "colour in line", first_of(in_row, in_column)
    yield "colour on a diagonal", first_of(*(sight[name] for name in DIAGONAL))
    yield "colour at an edge", first_of(*(near[name] for name in STRAIGHT))
    yield "colour at a corner", first_of(*(near[name] for name in DIAGONAL))
    yield "colour around", first_of(*near.values())
    yield "colour of the chain's box", _boxes(scene, scene.chains)
    yield "colour of the layer's box", _boxes(scene, scene.layers)


def _colours_afar(scene: Scene) -> Iterator[tuple[str, Grid]]:
    grid, shape = scene.grid, scene.grid.shape
    yield "background", np.full(shape, scene.background)
    yield "main colour", np.full(shape, scene.main_colour)
    yield "rare colour", np.full(shape, scene.rare_colour)
    yield "row's commonest", np.broadcast_to([[commonest(row)] for row in grid], shape)
    yield "column's commonest", np.broadcast_to([commonest(column) for column in grid.T], shape)
    yield "cluster's commonest", _painted(scene, scene.clusters, [piece.colour for piece in scene.clusters])
    yield "cluster's rarest", _painted(scene, scene.clusters, [rarest(piece.cells) for piece in scene.clusters])
    yield "nearest colour", _nearest(scene, scene.ink)
    yield "nearest minor colour", _nearest(scene, scene.ink & (grid != scene.main_colour))
    other = np.full(shape, NOTHING)
    for colour in scene.colours:
        other = np.where(grid == colour, _nearest(scene, scene.ink & (grid != colour)), other)
    yield "nearest other colour", other
    figure = box_of(scene.ink)
    for name, turn in TURNS.items():
        image = turn(scene.drawing)
        yield name, image if image.shape == shape else np.full(shape, NOTHING)
        image = np.full(shape, NOTHING)
        if figure and turn(grid[figure]).shape == grid[figure].shape:
            image[figure] = turn(grid[figure])
        yield f"{name} of the figure", image


def _position(scene: Scene) -> Named:
    height, width = scene.grid.shape
    rows, columns = np.arange(height)[:, None], np.arange(width)[None, :]
    for name, index, length in [("row", rows, height), ("column", columns, width)]:
        yield name, index
        yield f"{name} from the end", length - index
        yield f"{name} parity", index % 2
        yield f"{name} parity from the end", (length - index) % 2
        yield f"{name} in threes", index % 3
        yield f"{name}'s half", np.sign(2 * index + 1 - length)
    yield "border", (rows % max(height - 1, 1) == 0) | (columns % max(width - 1, 1) == 0)


def _adjacency(scene: Scene, near: dict[str, Grid], sight: dict[str, Grid]) -> Named:
    for name, directions in [("edges", STRAIGHT), ("corners", DIAGONAL), ("all sides", DIRECTIONS)]:
        around = np.stack([near[direction] for direction in directions])
        alike = np.stack([neighbour(scene.grid, step) for step in directions.values()]) == scene.grid
        seen = np.stack([sight[direction] for direction in directions])
        yield f"ink at {name}", (around != NOTHING).sum(axis=0)
        yield f"colours at {name}", np.bitwise_or.reduce(1 << (around + 1), axis=0) >> 1
        yield f"own colour at {name}", alike.sum(axis=0)
        yield f"own colour at any of {name}", alike.any(axis=0)
        yield f"own colour at each of {name}", alike.all(axis=0)
        yield f"ink seen past {name}", (seen != NOTHING).sum(axis=0)
        yield f"colours seen past {name}", np.bitwise_or.reduce(1 << (seen + 1), axis=0) >> 1
    plain_row = (scene.grid == scene.grid[:, :1]).all(axis=1, keepdims=True)
    plain_column = (scene.grid == scene.grid[:1]).all(axis=0, keepdims=True)
    yield "plain row", plain_row
    yield "plain column", plain_column
    yield "plain line", plain_row | plain_column
    for side in (2, 3):
        blocks = ndimage.binary_opening(~scene.ink, np.ones((side, side), dtype=bool))
        yield f"in an empty {side} by {side} block", blocks


def _piece_features(scene: Scene, kind: str, groups: Sequence[Sequence[Piece]]) -> Named:
    """Give each cell the features of its piece.

    Each group's pieces are compared only with each other: an object is never smaller than a gap.
    """
    pieces = [piece for group in groups for piece in group]
    owner = _painted(scene, pieces, range(len(pieces)))
    described = [dict(_describe(group)) for group in groups]
    for name in described[0]:
        values = [value for description in described for value in description[name]]
        yield f"{kind}: {name}", np.array([*values, NOTHING], dtype=np.int64)[owner]


def _describe(pieces: Sequence[Piece]) -> Iterator[tuple[str, Sequence[int]]]:
    measured = {name: measure(pieces) for name, measure in MEASURES.items() if name not in ("top", "left")}
    yield from measured.items()
    sizes = measured["size"]
    ranks = {size: rank for rank, size in enumerate(sorted(set(sizes)))}
    yield "rank from the smallest", [ranks[size] for size in sizes]
    yield "rank from the largest", [len(ranks) - ranks[size] for size in sizes]
    yield "smallest", [ranks[size] == 0 for size in sizes]
    yield "largest", [ranks[size] == len(ranks) - 1 for size in sizes]
    yield "size parity", [size % 2 for size in sizes]
    for limit in (1, 2, 3):
        yield f"larger than {limit}", [size > limit for size in sizes]
    yield "hollow", [holes > 0 for holes in measured["holes"]]
    yield "unique shape", [copies == 1 for copies in measured["copies of its shape"]]
    yield "square", [piece.mask.shape[0] == piece.mask.shape[1] and bool(piece.mask.all()) for piece in pieces]
    yield "shape", [hash(signature(piece.mask)) for piece in pieces]
    yield "outline", [piece.outline for piece in pieces]
    yield "palette", [sum(1 << colour for colour in palette(piece.cells)) for piece in pieces]


def _painted(scene: Scene, pieces: Sequence[Piece], values: Sequence[int]) -> Grid:
    canvas = np.full(scene.grid.shape, NOTHING)
    for piece, value in zip(pieces, values, strict=True):
        canvas[piece.box][piece.mask] = value
    return canvas


def _boxes(scene: Scene, pieces: Sequence[Piece]) -> Grid:
    canvas = np.full(scene.grid.shape, NOTHING)
    for piece in sorted(pieces, key=lambda piece: -piece.mask.size):
        canvas[piece.box] = piece.colour
    return canvas


def _nearest(scene: Scene, among: Mask) -> Grid:
    """The colour of the nearest cell in `among`, and NOTHING where two colours are as near."""
    distances = np.full((COLOURS, *among.shape), np.inf)
    for colour in palette(scene.grid[among]):
        distances[colour] = ndimage.distance_transform_edt(~(among & (scene.grid == colour)))
    alone = (distances == distances.min(axis=0)).sum(axis=0) == 1
    return np.where(alone, distances.argmin(axis=0), NOTHING)
