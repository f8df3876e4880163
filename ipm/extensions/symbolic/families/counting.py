"""Outputs that say something about the input as a whole."""

from collections import Counter
from collections.abc import Hashable
from functools import cache, partial
from itertools import product

import numpy as np

from ipm.extensions.symbolic.grids import NOTHING, TURNS, Grid, commonest, cropped, palette, same, signature
from ipm.extensions.symbolic.rules import Demonstrations, Made, Shape, Transform, checked, corroborated
from ipm.extensions.symbolic.scene import Scene

_LARGEST_COUNT = 30


@checked
def count(pairs: Demonstrations, scene: Scene) -> Made:
    """Draw a number: as a row, a column, a square, a diagonal, or the first cells of a fixed grid."""
    if any(len(palette(output)) > 2 for _, output in pairs) or len({signature(output) for _, output in pairs}) == 1:
        return
    counts = {"inked cells": int(scene.ink.sum())} | {f"{kind}s": len(each) for kind, each in scene.groupings.items()}
    for colour, least in product(pairs.colours, (1, 2)):
        counted = [piece for piece in scene.objects if piece.colour == colour and piece.cells.size >= least]
        counts[f"objects of colour {colour}, from size {least}"] = len(counted)
    inks = {str(colour): colour for colour in set.intersection(*(palette(output) for _, output in pairs))}
    inks["the main colour"] = scene.main_colour
    for name, number in counts.items():
        drawings = _drawings(number, pairs.size) if number <= _LARGEST_COUNT else {}
        for drawn, ink in product(drawings, inks):
            yield f"{name} as {drawn}, in {ink}", np.where(drawings[drawn], inks[ink], scene.background)


def _drawings(number: int, size: Shape | None) -> dict[str, Grid]:
    """Ones on zeros."""
    if size:
        return {"a tally": (np.arange(np.prod(size)) < number).astype(np.int64).reshape(size)}
    shapes = {"a row": (1, number), "a column": (number, 1), "a square": (number, number)}
    filled = {name: np.ones(shape, dtype=np.int64) for name, shape in shapes.items()}
    return filled | {"a diagonal": np.eye(number, dtype=np.int64)}


def classify(pairs: Demonstrations, query: Scene) -> Made:
    """Each kind of input has its own fixed output."""
    # One repeated output and some odd ones out would fit almost any way of sorting the inputs.
    if sum(times > 1 for times in Counter(signature(output) for _, output in pairs).values()) < 2:
        return
    kinds = cache(_kinds)

    def lookup(name: str, known: Demonstrations) -> Transform:
        table = {kinds(scene)[name]: output for scene, output in known}
        return lambda scene: table.get(kinds(scene)[name])

    for name in kinds(query):
        if table := corroborated(partial(lookup, name), pairs):
            yield f"by {name}", table(query)


def _kinds(scene: Scene) -> dict[str, Hashable]:
    figure = cropped(scene.drawing, scene.ink)
    return {
        "shape": None if figure is None else signature(figure != NOTHING),
        "commonest colour": commonest(scene.grid),
        "number of colours": len(palette(scene.grid)),
        "symmetry": any(same(turn(scene.grid), scene.grid) for turn in TURNS.values()),
        "number of objects": len(scene.objects),
        "number of clusters": len(scene.clusters),
    }
