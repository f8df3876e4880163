"""Warnings about rows that were imported as they stand, but may have been meant otherwise."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ipm.authoring.draft import Item
from ipm.authoring.importers.entries import RowEntry
from ipm.authoring.importers.rows import Rows, quoted
from ipm.scoring.accepted import AcceptedKey
from ipm.scoring.scorers.fields import FieldsKey

_NAME = r"[ ]*+[\w$][^|;\n=(){}\[\]]{0,39}+"
_SEVERAL = re.compile(rf"{_NAME}(?:(?:\|\|?|[;\n]){_NAME})++")
_PRINTED = re.compile(r"""(?:array\()?[\[({]\s*+['"].*[\])}]""", re.DOTALL)
_MOST_DIGITS = 10  # of a decimal that somebody typed


def doubts(entries: list[RowEntry], items: list[Item], rows: Rows) -> Iterator[str]:
    """One line for each kind of doubt. It describes the first row, and names the others."""
    checks: tuple[Callable[[RowEntry, Any], str | None], ...] = (_several_in_one, _unrounded)
    answers = [(entry, value) for entry, item in zip(entries, items, strict=True) for value in _exact_answers(item)]
    for check in checks:
        if found := [(entry.place, doubt) for entry, value in answers if (doubt := check(entry, value))]:
            yield f"{rows.path.name}, {rows.at(sorted({place for place, _ in found}))}: {found[0][1]}"
    texts = sorted({entry.place for entry, value in answers if isinstance(value, str)})
    if 0 < len(texts) <= len(answers) / 4 and all(len(_exact_answers(item)) == 1 for item in items):
        yield f"{rows.path.name}, {rows.at(texts)}: text among numbers, so no prompt can ask for a number"
    if rows.delimiter and entries[0]["passage"] and (bare := [each.place for each in entries if not each["passage"]]):
        # As where a sheet with merged cells was saved as CSV.
        yield f"{rows.path.name}, {rows.at(bare)}: the passage is empty; if the one above is meant, copy it down"


def _exact_answers(item: Item) -> list[Any]:
    """The answers that a reply must give just as they are."""
    if isinstance(key := item.key, FieldsKey):
        return [expected.value for expected in key.fields.values() if expected.tolerance is None]
    is_exact = item.task.contract.form == "short" and key.kind != "regex" and getattr(key, "tolerance", None) is None
    return list(key.accepted) if isinstance(key, AcceptedKey) and is_exact else []


def _several_in_one(entry: RowEntry, value: Any) -> str | None:
    if not isinstance(value, str) or value != entry["answer"]:
        return None
    if _SEVERAL.fullmatch(value):
        parts = [part.strip() for part in re.split(r"[|;\n]++", value)][:3]
    elif _PRINTED.fullmatch(value):
        parts = ["one", "another"]
    else:
        return None
    return (
        f"{quoted(' '.join(value.split()))} is kept as one answer, which a reply must give whole; "
        f"if any part is right, write {json.dumps(parts, ensure_ascii=False)} and add --scorer match"
    )


def _unrounded(entry: RowEntry, value: Any) -> str | None:
    if not isinstance(value, float) or len(repr(value).partition("e")[0].replace(".", "").strip("-0")) <= _MOST_DIGITS:
        return None
    return f"a reply must give every digit of {value}; round it as the prompt asks, or add --tolerance"
