"""Grids as arrays, and the plain operations on them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Grid = NDArray[np.int64]
Mask = NDArray[np.bool_]
Box = tuple[slice, slice]

COLOURS = 10
LONGEST_SIDE = 30
NOTHING = -1  # in place of a colour

STRAIGHT = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
DIAGONAL = {"up-left": (-1, -1), "down-right": (1, 1), "up-right": (-1, 1), "down-left": (1, -1)}
DIRECTIONS = STRAIGHT | DIAGONAL

# These act on the last two axes, so they serve for a stack of grids too.
TURNS: dict[str, Callable[[Grid], Grid]] = {
    "mirror left-right": lambda grid: grid[..., ::-1],
    "mirror up-down": lambda grid: grid[..., ::-1, :],
    "half turn": lambda grid: grid[..., ::-1, ::-1],
    "transpose": lambda grid: grid.swapaxes(-1, -2),
    "turn left": lambda grid: grid.swapaxes(-1, -2)[..., ::-1, :],
    "turn right": lambda grid: grid.swapaxes(-1, -2)[..., ::-1],
    "anti-transpose": lambda grid: grid.swapaxes(-1, -2)[..., ::-1, ::-1],
}
ORIENTATIONS: dict[str, Callable[[Grid], Grid]] = {"as it is": lambda grid: grid, **TURNS}


def same(first: Grid | None, second: Grid) -> bool:
    return first is not None and first.shape == second.shape and bool((first == second).all())


def signature(grid: Grid | Mask) -> tuple[int, ...]:
    return (*grid.shape, *grid.ravel().tolist())


def colour_counts(cells: Grid) -> Grid:
    return np.bincount(cells.ravel(), minlength=COLOURS)


def palette(cells: Grid) -> set[int]:
    return set(cells.ravel().tolist())


def commonest(cells: Grid) -> int:
    return int(colour_counts(cells).argmax()) if cells.size else NOTHING


def rarest(cells: Grid) -> int:
    counts = colour_counts(cells)
    return int(np.where(counts, counts, cells.size + 1).argmin()) if cells.size else NOTHING


def box_of(mask: Mask) -> Box | None:
    rows, columns = np.nonzero(mask)
    return (slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)) if rows.size else None


def cropped(grid: Grid, mask: Mask) -> Grid | None:
    box = box_of(mask)
    return grid[box] if box else None


def placed(grid: Grid, down: int, right: int, shape: tuple[int, ...], fill: int = NOTHING) -> Grid:
    """A canvas of `shape` with `grid`'s top left corner at (down, right). What falls outside is lost."""
    canvas = np.full(shape, fill, dtype=np.int64)
    top, left = max(down, 0), max(right, 0)
    bottom, end = min(down + grid.shape[0], shape[0]), min(right + grid.shape[1], shape[1])
    if top < bottom and left < end:
        canvas[top:bottom, left:end] = grid[top - down : bottom - down, left - right : end - right]
    return canvas


def neighbour(grid: Grid, direction: tuple[int, int]) -> Grid:
    """For each cell, the value one step away."""
    return placed(grid, -direction[0], -direction[1], grid.shape)


def first_of(*layers: Grid) -> Grid:
    """For each cell, the first layer's value that is not NOTHING."""
    result = layers[0]
    for layer in layers[1:]:
        result = np.where(result == NOTHING, layer, result)
    return result


def enlarged(grid: Grid, down: int, across: int) -> Grid:
    return grid.repeat(down, axis=0).repeat(across, axis=1)
