"""Rows as CSV or JSON Lines, and choosing what an export holds."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from ipm.analysis.rows import Row
from ipm.analysis.summary import Summary
from ipm.errors import InputError
from ipm.files import replacing
from ipm.store.run import RunStore
from ipm.text import printable

FORMATS = {"trials": ("csv", "jsonl"), "calls": ("csv", "jsonl"), "summary": ("md", "json", "html", "csv", "jsonl")}

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+@\uff1d\uff0b\uff0d\uff20-]")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_LONGEST_CELL = 32_767  # Excel spills the rest of a longer one into new rows
_CUT = " [cut here; JSON Lines has it whole]"


def choose(what: str | None, form: str | None, out: Path | None, public: bool) -> tuple[str, str]:
    """What is left unsaid follows from the rest: the format from the file's name, and the content from the format."""
    if form is None and out and out.suffix:
        form = out.suffix[1:].lower()
    what = what or ("summary" if public or (form and form not in FORMATS["trials"]) else "trials")
    if what not in FORMATS:
        raise InputError(f"there is nothing named {what} to export; choose from {', '.join(FORMATS)}")
    if public and what != "summary":
        raise InputError(f"--public writes aggregates only, and so no {what}; leave out one of --public and --what")
    if form is not None and form not in FORMATS[what]:
        raise InputError(f"the {what} can't be written as {form}; choose --format from {', '.join(FORMATS[what])}")
    return what, form or FORMATS[what][0]


def rung_rows(summary: Summary) -> list[Row]:
    """One row a rung, and a variant if the run has them."""
    method = summary["method"]
    about: Row = {"model": method["model"], "pack": method["pack"]["name"]}
    about |= {"synthetic": summary["synthetic"], "dev": summary["dev"], "status": summary["status"]}
    about |= {"k": method["k"], "encoding": method["encoding"], "attempts": method["attempts"]}
    about["deviations"] = "; ".join(summary["deviations"])
    return [
        about | {"variant": variant, "rung": rung["label"], "tasks": rung["tasks"]} | _estimates(rung) | rung["cost"]
        for variant, part in (summary["variants"] or {"": summary}).items()
        for rung in part["rungs"].values()
    ]


def _estimates(rung: Mapping[str, Any]) -> Row:
    estimates = {name: rung[name] for name in ("quality", "strict", "format_ok", "pass_all")}
    estimates["best_attempt"] = rung["best_attempt"] and rung["best_attempt"]["quality"]
    estimates |= {f"score.{name}": found for name, found in rung["scores"].items()}
    ends = {"mean": "", "low": "_low", "high": "_high"}
    return {name + suffix: found and found[end] for name, found in estimates.items() for end, suffix in ends.items()}


def json_lines(rows: Iterable[Row]) -> Iterator[str]:
    return (json.dumps(row, allow_nan=False) + "\n" for row in rows)


def csv_lines(rows: Iterable[Row], columns: Iterable[str]) -> Iterator[str]:
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)

    def line(cells: Iterable[Any]) -> str:
        buffer.seek(0)
        buffer.truncate()
        writer.writerow(_inert(cell) if isinstance(cell, str) else cell for cell in cells)
        return buffer.getvalue()

    yield line(columns)
    yield from (line(row.values()) for row in rows)


def _inert(text: str) -> str:
    """Text that a spreadsheet shows and never runs."""
    text = _CONTROL.sub(lambda match: printable(match[0]), text)
    if _FORMULA.match(text):
        text = "'" + text
    if len(text) > _LONGEST_CELL // 2:  # Excel counts UTF-16 units, of which a character may take two
        units = text.encode("utf-16-le")
        if len(units) > 2 * _LONGEST_CELL:
            return units[: 2 * (_LONGEST_CELL - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
    return text


def rows_as(form: str, rows: Iterable[Row], columns: Iterable[str]) -> Iterable[str]:
    return csv_lines(rows, columns) if form == "csv" else json_lines(rows)


def write(pieces: Iterable[str], path: Path | None, form: str) -> None:
    """To a file, or to standard output."""
    if path is None:
        _print(pieces)
    else:
        # Without a byte order mark, Excel reads a CSV file in the system's old code page.
        _save(path, chain(["\ufeff"], pieces) if form == "csv" else pieces)


def _print(pieces: Iterable[str]) -> None:
    """As UTF-8 bytes, whatever the locale. A notebook's output takes only text."""
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.writelines(piece.encode(errors="replace") for piece in pieces)
    else:
        sys.stdout.writelines(pieces)
    sys.stdout.flush()


def _save(path: Path, pieces: Iterable[str]) -> None:
    target = path.resolve()
    beside = RunStore(target.parent)
    if beside.exists and target in (beside.info_file, beside.tasks_file, beside.journal, beside.scores, beside.report):
        raise InputError(f"{path} is part of a run; choose another name for --out")
    if target.is_dir():
        raise InputError(f"{path} is a folder; give --out a file's name")
    target.parent.mkdir(parents=True, exist_ok=True)
    # A device or a pipe must be written to, not replaced.
    with path.open("wb") if path.exists() and not target.is_file() else replacing(target) as file:
        file.writelines(piece.encode(errors="replace") for piece in pieces)
