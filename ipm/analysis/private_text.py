"""Finding a task's reference in other text, whatever the spacing, quoting and letter case."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ipm.scoring.references import CodeKey, ConstraintsKey, Reference

RIGHT_VALUE = "a right value"

_WORD = re.compile(r"\d+(?:\.\d*[1-9](?!\d*\.\d))?|[^\W\d]+")
_NOISE = re.compile(r"\\[nrt]|(?<=\d)\.0+(?!\d)")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_UNMISTAKABLE = 30  # characters; a shorter phrase may stand in a scaffold's own wording by chance


def words(text: str) -> str:
    """The words and numbers, each with a space on both sides, so that `in` matches whole ones."""
    return f" {' '.join(_WORD.findall(_NOISE.sub(' ', text).casefold()))} "


def readings(text: str) -> str:
    """`words`, with 1,000 read both as one number and as two."""
    joined = _THOUSANDS.sub("", text)
    return words(text) if joined == text else words(text) + words(joined)


@dataclass(frozen=True, slots=True)
class Secret:
    what: str
    phrase: str
    value: str  # the phrase less its label: a model that said this much has supplied it

    @property
    def unmistakable(self) -> bool:
        return len(self.phrase) >= _UNMISTAKABLE


def secrets_of(reference: Reference) -> list[Secret]:
    return [secret for secret in _secrets(reference) if secret.value.strip()]


def _secrets(reference: Reference) -> Iterator[Secret]:
    key = reference.key
    if isinstance(key, CodeKey):
        yield from _phrases("part of the solution", (key.solution or "").splitlines(), 4)
        yield from _phrases("a hidden test", "\n".join((key.setup, *key.checks)).splitlines(), 4)
        for test in key.tests:
            yield from _phrases("a hidden test", [test.args, test.expected, [test.args, test.expected]], 3)
    elif isinstance(key, ConstraintsKey):
        yield from _fields(key.solution)
        yield from _phrases("a constraint's check", [constraint.rule for constraint in key.constraints], 4)
    else:
        yield from _fields({name: expected.value for name, expected in key.fields.items()})
    yield from _phrases("a private note", list(reference.notes.values()), 2)


def _fields(values: dict[str, Any]) -> Iterator[Secret]:
    for name, value in values.items():
        bare = _words_of(value)
        yield Secret(RIGHT_VALUE, bare, bare)
        yield Secret(RIGHT_VALUE, words(name).rstrip() + bare, bare)


def _phrases(what: str, values: list[Any], fewest_words: int) -> Iterator[Secret]:
    for phrase in map(_words_of, values):
        if phrase.count(" ") > fewest_words:
            yield Secret(what, phrase, phrase)


def _words_of(value: Any) -> str:
    return words(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
