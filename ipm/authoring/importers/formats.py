"""The importers for single files."""

from pathlib import Path

from ipm.authoring.draft import PackDraft
from ipm.authoring.importers.benchmarks import BENCHMARKS, read_benchmark, recognise
from ipm.authoring.importers.json_rows import json_rows
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.rows import Rows, read_source
from ipm.authoring.importers.sheets import read_parquet_rows, read_workbook_rows
from ipm.authoring.importers.tables import table_rows
from ipm.authoring.importers.tasks import draft_of
from ipm.errors import InputError

_TABLES = {".csv", ".tsv", ".tab", ".txt"}
_JSON = {".json", ".jsonl", ".ndjson"}
_WORKBOOKS = {".xlsx", ".xlsm"}
_OTHER_WORKBOOKS = {".xlsb", ".xls", ".ods", ".numbers"}
READABLE = {*_TABLES, *_JSON, *_WORKBOOKS, *_OTHER_WORKBOOKS, ".parquet"}
FOUND_IN_FOLDERS = READABLE - {".txt", *_OTHER_WORKBOOKS}


def read_file(path: Path, options: ImportOptions) -> PackDraft:
    """The header shows a table's delimiter, and the text shows whether JSON comes in lines."""
    name = options.format
    named = ".json" if name in BENCHMARKS and extension(path) not in _TABLES else f".{name}"
    if (ending := named if named in _TABLES | _JSON else extension(path)) not in READABLE and path.exists():
        raise InputError(f"{path}: its name does not show its format; add --format csv, tsv, json or jsonl")
    rows = read_rows(path, options, ending)
    if extension(path) in _WORKBOOKS:
        options = options.model_copy(update={"split": None})  # it named the sheet
    if not any((name, options.prompt_field, options.answer_field, options.template, options.scorer)):
        name = recognise(rows)
    return read_benchmark(name, rows, options) if name in BENCHMARKS else draft_of(rows, options)


def read_rows(path: Path, options: ImportOptions, ending: str) -> Rows:
    if extension(path) in _OTHER_WORKBOOKS:
        raise InputError(f'{path} is a workbook that ipm does not read; save it as .xlsx, or the sheet as "CSV UTF-8"')
    try:
        if ending in _WORKBOOKS:
            return read_workbook_rows(path, options)
        if ending == ".parquet":
            return read_parquet_rows(path)
        text = read_source(path, options.encoding)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}; check the path") from None
    return table_rows(path, text, options) if ending in _TABLES else json_rows(path, text)


def stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
