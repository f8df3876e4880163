"""Inputs that are made of panels, set side by side or ruled off by lines."""

from collections.abc import Iterable
from functools import partial
from itertools import chain, permutations

import numpy as np
from scipy import ndimage

from ipm.extensions.symbolic.grids import NOTHING, TURNS, Box, Grid, commonest, first_of, palette
from ipm.extensions.symbolic.rules import Demonstrations, Made, Shape, Transform, agreed, checked, corroborated, ratio
from ipm.extensions.symbolic.scene import Scene

Layout = list[list[Box]]  # empty where the scene cannot be split so

_MOST_ORDERED = 4  # panels whose every order is tried


def layouts(scene: Scene, parts: Shape | None, size: Shape | None) -> dict[str, Layout]:
    """The ways to cut a scene up: along its lines, into this many parts, or into parts of this size."""
    shape, found = scene.grid.shape, {"ruled panels": _ruled(scene)}
    if parts:
        found[f"{parts} panels"] = _even(shape, ratio(shape, parts))
    if size:
        found[f"panels of {size}"] = _even(shape, size)
        ends = (sorted({0, length - side}) for length, side in zip(shape, size, strict=True))
        found[f"corners of {size}"] = [] if np.greater(size, shape).any() else _at(size, *ends)
    return found


def _ruled(scene: Scene) -> Layout:
    """Cut along whole rows and columns of one colour, preferring a cut into equal panels, then an inked line."""
    found = []
    for colour in [*scene.colours, scene.background]:
        lines = [(scene.grid == colour).all(axis=axis) for axis in (1, 0)]
        if any(map(np.any, lines)):
            rows, columns = (ndimage.find_objects(ndimage.label(~line)[0]) for line in lines)
            if len(rows) * len(columns) > 1:
                found.append([[(row[0], column[0]) for column in columns] for row in rows])
    even = (layout for layout in found if agreed(scene.grid[box].shape for box in chain(*layout)))
    return next(even, found[0] if found else [])


def _even(shape: Shape, size: Shape | None) -> Layout:
    return _at(size, range(0, shape[0], size[0]), range(0, shape[1], size[1])) if size and ratio(shape, size) else []


def _at(size: Shape, tops: Iterable[int], lefts: Iterable[int]) -> Layout:
    return [[np.s_[top : top + size[0], left : left + size[1]] for left in lefts] for top in tops]


def combine(pairs: Demonstrations, query: Scene) -> Made:
    """Lay the panels over each other: in some order, folded, or by a truth table of which have ink."""
    if not pairs.shrinks or any(output.size == 1 for _, output in pairs):
        return
    cuts = {scene: layouts(scene, pairs.parts, pairs.size) for scene in (*(scene for scene, _ in pairs), query)}
    for name in cuts[query]:
        stacks = {scene: [scene.drawing[box] for box in chain(*cuts[scene][name])] for scene in cuts}
        shapes = {scene: len(stack) > 1 and agreed(panel.shape for panel in stack) for scene, stack in stacks.items()}
        if shapes[query] and all(shapes[scene] == output.shape for scene, output in pairs):
            yield from ((f"{name}{how}", grid) for how, grid in checked(partial(_overlaid, stacks))(pairs, query))
            if table := corroborated(partial(_truth_table, stacks), pairs):
                yield f"{name} by a truth table", table(query)


def _overlaid(stacks: dict[Scene, list[Grid]], pairs: Demonstrations, scene: Scene) -> Made:
    panels, under = stacks[scene], np.array(scene.background)
    count = agreed(len(stacks[given]) for given, _ in pairs)
    if not count or count > _MOST_ORDERED:
        yield " in reading order", first_of(*panels, under)
    elif count == len(panels):
        for order in permutations(range(count)):
            yield f" in the order {order}", first_of(*(panels[index] for index in order), under)
        for fold in ("left-right", "up-down") if count == 2 else ():
            yield f", folded {fold}", first_of(panels[0], TURNS[f"mirror {fold}"](panels[1]), under)


def _truth_table(stacks: dict[Scene, list[Grid]], pairs: Demonstrations) -> Transform:
    def inked(scene: Scene) -> list[tuple[bool, ...]]:
        return list(zip(*((panel != NOTHING).ravel().tolist() for panel in stacks[scene]), strict=True))

    def apply(scene: Scene) -> Grid | None:
        if not table.keys() >= set(keys := inked(scene)):
            return None
        return np.reshape([table[key] for key in keys], stacks[scene][0].shape)

    table = {key: colour for scene, output in pairs for key, colour in zip(inked(scene), output.flat, strict=True)}
    return apply


@checked
def summarise(pairs: Demonstrations, scene: Scene) -> Made:
    """One cell for each panel."""
    if not pairs.shrinks:
        return
    dropped = set.intersection(*(palette(given.grid) - palette(output) for given, output in pairs))
    ink = ~np.isin(scene.grid, [*dropped, scene.background])
    for name, layout in layouts(scene, parts=pairs.size, size=pairs.parts).items():
        if layout and not name.startswith("corners"):
            commonest_of_all = [[commonest(scene.grid[box]) for box in row] for row in layout]
            yield f"{name} by their commonest colour", np.array(commonest_of_all)
            inks = np.array([[commonest(scene.grid[box][ink[box]]) for box in row] for row in layout])
            yield f"{name} by their ink", first_of(inks, np.array(scene.background))
