"""A cell that is merged down several rows of a sheet belongs to each of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import iterparse


def with_merged_cells(sheet: Any, rows: Iterable[list[str]]) -> Iterator[list[str]]:
    starts = _merged(sheet)
    reaching: dict[int, tuple[str, int]] = {}  # by column: the text, and its last row
    for number, cells in enumerate(rows, 1):
        reaching = {column: merge for column, merge in reaching.items() if merge[1] >= number}
        # A row with nothing of its own is the lower part of a tall task, and no second task.
        if any(cell.strip() for column, cell in enumerate(cells) if column not in reaching):
            for column, (text, _) in reaching.items():
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
        else:
            cells = []
        reaching |= {column: (cells[column], last) for column, last in starts.get(number, ()) if column < len(cells)}
        yield cells


def _merged(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By its first row, each merged cell's column, from 0, and its last row."""
    from openpyxl import utils

    starts = defaultdict(list)
    with sheet._get_source() as source:  # openpyxl lists them only if it holds the whole workbook in memory
        for _, element in iterparse(source):
            if element.tag.endswith("}mergeCell"):
                column, first, _, last = utils.range_boundaries(element.get("ref"))
                if column and first:
                    starts[first].append((column - 1, last))
            element.clear()
    return starts
