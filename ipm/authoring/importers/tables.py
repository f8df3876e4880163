"""CSV and TSV as rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ipm.authoring.importers.columns import missing, plain, roles_named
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
    declared = _SEP_LINE.match(text)
    delimiters, may_lack_one = (
        declared[1] if declared else _DELIMITERS,
        not (options.prompt_field or options.answer_field),
    )
    if may_lack_one and (found := _without_header(text, delimiters, 3)):  # first, as an option may be the word "input"
        return found
    candidates = []
    for index, line in enumerate(islice(io.StringIO(text[: 2**20]), _MOST_TITLE_LINES)):
        for delimiter in delimiters:
            cells = [cell for cell in _split(line, delimiter) if cell]
            roles = roles_named(cells, options)
            if len(roles) == 2 and len(set(map(plain, cells))) > 1:
                return delimiter, index, []
            if cells:
                candidates.append((len(cells) > 1, roles, index + 1, cells, delimiter))
    if may_lack_one and (found := _without_header(text, delimiters[::-1], 2)):
        return found
    if not candidates:
        raise InputError(f"{path} is empty; add a header such as question,answer and a row for each task")
    _, roles, number, cells, _ = max(candidates, key=lambda each: (each[0], len(each[1])))
    if not options.needs_answers and (named := [each for each in candidates if "prompt" in each[1]]):
        _, _, number, _, delimiter = max(named, key=lambda each: each[0])
        return delimiter, number - 1, []
    role = "answer" if "prompt" in roles else "prompt"
    raise InputError(f"{path}, line {number}, read as the header: {missing(role, cells, options)}")


def _without_header(text: str, delimiters: str, fewest_cells: int) -> tuple[str, int, list[str]] | None:
    """As `_find_header`, where each row is a question with options and a letter (MMLU), or with a number (MGSM)."""
    for delimiter in delimiters:
        reader = csv.reader(io.StringIO(text[: 2**20]), delimiter=delimiter, skipinitialspace=True)
        title_lines = 0
        rows: list[list[str]] = []
        with suppress(csv.Error):
            for record in islice(reader, _MOST_TITLE_LINES):
                cells = [cell.strip() for cell in record]
                while cells and not cells[-1]:
                    cells.pop()
                if not rows and len(cells) < fewest_cells:
                    title_lines = reader.line_num
                elif cells:
                    rows.append(cells)
        letters = list(LETTERS[: len(rows[0]) - 2]) if rows else ["A"]
        answer = re.compile("|".join(letters) or r"-?\d[\d.,]*+")
        if len(letters) != 1 and all(len(row) == len(letters) + 2 and answer.fullmatch(row[-1]) for row in rows):
            return delimiter, title_lines, ["question", *letters, "answer"]
    return None


def _split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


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
