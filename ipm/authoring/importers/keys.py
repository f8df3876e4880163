"""The keys of rows that are marked field by field, or by hidden tests."""

from contextlib import suppress
from typing import Any

from ipm.authoring.importers.cells import CellReader, check_undamaged, number_in
from ipm.authoring.importers.entries import RowEntry
from ipm.authoring.importers.items import DEFAULT_FIELD, is_blank, is_number, text
from ipm.authoring.importers.json_rows import parse_value
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.rows import EMPTY_ANSWER, BadRow, Rows, quoted
from ipm.authoring.importers.typed import AnswerColumn
from ipm.scoring.scorers.fields import Expected
from ipm.scoring.scorers.tests import CodeKey, HiddenTest


class Values:
    """Reads what one file's rows give as answers and tolerances."""

    def __init__(self, entries: list[RowEntry], rows: Rows, options: ImportOptions) -> None:
        self._tolerance = options.tolerance
        self.column = AnswerColumn([])
        self._cells: CellReader | None = None
        if rows.delimiter:
            roles = ("answer", "tolerance")
            cells = (cell for entry in entries for role in roles for cell in (entry[role], *entry.parts(role).values()))
            self._cells = CellReader(filter(None, cells), rows.delimiter, options.decimal or rows.decimal)

    def value(self, written: Any) -> Any:
        if self._cells and written is not None:
            return self._cells.read(written)
        number = number_in(written, "point") if isinstance(written, str) else None
        return number if number is not None and str(number) == written else written  # "42", but not "042"

    def structure(self, written: Any) -> Any:
        """The list or object that a cell holds, or else the value as it was written."""
        return self._cells.read(written) if self._cells and str(written).startswith(("[", "{")) else written

    def number_or_text(self, entry: RowEntry, written: Any) -> Any:
        """The answer for a scorer that reads text itself: a number only where the table shows it to be one."""
        if self._cells and isinstance(written, str):
            check_undamaged(written)
            with suppress(BadRow):
                return value if is_number(value := self.column.value(entry, self.value)) else written
        return written

    def tolerance(self, entry: RowEntry) -> float | None:
        """The row's tolerance, for a scorer that has only one."""
        return _distance(self._tolerance if entry["tolerance"] is None else self.value(entry["tolerance"]))

    def fields(self, entry: RowEntry) -> dict[str, Expected]:
        whole = {} if entry["answer"] is None else self.column.value(entry, self.value)
        values = whole if isinstance(whole, dict) and not is_expected(whole) else {DEFAULT_FIELD: whole}
        parts = {name: self.value(cell) for name, cell in entry.parts("answer").items()}
        if values and parts:
            raise BadRow(f"it has an answer and also the field {quoted(next(iter(parts)))}; choose with --answer-field")
        values = values or parts
        if not values:
            raise BadRow(EMPTY_ANSWER)
        if len({name.strip().casefold() for name in values} - {""}) < len(values):
            raise BadRow("two of the answer's fields differ only in letter case, or one has no name; rename it")
        stated, usual = self.value(entry["tolerance"]), self._tolerance
        stated, usual = (stated, usual) if isinstance(stated, dict) else ({}, self.tolerance(entry))
        stated = stated | {name: self.value(cell) for name, cell in entry.parts("tolerance").items()}
        names = [*values, *(name for name in stated if stated[name] is not None)]
        return {name: _expected(name, values.get(name), stated.get(name), usual) for name in names}

    def code_key(self, entry: RowEntry) -> CodeKey:
        tests = parse_value(entry["tests"]) if self._cells and entry["tests"] else entry["tests"]
        if not isinstance(tests, list) or not tests:
            raise BadRow('there are no tests; list them as [{"args": [1, 2], "expected": 3}]')
        for number, test in enumerate(tests, 1):
            if not (isinstance(test, dict) and test.keys() == {"args", "expected"} and isinstance(test["args"], list)):
                raise BadRow(f'test {number} is malformed; write it as {{"args": [1, 2], "expected": 3}}')
        solution = None if is_blank(entry["solution"]) else text(entry["solution"], "solution")
        return CodeKey(tests=tuple(HiddenTest(**test) for test in tests), solution=solution)


def _distance(tolerance: Any) -> float | None:
    if tolerance is not None and not (is_number(tolerance) and 0 <= tolerance < 1e300):
        raise BadRow(f"the tolerance {quoted(tolerance)} is not a distance; write a number such as 0.01")
    return tolerance  # type: ignore[no-any-return]


def is_expected(value: Any) -> bool:
    return isinstance(value, dict) and {"value"} < value.keys() <= {"value", "tolerance"}


def _expected(name: str, given: Any, stated: Any, usual: float | None) -> Expected:
    """A value's own tolerance comes first, then the row's for its field, then the usual one."""
    value, own = (given["value"], given["tolerance"]) if is_expected(given) else (given, None)
    if isinstance(value, str) and not value.strip():
        raise BadRow(f"the answer's field {quoted(name)} is empty; fill it in or delete the row")
    if (tolerance := _distance(stated if own is None else own)) is not None and not is_number(value):
        raise BadRow(f"{quoted(name)} has a tolerance but is not a number; mend one of the two")
    return Expected(value=value, tolerance=usual if tolerance is None and is_number(value) else tolerance)


def unordered_fields(written: Any, answer: dict[str, Any]) -> tuple[str, ...]:
    lists = [name for name, value in answer.items() if isinstance(value, list)]
    if is_blank(written) or str(written).casefold() == "false":
        return ()
    if str(written).casefold() == "true":
        return tuple(lists)
    if not isinstance(written, list) or not all(name in lists for name in written):
        raise BadRow("unordered is not understood; write true, or list the answer's fields that hold lists")
    return tuple(written)
