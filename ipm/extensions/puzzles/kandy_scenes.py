"""Reading one of KANDY's `annotations.csv` files."""

import ast
import csv
import io
from pathlib import Path
from typing import Any, NamedTuple

from ipm.errors import InputError
from ipm.extensions.puzzles.release import Release

ANNOTATIONS = "annotations.csv"
_COLUMNS = ("filename", "task_id", "label", "supervised", "symbol")
_FLAGS = {"0": False, "1": True, "false": False, "true": True}


class KandyScene(NamedTuple):
    task: int
    member: bool
    supervised: bool  # whether a learner may be told the label
    text: str
    picture: Path


def read_scenes(release: Release, file: Path) -> list[KandyScene]:
    text = release.text(file)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            # Taking the header from the reader leaves it at the first row of data.
            headers = ([cell.strip().lower() for cell in row] for row in reader)
            if header := next((row for row in headers if set(row) >= set(_COLUMNS)), None):
                rows = (dict(zip(header, map(str.strip, row), strict=False)) for row in reader)
                return [_scene(row, file, reader.line_num) for row in rows if any(row.values())]
        except csv.Error as error:
            raise InputError(f"{file}, line {reader.line_num}: not valid CSV ({error}); mend it there") from None
    raise InputError(f"{file} has no header with the columns {', '.join(_COLUMNS)}; add it")


def _scene(row: dict[str, str], file: Path, line: int) -> KandyScene:
    place = f"{file}, line {line}"
    if empty := [column for column in _COLUMNS if not row.get(column)]:
        raise InputError(f"{place}: {empty[0]} is empty; fill it in")
    if not row["task_id"].isdecimal() or len(row["task_id"]) > 9:
        raise InputError(f'{place}: task_id is "{row["task_id"][:40]}"; make it a whole number')
    for column in ("label", "supervised"):
        if row[column].lower() not in _FLAGS:
            raise InputError(f'{place}: {column} is "{row[column][:40]}"; make it 0 or 1')
    name = Path(row["filename"].replace("\\", "/"))
    if name.anchor or ".." in name.parts:
        raise InputError(f"{place}: filename points outside {file.parent}; give a path within it")
    try:
        text = _described(ast.literal_eval(row["symbol"]))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise InputError(f"{place}: symbol is not a tree of arrangements and shapes; mend it") from None
    member, supervised = _FLAGS[row["label"].lower()], _FLAGS[row["supervised"].lower()]
    return KandyScene(int(row["task_id"]), member, supervised, text, file.parent / name)


def _described(node: Any) -> str:
    match node:
        case {"shape": str(shape), "color": str(colour), "size": str(size)}:
            return f"{size} {colour} {shape}"
        case dict() if len(node) == 1:
            ((arrangement, parts),) = node.items()
            return f"{arrangement}({', '.join(map(_described, parts))})"
    raise ValueError(node)
