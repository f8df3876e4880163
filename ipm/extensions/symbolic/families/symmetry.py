"""Fill in unknown cells from the symmetries of the known ones: shifts, mirrors and turns about any point."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ipm.extensions.symbolic.grids import COLOURS, NOTHING, ORIENTATIONS, Grid, cropped, first_of, palette, placed
from ipm.extensions.symbolic.rules import Demonstrations, Made, agreed, checked
from ipm.extensions.symbolic.scene import Scene

_SHIFTS = ("as it is",)
_LEAST_OVERLAP = 0.25  # of the known cells; a smaller match may be chance
_MOST_SYMMETRIES = 40
_FIGURES = {
    "left and right": ("mirror left-right",),
    "up and down": ("mirror up-down",),
    "both ways": ("mirror left-right", "mirror up-down"),
    "in quarter turns": ("turn left", "turn right"),
}


class _Symmetry(NamedTuple):
    overlap: int
    orientation: str
    down: int
    right: int


@checked
def repair(pairs: Demonstrations, scene: Scene) -> Made:
    """One colour hides part of a pattern. The output is the whole pattern, or the part that was hidden."""

    def without(hidden: int) -> Grid | None:
        return _restored(np.where(scene.grid == hidden, NOTHING, scene.grid), tuple(ORIENTATIONS))

    if pairs.keeps_shape:
        hidden = agreed(colour for given, output in pairs for colour in palette(given.grid[given.grid != output]))
        if hidden is not None and not any(hidden in output for _, output in pairs):
            yield f"what {hidden} hides", without(hidden)
    elif pairs.shrinks:
        for colour in pairs.colours:
            patches = ((cropped(given.grid, given.grid == colour), output) for given, output in pairs)
            if all(patch is not None and patch.shape == output.shape for patch, output in patches):
                whole = without(colour)
                yield f"only what {colour} hides", None if whole is None else cropped(whole, scene.grid == colour)


@checked
def continue_pattern(pairs: Demonstrations, scene: Scene) -> Made:
    """Carry a repeating pattern on to a larger size, which is fixed or a multiple of the input's."""
    if pairs.keeps_shape or any(np.less(output.shape, given.grid.shape).any() for given, output in pairs):
        return
    if pairs.size:
        yield f"to {pairs.size}", _restored(placed(scene.grid, 0, 0, pairs.size), _SHIFTS)
    if pairs.times:
        size = tuple(np.multiply(scene.grid.shape, pairs.times))
        yield f"to {pairs.times} times", _restored(placed(scene.grid, 0, 0, size), _SHIFTS)


@checked
def complete(pairs: Demonstrations, scene: Scene) -> Made:
    """Add what a figure lacks to be symmetric, in its own colours or in one new colour."""
    if not pairs.keeps_shape or any((given.grid != output)[given.ink].any() for given, output in pairs):
        return
    added = agreed(colour for given, output in pairs for colour in palette(output[given.grid != output]))
    for name, turns in _FIGURES.items():
        whole = _filled(scene.drawing, [best for turn in turns for best in _symmetries(scene.drawing, [turn])[:1]])
        stays = scene.ink | (whole == NOTHING)
        yield name, np.where(stays, scene.grid, whole)
        if added is not None:
            yield f"{name}, in {added}", np.where(stays, scene.grid, added)


def _restored(known: Grid, orientations: Sequence[str]) -> Grid | None:
    grid = _filled(known, _symmetries(known, orientations))
    return None if NOTHING in grid else grid


def _filled(grid: Grid, symmetries: Sequence[_Symmetry]) -> Grid:
    """Always use the best attested symmetry that can still add a cell."""
    while NOTHING in grid:
        for _, orientation, down, right in symmetries:
            fuller = first_of(grid, placed(ORIENTATIONS[orientation](grid), down, right, grid.shape))
            if (fuller != grid).any():
                grid = fuller
                break
        else:
            break
    return grid


def _symmetries(known: Grid, orientations: Sequence[str]) -> list[_Symmetry]:
    """The placements of the grid on itself at which no known cells disagree, those that overlap most first."""
    planes = (known == np.arange(COLOURS)[:, None, None]).astype(np.int64)
    planes = planes[planes.any(axis=(1, 2))]
    side = 2 * max(known.shape)
    spectrum = np.fft.rfft2(planes, (side, side))
    found = []
    for name in orientations:
        # Cross-correlation counts, for every offset at once, the cells that overlap and those that agree.
        turned = np.fft.rfft2(ORIENTATIONS[name](planes), (side, side)).conj()
        agreeing = np.fft.irfft2((spectrum * turned).sum(axis=0), (side, side)).round()
        overlap = np.fft.irfft2(spectrum.sum(axis=0) * turned.sum(axis=0), (side, side)).round()
        for at in np.argwhere((agreeing == overlap) & (overlap >= max(2, _LEAST_OVERLAP * planes.sum()))):
            down, right = ((at + side // 2) % side - side // 2).tolist()
            found.append(_Symmetry(int(overlap[tuple(at)]), name, down, right))
    return sorted(found, key=lambda symmetry: -symmetry.overlap)[:_MOST_SYMMETRIES]
