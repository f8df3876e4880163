"""A number among words: its units, and the hedges and arithmetic that make it no answer."""

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice

from ipm.answers.languages import CHANGES_AFTER, CHANGES_BEFORE, plain_width
from ipm.answers.numbers import match_number
from ipm.answers.scanning import skip

WRAPPER = re.compile(r"\\(?:text(?:bf|it|rm|normal)?|math(?:rm|bf|it)|mbox|boxed|operatorname)[ ]?\{([^{}]*+)\}")
_DECORATION = re.compile(
    r"\\(?:left|right|displaystyle|q?quad)\b|\\[()\[\];:]|(?<!\d)\\[,!]|\\,(?!\d)|\*\*(?!\d)|(?<![\d)])\*\*|`"
    r"|</?(?:b|i|em|strong|code|p|br)[ ]?/?>"
)
_DEGREES = re.compile(r"\^\{?\\circ\}?")
_OPENING = re.compile(
    r"(?:[\s*_\"'\u201c\u2018~≈:}]|\$(?![\d.])|\\approx|\((?=[^()]{1,40}\)\W{0,3}$)"
    r"|(?:approximately|approx\.|about|roughly|exactly|therefore|thus|then|indeed|simply|clearly|actually|really"
    r"|just|still|now|equal to|USD)(?![a-z]),?)*+",
    re.IGNORECASE,
)
_CLOSING = re.compile(r"(?:[$\"'\u201d\u2019)}]|[*_]++(?![ ]?\d)|[ ]\$(?!\d))*+")
_UNIT = re.compile(r"[ ]*+(?:[%°€£¢]|[^\W\d_²³]++(?:\^\{?[23]\}?|[²³])?(?:/[^\W\d_]++(?:\^\{?[23]\}?)?)?)")
_PLAIN_WORDS = re.compile(rf"(?:{_UNIT.pattern}){{0,4}}+[\s.!*_$)]*+")

# After these, the digits were only a part of the value.
_CONTINUES = re.compile(
    rf"""
    [,.:]\d | \.\.\.\d | [a-z]{{1,2}}\d | [²³⁴-⁹⁰¹½¼¾⅓⅔] | (?:[abeiknxyz]|(?-i:M|B|K)|bn)\b | \((?=[\d\\])
    | [ ]*+(?: [+×÷^±√π<>≤≥=\\] | [-*x·/\u2212\u2013][ ]*+[$(\\]?[\d.] | [-*/\u2212][ ]*+[a-z]\b(?![ ][a-z]) )
    | [ ]*+(?:pi|sqrt|squared|cubed|factorial|dozen|halves|thirds?|quarters\ of|fifths?|tenths?|and\ a\ half)\b
    | [ ]*+(?:plus|minus|times|over|divided\ by|out\ of|in|to\ the)[ ]\d | {CHANGES_AFTER.pattern}
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CLAUSE_WORDS = "because|since|as|which|given|after|when|for|per|from|with|at|on|in|not"
_NEXT_IN_LIST = re.compile(
    rf"(?! (?:or|{_CLAUSE_WORDS})\b)(?:{_UNIT.pattern})??[ ]*+(?:[,;&][ ]*+)?(?:(?:and|to|through)[ ])?[-$]?\d",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(rf"[.!?](?:\s|$)|\n|\b(?:{_CLAUSE_WORDS})\b", re.IGNORECASE)
_ASIDE = re.compile(r"[,;:(\u2014\u2013]| - ")
ALTERNATIVE = re.compile(
    r"\b(?:or|maybe|perhaps|possibly|alternatively|otherwise|else|(?:could|might|may)(?: also)? be|unless"
    r"|(?:although|though|but)(?= \S++ (?:is (?:also )?possible|also|could|might|may)))\b",
    re.IGNORECASE,
)
_ALTERNATIVE_BEFORE = re.compile(r"(?:\d|\beither \S++)[$*,]*+ or [$*\\(]*+\Z", re.IGNORECASE)
_OPEN_ENDED = re.compile(r" (?:more|less|fewer|so|higher|lower|above|below|thereabouts)\b", re.IGNORECASE)
_SECOND_THOUGHT = re.compile(r"[.?]\s++(?=(?:or|maybe|perhaps|possibly)\b[a-z ,']{0,24}[-$]?\d)", re.IGNORECASE)
_LATER_OR = re.compile(r"[^.,\d\n]*+, or ")
_DIGITS = re.compile(r"(?<![\w.])(?<!\^)(?<!\^\{)[-\u2212]?\$?(?:\\[dt]?frac|\.?\d)")
_WORKING = re.compile(r"(?:[\d\s+\-*/×÷·^().,$%{}\u2212]|\\[a-z]++|[a-z]\w*+(?=[ ]?[=(])|[a-z]\b)++[=≈]", re.IGNORECASE)


def undecorated(text: str) -> str:
    """The text without the LaTeX, Markdown and HTML that only change how it looks."""
    if "\\" in text:
        for _ in range(3):
            text = WRAPPER.sub(r"\1", text)
        text = _DEGREES.sub("°", text).replace("\\%", "%").replace("\\$", "$").replace("\\ ", " ").replace("~", " ")
    return _DECORATION.sub("", text)


def whole_number(text: str, *, units: bool) -> Fraction | None:
    """The number that the whole text is. With `units`, a few plain words may follow it."""
    text = plain_width(text).replace("\frac", "\\frac").strip()  # in a JSON string, an unescaped \f is a form feed
    found = match_number(text)
    if found and found[1] == len(text):
        return found[0]
    if not units:
        return None
    found = match_number(text := undecorated(text), skip(_OPENING, text, 0))
    is_plain = found and _PLAIN_WORDS.fullmatch(text, skip(_CLOSING, text, found[1]))
    return leading_number(text) if is_plain else None


def starts_with_number(text: str) -> bool:
    return bool(_DIGITS.match(text, _value_start(text)) or match_number(text, _value_start(text)))


def leading_number(text: str) -> Fraction | None:
    """The number that undecorated text starts with, or works out to in writing, as in `6 * 7 = 42`.

    None if there is none, or if what follows takes it back.
    """
    found = match_number(text, _value_start(text))
    if found and _stands_alone(found[0], text[skip(_CLOSING, text, found[1]) :]):
        return found[0]
    return None


def numbers_in(text: str) -> Iterator[tuple[Fraction, int, int]]:
    """Each number in undecorated text, with where it starts and ends."""
    at = 0
    while digits := _DIGITS.search(text, at):
        found = match_number(text, digits.start())
        at = found[1] if found else digits.end()
        if found:
            yield found[0], digits.start(), at


def only_number(sentence: str) -> Fraction | None:
    """The number in a sentence that holds just one."""
    starts = [start for _, start, _ in islice(numbers_in(sentence), 2)]
    if len(starts) != 1 or CHANGES_BEFORE.search(sentence, 0, starts[0]):
        return None
    return leading_number(sentence[starts[0] :])


def runs_on(words: str) -> bool:
    """Whether a number is only a part of a value, as in `1.2k` or `1 hour 30 minutes`. A hedge is no value."""
    return not ALTERNATIVE.search(words) and any(leading_number(words[at:]) is None for _, at, _ in numbers_in(words))


def is_hedged(value: Fraction | int, before: str, after: str) -> bool:
    """Whether the words around a box offer another number."""
    return bool(offers_another(value, undecorated(after).lstrip("$")) or _ALTERNATIVE_BEFORE.search(before))


def offers_another(value: Fraction | int, rest: str) -> bool:
    """Whether the words after a number hedge it. The same value spelt another way, or in another unit, is no hedge."""
    end = _CLAUSE_END.search(rest)
    if end and (again := _SECOND_THOUGHT.match(rest, end.start())):
        end = _CLAUSE_END.search(rest, again.end())
    elif end and end[0].isalpha() and (later := _LATER_OR.match(rest, end.end())):
        end = _CLAUSE_END.search(rest, later.end())
    clause = rest[: end.start()] if end else rest
    alternative = ALTERNATIVE.search(clause)
    if not alternative:
        return False
    if _OPEN_ENDED.match(clause, alternative.end()):
        return True
    digits = _DIGITS.search(clause, alternative.end())
    other = match_number(clause, digits.start()) if digits else None
    if not other:
        return False
    unit, other_unit = _unit(clause[: alternative.start()], 0), _unit(clause, other[1])
    if "%" in (unit, other_unit) and unit != other_unit:
        return value != (other[0] * 100 if unit == "%" else other[0] / 100)
    return other[0] != value and not (unit and other_unit and unit != other_unit)


def is_taken_back(value: Fraction, before: str, after: str) -> bool:
    """Whether the words around a number make it a part of some other value, or a hedge."""
    return bool(CHANGES_BEFORE.search(before[-20:]) or _CONTINUES.match(after) or offers_another(value, after))


def _stands_alone(value: Fraction, rest: str) -> bool:
    if _CONTINUES.match(rest) or _NEXT_IN_LIST.match(rest) or offers_another(value, rest):
        return False
    if ALTERNATIVE.search(rest):  # its other number was found to be the same quantity, or belongs to a later clause
        rest = ALTERNATIVE.split(rest, maxsplit=1)[0]
    clause = _ASIDE.split(_CLAUSE_END.split(rest, maxsplit=1)[0], maxsplit=1)[0]
    return not _DIGITS.search(clause)


def _value_start(text: str) -> int:
    start = skip(_OPENING, text, 0)
    line_end = text.find("\n", start)
    while working := _WORKING.match(text, start, len(text) if line_end < 0 else line_end):
        if re.search(r"[,.]\s", working[0]):
            break
        start = skip(_OPENING, text, working.end())
    return start


def _unit(text: str, start: int) -> str:
    unit = _UNIT.match(text, start)
    word = unit[0].strip().lower().removesuffix("s") if unit else ""
    return "" if word in ("if", "unles", "depending", "but", "though", "instead") else word
