"""CSV and TSV as rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from pathlib import Path

from ipm.authoring.importers.columns import NoSuchColumn, find_columns, plain
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.rows import MAX_BYTES, BadRow, Rows, quoted
from ipm.errors import InputError
from ipm.tasks.task import LETTERS

_DELIMITERS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_MOST_TITLE_LINES = 50


def table_rows(path: Path, text: str, options: ImportOptions, unit: str = "line") -> Rows:
    csv.field_size_limit(MAX_BYTES)
    text = text.replace("_x000D_", "")  # how Excel stores the CR of a line break in a cell
    delimiter, title_lines, headings = _find_header(path, text, options)
    records = _records(path, text, delimiter, title_lines)
    if unit == "row":  # a sheet's row may hold several lines
        records = ((number, cells) for number, (_, cells) in enumerate(records, title_lines + 1))
    line, headings = (1, headings) if headings else next(records)
    if doubled := [name for name, count in Counter(filter(None, headings)).items() if count > 1]:
        raise InputError(f"{path}, line {line}: two columns are headed {quoted(doubled[0])}; rename one")
    first = next(index for index, heading in enumerate(headings) if heading)  # before it: a margin or an index

    def by_heading(cells: list[str]) -> dict[str, str]:
        cells += [""] * (len(headings) - len(cells))
        for index, cell in enumerate(cells[first:], first):
            if cell and (index >= len(headings) or not headings[index]):
                raise BadRow(
                    f"column {index + 1} has no heading; give it one, or put quotes round a cell that "
                    f"holds {delimiter!r}"
                )
        return {heading: cell for heading, cell in zip(headings, cells, strict=False) if heading}

    rows = Rows(path, unit, delimiter)
    for line, cells in records:
        if any(cells[first:]) and cells != headings:  # files joined end to end repeat their header
            rows.add(line, by_heading, cells)
    return rows


def _find_header(path: Path, text: str, options: ImportOptions) -> tuple[str, int, list[str]]:
    """The delimiter, how many lines stand above the header, and the headings of a table that has none."""
    delimiters = declared[1] if (declared := _SEP_LINE.match(text)) else _DELIMITERS
    text, may_lack_one = text[: 2**20], not (options.prompt_field or options.answer_field)
    if may_lack_one and (found := _without_header(text, delimiters, 3)):  # first, as an option may be the word "input"
        return found
    narrow, refusals = [], []  # a header of one cell counts only if there is no other
    for (index, line), delimiter in product(enumerate(islice(io.StringIO(text), _MOST_TITLE_LINES)), delimiters):
        record = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        cells = tuple(filter(None, map(str.strip, record)))
        is_wide = len(set(map(plain, cells))) > 1
        try:
            find_columns(cells, options)
        except NoSuchColumn as why:  # the likeliest header has several cells, and lacks only the answer
            refusals += [(is_wide, "--answer-field" in str(why), index + 1, str(why))] if cells else []
            continue
        except BadRow:
            pass  # it is said of each row
        if is_wide:
            return delimiter, index, []
        narrow.append((delimiter, index))
    if may_lack_one and (found := _without_header(text, delimiters[::-1], 2)):
        return found
    if narrow:
        return *narrow[0], []
    if not refusals:
        raise InputError(f"{path} is empty; add a header such as question,answer and a row for each task")
    *_, number, message = max(refusals, key=lambda each: each[:2])
    raise InputError(f"{path}, line {number}, read as the header: {message}")


def _without_header(text: str, delimiters: str, fewest_cells: int) -> tuple[str, int, list[str]] | None:
    """As `_find_header`, where each row is a question with options and a letter (MMLU), or with a number (MGSM)."""
    for delimiter in delimiters:
        rows: dict[int, list[str]] = {}  # by line
        with suppress(InputError):
            for line, cells in islice(_records(Path(), text, delimiter, 0), _MOST_TITLE_LINES):
                while cells and not cells[-1]:
                    cells.pop()
                if len(cells) >= (1 if rows else fewest_cells):  # shorter lines above the first row are titles
                    rows[line] = cells
        letters = list(LETTERS[: len(rows[min(rows)]) - 2]) if rows else ["A"]
        answer = re.compile("|".join(letters) or r"-?\d[\d.,]*+")
        fit = (len(row) == len(letters) + 2 and answer.fullmatch(row[-1]) for row in rows.values())
        if len(letters) != 1 and all(fit):
            return delimiter, min(rows) - 1, ["question", *letters, "answer"]
    return None


def _records(path: Path, text: str, delimiter: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Each record with the line on which it starts."""
    lines = islice(io.StringIO(text), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = skipped + reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a cell opens with a quote and does not end with one; "
            'put the whole cell in quotes, and double those inside it: "say ""hi"""'
        ) from None
