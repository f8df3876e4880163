"""A user's own rows as tasks, each with the key of the scorer that its answer calls for."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from ipm.answers.outside import form_of
from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.importers.choices import letter_reader
from ipm.authoring.importers.columns import is_check
from ipm.authoring.importers.databases import Databases
from ipm.authoring.importers.doubts import doubts
from ipm.authoring.importers.entries import EntryReader, RowEntry
from ipm.authoring.importers.environments import add_environment, take_environments
from ipm.authoring.importers.items import DEFAULT_FAMILY, code_item, label, text
from ipm.authoring.importers.keys import Values
from ipm.authoring.importers.logs import unpack_log
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.picking import Undecided, pick
from ipm.authoring.importers.published import aliases_in, flatten, promptfoo_check, spans_in
from ipm.authoring.importers.rows import EMPTY_ANSWER, BadRow, Rows, quoted
from ipm.authoring.importers.structured import fields_maker, json_maker
from ipm.authoring.importers.typed import AnswerColumn
from ipm.core.scorer import AnswerKey, Scorer
from ipm.errors import InputError
from ipm.files import first_problem
from ipm.scoring.scorers import BUILT_IN, scorer_named
from ipm.scoring.scorers.choice import ChoiceKey
from ipm.scoring.scorers.f1 import UNANSWERABLE
from ipm.scoring.scorers.judged import JudgeKey
from ipm.scoring.scorers.sql import SqlKey
from ipm.tasks.task import AGREEMENT, Task, TextContract
from ipm.text import listed

Maker = Callable[[RowEntry], Item]

_OR_SAY_SO = f'Give only the answer, in as few words as you can. If the passage does not say, answer "{UNANSWERABLE}".'
_QUALITY = {
    "f1": "The overlap in words with the nearest accepted answer.",
    "judge": "1 if a model finds the reply right, else 0.",
}


def draft_of(rows: Rows, options: ImportOptions) -> PackDraft:
    options.refuse_split(rows.path)
    environments = take_environments(rows)
    is_log = not (options.template or options.prompt_field or options.answer_field) and unpack_log(rows)
    if is_log:
        options = replace(options, scorer=options.scorer or "judge")
    else:
        flatten(rows)
    reader, draft = EntryReader(rows, options), PackDraft(source=options.source_version)
    entries = rows.sift(reader.entry, rows.good)
    try:
        _refuse_hidden_inputs(entries)
        make = _Makers(entries, rows, options, draft).maker()
    except Undecided as why:
        raise InputError(f"{rows.path}: {why}") from None
    items = rows.sift(lambda entry: add_environment(make(entry), environments.get(entry.place)), entries)
    draft.items = rows.checked(items)
    if is_log:
        draft.items = [replace(item, task=item.task.model_copy(update={"quality": AGREEMENT})) for item in draft.items]
    if options.keeps_rows:
        draft.items = [replace(item, row=entry.row.values) for item, entry in zip(draft.items, entries, strict=True)]
    draft.warnings += doubts(entries, draft.items, rows)
    if reader.unused:
        unused = listed(list(map(quoted, reader.unused)), 12)
        own = options.keeps_rows or not isinstance(options.scorer, str | None)
        draft.warnings.append(
            f"{'kept for your scorer, and' if own else 'not used, and so'} not shown to the model: {unused}"
        )
    draft.warnings += rows.warnings
    return draft


def _refuse_hidden_inputs(entries: list[RowEntry]) -> None:
    """Refuse a file where one prompt has many answers, as they depend on a column that the model would not see."""
    alike: dict[str, list[RowEntry]] = defaultdict(list)
    for entry in (entry for entry in entries if entry.columns.unused):
        alike[repr(([entry.task[part] for part in ("system", "turns", "passage", "prompt")], entry.options))].append(
            entry
        )
    torn = [group for group in alike.values() if len(group) > 1 and len({repr(each["answer"]) for each in group}) > 1]
    if sum(map(len, torn)) > len(entries) / 2:
        first = torn[0][0]
        hidden = [
            name for name in first.columns.unused if len({repr(each.row.values.get(name)) for each in torn[0]}) > 1
        ]
        if hidden and (prompt := first.columns.whole.get("prompt")):
            raise Undecided(
                f"one prompt has several answers, so they must depend on {listed(list(map(quoted, hidden)))}, "
                f'which the model would not see; add --template "{{{prompt}}}\\n{{{hidden[0]}}}"'
            )


class _Makers:
    def __init__(self, entries: list[RowEntry], rows: Rows, options: ImportOptions, draft: PackDraft) -> None:
        self._entries, self._rows, self._options, self._draft = entries, rows, options, draft
        self._values = Values(entries, rows, options)

    def maker(self) -> Maker:
        """How to make each row's task. One file may hold code tasks, choices and tasks of one further kind."""
        chosen = self._options.scorer
        if not isinstance(chosen, str | None):
            return self._by_row(chosen)
        if chosen and chosen not in (*BUILT_IN, "tests"):
            return self._by_row(scorer_named(chosen))
        if chosen in ("constraints", "own", "code", "lab"):
            raise Undecided(f"a table cannot be imported for --scorer {chosen}; leave it out, or choose another")
        if self._entries and is_check(self._entries[0].columns.whole.get("answer", "")):
            return self._check

        def is_code(entry: RowEntry) -> bool:
            tested = entry.columns.has("tests") and (entry["tests"] is not None or not entry.columns.has("answer"))
            return chosen == "tests" or (chosen is None and tested)

        asked = [entry for entry in self._entries if not is_code(entry)]
        letter = letter_reader(asked, self._rows, self._options) if chosen in (None, "choice") else None
        rest = [entry for entry in asked if not (letter and entry.options)]
        self._values.column = AnswerColumn(rest)
        other, choice = self._for(chosen, rest), "choice"
        for entry in (entry for entry in asked if letter and entry.options):
            with suppress(BadRow):  # it is raised again when the row is made
                choice = "choices" if letter and len(letter(entry)) > 1 else choice

        def make(entry: RowEntry) -> Item:
            if is_code(entry):
                function, family = text(entry["function"], "function").strip(), label(entry["family"], "family")
                return code_item(function, self._values.code_key(entry), family=family or "code", **entry.task)
            if letter and entry.options:
                return _text_item(entry, ChoiceKey(letter=letter(entry)), choice)
            if chosen == "choice":
                raise BadRow(
                    "no options were found; list them in a column called choices, or in columns A, B and so on"
                )
            if letter and entry.columns.options and len(rest) < len(asked) / 2:
                raise BadRow("its options are empty; fill them in or delete the row")
            return other(entry)

        return make

    def _for(self, chosen: str | None, entries: list[RowEntry]) -> Maker:
        column = self._values.column
        form = None if chosen or any(entry["incorrect"] for entry in entries) else column.form
        name = chosen or (form and "match") or pick(entries, [self._values.structure(e["answer"]) for e in entries])
        if not chosen and name == "fields" and column.case_matters():
            name, form = "match", "cased"
        column.form = form
        if name in ("fields", "json"):
            return (fields_maker if name == "fields" else json_maker)(entries, self._values)
        if name == "sql":
            databases = Databases(self._rows.path, self._options.database, self._draft.private_files)
            return lambda entry: _query(entry, databases)
        if name in ("judge", "choice", "tests"):  # the last two leave no row for this maker
            return self._judged
        scorer = scorer_named(name)
        # The same for every row, so that it does not show which questions have no answer.
        may_lack_answer = name == "f1" and any(self._accepted(entry) == [] for entry in entries)
        instruction = _OR_SAY_SO if may_lack_answer else "" if name in ("contains", "regex") else None

        def make(entry: RowEntry) -> Item:
            if entry["answer"] is None:
                raise BadRow(EMPTY_ANSWER)
            answer = column.value(entry, str) if form else entry["answer"] if name == "math" else self._accepted(entry)
            may_be_number = name in ("math", "match") and not form
            key = _key(scorer, entry, self._values.number_or_text(entry, answer) if may_be_number else answer)
            if "tolerance" in type(key).model_fields:
                key = key.model_copy(update={"tolerance": self._values.tolerance(entry)})
            return _text_item(entry, key, form or form_of(scorer), instruction)

        return make

    def _accepted(self, entry: RowEntry) -> Any:
        answer = entry["answer"]
        if self._options.scorer != "regex" or str(answer).startswith('["'):  # [1] is a pattern too
            answer = self._values.structure(answer)
        if isinstance(answer, str) and entry["incorrect"]:  # TruthfulQA
            return _sentences(answer)
        return next((found for found in (spans_in(answer), aliases_in(answer)) if found is not None), answer)

    def _judged(self, entry: RowEntry) -> Item:
        right = self._accepted(entry)
        right = [] if right is None else right if isinstance(right, list) else [right]
        if not right and not entry["rubric"]:
            raise BadRow("there is no answer and no rubric for the judge; fill one in or delete the row")
        rubric, wrong = entry["rubric"], entry["incorrect"] or []
        key = JudgeKey(
            rubric=rubric and "\n".join(map(str, rubric if isinstance(rubric, list) else [rubric])),
            right=tuple(map(str, right)),
            wrong=tuple(map(str, wrong if isinstance(wrong, list) else _sentences(str(wrong)))),
        )
        return _text_item(entry, key, "free")

    def _check(self, entry: RowEntry) -> Item:
        """The task of a promptfoo row, which states its own check and adds no instruction to the prompt."""
        cells = [
            str(cell) for heading, cell in entry.row.values.items() if is_check(heading) and cell not in ("", None)
        ]
        checks = list(map(promptfoo_check, cells))
        if len(checks) != 1:
            raise BadRow(f"it has {len(checks)} checks, not one; mend it, or add --scorer FILE.py:FUNCTION")
        name, given = checks[0]
        if name == "judge" and self._options.scorer != "judge":
            raise BadRow('promptfoo\'s check "llm-rubric" needs a model to mark it; add --judge MODEL')
        scorer = scorer_named(name)
        key = _key(scorer, entry, given.pop("accepted")) if "accepted" in given else scorer.key()
        return _text_item(entry, key.model_copy(update=given), form_of(scorer), "")

    def _by_row(self, scorer: Scorer[Any]) -> Maker:
        form = form_of(scorer)
        if form in ("json", "code"):
            raise Undecided(
                f"that scorer needs a {form} contract, which a table does not give; write an importer for it"
            )
        return lambda entry: _text_item(entry, _key(scorer, entry, entry["answer"]), form)


def _key(scorer: Scorer[Any], entry: RowEntry, answer: Any) -> AnswerKey:
    try:
        key: AnswerKey = scorer.key_for(entry.row.values, answer)
    except ValidationError as error:
        raise BadRow(f"it does not fit the scorer's key ({first_problem(error)}); mend it") from None
    except ValueError as error:
        raise BadRow(str(error)) from None
    return key


def _text_item(entry: RowEntry, key: AnswerKey, form: str, instruction: str | None = None) -> Item:
    shown = {"options": entry.options.texts, "options_in_prompt": entry.options.in_prompt} if entry.options else {}
    contract = TextContract.model_validate({"form": form, "instruction": instruction, **shown})
    usual = "1 if the answer is right, else 0." if key.kind in BUILT_IN and key.kind != "own" else "As its scorer says."
    family = label(entry["family"], "family") or DEFAULT_FAMILY
    return Item(Task(contract=contract, family=family, quality=_QUALITY.get(key.kind, usual), **entry.task), key)


def _query(entry: RowEntry, databases: Databases) -> Item:
    database, tables = databases.stored(label(entry["database"], "database"))
    entry.task["passage"] = "\n\n".join(filter(None, [tables, entry.task["passage"]]))
    return _text_item(entry, SqlKey(query=text(entry["answer"], "answer").strip(), database=database), "sql")


def _sentences(cell: str) -> list[str]:
    return [sentence.strip() for sentence in cell.split(";") if sentence.strip()]
