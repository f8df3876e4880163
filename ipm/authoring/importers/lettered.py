"""A row's options, in the many forms that data sets give them."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ipm.authoring.importers.cells import collection_in
from ipm.authoring.importers.columns import Columns
from ipm.authoring.importers.items import is_blank, text
from ipm.authoring.importers.rows import BadRow
from ipm.tasks.task import LETTERS

_PADDING = "N/A"
_LABEL = re.compile(r"\(?([A-Za-z])[ ]?[.):][ ]*+(?=\S)")
_ON_ITS_LINE = re.compile(r"^[ \t]*+(?:\(([A-Z])\)|([A-Z])[.):])[ \t]++(\S[^\n]*+)", re.MULTILINE)
_IN_A_LINE = re.compile(r"(?<!\S)(?:\(([A-Z])\)|([A-Z])\))[ ]++((?:(?![ ]\(?[A-Z]\)[ ])[^\n])++)")


class Lettered(NamedTuple):
    texts: tuple[str, ...]
    labels: tuple[str, ...] = ()  # the source's own, where it gives any
    in_prompt: bool = False
    padded: bool = False  # a closing N/A was left out

    @property
    def answerable(self) -> tuple[str, ...]:
        return (*self.texts, _PADDING) if self.padded else self.texts


def listed_options(texts: Sequence[str]) -> str:
    return "\n".join(f"({letter}) {option}" for letter, option in zip(LETTERS, texts, strict=False))


def options_in_row(values: dict[str, Any], columns: Columns) -> Lettered | None:
    right, wrong, cell = (values.get(columns.whole.get(role, "")) for role in ("answer", "incorrect", "options"))
    wrong = [values[heading] for heading in columns.distractors] or wrong
    if isinstance(wrong, list) and "answer" in columns.whole:
        return None if isinstance(right, list) and not columns.distractors else _shuffled(right, wrong)
    given, labels = ([values[heading] for heading in columns.options], []) if is_blank(cell) else _listed(cell)
    padded = False
    while given and (is_blank(given[-1]) or given[-1] == _PADDING):
        padded |= given.pop() == _PADDING
    if not given:
        return None
    if len(given) > len(LETTERS):
        raise BadRow(f"there are more than {len(LETTERS)} options; put them in the prompt, and add --scorer match")
    texts = [_option(option, letter) for letter, option in zip(LETTERS, given, strict=False)]
    prefixes = "".join(found[1].upper() if (found := _LABEL.match(option)) else " " for option in texts)
    if len(texts) > 1 and LETTERS.startswith(prefixes):
        texts = [_LABEL.sub("", option, count=1) for option in texts]
    in_prompt = {*(columns.options or [columns.whole["options"]])} <= set(columns.templated.values())
    return Lettered(tuple(texts), tuple(map(str, labels[: len(texts)])), in_prompt, padded)


def options_in_prompt(prompt: str) -> Lettered | None:
    """The prompt's last run of options from A. Earlier runs belong to worked examples."""
    for pattern in (_ON_ITS_LINE, _IN_A_LINE):
        texts: list[str] = []
        for found in pattern.finditer(prompt):
            letter = found[1] or found[2]
            if letter == "A":
                texts = []
            if LETTERS.index(letter) == len(texts):
                texts.append(found[3].strip())
        if len(texts) > 1:
            return Lettered(tuple(texts), in_prompt=True)
    return None


def _listed(given: Any) -> tuple[list[Any], list[Any]]:
    """The options, and their labels."""
    if isinstance(given, str):
        given = _from_text(given.strip())
    if isinstance(given, dict) and isinstance(given.get("text"), list):
        return list(given["text"]), list(given.get("label") or ())
    if isinstance(given, dict):
        return list(given.values()), list(given)
    if not isinstance(given, list):
        raise BadRow('the options are not a list; write them as ["Tin", "Lead"], or place them with --template')
    if all(isinstance(option, dict) and "text" in option for option in given):
        return [option["text"] for option in given], [option["label"] for option in given if "label" in option]
    return list(given), []


def _from_text(cell: str) -> Any:
    """Read options from JSON, from a list as Python or NumPy prints it, or one a line."""
    if (collection := collection_in(cell)) is not None:
        return collection
    if lettered := options_in_prompt(cell):
        return list(lettered.texts)
    return next((cell.split(mark) for mark in "\n|;" if mark in cell and not cell.startswith(("[", "{"))), None)


def _option(given: Any, letter: str) -> str:
    return text(str(given) if isinstance(given, int | float) else given, f"option {letter}").strip()


def _shuffled(right: Any, wrong: list[Any]) -> Lettered | None:
    """Order the options by their texts alone, so that the order says nothing of which is right."""
    texts = [_option(option, "in a column") for option in wrong if not is_blank(option)]
    if not texts or is_blank(right):
        return None
    texts = sorted([_option(right, "that is right"), *texts])
    order = sorted(texts, key=lambda option: hashlib.sha256(repr((texts, option)).encode()).digest())
    return Lettered(tuple(order), tuple(order))
