"""The places where a reply to a plain-text task states its answer, and which of them stands."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from ipm.answers.fields import are_joined
from ipm.answers.languages import ANSWER_IS, ANSWER_WORDS
from ipm.answers.literals import QUOTES, Broken, parse_literal
from ipm.answers.mentions import (
    UNUSABLE,
    Found,
    has_second_thoughts,
    is_illustration,
    is_supposed,
    words_before,
)
from ipm.answers.scanning import closing_brace, skip
from ipm.answers.stars import less_closing_star

MOST_CHARACTERS = 4000  # of one answer
_MOST_PLACES = 100  # only the last answer counts, so only this many places are read from the end

_MARKER = re.compile(
    rf"""
    (?P<box>\\(?:boxed|fbox)[ ]?\{{)
  | (?P<json>[{QUOTES}](?:final_)?answer[{QUOTES}][ ]?:\s*+)
  | (?P<label>
        <answer> | <\|begin_of_box\|> | (?<!\#)\#\#\#\#(?=[ ]?\S[^\n]{{0,80}}+\s*+\Z)
      | (?:\banswer|{"|".join(ANSWER_WORDS)})[*_]*+[ ]?[:=](?!=)
      | ^[#*_ ]*+(?:final[ ])?answer[*_ \r]*+$
    )
  | (?P<sentence>
        (?<!wrong[ ])(?<!incorrect[ ])
        \b(?:answer|(?:correct|right|best|final)[ ](?:option|choice|letter))
        (?:(?:[ ](?:to|that|which|for|here|choice)\b[^\n.:]{{0,80}}?)?
           [ ](?:is|(?:should|must|would)[ ]be)\b[*]*+[ ]?:?|[*]*+:)
      | (?:{ANSWER_IS})[ ]?:?
    )
  | (?P<correction>
        \bcorrection[*]*+:
      | \b(?:wait|oops|sorry|actually),?[ ](?:no|that(?:'s|[ ]is)[ ](?:wrong|incorrect)|I[ ]was[ ]wrong)[.,:!][ ]
        (?:it[ ](?:is|should[ ]be|must[ ]be)\b|(?=option[ ][A-Z][ ]is[ ](?:correct|right)))
    )
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_GAP = re.compile(r"(?:\s|[*_]++(?=\s)|```\w*+|(?:\\\[|\$\$)(?=[ \r]*+\n))*+")
_BARE_JSON_VALUE = re.compile(r"[^,}\n]{0,200}+")
_GIVING_UP = re.compile(r"[\s(*]*+(?:none of|neither|n/a\b|unknown|unclear|(?:I )?(?:cannot|can't|do not|don't))", re.I)
_ONE_OBJECT = re.compile(r"\s*+(?:```(?:json)?\s*+)?\{\s*+\".*\}[\s`]*+", re.DOTALL)
_ONLY_A_LABEL = re.compile(r"\A\s*+(?:final )?answer:\s*+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Stated:
    kind: Literal["box", "json", "label", "sentence"]
    start: int
    end: int
    words: str | None  # None where it is broken off, or is a list of several
    written: str = ""  # in JSON, the value as it was typed
    corrects: bool = False  # it takes back what came before, and so is no rival to it


def last_answer(text: str, cut_off: bool, interpret: Callable[[Stated], Found | None]) -> object:
    """The value at the last place that gives one. None if no place does, and UNUSABLE for a hedge or a draft."""
    weak = None
    places = [place for place in stated_places(text) if not is_supposed(text, place.start)]
    if _ONE_OBJECT.fullmatch(text):  # what its other fields say is no answer
        places = [place for place in places if place.kind == "json"] or places
    for index in reversed(range(len(places))):
        place = places[index]
        found = interpret(place)
        if found is None and (place.words is None or _GIVING_UP.match(place.words)) and weak is None:
            return UNUSABLE
        if found is None:
            continue
        closed = place.kind in ("box", "json") or place.end < len(text)
        if cut_off and (not closed or has_second_thoughts(text, place.end)):
            return UNUSABLE
        if found.weak or is_illustration(text, place.start):
            weak = weak or found
            continue
        for earlier in reversed([] if place.corrects else places[:index]):
            if not are_joined(text, earlier.end, place.start):
                break
            if (rival := interpret(earlier)) and rival.value != found.value:
                return UNUSABLE
            place = earlier
        return found.value
    return weak.value if weak else None


def stated_places(text: str) -> Iterator[Stated]:
    markers = list(deque(_MARKER.finditer(text), _MOST_PLACES))
    for marker, following in zip(markers, [*markers[1:], None], strict=False):
        if marker.lastgroup == "box":
            yield _boxed(text, marker)
        elif marker.lastgroup == "json":
            yield _in_json(text, marker)
        else:
            start = skip(_GAP, text, marker.end())
            line = _first_line(text[start : start + MOST_CHARACTERS])
            end = start + len(line)
            if following and following.start() < end:
                line = re.sub(r"(?:[ ,]|\b(?:or|and|the)\b){1,12}$", "", text[start : following.start()], flags=re.I)
                end = start + len(line)
                if not line.strip("$\\([{ "):
                    continue  # it only hands over to the next place
            line = less_closing_star(words_before(text, start), line)
            kind: Literal["label", "sentence"] = "label" if marker.lastgroup == "label" else "sentence"
            yield Stated(kind, marker.start(), end, line.strip() or None, corrects=marker.lastgroup == "correction")


def less_label(text: str) -> str:
    """Drop an opening `Answer:`, since that obeys a plain-text contract as well as the bare value does."""
    return _ONLY_A_LABEL.sub("", text).strip()


def _first_line(text: str) -> str:
    """The first line or, if a matrix opens on it, all up to the matrix's end."""
    line = text.partition("\n")[0]
    if "\\begin{" in line and (end := text.find("\\end{")) > len(line):
        line = text[:end] + text[end:].partition("\n")[0]
    return line.partition("</answer>")[0].partition("<|end_of_box|>")[0]


def _boxed(text: str, marker: re.Match[str]) -> Stated:
    close = closing_brace(text, marker.end(), marker.end() + MOST_CHARACTERS)
    if close is None:
        return Stated("box", marker.start(), len(text), None)
    return Stated("box", marker.start(), close + 1, text[marker.end() : close].strip())


def _in_json(text: str, marker: re.Match[str]) -> Stated:
    rest = text[marker.end() : marker.end() + MOST_CHARACTERS]
    start = marker.start() - 1 if text.endswith("{", 0, marker.start()) else marker.start()
    if not rest or rest[0] not in QUOTES + "[":
        bare = rest[: skip(_BARE_JSON_VALUE, rest, 0)]
        closed = rest[len(bare) :].lstrip()[:1] in (",", "}")
        words = bare.strip() if closed and bare.strip() != "null" else None
        return Stated("json", start, marker.end() + len(bare) + 1, words, words or "")
    try:
        raw, length = parse_literal(rest, 0)
    except Broken:
        return Stated("json", start, len(text), None)
    end = marker.end() + (length + 1 if rest.startswith("}", length) else length)
    if isinstance(raw, list):
        raw = raw[0] if len(raw) == 1 else None
    words = None if raw is None or not isinstance(raw, str | int) else raw if isinstance(raw, str) else json.dumps(raw)
    return Stated("json", start, end, words, rest[:length])
