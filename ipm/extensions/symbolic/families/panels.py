"""Inputs that are made of panels, set side by side or ruled off by lines."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import permutations

import numpy as np

from ipm.extensions.symbolic.grids import NOTHING, ORIENTATIONS, Box, Grid, commonest, first_of, palette
from ipm.extensions.symbolic.rules import GridRule, Pairs, Transform, agreed, corroborated, ratio, shrinks
from ipm.extensions.symbolic.scene import Scene

Layout = list[list[Box]]
Split = Callable[[Scene], Layout]  # empty where the scene cannot be split so
Stack = Callable[[Scene], Grid | None]

_MOST_ORDERED = 4  # panels whose every order is tried


def splits(pairs: Pairs) -> Iterator[tuple[str, Split]]:
    """The ways to cut an input up that the outputs' sizes suggest."""
    yield "ruled panels", cache(_ruled)
    parts = agreed(ratio(scene.grid.shape, output.shape) for scene, output in pairs)
    size = agreed(output.shape for _, output in pairs)
    if parts:
        yield f"{parts} panels", lambda scene: _even(scene, parts)
    if size:
        yield f"panels of {size}", lambda scene: _even(scene, ratio(scene.grid.shape, size))
        yield f"corners of {size}", partial(_corners, size)


def _ruled(scene: Scene) -> Layout:
    """Cut along whole rows and columns of one colour, preferring a cut into equal panels, then an inked line."""
    layouts = []
    for colour in [*scene.colours, scene.background]:
        line = scene.grid == colour
        rows, columns = _runs(~line.all(axis=1)), _runs(~line.all(axis=0))
        if len(rows) * len(columns) > 1:
            layouts.append([[(row, column) for column in columns] for row in rows])
    even = (layout for layout in layouts if agreed(scene.grid[box].shape for row in layout for box in row))
    return next(even, layouts[0] if layouts else [])


def _runs(wanted: np.typing.ArrayLike) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.r_[False, wanted, False])).reshape(-1, 2)
    return [slice(start, stop) for start, stop in edges.tolist()]


def _even(scene: Scene, parts: tuple[int, ...] | None) -> Layout:
    size = ratio(scene.grid.shape, parts) if parts else None
    if not size:
        return []
    rows, columns = (
        [slice(start, start + side) for start in range(0, length, side)]
        for length, side in zip(scene.grid.shape, size, strict=True)
    )
    return [[(row, column) for column in columns] for row in rows]


def _corners(size: tuple[int, ...], scene: Scene) -> Layout:
    if np.greater(size, scene.grid.shape).any():
        return []
    rows, columns = (
        [slice(start, start + side) for start in sorted({0, length - side})]
        for length, side in zip(scene.grid.shape, size, strict=True)
    )
    return [[(row, column) for column in columns] for row in rows]


def combine(pairs: Pairs) -> Iterator[GridRule]:
    """Lay the panels over each other: in some order, folded, or by a truth table of which have ink."""
    if not shrinks(pairs) or any(output.size == 1 for _, output in pairs):
        return
    for name, split in splits(pairs):
        stack = cache(partial(_stacked, split))
        stacks = [stack(scene) for scene, _ in pairs]
        if any(
            panels is None or panels.shape[1:] != pair.output.shape for panels, pair in zip(stacks, pairs, strict=True)
        ):
            continue
        count = agreed(len(panels) for panels in stacks if panels is not None)
        if count and count <= _MOST_ORDERED:
            for order in permutations(range(count)):
                yield GridRule(f"{name} in the order {order}", partial(_overlaid, stack, order))
        else:
            yield GridRule(f"{name} in reading order", partial(_overlaid, stack, None))
        if count == 2:
            for fold in ("mirror left-right", "mirror up-down"):
                yield GridRule(f"{name}, folded", partial(_folded, stack, ORIENTATIONS[fold]))
        if table := corroborated(partial(_truth_table, stack), pairs):
            yield GridRule(f"{name} by a truth table", table)


def _stacked(split: Split, scene: Scene) -> Grid | None:
    panels = [scene.drawing[box] for row in split(scene) for box in row]
    return np.stack(panels) if len(panels) > 1 and len({panel.shape for panel in panels}) == 1 else None


def _overlaid(stack: Stack, order: tuple[int, ...] | None, scene: Scene) -> Grid | None:
    panels = stack(scene)
    if panels is None or (order and len(order) != len(panels)):
        return None
    return first_of(*(panels[list(order)] if order else panels), np.array(scene.background))


def _folded(stack: Stack, fold: Callable[[Grid], Grid], scene: Scene) -> Grid | None:
    panels = stack(scene)
    if panels is None or len(panels) != 2:
        return None
    return first_of(panels[0], fold(panels[1]), np.array(scene.background))


def _truth_table(stack: Stack, pairs: Pairs) -> Transform | None:
    def inked(panels: Grid) -> list[tuple[bool, ...]]:
        return list(map(tuple, (panels != NOTHING).reshape(len(panels), -1).T.tolist()))

    table: dict[tuple[bool, ...], int] = {}
    for scene, output in pairs:
        panels = stack(scene)
        assert panels is not None
        table.update(zip(inked(panels), output.ravel().tolist(), strict=True))

    def apply(scene: Scene) -> Grid | None:
        panels = stack(scene)
        if panels is None or not table.keys() >= set(keys := inked(panels)):
            return None
        return np.reshape([table[key] for key in keys], panels.shape[1:])

    return apply


def summarise(pairs: Pairs) -> Iterator[GridRule]:
    """One cell for each panel."""
    if not shrinks(pairs):
        return
    layouts: dict[str, Split] = {"ruled panels": cache(_ruled)}
    if parts := agreed(output.shape for _, output in pairs):
        layouts[f"{parts} panels"] = lambda scene: _even(scene, parts)
    if size := agreed(ratio(scene.grid.shape, output.shape) for scene, output in pairs):
        layouts[f"panels of {size}"] = lambda scene: _even(scene, ratio(scene.grid.shape, size))
    for name, split in layouts.items():
        yield GridRule(f"{name} by their commonest colour", partial(_summary, split, set()))
        dropped = set.intersection(*(palette(scene.grid) - palette(output) for scene, output in pairs))
        yield GridRule(f"{name} by their ink", partial(_summary, split, dropped | {NOTHING}))


def _summary(split: Split, ignored: set[int], scene: Scene) -> Grid | None:
    def colour(cells: Grid) -> int:
        found = commonest(cells[~np.isin(cells, [*ignored, scene.background])] if ignored else cells)
        return scene.background if found == NOTHING else found

    layout = split(scene)
    return np.array([[colour(scene.grid[box]) for box in row] for row in layout]) if layout else None
