"""Rows whose answers are given in JSON. Rows that ask for the same fields share one contract."""

from collections import defaultdict
from functools import cache
from typing import Any

from ipm.authoring.draft import Item
from ipm.authoring.importers.entries import RowEntry
from ipm.authoring.importers.items import DEFAULT_FIELD, fields_item, is_number
from ipm.authoring.importers.json_rows import parse_value
from ipm.authoring.importers.lettered import listed_options
from ipm.authoring.importers.rows import EMPTY_ANSWER, BadRow, Rows, quoted
from ipm.authoring.importers.schemas import schema_for, types_of
from ipm.authoring.importers.typed import AnswerColumn, distance
from ipm.scoring.scorers.fields import Expected
from ipm.scoring.scorers.leaves import JsonKey
from ipm.tasks.task import JsonContract, Task


def fields_items(entries: list[RowEntry], rows: Rows, column: AnswerColumn) -> dict[RowEntry, Item]:
    fields = rows.each(lambda entry: _fields(entry, column), entries)
    asks = {entry: (isinstance(entry["answer"], dict), frozenset(given)) for entry, given in fields.items()}
    values = defaultdict(list)
    for entry, given in fields.items():
        for name, expected in given.items():
            values[asks[entry], name].append(expected.value)
    shared = {field: types_of(each) for field, each in values.items()}

    def item(entry: RowEntry) -> Item:
        answer = {name: expected.value for name, expected in fields[entry].items()}
        types = {name: shared[asks[entry], name] for name in answer}
        if isinstance(entry["answer"], dict):  # it states its own type where rows differ, but a null stays hidden
            types |= {name: types_of([answer[name]]) for name in answer if len({*types[name]} - {"null"}) > 1}
        return fields_item(fields[entry], _unordered(entry, answer), types=types, **_task(entry))

    return rows.each(item, fields)


def json_items(entries: list[RowEntry], rows: Rows, column: AnswerColumn) -> dict[RowEntry, Item]:
    answers = rows.each(lambda entry: _nested(column.cell(entry["answer"])), entries)
    schema = schema_for(list(answers.values()))
    contract = cache(lambda unordered: JsonContract(schema=schema, unordered=unordered))

    def item(entry: RowEntry) -> Item:
        shared = contract(_unordered(entry, answers[entry]))
        task = Task(contract=shared, quality="The share of right leaves.", **_task(entry))
        return Item(task, JsonKey(value=answers[entry], tolerance=column.tolerance(entry["tolerance"])))

    return rows.each(item, answers)


def is_expected(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"value", "tolerance"}


def _fields(entry: RowEntry, column: AnswerColumn) -> dict[str, Expected]:
    whole = {} if entry["answer"] is None else column.value(entry)
    values = whole if isinstance(whole, dict) and not is_expected(whole) else {DEFAULT_FIELD: whole}
    parts = {name: column.cell(cell) for name, cell in entry.parts("answer").items()}
    if values and parts:
        raise BadRow(f"it has an answer and also the field {quoted(next(iter(parts)))}; choose with --answer-field")
    if not (values := values or parts):
        raise BadRow(EMPTY_ANSWER)
    if len({name.strip().casefold() for name in values} - {""}) < len(values):
        raise BadRow("two of the answer's fields differ only in letter case, or one has no name; rename it")
    stated = {name: column.cell(cell) for name, cell in entry.parts("tolerance").items()}
    usual = column.tolerance(None if isinstance(entry.parsed("tolerance"), dict) else entry["tolerance"])
    return {name: _expected(name, values.get(name), stated.get(name), usual) for name in (*values, *stated)}


def _expected(name: str, given: Any, stated: Any, usual: float | None) -> Expected:
    """A value's own tolerance comes first, then the row's for its field, then the usual one."""
    value, own = (given["value"], given["tolerance"]) if is_expected(given) else (given, None)
    if isinstance(value, str) and not value.strip():
        raise BadRow(f"the answer's field {quoted(name)} is empty; fill it in or delete the row")
    if (tolerance := distance(stated if own is None else own)) is not None and not is_number(value):
        raise BadRow(f"{quoted(name)} has a tolerance but is not a number; mend one of the two")
    return Expected(value=value, tolerance=usual if tolerance is None and is_number(value) else tolerance)


def _nested(answer: Any) -> dict[str, Any]:
    if isinstance(answer, str) and answer.lstrip().startswith(("{", "[")):
        answer = parse_value(answer)
    if answer is None or answer == {}:
        raise BadRow(EMPTY_ANSWER)
    return answer if isinstance(answer, dict) else {DEFAULT_FIELD: answer}


def _unordered(entry: RowEntry, answer: dict[str, Any]) -> tuple[str, ...]:
    written, lists = entry["unordered"], [name for name, value in answer.items() if isinstance(value, list)]
    named = [] if written is None else {"true": lists, "false": []}.get(str(written).casefold(), written)
    if not isinstance(named, list) or not all(name in lists for name in named):
        raise BadRow("unordered is not understood; write true, or list the answer's fields that hold lists")
    return tuple(named)


def _task(entry: RowEntry) -> dict[str, Any]:
    if entry.options and not entry.options.in_prompt:
        return entry.task | {"prompt": f"{entry.task['prompt']}\n\n{listed_options(entry.options.texts)}"}
    return entry.task
