"""Outputs that are a part of the input."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product

import numpy as np

from ipm.extensions.symbolic.families.panels import Split, splits
from ipm.extensions.symbolic.grids import Grid, palette, same
from ipm.extensions.symbolic.rules import GridRule, Pairs, agreed, ratio, shared_colours, shrinks
from ipm.extensions.symbolic.scene import GROUPINGS, MEASURES, Grouping, Piece, Scene, extreme

Choice = Callable[[Scene], Piece | None]
View = Callable[[Scene, Piece], Grid | None]


def pick(pairs: Pairs) -> Iterator[GridRule]:
    """Choose one piece by a measure or a colour, and show it."""
    if not shrinks(pairs):
        return
    groupings = GROUPINGS | {"gap": lambda scene: scene.gaps}
    groupings |= {name: cache(partial(_panels, split)) for name, split in splits(pairs)}
    for (kind, grouping), (shown, view) in product(groupings.items(), _views(pairs)):
        if all(any(same(view(scene, piece), output) for piece in grouping(scene)) for scene, output in pairs):
            for chosen, choice in _choices(grouping, pairs):
                yield GridRule(f"{shown} of the {kind} with {chosen}", partial(_shown, choice, view))


def _panels(split: Split, scene: Scene) -> list[Piece]:
    return [Piece(scene.grid, box, scene.ink[box]) for row in split(scene) for box in row]


def _views(pairs: Pairs) -> Iterator[tuple[str, View]]:
    size = agreed(output.shape for _, output in pairs)
    if size and all(len(palette(output)) == 1 for _, output in pairs):
        yield "the colour", lambda _, piece: np.full(size, piece.colour)
        return
    yield "the box", lambda _, piece: piece.window
    yield "the cells", lambda scene, piece: np.where(piece.mask, piece.window, scene.background)
    yield "the inside", lambda _, piece: piece.window[1:-1, 1:-1]


def _choices(grouping: Grouping, pairs: Pairs) -> Iterator[tuple[str, Choice]]:
    for name, end in product(MEASURES, (max, min)):
        yield f"the {end.__name__} of {name}", partial(_by_measure, grouping, name, end)
    for colour, end in product(shared_colours(pairs), (max, min)):
        yield f"the {end.__name__} of colour {colour}", partial(_by_colour, grouping, colour, end)


def _by_measure(grouping: Grouping, name: str, end: Callable[..., int], scene: Scene) -> Piece | None:
    pieces = grouping(scene)
    return extreme(pieces, MEASURES[name](pieces), end)


def _by_colour(grouping: Grouping, colour: int, end: Callable[..., int], scene: Scene) -> Piece | None:
    pieces = grouping(scene)
    return extreme(pieces, [int(np.count_nonzero(piece.cells == colour)) for piece in pieces], end)


def _shown(choice: Choice, view: View, scene: Scene) -> Grid | None:
    piece = choice(scene)
    return view(scene, piece) if piece else None


def window(pairs: Pairs) -> Iterator[GridRule]:
    """A corner, an edge or the middle of the input, of a fixed size or a fixed share."""
    if not shrinks(pairs):
        return
    sizes: dict[str, Callable[[Scene], tuple[int, ...] | None]] = {}
    if size := agreed(output.shape for _, output in pairs):
        sizes[f"{size}"] = lambda _: size
    if parts := agreed(ratio(scene.grid.shape, output.shape) for scene, output in pairs):
        sizes[f"one of {parts} parts"] = lambda scene: ratio(scene.grid.shape, parts)
    for name, down, across in product(sizes, range(3), range(3)):
        yield GridRule(f"of {name}, {down}/2 down and {across}/2 across", partial(_window, sizes[name], down, across))


def _window(size: Callable[[Scene], tuple[int, ...] | None], down: int, across: int, scene: Scene) -> Grid | None:
    shape = size(scene)
    if not shape or np.greater(shape, scene.grid.shape).any():
        return None
    top, left = np.subtract(scene.grid.shape, shape) * (down, across) // 2
    return scene.grid[top : top + shape[0], left : left + shape[1]]
