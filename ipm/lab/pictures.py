"""Space-time pictures of structures: a row of cells for each step, with time running down."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

LEGEND = "States 0 to 3 are pale, blue, orange and black."
_PALETTE = bytes.fromhex("e8e8e8 0072b2 e69f00 000000 ffffff")
_INK, _PAPER = 3, 4
_CELL, _GAP, _LABEL, _SHEET = 5, 12, 26, 900  # pixels
_FEWEST_STEPS, _FEWEST_CELLS = 16, 18


def space_time(structure: Mapping[str, Any]) -> list[str]:
    """The first row is the structure itself. Its later rows repeat those of its first period, moved."""
    period, shift, blank = structure["period"], structure["shift"], str(structure["background"])
    first = [(0, structure["cells"]), *structure["rows"][:-1]]
    steps = range(max(_FEWEST_STEPS, 2 * period) + 1)
    rows = [(first[step % period][0] + step // period * shift, first[step % period][1]) for step in steps]
    left, right = min(start for start, _ in rows), max(start + len(cells) for start, cells in rows)
    margin = max(2, (_FEWEST_CELLS - right + left + 1) // 2)
    return [blank * (start - left + margin) + cells.ljust(right - start + margin, blank) for start, cells in rows]


def draw_sheet(structures: Sequence[Mapping[str, Any]]) -> bytes:
    """Side by side, each under its period and shift. A star marks one beyond the search's bounds."""
    placed, left, top, bottom = [], _GAP, _GAP, 0
    for structure in structures:
        cells = np.array([list(map(int, row)) for row in space_time(structure)], dtype=np.uint8)
        tile = Image.fromarray(cells.repeat(_CELL, axis=0).repeat(_CELL, axis=1))
        if left > _GAP and left + tile.width > _SHEET:
            left, top = _GAP, bottom
        placed.append((structure, tile, left, top))
        left, bottom = left + tile.width + _GAP, max(bottom, top + _LABEL + tile.height + _GAP)
    sheet = Image.new("L", (max(left + tile.width for _, tile, left, _ in placed) + _GAP, bottom), _PAPER)
    pen = ImageDraw.Draw(sheet)
    pen.fontmode = "1"  # a blend of two shades would be a third state's colour
    for structure, tile, left, top in placed:
        label = f"period {structure['period']}{'' if structure['within_bounds'] else ' *'}\nshift {structure['shift']}"
        pen.multiline_text((left, top), label, _INK, spacing=1)
        sheet.paste(tile, (left, top + _LABEL))
    sheet.putpalette(_PALETTE)
    sheet.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
