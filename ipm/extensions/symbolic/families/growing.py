"""Outputs that are built from copies of the input."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from ipm.extensions.symbolic.grids import ORIENTATIONS, Grid, Mask, enlarged, palette, same
from ipm.extensions.symbolic.rules import GridRule, Pairs, Transform, agreed, ratio, shared_colours
from ipm.extensions.symbolic.scene import Scene

Factor = Callable[[Scene], tuple[int, int]]

_COUNTS: dict[str, Callable[[Scene], int]] = {
    "colours": lambda scene: len(scene.colours),
    "colours with the background": lambda scene: len(palette(scene.grid)),
    "inked cells": lambda scene: int(scene.ink.sum()),
    "objects": lambda scene: len(scene.objects),
    "rows": lambda scene: len(scene.grid),
}
_MOST_COPIES = 30


def scale(pairs: Pairs) -> Iterator[GridRule]:
    """Enlarge or repeat the input, by a fixed factor or by a count of something in it."""
    ratios = [ratio(output.shape, scene.grid.shape) for scene, output in pairs]
    if None in ratios or set(ratios) == {(1, 1)}:
        return
    factors: dict[str, Factor] = {name: partial(_both_ways, count) for name, count in _COUNTS.items()}
    if fixed := agreed(ratios):
        factors = {f"{fixed}": lambda _: fixed}
    for name, factor in factors.items():
        yield GridRule(f"enlarge by {name}", partial(_grown, enlarged, factor))
        yield GridRule(f"repeat by {name}", partial(_grown, lambda grid, *times: np.tile(grid, times), factor))


def _both_ways(count: Callable[[Scene], int], scene: Scene) -> tuple[int, int]:
    return count(scene), count(scene)


def _grown(grow: Callable[[Grid, int, int], Grid], factor: Factor, scene: Scene) -> Grid | None:
    times = factor(scene)
    return grow(scene.grid, *times) if max(times) <= _MOST_COPIES else None


def mosaic(pairs: Pairs) -> Iterator[GridRule]:
    """A fixed arrangement of tiles, each the input in some orientation, or blank."""
    layout = agreed(ratio(output.shape, scene.grid.shape) for scene, output in pairs)
    if not layout or layout == (1, 1):
        return
    tiles: list[list[str]] = [[] for _ in range(layout[0])]
    choices = [_tiles(scene) for scene, _ in pairs]
    for row, column in product(*map(range, layout)):
        wanted = [np.hsplit(np.vsplit(output, layout[0])[row], layout[1])[column] for _, output in pairs]
        fitting = [name for name in choices[0] if all(map(same, (choice[name] for choice in choices), wanted))]
        if not fitting:
            return
        tiles[row].append(fitting[0])
    yield GridRule(f"of {layout[0]} by {layout[1]}", partial(_laid, tiles))


def _tiles(scene: Scene) -> dict[str, Grid]:
    turned = {name: turn(scene.grid) for name, turn in ORIENTATIONS.items()}
    return turned | {"blank": np.full_like(scene.grid, scene.background)}


def _laid(names: Sequence[Sequence[str]], scene: Scene) -> Grid | None:
    tiles = _tiles(scene)
    if any(tiles[name].shape != scene.grid.shape for row in names for name in row):
        return None
    return np.block([[tiles[name] for name in row] for row in names])


def fractal(pairs: Pairs) -> Iterator[GridRule]:
    """A copy of the input, or of its negative, in place of some of its own cells."""
    if any(ratio(output.shape, scene.grid.shape) != scene.grid.shape for scene, output in pairs):
        return
    places: dict[str, Callable[[Scene], Mask]] = {
        "ink": lambda scene: scene.ink,
        "background": lambda scene: ~scene.ink,
        "main colour": lambda scene: scene.grid == scene.main_colour,
        "rare colour": lambda scene: scene.grid == scene.rare_colour,
        **{f"colour {colour}": partial(_has_colour, colour) for colour in shared_colours(pairs)},
    }
    tiles: dict[str, Callable[[Scene], Grid]] = {
        "copy": lambda scene: scene.grid,
        "negative": lambda scene: np.where(scene.ink, scene.background, max(scene.main_colour, 0)),
    }
    for place, tile, fill in product(places, tiles, [None, *palette(pairs[0].output)]):
        yield GridRule(f"a {tile} at each {place}", partial(_nested, places[place], tiles[tile], fill))


def _has_colour(colour: int, scene: Scene) -> Mask:
    return np.asarray(scene.grid == colour)


def _nested(place: Callable[[Scene], Mask], tile: Callable[[Scene], Grid], fill: int | None, scene: Scene) -> Grid:
    wanted = enlarged(place(scene).astype(np.int64), *scene.grid.shape)
    return np.where(wanted, np.tile(tile(scene), scene.grid.shape), scene.background if fill is None else fill)


def frame(pairs: Pairs) -> Iterator[GridRule]:
    """A border of even width: one colour, or the input's edge drawn outwards."""
    extra = agreed(int(more) for scene, output in pairs for more in np.subtract(output.shape, scene.grid.shape))
    if not extra or extra < 0 or extra % 2:
        return
    width, corner = extra // 2, int(pairs[0].output[0, 0])

    def edges_only(scene: Scene) -> Grid:
        rows, columns = (np.pad(np.ones(side, dtype=bool), width) for side in scene.grid.shape)
        return np.where(rows[:, None] | columns, np.pad(scene.grid, width, mode="edge"), corner)

    frames: dict[str, Transform] = {
        "of one colour": lambda scene: np.pad(scene.grid, width, constant_values=corner),
        "from the edge": lambda scene: np.pad(scene.grid, width, mode="edge"),
        "from the edge, with plain corners": edges_only,
    }
    yield from (GridRule(name, transform) for name, transform in frames.items())
