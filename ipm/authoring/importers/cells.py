"""A table's cell as a value. Nothing is changed that might have been meant as written."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from ipm.authoring.importers.json_rows import parse_value
from ipm.authoring.importers.options import DecimalMark
from ipm.authoring.importers.rows import BadRow, quoted

_LONGEST_NUMBER = 1000


def _number_pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{grouping}'’\u00a0\u202f][0-9]{{3}})+"
    exponent = r"(?:e[-+]?|E[-+])[0-9]{1,3}"
    return re.compile(rf"([-−])?({whole}|(?=\.[0-9]))(?:[{mark}]([0-9]+))?({exponent})?")


_NUMBER = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}
_ROUNDED_BY_EXCEL = re.compile(r"-?[0-9](?:[.,][0-9]+)?E\+(?:1[1-9]|[2-9][0-9]|[0-9]{3})")
_EXCEL_ERROR = re.compile(r"#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|#{4,})")

_ITEM = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?[0-9]++(?:\.[0-9]++)?(?=[,\]])""")
_PRINTED_LIST = re.compile(rf"""\[(?=[^'"]*+['"])(?:[\s,]*+(?:{_ITEM.pattern}))++[\s,]*+\]""")


def collection_in(cell: str) -> Any:
    """A list or an object in JSON, or a list with text in it as Python, NumPy and so pandas print it. Else None."""
    if cell.startswith(("[", "{")):
        with suppress(BadRow):
            return parse_value(cell)
    if _PRINTED_LIST.fullmatch(cell):
        # Item by item, since Python would join NumPy's strings, which have no commas between them.
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            return parse_value(json.dumps([ast.literal_eval(item) for item in _ITEM.findall(cell)]))
    return None


def check_undamaged(cell: str) -> None:
    if _ROUNDED_BY_EXCEL.fullmatch(cell):
        raise BadRow(
            f"{quoted(cell)} is how a spreadsheet rounds a long number; format the column as Text and type the "
            f"digits again, or write {cell.replace('E+', 'e')} if that is exact"
        )
    if _EXCEL_ERROR.fullmatch(cell):
        raise BadRow(f"{quoted(cell)} is a spreadsheet's error; mend the cell or, if it is meant, use JSON Lines")


class CellReader:
    """Reads the answers of one table, which has one decimal mark throughout."""

    def __init__(self, cells: Iterable[Any], delimiter: str, chosen: DecimalMark | None) -> None:
        self._delimiter = delimiter
        shown = {_mark_proved(cell) for cell in cells if isinstance(cell, str)} - {None}
        # "3,5" may be a list. Semicolons between cells are the sign that it is a number.
        is_proved = shown == {"point"} or (shown == {"comma"} and delimiter == ";")
        self._mark = chosen or (shown.pop() if is_proved else None)

    def read(self, cell: str) -> Any:
        check_undamaged(cell)
        if (collection := collection_in(cell)) is not None:
            return collection
        values = {mark: cell if (number := number_in(cell, mark)) is None else number for mark in _NUMBER}
        # If commas separate the cells, a number with no comma in it follows the usual rule.
        is_usual = "," not in cell and (self._delimiter == "," or not _NUMBER["comma"].fullmatch(cell))
        if self._mark or is_usual or values["point"] == values["comma"]:
            return values[self._mark or "point"]
        point, comma = (f"the text {quoted(value)}" if isinstance(value, str) else value for value in values.values())
        raise BadRow(
            f"{quoted(cell)} is ambiguous; add --decimal point to read it as {point}, or --decimal comma for {comma}"
        )


def _mark_proved(cell: str) -> str | None:
    """The mark of a fraction that is a number under only one."""
    marks = [(mark, found[3]) for mark, pattern in _NUMBER.items() if (found := pattern.fullmatch(cell))]
    return marks[0][0] if len(marks) == 1 and marks[0][1] else None


def number_in(cell: str, mark: str) -> int | float | None:
    """The cell's number, if it can be stored without losing a digit or a leading zero."""
    if len(cell) > _LONGEST_NUMBER or not (found := _NUMBER[mark].fullmatch(cell)):
        return None
    sign, whole, fraction, exponent = found.groups("")
    digits = f"{'-' if sign else ''}{re.sub('[^0-9]', '', whole) or 0}"
    if not fraction and not exponent:
        return int(digits)
    written = f"{digits}.{fraction or 0}{exponent}"
    exact, nearest = Decimal(written), float(written)
    if exact == exact.to_integral_value():
        return int(exact)
    return nearest if Decimal(repr(nearest)) == exact else None
