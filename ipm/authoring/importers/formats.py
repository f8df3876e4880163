"""The importers for single files."""

from dataclasses import replace
from pathlib import Path

from ipm.authoring.draft import PackDraft
from ipm.authoring.importers.benchmarks import BENCHMARKS, recognise
from ipm.authoring.importers.json_rows import read_json_rows
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.rows import Rows
from ipm.authoring.importers.sheets import read_parquet_rows, read_workbook_rows
from ipm.authoring.importers.tables import read_table_rows
from ipm.authoring.importers.tasks import draft_of
from ipm.errors import InputError

_TABLES = {".csv", ".tsv", ".tab", ".txt"}
_JSON = {".json", ".jsonl", ".ndjson"}
_WORKBOOKS = {".xlsx", ".xlsm"}
_OTHER_WORKBOOKS = {".xlsb", ".xls", ".ods", ".numbers"}
FOUND_IN_FOLDERS = {*_TABLES, *_JSON, *_WORKBOOKS, ".parquet"} - {".txt"}


def read_file(path: Path, options: ImportOptions, format_name: str | None = None) -> PackDraft:
    """The header shows a table's delimiter, and the text shows whether JSON comes in lines."""
    named = ".json" if format_name in BENCHMARKS and extension(path) not in _TABLES else f".{format_name}"
    rows = _rows(path, options, named if named in _TABLES | _JSON else extension(path))
    if extension(path) in _WORKBOOKS:
        options = replace(options, split=None)  # it named the sheet
    reshaped = format_name or any((options.prompt_field, options.answer_field, options.template, options.scorer))
    return BENCHMARKS.get((format_name if reshaped else recognise(rows)) or "", draft_of)(rows, options)


def _rows(path: Path, options: ImportOptions, ending: str) -> Rows:
    if extension(path) in _OTHER_WORKBOOKS:
        raise InputError(f'{path} is a workbook that ipm does not read; save it as .xlsx, or the sheet as "CSV UTF-8"')
    if ending in _WORKBOOKS:
        return read_workbook_rows(path, options)
    if ending == ".parquet":
        return read_parquet_rows(path)
    if ending in _TABLES:
        return read_table_rows(path, options)
    if ending in _JSON or not path.exists():
        return read_json_rows(path, options)
    raise InputError(f"{path}: its name does not show its format; add --format csv, tsv, json or jsonl")


def extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
