"""Space-time pictures of structures: a row of cells for each step, with time running down."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

LEGEND = "States 0 to 3 are pale, blue, orange and black."
_PALETTE = bytes.fromhex("e8e8e8 0072b2 e69f00 000000")
_CELL = 5  # pixels
_FEWEST_STEPS, _FEWEST_CELLS = 16, 18


def space_time(structure: Mapping[str, Any]) -> list[str]:
    """The picture's rows: the structure itself, its first period, and then that period again, moved."""
    period, shift, blank = structure["period"], structure["shift"], str(structure["background"])
    first = [(0, structure["cells"]), *structure["rows"][:-1]]
    steps = range(max(_FEWEST_STEPS, 2 * period) + 1)
    rows = [(first[step % period][0] + step // period * shift, first[step % period][1]) for step in steps]
    left, right = min(start for start, _ in rows), max(start + len(cells) for start, cells in rows)
    margin = max(2, (_FEWEST_CELLS - right + left + 1) // 2)
    return [blank * (start - left + margin) + cells.ljust(right - start + margin, blank) for start, cells in rows]


def draw(structure: Mapping[str, Any]) -> bytes:
    cells = np.array([list(map(int, row)) for row in space_time(structure)], dtype=np.uint8)
    picture = Image.fromarray(cells.repeat(_CELL, axis=0).repeat(_CELL, axis=1))
    picture.putpalette(_PALETTE)
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
