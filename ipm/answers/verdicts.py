"""Yes or no, true or false: a word that a model seldom gives without its reasons."""

import re

from ipm.answers.bold import standing_bold
from ipm.answers.quantities import undecorated

_WORD = r"(?:yes|no|true|false|valid|invalid|unanswerable)"
_ALONE = re.compile(rf"(?:- |(?:so|thus|therefore|hence),? )?({_WORD})[.!]?", re.IGNORECASE)
_WITH_REASONS = re.compile(rf"({_WORD})(?:[.,:;!][ ]|[ ][-\u2013][ ]|[ ]?\u2014|[ ]\()[ ]?(?=[^\W\d]+\W+\w)", re.I)
_RIVAL = re.compile(
    rf"\A(?:or|and|but|maybe|perhaps|wait|actually|if|unless)\b|\b{_WORD}[ ]?(?:[.,;!?/)]|$|(?:or|and|if)\b)", re.I
)
_MOST_CHARACTERS = 1000


def opening_verdict(words: str) -> str | None:
    """The verdict that the words open with, as in "No, he did not". None where they offer another too."""
    words = undecorated(words[:_MOST_CHARACTERS]).strip(" \t\r*")
    if alone := _ALONE.fullmatch(words):
        return alone[1]
    found = _WITH_REASONS.match(words)
    if not found:
        return None
    own = re.compile(rf"\b(?:is|are) {found[1]}\b", re.IGNORECASE)  # "True, as both sides are true."
    return None if _RIVAL.search(own.sub("", words[found.end() :])) else found[1]


def unmarked_verdict(text: str, lines: list[str]) -> str | None:
    """The first line's verdict, the last line's, or one set in bold. They must agree."""
    alone = (_ALONE.fullmatch(undecorated(words[:40])) for words in (*lines[-2:], *standing_bold(text)))
    given = [opening_verdict(lines[0]), *(found[1] for found in alone if found)]
    by_word = {word.lower(): word for word in given if word}
    return next(iter(by_word.values())) if len(by_word) == 1 else None
