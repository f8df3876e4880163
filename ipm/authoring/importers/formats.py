"""The importers for single files."""

from dataclasses import replace
from pathlib import Path

from ipm.authoring.draft import PackDraft
from ipm.authoring.importers import benchmarks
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


def read_any(path: Path, options: ImportOptions) -> PackDraft:
    rows = _rows(path, options)
    if extension(path) in _WORKBOOKS:
        options = replace(options, split=None)  # it named the sheet
    reshaped = any((options.prompt_field, options.answer_field, options.template, options.scorer))
    benchmark = None if reshaped else benchmarks.recognise(rows)
    return (benchmark or draft_of)(rows, options)


def read_gsm8k(path: Path, options: ImportOptions) -> PackDraft:
    return benchmarks.gsm8k((read_table_rows if extension(path) in _TABLES else read_json_rows)(path, options), options)


def read_humaneval(path: Path, options: ImportOptions) -> PackDraft:
    return benchmarks.humaneval(read_json_rows(path, options), options)


def read_mbpp(path: Path, options: ImportOptions) -> PackDraft:
    return benchmarks.mbpp(read_json_rows(path, options), options)


def read_csv(path: Path, options: ImportOptions) -> PackDraft:
    _refuse_workbook(path)
    return draft_of(read_table_rows(path, options), options)


def read_json(path: Path, options: ImportOptions) -> PackDraft:
    return draft_of(read_json_rows(path, options), options)


# The header shows a table's delimiter, and the text shows whether JSON comes in lines.
read_tsv, read_jsonl = read_csv, read_json


def _rows(path: Path, options: ImportOptions) -> Rows:
    _refuse_workbook(path)
    if extension(path) in _WORKBOOKS:
        return read_workbook_rows(path, options)
    if extension(path) == ".parquet":
        return read_parquet_rows(path)
    if extension(path) in _TABLES:
        return read_table_rows(path, options)
    if extension(path) in _JSON or not path.exists():
        return read_json_rows(path, options)
    raise InputError(f"{path}: its name does not show its format; add --format csv, tsv, json or jsonl")


def extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _refuse_workbook(path: Path) -> None:
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(
            f'{path} is a kind of workbook that ipm does not read; save it as .xlsx, or the sheet as "CSV UTF-8"'
        )
