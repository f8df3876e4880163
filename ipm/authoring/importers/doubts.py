"""Warnings about rows that were imported as they stand, but may have been meant otherwise."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ipm.authoring.draft import Item
from ipm.authoring.importers.entries import RowEntry
from ipm.authoring.importers.rows import Rows, quoted
from ipm.authoring.importers.typed import SHORT_YEAR
from ipm.scoring.accepted import AcceptedKey
from ipm.scoring.scorers.fields import FieldsKey

_NAME = r"[ ]*+[\w$][^|;\n=(){}\[\]]{0,39}+"
_SEVERAL = re.compile(rf"{_NAME}(?:(?:\|\|?|[;\n]){_NAME})++")
_PRINTED = re.compile(r"""(?:array\()?[\[({]\s*+['"].*[\])}]""", re.DOTALL)
_MOST_DIGITS = 10  # of a decimal that somebody typed


def doubts(items: dict[RowEntry, Item], rows: Rows) -> Iterator[str]:
    """One line for each kind of doubt. It describes the first row, and names the others."""
    answers = [(entry, value) for entry, item in items.items() for value in _exact_answers(item)]
    for check in (_several_in_one, _unrounded):
        if found := {entry.place: doubt for entry, value in answers if (doubt := check(entry, value))}:
            yield rows.about(found, found[min(found)])
    dated = (entry for entry, item in items.items() if item.task.contract.form == "date")
    if short := [entry.place for entry in dated if SHORT_YEAR.fullmatch(entry["answer"].strip())]:
        yield rows.about(short, "the year is taken to be from 1930 to 2029; if it is not, write YYYY-MM-DD")
    texts = [entry.place for entry, value in answers if isinstance(value, str)]
    if 0 < len(texts) <= len(answers) / 4 and all(len(_exact_answers(item)) == 1 for item in items.values()):
        yield rows.about(texts, "text among numbers, so no prompt can ask for a number")
    bare = [entry.place for entry in items if not entry["passage"]]
    if rows.delimiter and bare and rows.good[0].place not in bare:  # as where merged cells were saved as CSV
        yield rows.about(bare, "the passage is empty; if the one above is meant, copy it down")


def _exact_answers(item: Item) -> list[Any]:
    """The answers that a reply must give just as they are."""
    if isinstance(key := item.key, FieldsKey):
        return [expected.value for expected in key.fields.values() if expected.tolerance is None]
    is_exact = item.task.contract.form == "short" and key.kind != "regex" and getattr(key, "tolerance", None) is None
    return list(key.accepted) if isinstance(key, AcceptedKey) and is_exact else []


def _several_in_one(entry: RowEntry, value: Any) -> str | None:
    is_as_written = isinstance(value, str) and value == entry["answer"]
    if not is_as_written or not (_SEVERAL.fullmatch(value) or _PRINTED.fullmatch(value)):
        return None
    parts = re.split(r"\s*[|;\n]\s*", value.replace("||", "|"))[:3] if _SEVERAL.fullmatch(value) else ["one", "another"]
    return (
        f"{quoted(' '.join(value.split()))} is kept as one answer, which a reply must give whole; "
        f"if any part is right, write {json.dumps(parts, ensure_ascii=False)} and add --scorer match"
    )


def _unrounded(entry: RowEntry, value: Any) -> str | None:
    if not isinstance(value, float) or len(repr(value).partition("e")[0].replace(".", "").strip("-0")) <= _MOST_DIGITS:
        return None
    return f"a reply must give every digit of {value}; round it as the prompt asks, or add --tolerance"
