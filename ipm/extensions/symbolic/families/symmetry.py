"""Fill in unknown cells from the symmetries of the known ones: shifts, mirrors and turns about any point."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ipm.extensions.symbolic.grids import COLOURS, NOTHING, ORIENTATIONS, Grid, cropped, first_of, palette, placed
from ipm.extensions.symbolic.rules import GridRule, Pairs, agreed, keeps_shape, ratio, shared_colours, shrinks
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


def repair(pairs: Pairs) -> Iterator[GridRule]:
    """One colour hides part of a pattern. The output is the whole pattern, or the part that was hidden."""
    if keeps_shape(pairs):
        hidden = agreed(colour for scene, output in pairs for colour in palette(scene.grid[scene.grid != output]))
        if hidden is not None and not any(hidden in output for _, output in pairs):
            yield GridRule(f"what {hidden} hides", partial(_repaired, hidden))
    elif shrinks(pairs):
        for colour in shared_colours(pairs):
            patches = [(cropped(scene.grid, scene.grid == colour), output) for scene, output in pairs]
            if all(patch is not None and patch.shape == output.shape for patch, output in patches):
                yield GridRule(f"only what {colour} hides", partial(_patch, colour))


def _repaired(hidden: int, scene: Scene) -> Grid | None:
    return _restored(np.where(scene.grid == hidden, NOTHING, scene.grid), tuple(ORIENTATIONS))


def _patch(hidden: int, scene: Scene) -> Grid | None:
    whole = _repaired(hidden, scene)
    return None if whole is None else cropped(whole, scene.grid == hidden)


def continue_pattern(pairs: Pairs) -> Iterator[GridRule]:
    """Carry a repeating pattern on to a larger size, which is fixed or a multiple of the input's."""
    if keeps_shape(pairs) or any(np.less(output.shape, scene.grid.shape).any() for scene, output in pairs):
        return
    if size := agreed(output.shape for _, output in pairs):
        yield GridRule(f"to {size}", partial(_continued, lambda _: size))
    if times := agreed(ratio(output.shape, scene.grid.shape) for scene, output in pairs):
        yield GridRule(f"to {times} times", partial(_continued, lambda shape: tuple(np.multiply(shape, times))))


def _continued(size: Callable[[tuple[int, ...]], tuple[int, ...]], scene: Scene) -> Grid | None:
    return _restored(placed(scene.grid, 0, 0, size(scene.grid.shape)), _SHIFTS)


def complete(pairs: Pairs) -> Iterator[GridRule]:
    """Add what a figure lacks to be symmetric, in its own colours or in one new colour."""
    if not keeps_shape(pairs) or any((scene.grid != output)[scene.ink].any() for scene, output in pairs):
        return
    added = agreed(colour for scene, output in pairs for colour in palette(output[scene.grid != output]))
    for name, orientations in _FIGURES.items():
        figure = cache(partial(_symmetric_figure, orientations))
        for colour in dict.fromkeys([None, added]):
            yield GridRule(name, partial(_completed, figure, colour))


def _symmetric_figure(orientations: Sequence[str], scene: Scene) -> Grid:
    best = [symmetry for name in orientations for symmetry in _symmetries(scene.drawing, [name])[:1]]
    return _filled(scene.drawing, best)


def _completed(figure: Callable[[Scene], Grid], colour: int | None, scene: Scene) -> Grid:
    whole = figure(scene)
    return np.where(scene.ink | (whole == NOTHING), scene.grid, whole if colour is None else colour)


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
