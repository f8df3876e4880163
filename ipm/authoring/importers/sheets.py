"""Workbooks and Parquet files as rows."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ipm.authoring.importers.items import is_number
from ipm.authoring.importers.json_rows import parse_record
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.rows import MAX_BYTES, MAX_ROWS, BadRow, Rows, all_quoted
from ipm.authoring.importers.shown import shown, with_unit
from ipm.authoring.importers.tables import table_rows
from ipm.errors import InputError
from ipm.text import listed

_MOST_UNPACKED = 4 * MAX_BYTES
_BARE = re.compile(r"\s*+(?:tolerance(?=\s*+(?::|$))|(?:answer|reference|target|expected) ?:(?=.))", re.IGNORECASE)
_MERGED = re.compile(rb"""<(?:\w++:)?mergeCell ref=["']([A-Z]++)(\d++):[A-Z]++(\d++)""")


def read_workbook_rows(path: Path, options: ImportOptions) -> Rows:
    """The one sheet that holds tasks. Where several do, `--split` names it."""
    found: dict[str, Rows] = {}
    refusal = InputError(f"{path} has no sheet named {options.split}; check --split")
    for name, (text, rounded) in reversed(_sheets(path, options).items()):
        try:
            rows = found[name] = table_rows(path, text, options, unit="row")
        except InputError as error:
            refusal = error
            continue
        rows.decimal = "point"  # its numbers are numbers, whatever the locale showed
        if first := next(iter(rounded.values()), None):
            rows.warnings.append(
                f"{path.name}, {listed(list(rounded))}: numbers are read as the sheet shows them, so {first}; "
                "if a reply may give more digits, add --tolerance or show them in the sheet"
            )
    if len(found) > 1:
        raise InputError(f"{path}: the sheets {all_quoted(found)} hold tasks; name one with --split")
    if not found:
        raise refusal
    return rows


def _sheets(path: Path, options: ImportOptions) -> dict[str, tuple[str, dict[str, str]]]:
    """Each visible sheet."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) <= _MOST_UNPACKED:
                return {
                    sheet.title: _sheet(sheet, options)
                    for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
                    if (
                        sheet.title.casefold() == only.casefold()
                        if (only := options.split)
                        else sheet.sheet_state == "visible"
                    )
                }
        except Exception:  # openpyxl passes on whatever its zip and XML readers raise
            raise InputError(
                f'{path} is damaged or has a password; save the sheet as "CSV UTF-8" and import that'
            ) from None
    raise _too_large(path)


def _sheet(sheet: Any, options: ImportOptions) -> tuple[str, dict[str, str]]:
    """As CSV, and for each cell such as B2 that hides digits, what it holds and shows."""
    rounded: dict[str, str] = {}
    roles: dict[int, str] = {}  # of the columns that hold bare numbers

    def read(column: int, cell: Any) -> str:
        value, code = cell.value, cell.number_format or ""
        seen = shown(value, code, rounded=roles.get(column) != "tolerance")  # 0.001 shown as 0.00 must not become 0
        if isinstance(value, str) and (heading := _BARE.match(value)):
            roles[column] = heading[0].strip().lower()
        if not is_number(value):
            return seen
        stored = shown(value, code, rounded=False)
        if "/" not in seen and float(seen.rstrip("%")) != float(stored.rstrip("%")):
            rounded[cell.coordinate] = f"{stored} is {seen}"
        if options.needs_answers and column not in roles:  # a user's own scorer expects a bare number too
            seen = with_unit(seen, code)
        # Under --decimal comma, 1.234 would be read as 1234.
        return seen.replace(".", ",") if options.decimal == "comma" and seen[-1].isdigit() else seen

    sheet.reset_dimensions()  # other programs often record them wrongly
    rows = ([read(column, cell) for column, cell in enumerate(row)] for row in sheet.iter_rows())
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(_with_merged_cells(sheet, rows))
    return text.getvalue().replace("\r\n", "\n"), rounded


def _with_merged_cells(sheet: Any, rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """A cell that is merged down several rows belongs to each of them."""
    from openpyxl import utils

    starts = defaultdict(list)  # by its first row: a merged cell's column, and its last row
    with sheet._get_source() as source:  # openpyxl lists them only if it holds every cell in memory
        for letters, first, last in _MERGED.findall(source.read()):
            starts[int(first)].append((utils.column_index_from_string(letters.decode()) - 1, int(last)))
    reaching: dict[int, tuple[str, int]] = {}  # by column: the text, and its last row
    for number, cells in enumerate(rows, 1):
        reaching = {column: merge for column, merge in reaching.items() if merge[1] >= number}
        # A row with nothing of its own is the lower part of a tall task, and no second task.
        own = {column: cell for column, cell in enumerate(cells) if cell.strip() and column not in reaching}
        filled = own and own | {column: text for column, (text, _) in reaching.items()}
        reaching |= {column: (own.get(column, ""), last) for column, last in starts.get(number, ())}
        yield [filled.get(column, "") for column in range(max(filled, default=-1) + 1)]


def read_parquet_rows(path: Path) -> Rows:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError(f"{path}: reading Parquet needs pyarrow; run `pip install pyarrow`") from None
    rows = Rows(path, unit="row")
    try:
        with path.open("rb") as source:
            file = parquet.ParquetFile(source)
            size = sum(file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups))
            if file.metadata.num_rows > MAX_ROWS or size > _MOST_UNPACKED:
                raise _too_large(path)
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            records = (record for batch in file.iter_batches(columns=names) for record in batch.to_pylist())
            for place, record in enumerate(records, 1):
                rows.add(place, _record, record)
    except pyarrow.ArrowException:
        raise InputError(f"{path} is damaged, or is not Parquet; fetch it again") from None
    return rows


def _record(cells: dict[str, Any]) -> dict[str, Any]:
    def as_text(value: Any) -> str:
        if isinstance(value, bytes):
            raise BadRow("it holds binary data, such as a picture, which cannot be imported; drop that column")
        return str(value)

    known = {name: None if value != value else value for name, value in cells.items()}  # pandas saves a gap as NaN
    return parse_record(json.dumps(known, default=as_text))


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} unpacks to over {MAX_ROWS:,} rows or {_MOST_UNPACKED // 2**20} MiB; split it")
