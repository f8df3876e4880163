"""`--model symbolic`: a baseline for ARC-format tasks, with no model and no training.

It sees a grid as a background and the pieces in scene.py. It tries a structural step alone; failing that, a
transformation alone; and failing that, one step and then a transformation. No rule names a task or a colour.

The steps, in steps.py:

- `crop`, `trim the border`, `crop to the largest object`: cut the grid down.
- `mirror left-right`, `mirror up-down`, `half turn`, `transpose`, `anti-transpose`, `turn left`, `turn right`.
- `downscale`, `downscale unevenly`: shrink blocks of one colour to cells.
- `un-tile`: keep one period of a repeating grid.

The transformations, each described at its function in families/:

- `scale`, `mosaic`, `fractal`, `frame`: enlarge the input.
- `continue`, `repair`, `complete`: extend or restore a pattern.
- `combine`, `summarise`: merge the input's panels.
- `pick`, `window`: show a part of the input.
- `slide`, `shift`, `turn each`: move things.
- `repaint`, `stamp`: recolour cells, or draw around objects, by a learned table.
- `count`, `classify`: draw a number, or choose an output that was seen before.

A rule is believed only if it reproduces every demonstration. A learned table could do that by heart, so with each
demonstration left out in turn, the table learned from the rest must also predict at least a quarter of them. A table
never guesses at a case that it has not seen.

One or two distinct proposals are its attempts, and the journal gives their rules as the reply's reasoning. Otherwise it
refuses, for one of these reasons:

- `single_pair`: there are fewer than two distinct demonstrations, so nothing can be corroborated.
- `no_corroborated_rule`: no believed rule applies to the query.
- `ambiguous`: the believed rules propose three or more grids.
"""

from ipm.extensions.symbolic.provider import SymbolicProvider

__all__ = ["SymbolicProvider"]
