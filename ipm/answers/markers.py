"""Finding the answers that a reply gives in words: after a marker, in a box, or as `name = value`."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest

from ipm.answers.bold import bold_number
from ipm.answers.languages import ANSWER_IS, ANSWER_WORDS
from ipm.answers.literals import QUOTES
from ipm.answers.mentions import MOST_MENTIONS, UNUSABLE, Found, Mention, words_before
from ipm.answers.numbers import exact_value, plain_number
from ipm.answers.phrases import read_phrase
from ipm.answers.quantities import offers_another, undecorated, whole_number
from ipm.answers.scanning import FENCE_LINE, closing_brace, skip
from ipm.answers.shapes import Shape, folded
from ipm.answers.stars import less_closing_star
from ipm.answers.verdicts import opening_verdict, unmarked_verdict

LITERAL = "\ufffc"  # stands for each character of an object or list that has been read already
MOST_PHRASE_CHARACTERS = 10_000

_GENERAL_MARKERS = rf"""
    (?P<box>\\(?:boxed|fbox)(?![a-z])[ ]?\{{?)
  | (?P<tag><answer>)
  | (?P<hashes>(?<!\#)\#\#\#\#(?!\#)(?![ *]*+(?:final[ ])?answer))
  | (?P<label>
        \b(?:final[ _])?answer[*_"]*+[ ]?(?:\([a-z ]{{1,20}}\))?[:=\uff1a](?!=)
      | (?:{"|".join(ANSWER_WORDS)})[*_]*+[ ]?:
      | ^[#*_ ]*+(?:final[ ])?answer[*_ \r]*+$
    )
  | (?P<sentence>\banswer[ ](?:to[ ](?:the|this|your)[ ]\w++[ ])?(?:is|should[ ]be|must[ ]be|would[ ]be)\b[*]*+[ ]?:?
      | (?:{ANSWER_IS})[ ]?:?
    )
  | (?P<letter>^[ *]*+(?-i:A)[*]*+:)
"""
_SENTENCE_END = re.compile(r"[.!](?=[* ]++[A-Z])")
_GAP = re.compile(r"(?:[\s*_:$]|```\w*+|\\\[)*+")
_HANDS_OVER = re.compile(r"[\s*$:`(]*+(?:\\[(\[]|json\s)?[\s$]*+(?:\\boxed|\\?\{|<answer>)", re.IGNORECASE)
_NUMBERED = re.compile(r"\d++[.):][ ]++[*A-Za-z]|\d++(?:\.\d++)?[ ]++[A-Z][a-z]")
_OPERATOR_BEFORE = re.compile(r"(?:[+×÷^/·]|\\times|\\cdot|[\w)][ ]?[-\u2212]|[\w)][ ]\*|\w\*)[ ]*+\\?\Z")
_ALTERNATIVE_BEFORE = re.compile(r"(?:\d|\beither \S++)[$*,]*+ or [$*\\(]*+\Z", re.IGNORECASE)
_BULLET = re.compile(r"[-*•][ ]|\d++[.)][ ]")


@dataclass(frozen=True, slots=True)
class _Marker:
    kind: str
    start: int
    end: int
    field: str


def find_marked(shape: Shape, text: str, cut_off: bool) -> Iterator[Mention]:
    """Find the answers given in words. In `text`, literals that have been read are blanked out with `LITERAL`."""
    pattern, names = _markers(tuple(shape.properties))
    markers = [_marker(match, names) for match in deque(pattern.finditer(text), MOST_MENTIONS)]
    if len(markers) == MOST_MENTIONS:
        yield _unusable(shape, markers[0].start, markers[0].end)  # a marker left unread may have replaced a draft
    text_end = len(text.rstrip().rstrip("`").rstrip())
    for marker, following in zip_longest(markers, markers[1:]):
        limit = min(following.start if following else len(text), marker.end + MOST_PHRASE_CHARACTERS)
        if marker.kind == "box" and text[marker.end - 1] == "{":
            mention = _boxed(shape, text, marker, limit)
        else:
            mention = _phrased(shape, text, marker, limit, text_end)
            if mention and cut_off and mention.end >= len(text):
                mention = _unusable(shape, marker.start, len(text))
        if mention:
            yield mention
    if len(shape.properties) == 1 and not cut_off:
        yield from _bare(shape, text)


@lru_cache(maxsize=256)
def _markers(fields: tuple[str, ...]) -> tuple[re.Pattern[str], tuple[str, ...]]:
    """One pattern for every marker, and the field that each of its `f` groups names."""
    names = tuple(sorted(fields, key=len, reverse=True))
    groups = "|".join(f"(?P<f{index}>{_name_pattern(name, fields)})" for index, name in enumerate(names))
    pair = rf"(?<![\w.\\])(?:{groups})(?=[*_`${QUOTES}}}]*+[ ]?[:=](?!=))[*_`${QUOTES}}}]*+[ ]?[:=]"
    general = _GENERAL_MARKERS + "|" if len(fields) == 1 else ""
    initials = re.escape("".join(name[:1] for name in (*names, *ANSWER_WORDS)))
    return re.compile(
        rf"(?=^|[\\<\#af{initials}])(?:{general}{pair})", re.VERBOSE | re.IGNORECASE | re.MULTILINE
    ), names


def _name_pattern(name: str, fields: tuple[str, ...]) -> str:
    pattern = r"(?:\\?_|[ -])".join(re.escape(word) for word in re.split(r"[_ -]", name)) or "(?!)"
    has_twin = sum(folded(other) == folded(name) for other in fields) > 1
    return f"(?-i:{pattern})" if has_twin else pattern


def _marker(match: re.Match[str], names: tuple[str, ...]) -> _Marker:
    group = match.lastgroup or ""
    if group[1:].isdigit():
        return _Marker("pair", *match.span(), names[int(group[1:])])
    return _Marker(group, *match.span(), names[0])


def _unusable(shape: Shape, start: int, end: int) -> Mention:
    return Mention(start, end, dict.fromkeys(shape.properties, UNUSABLE))


def _phrased(shape: Shape, text: str, marker: _Marker, limit: int, text_end: int) -> Mention | None:
    """The value that follows a marker, on its line or, if that is empty, on the next."""
    field, kind = shape.properties[marker.field], marker.kind
    if kind == "pair" and _OPERATOR_BEFORE.search(text[max(0, marker.start - 12) : marker.start]):
        return None  # hens + goats = 20
    after_gap = skip(_GAP, text, marker.end)
    if after_gap >= text_end:
        return _unusable(shape, marker.start, len(text))
    if text[after_gap] == LITERAL or (kind != "pair" and _HANDS_OVER.match(text, marker.end)):
        return None
    on_next_line = "\n" in text[marker.end : after_gap]
    start = after_gap if on_next_line else marker.end
    line = text[start:limit].partition("\n")[0]
    words = _less_joint(line) if start + len(line) == limit < len(text) else line
    words = words.partition("</answer>")[0]
    is_last_line = start + len(line) >= text_end
    if on_next_line and "array" in field.kinds and _BULLET.match(words):
        return _bulleted(marker, field, text, start, limit)
    if (kind == "letter" and not is_last_line) or _is_heading(kind, words, on_next_line, is_last_line):
        return None
    value = less_closing_star(words_before(text, start), words)
    phrase = read_phrase(value, field, labelled=kind in ("label", "tag", "letter"))
    is_final = kind == "label" and "final" in text[marker.start : marker.end].lower()
    if phrase is None:
        gave_up = is_final and is_last_line and LITERAL not in words
        return _unusable(shape, marker.start, start + len(words)) if gave_up else None
    if kind != "pair" and isinstance(phrase.value, str) and not field.choices and (word := opening_verdict(words)):
        phrase = Found(word, weak=phrase.weak and folded(phrase.value) == folded(word))
    sentence_end = _SENTENCE_END.search(words)
    end = start + (sentence_end.start() if sentence_end else len(words))
    if kind == "pair":
        # After an answer, a line such as `total = 3 + 4 apples` explains it, and does not withdraw it.
        explains = phrase.value is UNUSABLE and " or " not in words
        return Mention(marker.start, end, {marker.field: phrase.value}, "pair", phrase.weak or explains)
    may_be_heading = kind == "hashes" and isinstance(phrase.value, str)
    return Mention(
        marker.start, end, {marker.field: phrase.value}, weak=may_be_heading or (phrase.weak and not is_final)
    )


def _is_heading(kind: str, words: str, on_next_line: bool, is_last_line: bool) -> bool:
    """Whether the words are a heading, as in `#### 2. Check`, or the first of a list of steps."""
    if kind == "hashes" and (on_next_line or (not is_last_line and whole_number(words, units=True) is None)):
        return True
    return bool((on_next_line or (kind == "hashes" and not is_last_line)) and _NUMBERED.match(words.lstrip(" *")))


def _less_joint(words: str) -> str:
    """The words up to the next marker, without any that only join the two."""
    kept = re.sub(
        r"(?:(?:,|;|\band|\bor|\bso|\bthe|\bfinal|\\q?quad|\\text\{|[|&*$-])[ ]*+){1,6}[\"']?$", "", words[-40:]
    )
    return words[:-40] + kept


def _bulleted(marker: _Marker, field: Shape, text: str, start: int, limit: int) -> Mention | None:
    items, end = [], start
    for line in text[start:limit].split("\n"):
        bullet = _BULLET.match(line.strip())
        phrase = read_phrase(line.strip()[bullet.end() :], field.items) if bullet else None
        if phrase is None or phrase.value is UNUSABLE:
            break
        items.append(phrase.value)
        end += len(line) + 1
    return Mention(marker.start, end - 1, {marker.field: items}, "pair", weak=True) if items else None


def _boxed(shape: Shape, text: str, marker: _Marker, limit: int) -> Mention | None:
    field = shape.properties[marker.field]
    close = closing_brace(text, marker.end, limit)
    if close is None:
        return _unusable(shape, marker.start, limit + 1)  # a marker inside the box comes later, and wins
    content, end = text[marker.end : close], close + 1
    if not content.strip() or LITERAL in content:
        return None
    phrase = read_phrase(content.replace("\n", " "), field) or Found(UNUSABLE)
    number = exact_value(phrase.value)
    after = undecorated(text[end : min(limit, end + 200)]).lstrip("$")
    hedged = number is not None and (
        offers_another(number, after) or _ALTERNATIVE_BEFORE.search(words_before(text, marker.start))
    )
    return Mention(marker.start, end, {marker.field: UNUSABLE if hedged else phrase.value})


def _bare(shape: Shape, text: str) -> Iterator[Mention]:
    """A value that is the whole reply or, unless it is free text, the whole last line; else a bold number."""
    [(name, field)] = shape.properties.items()
    lines = [line for line in map(str.strip, FENCE_LINE.sub("", text).split("\n")) if line.strip("$\\[]")]
    if not lines or LITERAL in lines[-1] or len(lines[-1]) > MOST_PHRASE_CHARACTERS:
        return
    if field.kinds == {"string"} and not field.choices and (word := unmarked_verdict(text, lines)):
        yield Mention(len(text), len(text), {name: word}, "bare", weak=True)
        return
    last = _bare_value(lines[-1], field, alone=len(lines) == 1)
    if last and not (len(lines) > 1 and _bare_value(lines[-2], field, alone=False)):
        yield Mention(len(text), len(text), {name: last.value}, "bare", weak=True)
    elif not last and (field.choices or field.kinds == {"boolean"}) and (first := read_phrase(lines[0][:200], field)):
        yield Mention(0, 0, {name: first.value}, "bare", weak=True)  # Yes, because ...
    elif not last and field.kinds - {"null"} == {"number"} and (bold := bold_number(text)) is not None:
        yield Mention(len(text), len(text), {name: plain_number(bold)}, "bare", weak=True)


def _bare_value(line: str, field: Shape, alone: bool) -> Found | None:
    if "string" not in field.kinds and "number" in field.kinds:
        return read_phrase(line, field) if whole_number(line, units=alone or line[-1] in "$*%.)]") is not None else None
    if field.choices or field.kinds == {"boolean"}:
        return read_phrase(line, field) if len(line.split()) == 1 or folded(line.rstrip(".")) in field.choices else None
    return read_phrase(line, field) if alone else None
