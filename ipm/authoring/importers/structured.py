"""Rows whose answers are given in JSON. Rows that ask for the same fields share one contract."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from ipm.answers.shapes import KINDS
from ipm.authoring.draft import Item
from ipm.authoring.importers.entries import RowEntry
from ipm.authoring.importers.items import DEFAULT_FAMILY, DEFAULT_FIELD, FieldTypes, fields_item, label
from ipm.authoring.importers.json_rows import parse_value
from ipm.authoring.importers.keys import Values, unordered_fields
from ipm.authoring.importers.lettered import listed_options
from ipm.authoring.importers.rows import EMPTY_ANSWER, BadRow
from ipm.authoring.importers.schemas import schema_for
from ipm.scoring.scorers.fields import Expected
from ipm.scoring.scorers.leaves import JsonKey
from ipm.tasks.task import JsonContract, Task


def fields_maker(entries: list[RowEntry], values: Values) -> Callable[[RowEntry], Item]:
    read: dict[int, dict[str, Expected]] = {}
    kinds: dict[tuple[tuple[str, ...], str], set[str]] = {}
    for entry in entries:
        with suppress(BadRow):  # it is raised again when the row is made
            fields = read[entry.row.number] = values.fields(entry)
            for name, expected in fields.items():
                kinds.setdefault(_asks(entry, fields, name), set()).add(KINDS.get(type(expected.value), "null"))

    def make(entry: RowEntry) -> Item:
        fields = read.pop(entry.row.number, None) or values.fields(entry)
        types = {name: tuple(sorted(kinds[_asks(entry, fields, name)])) for name in fields}
        answer = {name: expected.value for name, expected in fields.items()}
        if isinstance(entry["answer"], dict):
            types = _as_stated(types, answer)
        return fields_item(fields, unordered_fields(entry["unordered"], answer), types=types, **_task(entry))

    return make


def _asks(entry: RowEntry, fields: dict[str, Expected], name: str) -> tuple[tuple[str, ...], str]:
    lone = not isinstance(entry["answer"], dict) and list(fields) == [DEFAULT_FIELD]
    return () if lone else tuple(sorted(fields)), name


def _as_stated(types: FieldTypes, answer: dict[str, Any]) -> FieldTypes:
    """State a row's own type for a field to which rows give different types. A null is hidden among the others."""
    own = {name: (KINDS.get(type(value), "null"),) for name, value in answer.items()}
    return {name: kinds if len(set(kinds) - {"null"}) < 2 else own[name] for name, kinds in types.items()}


def json_maker(entries: list[RowEntry], values: Values) -> Callable[[RowEntry], Item]:
    answers: dict[int, dict[str, Any]] = {}
    for entry in entries:
        with suppress(BadRow):
            answers[entry.row.number] = _nested(entry, values)
    schema = schema_for(list(answers.values()))
    contract = cache(lambda unordered: JsonContract(schema=schema, unordered=unordered))

    def make(entry: RowEntry) -> Item:
        answer = answers.get(entry.row.number) or _nested(entry, values)
        shared = contract(unordered_fields(entry["unordered"], answer))
        task = Task(contract=shared, quality="The share of right leaves.", **_task(entry))
        return Item(task, JsonKey(value=answer, tolerance=values.tolerance(entry)))

    return make


def _nested(entry: RowEntry, values: Values) -> dict[str, Any]:
    answer = values.value(entry["answer"])
    if isinstance(answer, str) and answer.lstrip().startswith(("{", "[")):
        answer = parse_value(answer)
    if answer is None or answer == {}:
        raise BadRow(EMPTY_ANSWER)
    return answer if isinstance(answer, dict) else {DEFAULT_FIELD: answer}


def _task(entry: RowEntry) -> dict[str, Any]:
    task = entry.task | {"family": label(entry["family"], "family") or DEFAULT_FAMILY}
    if entry.options and not entry.options.in_prompt:
        task["prompt"] += "\n\n" + listed_options(entry.options.texts)
    return task
