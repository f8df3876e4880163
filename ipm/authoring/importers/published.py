"""Shapes that publishers use, turned into plain rows and plain answers."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from ipm.answers.expressions import boxes_in_a_row
from ipm.answers.places import stated_places
from ipm.authoring.importers.cells import number_in
from ipm.authoring.importers.columns import plain
from ipm.authoring.importers.items import are_objects, as_list
from ipm.authoring.importers.rows import TOTALS, BadRow, Rows, SourceRow, quoted

_ANSWER_NAMES = {"answer", "reference", "target", "expected", "ideal", "function", "final_answer", "expected_answer"}
_ABOUT_CODE = re.compile(r"\b(?:this|the|following|above) (?:\w++ )?(?:code|function|program|snippet)\b", re.IGNORECASE)
_LABEL = re.compile(r"(?:[^\d\s?\uff1f\u3002]{1,20}+ ?){1,2}+:?")  # a word or two, and no question
_MARKED = {"target_scores", "mc1_targets", "multiple_choice_targets", "multiple_choice_scores"}
_CHECK = re.compile(r"((?:not-)?[a-z][a-z-]*+)(?:\([\d.]++\))?(?::(.*)|\Z)", re.DOTALL)
_CHECKS = {"equals": "match", "regex": "regex", "llm-rubric": "judge", "grade": "judge"}
_CHECKS |= dict.fromkeys(("contains", "icontains", "contains-any", "icontains-any"), "contains")
_OTHER_CHECKS = re.compile(
    r"(?:not|is|contains|icontains|rouge|context|model-graded|similar|trace|perplexity|select|answer|starts|max|g"
    r"|tool|conversation|finish|word)-.*|fn|eval|javascript|python|ruby|file|similar|levenshtein|latency|cost|webhook"
    r"|perplexity|factuality|moderation|classifier|bleu|gleu|meteor|guardrails"
)


def flatten(rows: Rows) -> None:
    """Leave one row a question, with its parts under the usual names."""
    totals = _totals({row.place: list(row.values.values()) for row in rows.good}) if rows.delimiter else set()
    rows.warnings += [rows.about(totals, "left out as a row of totals")] if totals else []
    asked = enumerate(((row.place, values) for row in rows.good for values in _questions(row.values)), 1)
    rows.good = [SourceRow(place, values, number=number) for number, (place, values) in asked if place not in totals]


def _totals(table: dict[int, list[str]]) -> set[int]:
    """The rows that are headed as totals and hold no other word, and a closing one that sums the rest."""
    heads = {place: next(filter(None, cells), "") for place, cells in table.items()}
    totals = {row for row in list(table)[1:] if TOTALS.fullmatch(heads[row]) and sum(map(str.isalpha, table[row])) < 2}
    rest = [place for place in table if place not in totals]
    # Among three rows that look alike, 1, 2, 3 is chance.
    if rest[2:] and _LABEL.fullmatch(heads[rest[-1]]) and (rest[3:] or not _LABEL.fullmatch(heads[rest[0]])):
        for cells, mark in product(zip(*(table[place] for place in rest), strict=True), ("point", "comma")):
            *parts, whole = (number_in(cell.strip("$€£ "), mark) for cell in cells)
            if whole and None not in parts and round(sum(filter(None, parts)), 9) == whole:
                totals.add(rest[-1])
    return totals


def _questions(values: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if are_objects(values.get("paragraphs")):  # SQuAD: articles of paragraphs of questions
        for paragraph in values["paragraphs"]:
            yield from _questions(paragraph)
    elif are_objects(values.get("qas")):
        for question in values["qas"]:
            yield {"context": values.get("context")} | {k: v for k, v in question.items() if k != "is_impossible"}
    elif isinstance(stem := values.get("question"), dict) and "stem" in stem:
        yield values | {"question": stem["stem"], "choices": stem.get("choices")}
    elif marked := _marked_options(values):
        yield marked
    elif values.keys() - {"id"} == {"code", "input", "output"}:  # CRUXEval
        call = f"What does f({values['input']}) return?"
        yield {"id": values.get("id"), "context": values["code"], "question": call, "answer": values["output"]}
    elif "code" in values and "context" not in values and _ABOUT_CODE.search(str(values.get("question"))):
        yield {"context" if name == "code" else name: value for name, value in values.items()}
    elif values.get("answer", "") is None and values.get("options") and "label" in values:  # AGIEval
        yield {name: value for name, value in values.items() if name != "answer"}
    elif not _ANSWER_NAMES.isdisjoint(map(plain, values)):
        yield values
    elif are_objects(chat := values.get("messages")) and len(chat) > 1 and chat[-1].get("role") == "assistant":
        yield values | {"messages": chat[:-1], "answer": chat[-1].get("content")}
    elif isinstance(solution := values.get("solution"), str) and "\\boxed" in solution:  # MATH
        boxes = [place.words for place in stated_places(solution) if place.kind == "box"]
        yield values | {"answer": boxes_in_a_row(solution) or (boxes[-1] if boxes else None)}
    else:
        yield values


def _marked_options(values: dict[str, Any]) -> dict[str, Any] | None:
    """Turn options that each have a mark into an answer and its wrong rivals.

    BIG-bench and TruthfulQA give each option a mark. They are shuffled later, as the right one often comes first.
    """
    options, marks = (values.get(f"multiple_choice_{name}", []) for name in ("targets", "scores"))
    if isinstance(given := values.get("target_scores", values.get("mc1_targets")), dict):
        listed = given.keys() == {"choices", "labels"}
        options, marks = (given["choices"], given["labels"]) if listed else (list(given), list(given.values()))
    is_paired = isinstance(options, list) and isinstance(marks, list) and len(options) == len(marks) > 1
    if not is_paired or (marks.count(1), marks.count(0)) != (1, len(marks) - 1):
        return None
    right = marks.index(1)
    kept = {name: value for name, value in values.items() if name not in {*_MARKED, *_ANSWER_NAMES, "targets"}}
    return kept | {"answer": options[right], "incorrect_answers": options[:right] + options[right + 1 :]}


def accepted_in(answer: Any) -> tuple[str, list[Any]] | None:
    """The scorer and the texts of SQuAD's spans, which come with their places, or of TriviaQA's answer and aliases."""
    match answer:
        case {"text": texts, "answer_start": _, **others} if not others:
            return "f1", as_list(texts)
        case {"value": value, "aliases": [*aliases]}:
            return "match", [value, *aliases]
    are_spans = are_objects(answer) and all(each.keys() >= {"text", "answer_start"} for each in answer)
    return ("f1", [each["text"] for each in answer]) if are_spans else None


def promptfoo_check(cell: str) -> tuple[str, dict[str, Any]]:
    """The scorer for one of promptfoo's `__expected` cells, and its key."""
    found = _CHECK.fullmatch(cell)
    name, value = (found[1], (found[2] or "").strip()) if found else ("", cell)
    if name not in _CHECKS and _OTHER_CHECKS.fullmatch(name) and (found and (found[2] is not None or "-" in name)):
        raise BadRow(
            f"ipm has no scorer for promptfoo's check {quoted(name)}; "
            "write it as a Python function, and add --scorer FILE.py:FUNCTION"
        )
    if name not in _CHECKS or not value:
        return "match", {"accepted": [cell]}
    if _CHECKS[name] == "judge":
        return "judge", {"rubric": value}
    accepted = [each.strip() for each in value.split(",") if each.strip()] if name.endswith("-any") else [value]
    exactly = {"whole_words": False, "match_case": name[0] != "i"} if _CHECKS[name] == "contains" else {}
    return _CHECKS[name], {"accepted": accepted, **exactly}
