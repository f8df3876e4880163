"""A forgiving parser for JSON and Python literals. It keeps doubled keys and the spelling of numbers."""

import json
import re
from typing import TypeAlias

from ipm.answers.scanning import skip

MOST_DEPTH = 64


class Word(str):
    """A value written without quotes: a number, `true`, or plain text. The field's type says how to read it."""


class Pairs(tuple[tuple[str, "Raw"], ...]):
    """An object's entries, in order."""


Raw: TypeAlias = str | list["Raw"] | Pairs


class Broken(Exception):
    """The literal could not be read. The parser had looked as far as `position`."""

    def __init__(self, position: int) -> None:
        self.position = position


_GAP = re.compile(r"(?:\s++|(?://|#)[^\n]*+|/\*(?s:.*?)(?:\*/|\Z))*+")
_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_OPEN_LISTS = re.compile(r"[\[(]++")
_BARE_KEY = re.compile(r"\w[\w\- ]{0,80}+")
# A comma between digit groups is taken in, so that 12,500 in an object is never read as 12.
_WORD_IN_OBJECT = re.compile(r"""(?:[^\s,{}\[\]"'#/:]|/(?![/*])|,(?=\d)|[ ]++(?=[^\s,}#/])|[ ](?=/[ \d]))++""")
_WORD_IN_LIST = re.compile(r"""(?:[^\s,{}\[\]()"'#/:]|/(?![/*])|[ ]++(?=[^\s,\])#/]))++""")
_STRING_BODIES = {
    '"': re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL),
    "'": re.compile(r"(?:[^'\\]++|\\.|(?<=\w)'(?=\w))*+", re.DOTALL),
    "\u201c": re.compile(r'(?:[^\u201c\u201d"\\]++|\\.|["\u201c\u201d](?!\s*+(?:[,:}\])]|\Z)))*+', re.DOTALL),
    "\u2018": re.compile(r"(?:[^\u2019\\]++|\\.|\u2019(?=\w))*+", re.DOTALL),
}
_STRING_BODIES["\u201d"] = _STRING_BODIES["\u201c"]
_STRING_BODIES["\u2019"] = _STRING_BODIES["\u2018"]
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})++|\\["\\/bfnrt]|\\(')""")  # any other stays as it was typed
QUOTES = "".join(_STRING_BODIES)


def parse_literal(text: str, start: int) -> tuple[Raw, int]:
    """The object, list or string that opens at `start`, and where it ends. Raises `Broken`."""
    return _value(text, start, 0, _WORD_IN_LIST)


def _value(text: str, at: int, depth: int, word: re.Pattern[str]) -> tuple[Raw, int]:
    if depth > MOST_DEPTH:
        raise Broken(run.end() if (run := _OPEN_LISTS.match(text, at)) else at)
    first = text[at : at + 1]
    if first in _CLOSERS:
        return _collection(text, at, depth)
    if first in _STRING_BODIES:
        return _string(text, at)
    if match := word.match(text, at):
        return Word(match[0].rstrip()), match.end()
    raise Broken(at)


def _collection(text: str, at: int, depth: int) -> tuple[Raw, int]:
    """An object or a list. In an object, a line break may stand in for a comma."""
    closer, is_object = _CLOSERS[text[at]], text[at] == "{"
    entries: list[tuple[str, Raw]] = []
    at = skip(_GAP, text, at + 1)
    while not text.startswith(closer, at):
        key, at = _key(text, at) if is_object else ("", at)
        value, end = _value(text, at, depth + 1, _WORD_IN_OBJECT if is_object else _WORD_IN_LIST)
        entries.append((key, value))
        at = skip(_GAP, text, end)
        if text.startswith(",", at):
            at = skip(_GAP, text, at + 1)
        elif not text.startswith(closer, at) and not (is_object and text.startswith('"', at) and "\n" in text[end:at]):
            raise Broken(at)
    return Pairs(entries) if is_object else [value for _, value in entries], at + 1


def _key(text: str, at: int) -> tuple[str, int]:
    """A key, and where its value starts."""
    if at < len(text) and text[at] in QUOTES:
        key, at = _string(text, at)
    elif match := _BARE_KEY.match(text, at):
        key, at = match[0].rstrip(), match.end()
    else:
        raise Broken(at)
    at = skip(_GAP, text, at)
    if not text.startswith(":", at):
        raise Broken(at)
    return key, skip(_GAP, text, at + 1)


def _string(text: str, at: int) -> tuple[str, int]:
    end = skip(_STRING_BODIES[text[at]], text, at + 1)
    if text[end : end + 1] in ("", "\\"):
        raise Broken(len(text))
    return _ESCAPE.sub(lambda escape: escape[1] or json.loads(f'"{escape[0]}"'), text[at + 1 : end]), end + 1
