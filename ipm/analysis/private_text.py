"""Finding a task's reference in other text, whatever the spacing, quoting and letter case."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ipm.core.scorer import RIGHT_VALUE as RIGHT_VALUE
from ipm.scoring.references import Reference
from ipm.scoring.scorers import scorer_of

_WORD = re.compile(r"\d+(?:\.\d*[1-9](?!\d*\.\d))?|[^\W\d]+")
_NOISE = re.compile(r"\\[nrt]|(?<=\d)\.0+(?!\d)")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_UNMISTAKABLE = 30  # characters; a shorter phrase may stand in an agent's own wording by chance


def words(text: str) -> str:
    """The words and numbers, each with a space on both sides, so that `in` matches whole ones."""
    return f" {' '.join(_WORD.findall(_NOISE.sub(' ', text).casefold()))} "


def readings(text: str) -> str:
    """`words`, with 1,000 read both as one number and as two."""
    joined = _THOUSANDS.sub("", text)
    return words(text) if joined == text else words(text) + words(joined)


@dataclass(frozen=True, slots=True)
class PrivatePhrase:
    what: str
    phrase: str
    value: str  # the phrase less its label: a model that said this much has supplied it

    @property
    def unmistakable(self) -> bool:
        return len(self.phrase) >= _UNMISTAKABLE


def secrets_of(reference: Reference) -> list[PrivatePhrase]:
    return [secret for secret in _secrets(reference) if secret.value.strip()]


def _secrets(reference: Reference) -> Iterator[PrivatePhrase]:
    for what, value, label, fewest_words in scorer_of(reference.key).secrets(reference.key):
        for secret in _phrases(what, [value], fewest_words):
            yield secret
            if label is not None:
                yield PrivatePhrase(what, words(label).rstrip() + secret.phrase, secret.phrase)
    yield from _phrases("a private note", list(reference.notes.values()), 2)


def _phrases(what: str, values: list[Any], fewest_words: int) -> Iterator[PrivatePhrase]:
    for phrase in map(_words_of, values):
        if phrase.count(" ") > fewest_words:
            yield PrivatePhrase(what, phrase, phrase)


def _words_of(value: Any) -> str:
    return words(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
