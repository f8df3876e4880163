"""The structural steps. At most one is applied to the input before a rule."""

from collections.abc import Callable

import numpy as np

from ipm.extensions.symbolic.grids import TURNS, Grid, cropped, enlarged, same
from ipm.extensions.symbolic.rules import Transform
from ipm.extensions.symbolic.scene import MEASURES, Scene, extreme


def _downscale(scene: Scene) -> Grid | None:
    grid = scene.grid
    for factor in range(min(grid.shape), 1, -1):
        if same(enlarged(small := grid[::factor, ::factor], factor, factor), grid):
            return small
    return None


def _merge_repeats(scene: Scene) -> Grid:
    grid = scene.grid
    for _ in range(2):
        grid = grid[np.r_[True, (grid[1:] != grid[:-1]).any(axis=1)]].T
    return grid


def _untile(scene: Scene) -> Grid:
    grid = scene.grid
    for _ in range(2):
        periods = (rows for rows in range(1, len(grid) // 2 + 1) if same(grid[rows:], grid[:-rows]))
        grid = grid[: next(periods, len(grid))].T
    return grid


def _largest_object(scene: Scene) -> Grid | None:
    largest = extreme(scene.objects, MEASURES["size"](scene.objects), max)
    return largest.window if largest else None


def _turned(turn: Callable[[Grid], Grid]) -> Transform:
    return lambda scene: turn(scene.grid)


STEPS: dict[str, Transform] = {
    "crop": lambda scene: cropped(scene.grid, scene.ink),
    **{name: _turned(turn) for name, turn in TURNS.items()},
    "downscale": _downscale,
    "downscale unevenly": _merge_repeats,
    "un-tile": _untile,
    "trim the border": lambda scene: scene.grid[1:-1, 1:-1] if min(scene.grid.shape) > 2 else None,
    "crop to the largest object": _largest_object,
}
