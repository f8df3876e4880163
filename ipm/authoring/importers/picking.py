"""Picking a scorer from what a file's answers look like. Where they do not show it, the user is asked."""

import re
from collections import defaultdict
from itertools import combinations
from typing import Any

from ipm.authoring.importers.choices import is_letter
from ipm.authoring.importers.columns import plain
from ipm.authoring.importers.entries import RowEntry
from ipm.authoring.importers.published import accepted_in
from ipm.authoring.importers.rows import all_quoted
from ipm.authoring.importers.structured import is_expected

_LATEX = re.compile(
    r"\\(?:[dt]?frac|sqrt|pi|infty|circ|left|begin|text|boxed|cdot|times|pm|cup|sin|cos|tan|cot|log|ln|[lg]eq?|in"
    r"|alpha|beta|theta|math[a-z]{2,3})(?![a-z])|\\[!$%{]|[\w)}]\^[-\w{(]|^\$[^$]++\$(?:[;,] ?\$[^$]++\$)*+$"
)
_PLAIN_MATHS = re.compile(r"0\d++|(?=.*\d)(?=.*(?:[+/=(]|\d[a-z]))[-+/=(), .\da-z]{2,200}")  # AIME writes 25 as 025
_COMMANDS = re.compile(r"\\(?:text|mbox|begin|end|math[a-z]{2,3})[ ]?\{[^{}]*+\}|\\[a-zA-Z]++|sqrt|sin|cos|tan|log")
_QUERY = re.compile(r"\s*+(?:select\b.*\bfrom\b|with\b.*\bas\s*+\(.*\bselect\b)", re.IGNORECASE | re.DOTALL)
_ASKS_FOR_A_LIST = re.compile(
    r"\b(?:lists?|sort\w*|order\w*|rank|arrange|reverse|array|sequence|all|each|every|both|extract|split|enumerate"
    r"|name (?:the )?(?:\d+|two|three|four|five|six|seven)|which \w+s\b|what are)\b",
    re.IGNORECASE,
)
# In the tools that use these names, a list is of alternatives.
_ALTERNATIVES = {"target", "targets", "ideal", "answers", "accepted", "accepted_answers", "aliases", "references"}


class Undecided(Exception):
    """Why the answers cannot be marked as they stand, and the option that settles it."""


def pick(entries: list[RowEntry]) -> str:
    """Name the scorer that the answers call for."""
    given = [entry.parsed("answer") for entry in entries if entry["answer"] is not None]
    if not given:
        if any(entry["rubric"] for entry in entries):
            raise Undecided("the rows have rubrics and no answers; add --judge MODEL, or --scorer FILE.py:FUNCTION")
        return "fields"
    if any(entry["incorrect"] for entry in entries):
        raise Undecided(
            "its right and wrong answers are sentences, which no reply would match word for word; "
            "add --judge MODEL to have a model mark the replies, or --scorer f1 for their overlap in words"
        )
    if published := next(filter(None, map(accepted_in, given)), None):
        return published[0]
    lone = (answer[0] if isinstance(answer, list) and len(answer) == 1 else answer for answer in given)
    texts = [answer for answer in lone if isinstance(answer, str)]
    if sum(bool(_QUERY.match(text[:5000])) for text in texts) > len(given) / 2:
        return "sql"
    wordy = sum(bool(re.search(r"[^\W\d_]{3}", _COMMANDS.sub("", text))) for text in texts)
    sets_problems = plain(entries[0].columns.whole.get("prompt", "")) == "problem"
    is_maths = any(_LATEX.search(text) or (sets_problems and _PLAIN_MATHS.fullmatch(text)) for text in texts)
    if is_maths and wordy <= len(given) / 2 and dict not in map(type, given):
        return "math"
    if _are_nested(given):
        return "json"
    if _are_alternatives(entries, given):
        return "match"
    _refuse_unseen_options(entries, given)
    return "fields"


def _are_nested(answers: list[Any]) -> bool:
    def holds_objects(value: Any) -> bool:
        if isinstance(value, dict):
            return bool(value) and not is_expected(value)
        return isinstance(value, list) and any(map(holds_objects, value))

    if all(isinstance(answer, list) for answer in answers):
        return any(map(holds_objects, answers))
    if not all(isinstance(answer, dict) for answer in answers):
        return False
    # Rows with no key in common are different questions, each with a contract of its own.
    alike = set(answers[0]).intersection(*answers)
    return bool(alike) and any(holds_objects(value) for answer in answers for value in answer.values())


def _are_alternatives(entries: list[RowEntry], answers: list[Any]) -> bool:
    """Whether a list holds accepted answers, or is itself the answer."""
    lists = [answer for answer in answers if isinstance(answer, list)]
    if not any(lists) or dict in map(type, answers) or any(entry["unordered"] is not None for entry in entries):
        return False
    if not all(each and all(isinstance(item, str | int | float) for item in each) for each in lists):
        return False
    if not any(isinstance(item, str) for each in lists for item in each):
        return False
    prompts = [entry.task["prompt"] for entry in entries if str(entry["answer"]).startswith("[")]
    ask_for_lists = sum(bool(_ASKS_FOR_A_LIST.search(prompt)) for prompt in prompts) > len(prompts) / 2
    named_so = plain(entries[0].columns.whole.get("answer", "")) in _ALTERNATIVES
    if not ask_for_lists and (named_so or sum(map(_are_variants, lists)) >= len(lists) / 2):
        return True
    if ask_for_lists and not named_so:
        return False
    raise Undecided(
        "a list among its answers could be the whole answer, or several accepted ones; "
        "add --scorer match if any one item is right, or --scorer fields if the reply must give the list"
    )


def _are_variants(items: list[Any]) -> bool:
    spelt = [str(item).casefold() for item in items[:20]]
    return len(spelt) == 1 or any(one in other or other in one for one, other in combinations(spelt, 2))


def _refuse_unseen_options(entries: list[RowEntry], answers: list[Any]) -> None:
    unused = list(dict.fromkeys(heading for entry in entries for heading in entry.columns.unused))
    numbered = [heading for heading in unused if heading[-1:].isdigit()]
    stems = {heading.rstrip("0123456789") for heading in numbered}
    if len(numbered) > 1 == len(stems) and set(map(str, answers)) <= set(map(str, range(len(numbered) + 1))):
        raise Undecided(
            f"its answers may be the numbers of {all_quoted(numbered)}, which would not be shown; "
            "if those are options, call them option1, option2 and so on, or else add --scorer fields"
        )
    unshown = sum(not re.search(r"\bB\b", entry.task["prompt"]) for entry in entries)
    if unused and all(map(is_letter, answers)) and unshown > len(entries) / 2:
        raise Undecided(
            f"its answers are letters, but no options would be shown; if they are among "
            f"{all_quoted(unused)}, call that column choices or place it with --template, "
            "or else add --scorer fields"
        )


def refuse_hidden_inputs(entries: list[RowEntry]) -> None:
    """Refuse a file where one prompt has many answers, as they depend on a column that the model would not see."""
    alike = defaultdict(list)
    for entry in (entry for entry in entries if entry.columns.unused):
        shown = [entry.task[part] for part in ("system", "turns", "passage", "prompt")]
        alike[repr((shown, entry.options))].append(entry)
    torn = [group for group in alike.values() if len({repr(each["answer"]) for each in group}) > 1]
    if sum(map(len, torn)) > len(entries) / 2:
        group, columns = torn[0], torn[0][0].columns
        hidden = [name for name in columns.unused if len({repr(each.values.get(name)) for each in group}) > 1]
        if hidden and (prompt := columns.whole.get("prompt")):
            raise Undecided(
                f"one prompt has several answers, so they must depend on {all_quoted(hidden)}, "
                f'which the model would not see; add --template "{{{prompt}}}\\n{{{hidden[0]}}}"'
            )
