"""A table with a row for each trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ipm.authoring.importers.cells import CellReader
from ipm.authoring.importers.columns import plain
from ipm.authoring.importers.formats import READABLE, extension, read_rows, stem
from ipm.authoring.importers.options import DecimalMark, ImportOptions
from ipm.authoring.importers.rows import TOTALS, BadRow, Rows, SourceRow, all_quoted, quoted
from ipm.authoring.ingesting.trials import Given, GivenTrial
from ipm.errors import InputError
from ipm.store.records import Cost

_USUAL = {
    "task": ("task", "task_id", "task_name", "instance_id"),
    "rung": ("rung", "arm"),
    "score": ("score", "quality", "reward", "passed", "resolved", "success", "correct"),
    "repeat": ("repeat", "trial", "epoch"),
    "cost": ("cost", "cost_usd", "usd"),
    "tokens in": ("tokens_in", "input_tokens", "prompt_tokens"),
    "tokens out": ("tokens_out", "output_tokens", "completion_tokens"),
}
_WORDS = dict.fromkeys(("true", "yes", "pass", "passed"), 1) | dict.fromkeys(("false", "no", "fail", "failed"), 0)
_BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}


@dataclass(frozen=True)
class TableOptions:
    fields: dict[str, str | None]  # by role, the heading that the user named
    encoding: str = "utf-8"
    decimal: DecimalMark | None = None
    sheet: str | None = None


def read_tables(paths: Sequence[Path], options: TableOptions) -> Given:
    """A file with no column of rungs is one rung."""
    given, stems = Given(), [stem(path) for path in paths]
    for path, name in zip(paths, stems, strict=True):
        rows = _rows(path, options)
        columns = _columns(rows, options)
        own_name = name if stems.count(name) == 1 else f"{path.resolve().parent.name}/{path.name}"
        given.trials += (trials := _trials(rows, columns, own_name, rows.decimal or options.decimal))
        given.column = columns.get("rung", given.column)
        read = ", ".join(f"{role} from {quoted(heading)}" for role, heading in columns.items())
        given.notes += [f"{path.name}: {read}.", *(warning.partition("; if")[0] for warning in rows.warnings)]
        if "cost" in columns and (unpriced := next((trial for trial in trials if trial.cost.usd is None), None)):
            given.notes.append(f"{unpriced.place}: the cost is empty, so that of its rung is unknown.")
    return given


def _rows(path: Path, options: TableOptions) -> Rows:
    if path.exists() and extension(path) not in READABLE:
        raise InputError(f"{path}: its name does not show its format; save it as .csv, .tsv, .jsonl or .xlsx")
    refusals = []
    for heading in [options.fields["task"]] if options.fields["task"] else _USUAL["task"]:
        # The importers find a header by its prompt's column, which is all that they need under a scorer of one's own.
        asked = ImportOptions(prompt_field=heading, scorer="given", encoding=options.encoding, split=options.sheet)
        try:
            return read_rows(path, asked, extension(path))
        except InputError as error:
            refusals.append(str(error))
    told = next((each for each in refusals if "--prompt-field" not in each), refusals[0])
    for theirs, ours in (("--prompt-field", "--task-field"), ("--split", "--sheet"), ("question,answer", "task,score")):
        told = told.replace(theirs, ours)
    raise InputError(told)


def _columns(rows: Rows, options: TableOptions) -> dict[str, str]:
    if not (rows.good or rows.faults):
        raise InputError(f"{rows.path} holds no trial; add a row for each")
    rows.check()
    headings = list(dict.fromkeys(heading for row in rows.good for heading in row.values))
    free = [heading for heading in headings if plain(heading) not in map(plain, filter(None, options.fields.values()))]
    columns: dict[str, str] = {}
    for role, usual in _USUAL.items():
        named = options.fields.get(role)
        found = [heading for heading in free if plain(heading) in usual]
        if named:
            found = [named] if named in headings else [each for each in headings if plain(each) == plain(named)]
        if len(found) > 1 and role in options.fields:
            raise InputError(f"{rows.path}: {all_quoted(found)} could each be the {role}; name one with --{role}-field")
        if not found and (named or role in ("task", "score")):
            among = all_quoted(headings)
            raise InputError(f"{rows.path}: no {quoted(named or role)} among {among}; give --{role}-field one of those")
        columns |= {role: found[0]} if len(found) == 1 else {}
    return columns


def _trials(rows: Rows, columns: dict[str, str], own_name: str, decimal: DecimalMark | None) -> list[GivenTrial]:
    figures = [columns[role] for role in ("score", "cost") if role in columns]
    cells = (_text(row.values.get(heading)).strip("$% ") for row in rows.good for heading in figures)
    reader = CellReader(cells, rows.delimiter or ",", decimal)
    closing = {*{_text(row.values.get(columns.get("rung", ""))): row for row in rows.good}.values()}  # each rung's

    def number(row: SourceRow, role: str) -> float | None:
        value = row.values.get(columns[role]) if role in columns else None
        if isinstance(value, int | float):
            return float(value)
        if (cell := _text(value)).lower() in _BLANKS:
            return None
        if role == "score" and cell.lower() in _WORDS:
            return float(_WORDS[cell.lower()])
        found = reader.read(cell.strip({"score": "% ", "cost": "$ "}.get(role, "")))
        if not isinstance(found, int | float):
            raise BadRow(f"the {role} {quoted(cell)} is not a number; write one, or leave it empty if it is unknown")
        return found / 100 if cell.endswith("%") else float(found)

    def name(row: SourceRow, role: str) -> str:
        if not (found := _text(row.values.get(columns[role]))):
            raise BadRow(f"the {role} is empty; fill it in or delete the row")
        if role == "task" and row in closing and TOTALS.fullmatch(found):
            raise BadRow(f"{quoted(found)} sums up the other rows, and is no trial; delete the row")
        return found

    def trial(row: SourceRow) -> GivenTrial:
        task = name(row, "task")
        score, usd, *tokens = (number(row, role) for role in ("score", "cost", "tokens in", "tokens out"))
        if score is not None and not 0 <= score <= 1:
            raise BadRow("the score is not between 0 and 1; divide the column by its greatest possible value")
        if any(each is not None and each < 0 for each in (usd, *tokens)):
            raise BadRow("a cost is below 0; leave it empty if it is unknown")
        read, written = (None if each is None else round(each) for each in tokens)
        return GivenTrial(
            f"{rows.path}, {rows.at([row.place])}",
            task,
            name(row, "rung") if "rung" in columns else own_name,
            score,
            Cost(tokens_in=read, tokens_out=written, usd=usd),
            name(row, "repeat").removesuffix(".0") if "repeat" in columns else None,
        )

    trials = rows.each(trial, rows.good)
    rows.check()
    return list(trials.values())


def _text(value: Any) -> str:
    """pandas writes a column of whole numbers as 1.0 wherever one is missing, and JSON has 1 for the same name."""
    is_whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else str(int(value) if is_whole else value).strip()
