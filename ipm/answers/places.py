"""The places where a reply states an answer in words: after a marker, in a box, or as `name = value`."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest

from ipm.answers.languages import ANSWER_IS, ANSWER_WORDS
from ipm.answers.literals import QUOTES, Broken, parse_literal
from ipm.answers.mentions import MOST_MENTIONS, words_before
from ipm.answers.scanning import skip
from ipm.answers.shapes import folded
from ipm.answers.stars import less_closing_star

MOST_CHARACTERS = 10_000  # of one answer

_IN_JSON = rf"(?P<json>\{{?[{QUOTES}](?:(?:final_)?answer|choice|option|letter)[{QUOTES}][ ]?:\s*+)"
_ASIDE = r"(?:[ ]?\([a-z ]{1,20}\))"
_MARKERS = rf"""
    (?P<box>\\(?:boxed|fbox)[ ]?\{{)
  | (?P<hashes>(?<!\#)\#\#\#\#(?!\#)(?![ *]*+(?:final[ ])?answer))
  | (?P<label>
        <answer> | \[answer\] | <\|begin_of_box\|> | \\boxed(?=[ ]\d)
      | (?:\b(?:final[ _])?answer|{"|".join(ANSWER_WORDS.values())})[*_"]*+{_ASIDE}?[ ]?[:=](?!=)
      | ^[#*_ ]*+(?:final[ ])?answer[*_ \r]*+$
    )
  | (?P<sentence>
        (?<!wrong[ ])(?<!incorrect[ ])
        \b(?:answer|(?:correct|right|best|final)[ ](?:option|choice|letter))
        (?:(?:{_ASIDE}|,?[ ](?:to|that|which|for|here|choice|in)\b[^\n.:]{{0,80}}?)?
           [ ](?:is|(?:should|must|would)[ ]be)\b[*]*+[ ]?:?|[*]*+:)
      | (?:{"|".join(ANSWER_IS.values())})[ ]?:?
    )
  | (?P<correction>
        \bcorrection[*]*+:
      | \b(?:wait|oops|sorry|actually),?[ ](?:no|that(?:'s|[ ]is)[ ](?:wrong|incorrect)|I[ ]was[ ]wrong)[.,:!][ ]
        (?:it[ ](?:is|should[ ]be|must[ ]be)\b|(?=option[ ][A-Z][ ]is[ ](?:correct|right)))
    )
"""
_TO_CLOSING_BRACE = r"(?s)((?:[^{}\\]++|\\.|\{(?1)\})*+)\}"
_GAP = re.compile(r"(?:\s|[*_]++(?=\s)|```\w*+|(?:\\\[|\$\$)(?=[ \r]*+\n))*+")
_LINE_END = re.compile(r"\n|</answer>|\[/answer\]|<\|end_of_box\|>", re.IGNORECASE)
_JOINT = re.compile(r"(?:[ ,;|&]|\b(?:and|or|so|the|final)\b|\\q?quad|\\text\{|\s[*$`\"'-]++){1,12}\Z", re.IGNORECASE)
_NUMBERED = re.compile(r"[ *]*+(?:\d++[.):][ ]++[*A-Za-z]|\d++(?:\.\d++)?[ ]++[A-Z][a-z])")
_BARE_JSON_VALUE = re.compile(r"([^,}\n]{0,200}+)\s*+[,}]")
_ONLY_A_LABEL = re.compile(r"\A\s*+(?:final )?answer:\s*+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Stated:
    kind: str  # a group of `_MARKERS`, "json" or "pair"
    start: int
    end: int
    words: str | None  # None where it is broken off, or is a list of several
    written: str = ""  # the marker or, in JSON, the value as it was typed
    field: str | None = None  # that a pair names


def stated_places(text: str, fields: tuple[str, ...] = ()) -> Iterator[Stated]:
    """With `fields`, each of them marks its own value, and JSON objects are left to the caller."""
    markers = list(deque(_markers(fields).finditer(text), MOST_MENTIONS))
    if len(markers) == MOST_MENTIONS:  # a marker left unread may have replaced a draft
        yield Stated("label", markers[0].start(), markers[0].start(), None)
    for marker, following in zip_longest(markers, markers[1:]):
        if marker.lastgroup == "box":
            import regex  # for its recursion

            box = regex.match(_TO_CLOSING_BRACE, text, pos=marker.end(), endpos=marker.end() + MOST_CHARACTERS)
            yield Stated("box", marker.start(), box.end() if box else len(text), box[1].strip() if box else None)
        elif marker.lastgroup == "json":
            yield _in_json(text, marker)
        elif place := _on_a_line(text, marker, following.start() if following else len(text), fields):
            yield place


def less_label(text: str) -> str:
    """Drop an opening `Answer:`, since that obeys a plain-text contract as well as the bare value does."""
    return _ONLY_A_LABEL.sub("", text).strip()


@lru_cache(maxsize=256)
def _markers(fields: tuple[str, ...]) -> re.Pattern[str]:
    kinds = [_MARKERS] if len(fields) < 2 else []
    for index, name in sorted(enumerate(fields), key=lambda field: -len(field[1])):
        spelt = r"(?:\\?_|[ -])".join(map(re.escape, re.split(r"[_ -]", name))) or "(?!)"
        if sum(folded(other) == folded(name) for other in fields) > 1:
            spelt = f"(?-i:{spelt})"
        kinds.append(rf"(?<![\w.\\])(?P<pair{index}>{spelt})[*_`${QUOTES}}}]*+[ ]?[:=](?!=)")
    if len(fields) < 2:  # "A:" on the last line is a label, unless there are options that it could name
        kinds.append(r"(?P<letter>^[ *]*+(?-i:A)[*]*+:(?=[^\n]*+[\s`]*+\Z))" if fields else _IN_JSON)
    return re.compile("|".join(kinds), re.VERBOSE | re.IGNORECASE | re.MULTILINE)


def _on_a_line(text: str, marker: re.Match[str], limit: int, fields: tuple[str, ...]) -> Stated | None:
    """The words after a marker, on its line or, if that is empty, on the next."""
    kind, start = marker.lastgroup or "", skip(_GAP, text, marker.end())
    rest = text[start : min(limit, start + MOST_CHARACTERS)]
    matrix_end = rest.find("\\end{") if "\\begin{" in rest.partition("\n")[0] else 0
    line = rest[: end.start()] if (end := _LINE_END.search(rest, max(matrix_end, 0))) else rest
    if not end and limit < len(text):
        line = line[:-40] + _JOINT.sub("", line[-40:])
        if not line.strip("$\\([{*` "):
            return None  # it only hands over to the next place
    on_next_line, is_last = "\n" in text[marker.end() : start], not text[start + len(line) :][:200].strip(" \r\n`")
    if kind == "hashes" and (on_next_line or not (is_last or re.match(r"[-$]?\d", line))):
        return None  # a heading
    if (on_next_line or (kind == "hashes" and not is_last)) and _NUMBERED.match(line):
        return None  # the first of several steps
    words = less_closing_star(words_before(text, start), line).strip() or None
    if kind.startswith("pair"):
        return Stated("pair", marker.start(), start + len(line), words, marker[0], fields[int(kind[4:])])
    return Stated("label" if kind == "letter" else kind, marker.start(), start + len(line), words, marker[0])


def _in_json(text: str, marker: re.Match[str]) -> Stated:
    start, rest = marker.start(), text[marker.end() : marker.end() + MOST_CHARACTERS]
    if (bare := _BARE_JSON_VALUE.match(rest)) and rest[0] not in QUOTES + "[":
        words = bare[1].strip()
        return Stated("json", start, marker.end() + bare.end(), None if words == "null" else words, words)
    try:
        raw, length = parse_literal(rest, 0)
    except Broken:
        return Stated("json", start, len(text), None)
    if isinstance(raw, list):
        raw = ", ".join(map(str, raw))
    end = marker.end() + (length + 1 if rest.startswith("}", length) else length)
    return Stated("json", start, end, raw if isinstance(raw, str) and rest[0] in QUOTES + "[" else None, rest[:length])
