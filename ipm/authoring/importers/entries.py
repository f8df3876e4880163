"""A row as a model will see it, with its answer still as it was written."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from ipm.authoring.importers.cells import check_undamaged
from ipm.authoring.importers.chats import as_json, turns_of
from ipm.authoring.importers.columns import Columns, find_columns
from ipm.authoring.importers.items import Ids, is_blank, label, text
from ipm.authoring.importers.json_rows import parse_value
from ipm.authoring.importers.lettered import Lettered, listed_options, options_in_row
from ipm.authoring.importers.options import PLACEHOLDER, ImportOptions
from ipm.authoring.importers.rows import BadRow, Rows, SourceRow, quoted
from ipm.tasks.task import Turn

_CHAT_IN_A_CELL = re.compile(r'\[\s*\{\s*"(?:role|content)"')


@dataclass(slots=True)
class RowEntry:
    row: SourceRow
    columns: Columns
    task: dict[str, Any]  # all of a `Task` but its contract, family and quality
    options: Lettered | None

    def __getitem__(self, role: str) -> Any:
        """What the row holds for a role, or None."""
        value = self.row.values[self.columns.whole[role]] if role in self.columns.whole else None
        return None if is_blank(value) else value

    def parts(self, role: str) -> dict[str, Any]:
        """The filled columns headed `role:name`, by name."""
        values, parts = self.row.values, self.columns.parts.get(role, {})
        return {name: values[heading] for name, heading in parts.items() if not is_blank(values[heading])}

    @property
    def place(self) -> int:
        return self.row.place


class EntryReader:
    def __init__(self, rows: Rows, options: ImportOptions) -> None:
        self.unused: dict[str, None] = {}
        self._options, self._is_table = options, bool(rows.delimiter)
        self._ids = Ids(rows)
        self._columns_of = cache(lambda headings: find_columns(headings, options))

    def entry(self, row: SourceRow) -> RowEntry:
        entry = RowEntry(row, self._columns_of(tuple(row.values)), {}, None)
        self.unused.update(dict.fromkeys(entry.columns.unused))
        if self._is_table and entry["id"]:
            check_undamaged(entry["id"])
        task_id = self._ids.take(row, entry["id"])
        entry.options = options_in_row(row.values, entry.columns)
        wordings = self._named("variants", entry).items()
        entry.task = {
            "id": task_id,
            **self._asked(entry),
            "difficulty": label(entry["difficulty"], "difficulty"),
            "group": label(entry["group"], "group"),
            "variants": {name: text(wording, f"wording {quoted(name)}") for name, wording in wordings},
            "tags": {name: label(tag, "tag") for name, tag in self._named("tags", entry).items()},
        }
        return entry

    def _asked(self, entry: RowEntry) -> dict[str, Any]:
        system, turns = entry["system"] and text(entry["system"], "system prompt"), []
        prompt = self._filled(entry) if self._options.template else entry["prompt"]
        if self._is_table and isinstance(prompt, str) and _CHAT_IN_A_CELL.match(prompt):
            prompt = parse_value(prompt)
        if isinstance(prompt, list) and prompt and all(isinstance(turn, dict) for turn in prompt):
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

    def _filled(self, entry: RowEntry) -> str:
        def cell(place: re.Match[str]) -> str:
            heading = entry.columns.templated.get((place[1] or place[2]).strip())
            if heading is None:
                return place[0]
            if heading == entry.columns.whole.get("options") and entry.options:
                return listed_options(entry.options.texts)
            return _as_text(entry.row.values[heading])

        return PLACEHOLDER.sub(cell, self._options.template or "")

    def _named(self, role: str, entry: RowEntry) -> dict[str, Any]:
        whole = entry[role]
        if role == "tags" and role in entry.columns.whole and not isinstance(whole, dict):
            self.unused[entry.columns.whole[role]] = whole = None  # often a list of keywords, of no use to a report
        if whole is None:
            return entry.parts(role)
        if self._is_table and whole.startswith("{"):
            whole = parse_value(whole)
        if not isinstance(whole, dict):
            raise BadRow('the variants are not named; write {"terse": "..."}, or use columns such as prompt:terse')
        return {name: value for name, value in whole.items() if not is_blank(value)} | entry.parts(role)


def _as_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return "\n\n".join(value)
    return "" if value is None else value if isinstance(value, str) else as_json(value)
