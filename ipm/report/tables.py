"""Making tables of text from figures."""

from collections.abc import Callable, Mapping

from ipm.analysis.results import Results, RungFigures
from ipm.report import wording
from ipm.report.blocks import Table
from ipm.report.numbers import UNKNOWN, bracketed, p_value
from ipm.statistics.fixed import Change

Cells = dict[str, str]  # one row's, by heading


def tabulate(title: str, corner: str, rows: Mapping[str, Cells], note: str = "") -> Table:
    """A row for each name. A column in which nothing is known is left out."""
    every = dict.fromkeys(heading for cells in rows.values() for heading in cells)
    kept = [each for each in every if any(cells.get(each, "") not in (UNKNOWN, "") for cells in rows.values())]
    body = [[name, *(cells.get(heading, UNKNOWN) for heading in kept)] for name, cells in rows.items()]
    return Table(title, [corner, *kept], body, note)


def by_rung(title: str, results: Results, cells: Callable[[str, RungFigures], Cells], note: str = "") -> Table:
    """`cells` is given each rung's name and figures. A rung for which it has none gets no row."""
    rows = {rung["label"]: own for name, rung in results["rungs"].items() if (own := cells(name, rung))}
    return tabulate(title, "rung", rows, note)


def change_cells(change: Change, heading: str = "change") -> Cells:
    return {
        "verdict": wording.plain(change),
        heading: bracketed(change["delta"], signed=True),
        "p": p_value(change["p"]),
    }
