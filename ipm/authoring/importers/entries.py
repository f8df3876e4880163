"""A row as a model will see it, with its answer still as it was written."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from ipm.authoring.importers.cells import check_undamaged, collection_in
from ipm.authoring.importers.chats import as_json, turns_of
from ipm.authoring.importers.columns import Columns, find_columns
from ipm.authoring.importers.items import DEFAULT_FAMILY, are_objects, is_blank, label, new_id, text
from ipm.authoring.importers.json_rows import parse_value
from ipm.authoring.importers.lettered import Lettered, listed_options, options_in_row
from ipm.authoring.importers.options import PLACEHOLDER, ImportOptions
from ipm.authoring.importers.rows import BadRow, Rows, SourceRow, quoted
from ipm.tasks.task import Turn

_CHAT_IN_A_CELL = re.compile(r'\[\s*\{\s*"(?:role|content)"')


@dataclass(eq=False, slots=True)
class RowEntry(SourceRow):
    columns: Columns
    is_table: bool
    environment: dict[str, Any] | None
    options: Lettered | None
    task: dict[str, Any]  # all of a `Task` but its contract and quality

    def __getitem__(self, role: str) -> Any:
        """What the row holds for a role, or None."""
        value = self.values[self.columns.whole[role]] if role in self.columns.whole else None
        return None if is_blank(value) else value

    def parsed(self, role: str) -> Any:
        """The same, with the list or object that a table's cell holds in place of its text."""
        found = collection_in(self[role]) if self.is_table and self[role] else None
        return self[role] if found is None else found

    def parts(self, role: str) -> dict[str, Any]:
        """By name, the columns headed `role:name` and, unless it is the answer, the entries of the role's object."""
        parts = whole if role != "answer" and isinstance(whole := self.parsed(role), dict) else {}
        own = [(name, self.values[heading]) for name, heading in self.columns.parts.get(role, {}).items()]
        return {name: value for name, value in (*parts.items(), *own) if not is_blank(value)}

    @property
    def unused(self) -> list[str]:
        """Tags that have no names are a list of keywords, of no use to a report."""
        are_keywords = "tags" in self.columns.whole and not isinstance(self.parsed("tags"), dict)
        return [*self.columns.unused, self.columns.whole["tags"]] if are_keywords else self.columns.unused


def read_entries(rows: Rows, options: ImportOptions) -> list[RowEntry]:
    columns_of = cache(lambda headings: find_columns(headings, options))
    # A shell passes \n on as two characters.
    template = re.sub(r"(?<!\\)\\n", "\n", options.template or "").replace("\\\\n", "\\n")

    def read(row: SourceRow) -> RowEntry:
        # An environment is taken out of its row, so that nothing can show it to a model.
        is_named = isinstance(given := row.values.get("environment"), dict) and "hidden" in given
        environment = row.values.pop("environment") if is_named else None
        columns = columns_of(tuple(row.values))
        entry = RowEntry(row.place, row.values, columns, bool(rows.delimiter), environment, None, {})
        if entry.is_table and entry["id"]:
            check_undamaged(entry["id"])
        task_id, entry.options = new_id(rows, row, entry["id"]), options_in_row(row.values, columns)
        if not isinstance(entry.parsed("variants"), dict | None):
            raise BadRow('the variants are not named; write {"terse": "..."}, or use columns such as prompt:terse')
        entry.task = {
            "id": task_id,
            **_asked(entry, _filled(template, entry) if template else entry["prompt"]),
            "family": label(entry["family"], "family") or DEFAULT_FAMILY,
            "difficulty": label(entry["difficulty"], "difficulty"),
            "group": label(entry["group"], "group"),
            "variants": {name: text(each, f"wording {quoted(name)}") for name, each in entry.parts("variants").items()},
            "tags": {name: label(tag, "tag") for name, tag in entry.parts("tags").items()},
        }
        return entry

    return list(rows.each(read, rows.good).values())


def _asked(entry: RowEntry, prompt: Any) -> dict[str, Any]:
    system, turns = entry["system"] and text(entry["system"], "system prompt"), []
    if entry.is_table and isinstance(prompt, str) and _CHAT_IN_A_CELL.match(prompt):
        prompt = parse_value(prompt)
    if are_objects(prompt):
        *turns, last = turns_of(prompt) or [Turn(role="user", content="")]
        if last.role == "assistant":
            raise BadRow("the chat ends with the assistant's turn; end it with the turn to be answered")
        if turns and turns[0].role == "system" and not system:
            system = turns.pop(0).content
        prompt = last.content
    if entry["instruction"]:
        prompt = text(entry["instruction"], "instruction") + ("" if is_blank(prompt) else f"\n\n{prompt}")
    passage = entry["passage"] and text(_as_text(entry["passage"]), "passage")
    return {"prompt": text(prompt, "prompt"), "system": system, "turns": tuple(turns), "passage": passage}


def _filled(template: str, entry: RowEntry) -> str:
    cells = {name: _as_text(entry.values[heading]) for name, heading in entry.columns.templated.items()}
    for name, heading in entry.columns.templated.items():
        if heading == entry.columns.whole.get("options") and entry.options:
            cells[name] = listed_options(entry.options.texts)
    return PLACEHOLDER.sub(lambda place: cells.get((place[1] or place[2]).strip(), place[0]), template)


def _as_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return "\n\n".join(value)
    return "" if value is None else value if isinstance(value, str) else as_json(value)
