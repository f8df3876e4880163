"""A user's own rows as tasks: a prompt with its answer, or with a function and its tests."""

from collections import defaultdict
from functools import cache
from typing import Any

from pydantic import ValidationError

from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.importers.cells import CellReader, check_undamaged, number_in
from ipm.authoring.importers.columns import Columns, find_columns
from ipm.authoring.importers.items import DEFAULT_FIELD, Ids, code_item, fields_item, is_blank, is_number, label, text
from ipm.authoring.importers.json_rows import parse_value
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.rows import BadRow, Row, Rows, quoted
from ipm.files import first_problem
from ipm.scoring.references import CodeKey, Expected, HiddenTest
from ipm.text import listed

DEFAULT_FAMILY = "general"


def draft_of(rows: Rows, options: ImportOptions) -> PackDraft:
    options.refuse_split(rows.path)
    maker = _Maker(rows, options)
    draft = PackDraft(items=rows.convert(maker.item), source=options.source_version)
    if maker.unused:
        draft.warnings.append(f"not used, and so not shown to the model: {listed(list(map(quoted, maker.unused)), 12)}")
    return draft


class _Maker:
    def __init__(self, rows: Rows, options: ImportOptions) -> None:
        self.unused: dict[str, None] = {}
        self._options = options
        self._ids = Ids(rows)
        self._columns_of = cache(lambda headings: find_columns(headings, options))
        self._cells: CellReader | None = None
        if rows.delimiter and rows.good:
            self._cells = CellReader(self._number_cells(rows), rows.delimiter, options.decimal)

    def item(self, row: Row) -> Item:
        columns = self._columns_of(tuple(row.values))
        self.unused.update(dict.fromkeys(columns.unused))
        given: dict[str, Any] = defaultdict(lambda: None)
        given.update({role: row.values[heading] for role, heading in columns.whole.items()})
        if self._cells and given["id"]:
            check_undamaged(given["id"])
        task: dict[str, Any] = {
            "id": self._ids.take(row, given["id"]),
            "prompt": text(given["prompt"], "prompt"),
            "difficulty": label(given["difficulty"], "difficulty"),
            "group": label(given["group"], "group"),
            "variants": {
                name: text(wording, f"wording {quoted(name)}")
                for name, wording in self._named("variants", row, columns).items()
            },
            "tags": {name: label(tag, "tag") for name, tag in self._named("tags", row, columns).items()},
        }
        family = label(given["family"], "family")
        if columns.has("tests") and (not is_blank(given["tests"]) or not columns.has("answer")):
            function = text(given["function"], "function").strip()
            return code_item(function, self._code_key(given), family=family or "code", **task)
        fields = self._fields(row, columns, given["answer"])
        self._add_tolerances(fields, row, columns, given["tolerance"])
        return fields_item(fields, _unordered(given["unordered"], fields), family=family or DEFAULT_FAMILY, **task)

    def _number_cells(self, rows: Rows) -> list[str]:
        try:
            columns = self._columns_of(tuple(rows.good[0].values))
        except BadRow:
            return []  # reported with the rows
        headings = [
            heading
            for role in ("answer", "tolerance")
            for heading in (columns.whole.get(role), *columns.parts.get(role, {}).values())
            if heading
        ]
        return [row.values[heading] for row in rows.good for heading in headings]

    def _value(self, written: Any) -> Any:
        if self._cells:
            return self._cells.read(written)
        return _unquoted(written) if isinstance(written, str) else written

    def _parts(self, role: str, row: Row, columns: Columns) -> dict[str, Any]:
        """The filled columns headed `role:name`, by name."""
        parts = columns.parts.get(role, {})
        return {name: row.values[heading] for name, heading in parts.items() if not is_blank(row.values[heading])}

    def _named(self, role: str, row: Row, columns: Columns) -> dict[str, Any]:
        whole = row.values[columns.whole[role]] if role in columns.whole else None
        if role == "tags" and whole is not None and not isinstance(whole, dict):
            self.unused[columns.whole[role]] = whole = None  # often a list of keywords, which no report could use
        if is_blank(whole):
            return self._parts(role, row, columns)
        if not isinstance(whole := self._value(whole), dict):
            raise BadRow('the variants are not named; write {"terse": "..."}, or use columns such as prompt:terse')
        return {name: value for name, value in whole.items() if not is_blank(value)} | self._parts(role, row, columns)

    def _fields(self, row: Row, columns: Columns, written: Any) -> dict[str, Expected]:
        whole = {} if is_blank(written) else self._value(written)
        values = whole if isinstance(whole, dict) and not _is_expected(whole) else {DEFAULT_FIELD: whole}
        parts = {name: self._value(cell) for name, cell in self._parts("answer", row, columns).items()}
        if values and parts:
            raise BadRow(f"it has an answer and also the field {quoted(next(iter(parts)))}; choose with --answer-field")
        values = values or parts
        if not values:
            raise BadRow("the answer is empty; fill it in or delete the row")
        if len({name.strip().casefold() for name in values} - {""}) < len(values):
            raise BadRow("two of the answer's fields differ only in letter case, or one has no name; rename it")
        return {name: _expected(name, value) for name, value in values.items()}

    def _add_tolerances(self, fields: dict[str, Expected], row: Row, columns: Columns, written: Any) -> None:
        whole = None if is_blank(written) else self._value(written)
        numbers = [name for name, expected in fields.items() if is_number(expected.value)]
        stated = whole if isinstance(whole, dict) else dict.fromkeys(numbers, whole)
        stated = stated | {name: self._value(cell) for name, cell in self._parts("tolerance", row, columns).items()}
        for name, tolerance in stated.items():
            if tolerance is not None and not (is_number(tolerance) and 0 <= tolerance < 1e300):
                raise BadRow(f"the tolerance {quoted(tolerance)} is not a distance; write a number such as 0.01")
            if tolerance is not None and name not in numbers:
                raise BadRow(f"{quoted(name)} has a tolerance but is not a number; mend one of the two")
        for name in numbers:
            choices = (fields[name].tolerance, stated.get(name), self._options.tolerance)
            if (tolerance := next((choice for choice in choices if choice is not None), None)) is not None:
                fields[name] = Expected(value=fields[name].value, weight=fields[name].weight, tolerance=tolerance)

    def _code_key(self, given: dict[str, Any]) -> CodeKey:
        tests = parse_value(given["tests"]) if self._cells and given["tests"] else given["tests"]
        if not isinstance(tests, list) or not tests:
            raise BadRow('there are no tests; list them as [{"args": [1, 2], "expected": 3}]')
        for number, test in enumerate(tests, 1):
            if not (isinstance(test, dict) and test.keys() == {"args", "expected"} and isinstance(test["args"], list)):
                raise BadRow(f'test {number} is malformed; write it as {{"args": [1, 2], "expected": 3}}')
        solution = None if is_blank(given["solution"]) else text(given["solution"], "solution")
        return CodeKey(tests=tuple(HiddenTest(**test) for test in tests), solution=solution)


def _unquoted(written: str) -> int | float | str:
    """Data sets often keep numbers as strings. One that a number spells out exactly is that number."""
    number = number_in(written, "point")
    return number if number is not None and str(number) == written else written


def _is_expected(value: Any) -> bool:
    return isinstance(value, dict) and {"value"} < value.keys() <= {"value", "tolerance"}


def _expected(name: str, value: Any) -> Expected:
    if isinstance(value, str) and not value.strip():
        raise BadRow(f"the answer's field {quoted(name)} is empty; fill it in or delete the row")
    try:
        expected = Expected(**value) if _is_expected(value) else Expected(value=value)
    except ValidationError as error:
        raise BadRow(f"{quoted(name)}, {first_problem(error)}") from None
    if expected.tolerance is not None and not is_number(expected.value):
        raise BadRow(f"{quoted(name)} has a tolerance but is not a number; mend one of the two")
    return expected


def _unordered(written: Any, fields: dict[str, Expected]) -> tuple[str, ...]:
    lists = [name for name, expected in fields.items() if isinstance(expected.value, list)]
    if is_blank(written) or str(written).casefold() == "false":
        return ()
    if str(written).casefold() == "true":
        return tuple(lists)
    if not isinstance(written, list) or not all(name in lists for name in written):
        raise BadRow("unordered is not understood; write true, or list the answer's fields that hold lists")
    return tuple(written)
