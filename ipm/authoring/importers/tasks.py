"""A user's own rows as tasks, each with the key of the scorer that its answer calls for."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from ipm.answers.outside import form_of
from ipm.authoring.draft import Item, PackDraft, with_environment
from ipm.authoring.importers.cells import check_undamaged
from ipm.authoring.importers.choices import right_letters
from ipm.authoring.importers.columns import is_check
from ipm.authoring.importers.databases import Databases
from ipm.authoring.importers.doubts import doubts
from ipm.authoring.importers.entries import RowEntry, read_entries
from ipm.authoring.importers.items import as_list, code_item, is_number, label, text
from ipm.authoring.importers.logs import unpack_log
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.picking import Undecided, pick, refuse_hidden_inputs
from ipm.authoring.importers.published import accepted_in, flatten, promptfoo_check
from ipm.authoring.importers.rows import EMPTY_ANSWER, BadRow, Rows, all_quoted
from ipm.authoring.importers.structured import fields_items, json_items
from ipm.authoring.importers.typed import AnswerColumn
from ipm.core.scorer import AnswerKey, Scorer
from ipm.errors import InputError
from ipm.files import first_problem
from ipm.scoring.scorers import BUILT_IN, scorer_named
from ipm.scoring.scorers.choice import ChoiceKey
from ipm.scoring.scorers.f1 import UNANSWERABLE
from ipm.scoring.scorers.judged import JudgeKey
from ipm.scoring.scorers.sql import SqlKey
from ipm.scoring.scorers.tests import CodeKey, HiddenTest
from ipm.tasks.task import AGREEMENT, Task, TextContract

_OR_SAY_SO = f'Give only the answer, in as few words as you can. If the passage does not say, answer "{UNANSWERABLE}".'
_QUALITY = {
    "f1": "The overlap in words with the nearest accepted answer.",
    "judge": "1 if a model finds the reply right, else 0.",
}


def draft_of(rows: Rows, options: ImportOptions) -> PackDraft:
    options.refuse_split(rows.path)
    is_log = not (options.template or options.prompt_field or options.answer_field) and unpack_log(rows)
    if is_log:
        options = options.model_copy(update={"scorer": options.scorer or "judge"})
    else:
        flatten(rows)
    entries, draft = read_entries(rows, options), PackDraft(source=options.source_version, warnings=rows.warnings)
    try:
        refuse_hidden_inputs(entries)
        made = _items(entries, rows, options, draft)
    except Undecided as why:
        raise InputError(f"{rows.path}: {why}") from None

    def finished(entry: RowEntry) -> Item:
        task = made[entry].task.model_copy(update={"quality": AGREEMENT}) if is_log else made[entry].task
        item = replace(made[entry], task=task, row=entry.values if options.keeps_rows else {})
        try:
            return with_environment(item, **entry.environment) if entry.environment else item
        except ValidationError as error:
            raise BadRow(f"the environment's {first_problem(error)}; mend it") from None

    draft.items = list(rows.each(finished, (entry for entry in entries if entry in made)).values())
    rows.check()
    draft.warnings[:0] = doubts(made, rows)
    if unused := all_quoted(dict.fromkeys(heading for entry in entries for heading in entry.unused)):
        is_kept = options.keeps_rows or not isinstance(options.scorer, str | None)
        fate = "kept for your scorer, and" if is_kept else "not used, and so"
        draft.warnings.append(f"{fate} not shown to the model: {unused}")
    return draft


def _items(entries: list[RowEntry], rows: Rows, options: ImportOptions, draft: PackDraft) -> dict[RowEntry, Item]:
    """One file may hold code tasks, choices and tasks of one further kind."""
    if not options.needs_answers:
        scorer = scorer_named(options.scorer) if isinstance(options.scorer, str) else options.scorer
        if (form := form_of(scorer)) in ("json", "code"):
            raise Undecided(f"that scorer needs a {form} contract, which no table gives; write an importer for it")
        return rows.each(lambda entry: _text_item(entry, _key(scorer, entry, entry["answer"]), form), entries)
    if (chosen := options.scorer) in ("constraints", "own", "code", "lab"):
        raise Undecided(f"a table cannot be imported for --scorer {chosen}; leave it out, or choose another")
    if entries and is_check(entries[0].columns.whole.get("answer", "")):
        return rows.each(partial(_checked, has_judge=chosen == "judge"), entries)

    def is_code(entry: RowEntry) -> bool:
        tested = entry.columns.has("tests") and (entry["tests"] is not None or not entry.columns.has("answer"))
        return chosen == "tests" or (chosen is None and tested)

    def check_is_no_choice(entry: RowEntry) -> None:
        if chosen == "choice":
            raise BadRow("no options were found; list them in a column called choices, or in columns A, B and so on")
        if entry.columns.options and len(rest) < len(asked) / 2:
            raise BadRow("its options are empty; fill them in or delete the row")

    items = rows.each(_code, filter(is_code, entries))
    rest = asked = [entry for entry in entries if not is_code(entry)]
    if chosen in (None, "choice"):
        letters = right_letters(asked, rows, options)
        form = "choices" if any(len(each) > 1 for each in letters.values()) else "choice"
        items |= {entry: _text_item(entry, ChoiceKey(letter=each), form) for entry, each in letters.items()}
        rest = [entry for entry in asked if not entry.options]
        rest = list(rows.each(check_is_no_choice, rest))
    return items | _other_items(rest, rows, options, draft) if rest else items


def _other_items(entries: list[RowEntry], rows: Rows, options: ImportOptions, draft: PackDraft) -> dict[RowEntry, Item]:
    column = AnswerColumn(entries, rows, options)
    name = options.scorer or (column.form and "match") or pick(entries)
    if not options.scorer and name == "fields" and column.case_matters():
        name, column.form = "match", "cased"
    if name in ("fields", "json"):
        return (fields_items if name == "fields" else json_items)(entries, rows, column)
    if name == "sql":
        return rows.each(partial(_query, Databases(rows.path, options.database, draft.private_files)), entries)
    if name == "judge":
        return rows.each(_judged, entries)
    scorer = scorer_named(name)
    # The same for every row, so that it does not show which questions have no answer.
    may_lack_answer = name == "f1" and any(_accepted(entry) == [] for entry in entries)
    instruction = _OR_SAY_SO if may_lack_answer else "" if name in ("contains", "regex") else None

    def item(entry: RowEntry) -> Item:
        if (answer := entry["answer"]) is None:
            raise BadRow(EMPTY_ANSWER)
        if column.form:
            answer = column.value(entry)
        elif name != "math" and (name != "regex" or str(answer).startswith('["')):  # [1] is an interval or a pattern
            answer = _accepted(entry)
        if name in ("math", "match") and not column.form and entry.is_table and isinstance(answer, str):
            check_undamaged(answer)
            with suppress(BadRow):  # these read text themselves, so it is a number only where the table shows it to be
                answer = value if is_number(value := column.value(entry)) else answer
        key = _key(scorer, entry, answer)
        if "tolerance" in type(key).model_fields:
            key = key.model_copy(update={"tolerance": column.tolerance(entry["tolerance"])})
        return _text_item(entry, key, column.form or form_of(scorer), instruction)

    return rows.each(item, entries)


def _accepted(entry: RowEntry) -> Any:
    answer = entry.parsed("answer")
    if isinstance(answer, str) and entry["incorrect"]:  # TruthfulQA
        return _sentences(answer)
    return published[1] if (published := accepted_in(answer)) else answer


def _code(entry: RowEntry) -> Item:
    if not isinstance(tests := entry.parsed("tests"), list) or not tests:
        raise BadRow('there are no tests; list them in JSON, as [{"args": [1, 2], "expected": 3}]')
    for number, test in enumerate(tests, 1):
        if not (isinstance(test, dict) and test.keys() == {"args", "expected"} and isinstance(test["args"], list)):
            raise BadRow(f'test {number} is malformed; write it as {{"args": [1, 2], "expected": 3}}')
    solution = entry["solution"] and text(entry["solution"], "solution")
    key = CodeKey(tests=tuple(HiddenTest(**test) for test in tests), solution=solution)
    task = entry.task | ({"family": "code"} if entry["family"] is None else {})
    return code_item(text(entry["function"], "function").strip(), key, **task)


def _judged(entry: RowEntry) -> Item:
    right, rubric, wrong = as_list(_accepted(entry)), as_list(entry["rubric"]), entry["incorrect"] or []
    if not right and not rubric:
        raise BadRow("there is no answer and no rubric for the judge; fill one in or delete the row")
    wrong = tuple(map(str, wrong if isinstance(wrong, list) else _sentences(str(wrong))))
    key = JudgeKey(rubric="\n".join(map(str, rubric)) or None, right=tuple(map(str, right)), wrong=wrong)
    return _text_item(entry, key, "free")


def _checked(entry: RowEntry, has_judge: bool) -> Item:
    """The task of a promptfoo row, which states its own check and adds no instruction to the prompt."""
    cells = [str(cell) for heading, cell in entry.values.items() if is_check(heading) and cell not in ("", None)]
    if len(checks := list(map(promptfoo_check, cells))) != 1:
        raise BadRow(f"it has {len(checks)} checks, not one; mend it, or add --scorer FILE.py:FUNCTION")
    [(name, given)] = checks
    if name == "judge" and not has_judge:
        raise BadRow('promptfoo\'s check "llm-rubric" needs a model to mark it; add --judge MODEL')
    scorer = scorer_named(name)
    key = _key(scorer, entry, given.pop("accepted")) if "accepted" in given else scorer.key()
    return _text_item(entry, key.model_copy(update=given), form_of(scorer), "")


def _key(scorer: Scorer[Any], entry: RowEntry, answer: Any) -> AnswerKey:
    try:
        key: AnswerKey = scorer.key_for(entry.values, answer)
    except ValidationError as error:
        raise BadRow(f"it does not fit the scorer's key ({first_problem(error)}); mend it") from None
    except ValueError as error:
        raise BadRow(str(error)) from None
    return key


def _text_item(entry: RowEntry, key: AnswerKey, form: str, instruction: str | None = None) -> Item:
    shown = {"options": entry.options.texts, "options_in_prompt": entry.options.in_prompt} if entry.options else {}
    contract = TextContract.model_validate({"form": form, "instruction": instruction, **shown})
    usual = "1 if the answer is right, else 0." if key.kind in BUILT_IN and key.kind != "own" else "As its scorer says."
    return Item(Task(contract=contract, quality=_QUALITY.get(key.kind, usual), **entry.task), key)


def _query(databases: Databases, entry: RowEntry) -> Item:
    database, tables = databases.stored(databases.find(label(entry["database"], "database")))
    entry.task["passage"] = "\n\n".join(filter(None, [tables, entry.task["passage"]]))
    return _text_item(entry, SqlKey(query=text(entry["answer"], "answer").strip(), database=database), "sql")


def _sentences(cell: str) -> list[str]:
    return [sentence.strip() for sentence in cell.split(";") if sentence.strip()]
