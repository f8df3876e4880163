"""What each column of a table, or key of a JSON row, stands for."""

import re
import string
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile

from ipm.authoring.importers.options import PLACEHOLDER, ImportOptions
from ipm.authoring.importers.rows import BadRow, all_quoted, quoted

# For each role, its names in tiers. A later tier counts only where no name of an earlier one is present.
_NAMES = {
    "id": (("id",), ("task_id", "question_id")),
    "prompt": (
        ("prompt", "question", "input"),
        ("problem", "query", "questions", "prompts"),
        ("messages", "conversation", "instruction", "ctx"),
    ),
    "answer": (
        ("reference", "answer", "target", "expected"),
        ("expected_answer", "expected_output", "correct_answer", "ground_truth", "gold", "ideal", "answers"),
        ("_expected", "_expected1", "correct_answers", "accepted_answers", "accepted", "targets", "references"),
        ("answerkey", "answer_key", "answer_index", "answer_idx", "final_answer", "sql", "query"),
        ("label", "output"),
    ),
    "system": (("system", "system_prompt"),),
    "instruction": (("instruction",),),
    "passage": (
        ("context", "passage"),
        ("paragraph", "article", "document", "story", "contexts", "passages"),
        ("body", "narrative", "flores_passage"),
    ),
    "options": (("choices", "options"), ("answer_choices", "endings")),
    "rubric": (("rubric", "criteria"),),
    "incorrect": (("incorrect_answers",),),
    "database": (("database", "db_id"),),
}
_NAMES |= {role: ((role,),) for role in ("family", "difficulty", "group", "variants", "tags", "tolerance", "unordered")}
_NAMES |= {role: ((role,),) for role in ("function", "tests", "solution")}
# A heading such as `prompt:terse` is one named part of a role.
_PREFIXES = (
    dict.fromkeys(_NAMES["prompt"][0], "variants")
    | dict.fromkeys(_NAMES["answer"][0], "answer")
    | {"tolerance": "tolerance", "tag": "tags"}
)
_OPTION = re.compile(
    r"(?:(?:option|choice|opt|op|ending|answer|sol)_?)?([a-z])|(?:option|choice|opt|ending|sol|mc_answer)_?(\d\d?)"
)
_DISTRACTOR = re.compile(r"(?:distractor|incorrect_answer|wrong_answer)_?\d")
_SHOWN = ("prompt", "instruction", "passage")


class NoSuchColumn(BadRow):
    """A line that lacks a needed column is not a table's header."""


@dataclass
class Columns:
    whole: dict[str, str] = field(default_factory=dict)  # role -> heading
    parts: dict[str, dict[str, str]] = field(default_factory=dict)  # role -> name of the part -> heading
    options: list[str] = field(default_factory=list)  # one column an option, in order
    distractors: list[str] = field(default_factory=list)  # wrong options, to be shuffled with the answer
    templated: dict[str, str] = field(default_factory=dict)  # a name in the template -> heading
    unused: list[str] = field(default_factory=list)

    def has(self, role: str) -> bool:
        return role in self.whole or role in self.parts


def plain(heading: str) -> str:
    """A heading without its letter case and spacing."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", heading).strip().removesuffix(":").casefold())


def is_check(heading: str) -> bool:
    """Whether it heads one of promptfoo's `__expected` columns."""
    return bool(re.fullmatch(r"__expected\d*", heading.strip(), re.IGNORECASE))


def find_columns(headings: tuple[str, ...], options: ImportOptions) -> Columns:
    columns, free = Columns(templated=_templated(headings, options.template)), list(headings)
    flags = {"prompt": options.prompt_field, "answer": options.answer_field}
    chosen = {role: name for role, name in flags.items() if name}
    # Beside a rubric, a label or an output is more likely a verdict or a reply than the right answer.
    names = _NAMES | ({"answer": _NAMES["answer"][:-1]} if options.scorer == "judge" else {})
    for role in dict.fromkeys([*chosen, *names]):  # a heading chosen by flag is taken first
        if options.template and role in _SHOWN:
            continue  # the template says what is shown
        if role == "passage" and not columns.has("prompt"):
            continue  # it may be promptfoo's only variable, and so the prompt
        for tier in [(plain(chosen[role]),)] if role in chosen else names[role]:
            # A heading such as `query` is no answer where the template shows it.
            shown = columns.templated.values() if tier in _NAMES["answer"][3:] else ()
            found = [heading for heading in free if plain(heading) in tier and heading not in shown]
            if len(found := [chosen[role]] if chosen.get(role) in found else found) > 1:
                fix = f"choose one with --{role}-field" if role in flags else "keep one"
                fix += ", or show both with --template" if role in _SHOWN else ""
                raise BadRow(f"{' and '.join(map(quoted, found))} could each be the {role}; {fix}")
            if found:
                columns.whole[role] = free.pop(free.index(found[0]))
                break
    for private in (columns.whole.get("answer"), columns.whole.get("rubric")):
        if private in columns.templated.values():
            raise BadRow(f"--template would show {quoted(private)} to the model; take it out, or give --answer-field")
    if not columns.has("options"):
        columns.options = _option_columns(free)
    if columns.has("answer") and not columns.has("options") and not columns.options:
        columns.distractors = [heading for heading in free if _DISTRACTOR.fullmatch(plain(heading))]
    taken = {*columns.options, *columns.distractors, *columns.templated.values()}
    free = [heading for heading in free if heading not in taken and not is_check(heading)]
    variables = [heading for heading in free if not heading.startswith("__")]
    if any(map(is_check, headings)) and not columns.has("prompt") and not options.template and len(variables) == 1:
        columns.whole["prompt"] = free.pop(free.index(variables[0]))
    for heading in free:
        prefix, _, name = heading.partition(":")
        owner = _PREFIXES.get(plain(prefix)) if name.strip() else None
        if owner is None or (owner == "answer" and "answer" in chosen):
            columns.unused.append(heading)
        elif columns.parts.setdefault(owner, {}).setdefault(name.strip(), heading) != heading:
            raise BadRow(f"{quoted(heading)} is given twice; keep one")
    if not columns.has("prompt") and not options.template:
        raise _lacking("prompt", options.prompt_field, headings, "build it with --template")
    if options.needs_answers and not any(map(columns.has, ("answer", "tests", "rubric"))):
        raise _lacking("answer", options.answer_field, headings, "mark replies with --scorer FILE.py:FUNCTION")
    return columns


def _option_columns(headings: list[str]) -> list[str]:
    """The columns of an unbroken run from the first letter or number, such as A, B, C or choice0, choice1."""
    found = {match[1] or int(match[2]): heading for heading in headings if (match := _OPTION.fullmatch(plain(heading)))}
    for run in (string.ascii_lowercase, range(100), range(1, 100)):
        if len(names := list(takewhile(found.__contains__, run))) > 1:
            return [found[name] for name in names]
    return []


def _templated(headings: tuple[str, ...], template: str | None) -> dict[str, str]:
    """The heading that each placeholder names. Other braces are kept, unless they look like a mistyped name."""
    by_name = {plain(heading): heading for heading in headings} | {heading: heading for heading in headings}
    names = [(double or single).strip() for double, single in PLACEHOLDER.findall(template or "")]
    found = {name: by_name.get(name, by_name.get(plain(name))) for name in names}
    mistyped = [name for name, heading in found.items() if heading is None and name.isidentifier() and len(name) > 1]
    if template and (mistyped or not any(found.values())):
        what = f"{{{mistyped[0]}}}, which is no column" if mistyped else "no column"
        raise NoSuchColumn(f"--template names {what}; write {{NAME}} for any of {all_quoted(headings)}")
    return {name: heading for name, heading in found.items() if heading}


def _lacking(role: str, chosen: str | None, headings: Iterable[str], otherwise: str) -> NoSuchColumn:
    usual = f"call it {' or '.join(_NAMES[role][0])}, name it with --{role}-field, or {otherwise}"
    name, fix = (quoted(chosen), f"give --{role}-field one of those") if chosen else (role, usual)
    return NoSuchColumn(f"no {name} among {all_quoted(headings) or 'its fields'}; {fix}")
