"""Outputs that say something about the input as a whole."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import product

import numpy as np

from ipm.extensions.symbolic.grids import NOTHING, TURNS, Grid, commonest, cropped, palette, same, signature
from ipm.extensions.symbolic.rules import GridRule, Pairs, Transform, agreed, corroborated, shared_colours
from ipm.extensions.symbolic.scene import GROUPINGS, Grouping, Scene

Count = Callable[[Scene], int]
Drawing = Callable[[int], Grid]  # ones on zeros

_LARGEST_COUNT = 30


def count(pairs: Pairs) -> Iterator[GridRule]:
    """Draw a number: as a row, a column, a square, a diagonal, or the first cells of a fixed grid."""
    if any(len(palette(output)) > 2 for _, output in pairs) or len({signature(output) for _, output in pairs}) == 1:
        return
    drawings: dict[str, Drawing] = {
        "a row": lambda number: np.ones((1, number), dtype=np.int64),
        "a column": lambda number: np.ones((number, 1), dtype=np.int64),
        "a square": lambda number: np.ones((number, number), dtype=np.int64),
        "a diagonal": lambda number: np.eye(number, dtype=np.int64),
    }
    if size := agreed(output.shape for _, output in pairs):
        drawings = {"a tally": lambda number: (np.arange(np.prod(size)) < number).astype(np.int64).reshape(size)}
    colours = [*set.intersection(*(palette(output) for _, output in pairs)), None]
    counts = _counts(pairs)
    for counted, drawn, colour in product(counts, drawings, colours):
        yield GridRule(f"{counted} as {drawn}", partial(_drawn, counts[counted], drawings[drawn], colour))


def _counts(pairs: Pairs) -> dict[str, Count]:
    counts: dict[str, Count] = {"inked cells": lambda scene: int(scene.ink.sum())}
    counts |= {f"{kind}s": partial(_pieces, grouping, None, 1) for kind, grouping in GROUPINGS.items()}
    for colour, least in product(shared_colours(pairs), (1, 2)):
        counts[f"objects of colour {colour}, from size {least}"] = partial(_pieces, GROUPINGS["object"], colour, least)
    return counts


def _pieces(grouping: Grouping, colour: int | None, least: int, scene: Scene) -> int:
    return sum(colour in (None, piece.colour) and piece.cells.size >= least for piece in grouping(scene))


def _drawn(counted: Count, drawing: Drawing, colour: int | None, scene: Scene) -> Grid | None:
    number = counted(scene)
    if number > _LARGEST_COUNT:
        return None
    return np.where(drawing(number), scene.main_colour if colour is None else colour, scene.background)


def classify(pairs: Pairs) -> Iterator[GridRule]:
    """Each kind of input has its own fixed output."""
    # One repeated output and some odd ones out would fit almost any way of sorting the inputs.
    if sum(times > 1 for times in Counter(signature(output) for _, output in pairs).values()) < 2:
        return
    kinds: dict[str, Callable[[Scene], Hashable]] = {
        "shape": _shape,
        "commonest colour": lambda scene: commonest(scene.grid),
        "number of colours": lambda scene: len(palette(scene.grid)),
        "symmetry": lambda scene: any(same(turn(scene.grid), scene.grid) for turn in TURNS.values()),
        **{f"number of {kind}s": partial(_pieces, GROUPINGS[kind], None, 1) for kind in ("object", "cluster")},
    }
    for name, kind in kinds.items():
        if table := corroborated(partial(_lookup, kind), pairs):
            yield GridRule(f"by {name}", table)


def _shape(scene: Scene) -> Hashable:
    figure = cropped(scene.drawing, scene.ink)
    return None if figure is None else signature(figure != NOTHING)


def _lookup(kind: Callable[[Scene], Hashable], pairs: Pairs) -> Transform:
    table = {kind(scene): output for scene, output in pairs}
    return lambda scene: table.get(kind(scene))
