"""Making tables of text from figures."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from ipm.analysis.results import Results, RungFigures
from ipm.report import wording
from ipm.report.blocks import Filter, Table
from ipm.report.numbers import UNKNOWN, bracketed, p_value
from ipm.statistics.fixed import Change

T = TypeVar("T")
Column = tuple[str, Callable[[T], str]]


def tabulate(
    title: str,
    corner: str,
    items: Mapping[str, T],
    columns: Sequence[Column[T]],
    note: str = "",
    link: Callable[[str, str], Filter | None] = lambda item, heading: None,
) -> Table:
    """A row for each item. A column in which nothing is known is left out.

    `link` is given an item's name and a column's heading, and says which trials that cell counts.
    """
    cells = {heading: [cell(item) for item in items.values()] for heading, cell in columns}
    kept = {heading: column for heading, column in cells.items() if set(column) - {UNKNOWN, ""}}
    links = {
        (row, place): found
        for place, (heading, column) in enumerate(kept.items(), 1)
        for row, name in enumerate(items)
        if column[row] not in ("0", UNKNOWN, "") and (found := link(name, heading))
    }
    rows = [list(row) for row in zip(items, *kept.values(), strict=True)]
    return Table(title, [corner, *kept], rows, note, links=links)


def labelled(results: Results) -> dict[str, RungFigures]:
    return {rung["label"]: rung for rung in results["rungs"].values()}


def rung_names(results: Results) -> dict[str, str]:
    """By label."""
    return {rung["label"]: name for name, rung in results["rungs"].items()}


def change_columns(heading: str) -> list[Column[Change]]:
    return [
        ("verdict", wording.plain),
        (heading, lambda change: bracketed(change["delta"], signed=True)),
        ("p", lambda change: p_value(change["p"])),
    ]


def contrasts(title: str, corner: str, found: Sequence[tuple[str, str, str, Change]], note: str) -> Table:
    """Each row is what was compared, what it was compared with, the rung, and the change."""
    words = {0: corner, 1: "against", 2: "rung"}
    for place, lead in ((1, "against"), (2, "on")):  # what every row would repeat goes in the title
        if len({row[place] for row in found}) == 1:
            title += f", {lead} {found[0][place]}"
            del words[place]
    cells = dict(change_columns("change"))
    rows = [
        [*(names[place] for place in words), *(cell(change) for cell in cells.values())] for *names, change in found
    ]
    return Table(title, [*words.values(), *cells], rows, note, labels=len(words))
