"""Outputs that are built from copies of the input."""

from itertools import product

import numpy as np

from ipm.extensions.symbolic.grids import ORIENTATIONS, Grid, enlarged, palette, same
from ipm.extensions.symbolic.rules import Demonstrations, Made, agreed, checked, ratio
from ipm.extensions.symbolic.scene import Scene

_MOST_COPIES = 30


@checked
def scale(pairs: Demonstrations, scene: Scene) -> Made:
    """Enlarge or repeat the input, by a fixed factor or by a count of something in it."""
    if pairs.keeps_shape or not all(ratio(output.shape, given.grid.shape) for given, output in pairs):
        return
    counts = {
        "colours": len(scene.colours),
        "colours with the background": len(palette(scene.grid)),
        "inked cells": int(scene.ink.sum()),
        "objects": len(scene.objects),
        "rows": len(scene.grid),
    }
    factors = {f"{pairs.times}": pairs.times} if pairs.times else {name: (n, n) for name, n in counts.items()}
    for name, times in factors.items():
        if max(times) <= _MOST_COPIES:
            yield f"enlarge by {name}", enlarged(scene.grid, *times)
            yield f"repeat by {name}", np.tile(scene.grid, times)


def mosaic(pairs: Demonstrations, query: Scene) -> Made:
    """A fixed arrangement of tiles, each the input in some orientation, or blank."""
    if not pairs.times or pairs.keeps_shape:
        return
    (down, across), choices, own = pairs.times, [_tiles(scene) for scene, _ in pairs], _tiles(query)
    laid: list[list[Grid]] = [[] for _ in range(down)]
    for row, column in product(range(down), range(across)):
        wanted = [np.hsplit(np.vsplit(output, down)[row], across)[column] for _, output in pairs]
        fitting = [own[name] for name in own if all(map(same, (choice[name] for choice in choices), wanted))]
        if not fitting or fitting[0].shape != query.grid.shape:
            return
        laid[row].append(fitting[0])
    yield f"of {down} by {across}", np.block(laid)


def _tiles(scene: Scene) -> dict[str, Grid]:
    turned = {name: turn(scene.grid) for name, turn in ORIENTATIONS.items()}
    return turned | {"blank": np.full_like(scene.grid, scene.background)}


@checked
def fractal(pairs: Demonstrations, scene: Scene) -> Made:
    """A copy of the input, or of its negative, in place of some of its own cells."""
    if any(ratio(output.shape, given.grid.shape) != given.grid.shape for given, output in pairs):
        return
    places = {
        "ink": scene.ink,
        "background": ~scene.ink,
        "main colour": scene.grid == scene.main_colour,
        "rare colour": scene.grid == scene.rare_colour,
        **{f"colour {colour}": scene.grid == colour for colour in pairs.colours},
    }
    tiles = {"copy": scene.grid, "negative": np.where(scene.ink, scene.background, max(scene.main_colour, 0))}
    fills = {"the background": scene.background} | {str(colour): colour for colour in palette(pairs[0][1])}
    for place, tile, fill in product(places, tiles, fills):
        wanted, copies = enlarged(places[place], *scene.grid.shape), np.tile(tiles[tile], scene.grid.shape)
        yield f"a {tile} at each {place}, on {fill}", np.where(wanted, copies, fills[fill])


@checked
def frame(pairs: Demonstrations, scene: Scene) -> Made:
    """A border of even width: one colour, or the input's edge drawn outwards."""
    extra = agreed(int(more) for given, output in pairs for more in np.subtract(output.shape, given.grid.shape))
    if not extra or extra < 0 or extra % 2:
        return
    width, corner = extra // 2, pairs[0][1][0, 0]
    yield "of one colour", np.pad(scene.grid, width, constant_values=corner)
    yield "from the edge", (drawn_out := np.pad(scene.grid, width, mode="edge"))
    rows, columns = (np.pad(np.ones(side, dtype=bool), width) for side in scene.grid.shape)
    yield "from the edge, with plain corners", np.where(rows[:, None] | columns, drawn_out, corner)
