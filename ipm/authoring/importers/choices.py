"""Which option a row's answer names: by its letter, its text, or an index from 0 or from 1."""

import re

from ipm.answers.shapes import folded
from ipm.authoring.importers.cells import collection_in
from ipm.authoring.importers.entries import RowEntry
from ipm.authoring.importers.lettered import Lettered, options_in_prompt
from ipm.authoring.importers.options import ImportOptions
from ipm.authoring.importers.rows import EMPTY_ANSWER, BadRow, Rows, quoted
from ipm.errors import InputError
from ipm.tasks.task import LETTERS

_LETTER = re.compile(r"\(?([A-Za-z])(?:[.)](?: (.*))?)?", re.DOTALL)
_WHOLE_NUMBER = re.compile(r"(\d{1,2})(?:\.0)?")
_READINGS = {"letter": "is the letter", "text": "is the option's text"} | {
    f"index{n}": f"counts from {n}" for n in (0, 1)
}


def is_letter(answer: object) -> bool:
    return isinstance(answer, str) and bool(re.fullmatch(r"[A-Z]|\([A-Z]\)", answer.strip()))


def right_letters(entries: list[RowEntry], rows: Rows, options: ImportOptions) -> dict[RowEntry, str]:
    """Settles how this file names its right options. Each entry that is a choice is left with its `options`."""
    _find_options_in_prompts(entries, options.scorer == "choice")
    choices = [entry for entry in entries if entry.options and entry["answer"] is not None]
    are_labelled = all(each.options and each.options.labels and _index(each, "letter") for each in choices)
    names = [options.answer_as] if options.answer_as else ["letter"] if are_labelled else list(_READINGS)
    found = {name: [_index(entry, name) for entry in choices] for name in names}
    fewest = min(indexes.count(None) for indexes in found.values())
    best = [name for name in names if found[name].count(None) == fewest]
    if fewest > len(choices) / 2 and options.template and options.scorer != "choice":
        for entry in entries:  # columns such as a and b, which the template places, and which are no options
            entry.options = None
    elif fewest < len(choices) and any(found[name] != found[best[0]] for name in best):
        offers = ", or ".join(f"--answer-as {name} if it {_READINGS[name]}" for name in best)
        raise InputError(f"{rows.path}: the answers could name their options in more than one way; add {offers}")
    # If N/A is ever right, every row keeps it. Otherwise its presence would give the answer away.
    if any(each.options and len(each.options.texts) in (_index(each, best[0]) or ()) for each in choices):
        for entry in choices:
            entry.options = entry.options and entry.options._replace(texts=entry.options.answerable, padded=False)

    def letter(entry: RowEntry) -> str:
        if entry["answer"] is None:
            raise BadRow(EMPTY_ANSWER)
        in_prompt = entry.options and entry.options.in_prompt
        if not (index := _index(entry, best[0]) or (in_prompt and _index(entry, "text"))):
            raise BadRow(
                f"the answer {quoted(entry['answer'])} names none of the options; give one's letter or text or, "
                "if these columns are no options, place them with --template"
            )
        return "".join(LETTERS[each] for each in index)

    return rows.each(letter, (entry for entry in entries if entry.options))


def _index(entry: RowEntry, reading: str) -> tuple[int, ...] | None:
    """The places of the options that the answer names. It may list several, as ["A", "C"] and "A, C" do."""
    answer, options = entry["answer"], entry.options
    assert options
    places = range(len(options.answerable) if options.texts else len(LETTERS))
    several = answer if isinstance(answer, list) else collection_in(str(answer))
    if reading == "letter" and re.fullmatch(r"[A-Z](?:[,; ]{0,2}[A-Z])++", str(answer)) and answer not in options.texts:
        several = re.findall("[A-Z]", answer)
    for named in ([answer], several if isinstance(several, list) else []):
        found = {_place(str(each).strip(), options, reading) for each in named}
        if found and found <= set(places):
            return tuple(place for place in places if place in found)
    return None


def _place(answer: str, options: Lettered, reading: str) -> int | None:
    if reading == "text":
        spellings = ((spelt(answer), [*map(spelt, options.answerable)]) for spelt in (str, folded))
        return next((texts.index(own) for own, texts in spellings if own in texts), None)
    if reading != "letter":
        return int(number[1]) - int(reading[-1]) if (number := _WHOLE_NUMBER.fullmatch(answer)) else None
    if answer in options.labels:
        return options.labels.index(answer)
    if not (found := _LETTER.fullmatch(answer)):
        return None
    index = LETTERS.index(found[1].upper())
    return index if not found[2] or _place(found[2], options, "text") == index else None


def _find_options_in_prompts(entries: list[RowEntry], asked_for: bool) -> None:
    """Take each prompt's lettered lines as its options, where most of the answers are letters."""
    plain = [entry for entry in entries if entry.options is None]
    if not asked_for and sum(is_letter(entry["answer"]) for entry in plain) <= len(plain) / 2:
        return
    for entry in plain:
        entry.options = options_in_prompt(entry.task["prompt"])
        answer = str(entry["answer"]).strip()
        if entry.options and not (asked_for or _index(entry, "letter") or _index(entry, "text")):
            entry.options = None
        is_shown = asked_for or (answer.startswith("(") and answer in entry.task["prompt"])
        if entry.options is None and is_letter(answer) and is_shown:
            entry.options = Lettered((), in_prompt=True)  # they are there, in a form that only a reader can follow
