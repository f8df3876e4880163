"""Reading one field's value from the words that follow a marker such as `Answer:`."""

import re
from typing import Any

from ipm.answers.languages import in_digits
from ipm.answers.literals import QUOTES, Broken, Raw, Word, parse_literal
from ipm.answers.mentions import UNUSABLE, Found
from ipm.answers.numbers import plain_number
from ipm.answers.quantities import leading_number, only_number, starts_with_number, undecorated, whole_number
from ipm.answers.shapes import Shape, folded
from ipm.answers.stars import own_stars
from ipm.answers.values import TRUTHS, typed

_TRIM = " \t\r*$"
_VAGUE = re.compile(
    r"(?:either|maybe|perhaps|probably|possibly|likely|between|somewhere|around|at (?:least|most)|(?:more|less) than"
    r"|one of|[±<>≤≥]|\\(?:pm|sqrt|pi|[lg]eq?))[^\n\d]{0,20}+\d",
    re.IGNORECASE,
)
_QUALIFIED = re.compile(
    r"\b(?:not|no|cannot|unable|unknown|unclear|unsure|than|least|most|between|either|maybe|perhaps|probably|possibly"
    r"|might|could|if|step|steps|negative|minus|half|twice|root|over|under|above|below)\b|n['\u2019]t\b|[\\^√<>=?]",
    re.IGNORECASE,
)
_OPENERS = r"It|This|That|The|These|There|I|We|So|Let|Hope|Note|Here|Because|Since"
_COMMENTARY = re.compile(
    rf"""
    (?<=[^\W\d_]{{5}})[.!][ ] | (?<=[^\w.])[.!][ ] | [.!][ ](?=(?:{_OPENERS})\b)
    | ,?[ ](?:because|since)[ ] | ,[ ](?:as|which|the|so|all|given)[ ] | [ ]\((?:the|a|an|as|see|since|because)[ ]
    """,
    re.VERBOSE,
)
_REMARK = re.compile(
    r"(?:correct|right|wrong|incorrect|valid|unique|not|based|given|shown|found|obtained|derived|as|in|to|that|what"
    r"|below|above|consistent|verified|confirmed|the same|the following|formatted|provided|an? \w++)\b"
)
_NO_VALUE = re.compile(r"<[^<>]*+>|\.\.\.|…|as follows:?|.*:", re.IGNORECASE)
_OPTION = re.compile(r"(?:(?:option|choice) )?\(?([A-Z])\)(?: (?!or\b|and\b)[^()]*+)?|(?:option|choice) ([A-Z])")
_TWO_OPTIONS = re.compile(r"(?:either )?\(?[A-Z]\)?,? or \(?[A-Z]\)?")
_SET_OFF = re.compile(r"(?:\*\*(?=\s))?\s*+(?:`([^`]++)`|\*\*([^*\s][^*]*+\*?)\*\*)")
_CHOICE_START = re.compile(r"(?:option |choice |- |(?:so|thus|therefore|hence),? )?[(\[\"'\u201c*]*+(\w++)", re.I)
_AFTER_CHOICE = re.compile(r"[)\]\"'\u201d*]|$|[.,:;!\u2014]| [-\u2013\u2014(]| (?:because|since|as)\b")
_SECOND_THOUGHT = re.compile(r"\W*+(?:or|maybe|perhaps|wait|if|unless)\b|[^/\w]*+/", re.IGNORECASE)
_STANDS_ALONE = re.compile(r"(?<!\w)(\w++)[)\"'*]*+[ ]?(?:[.,;!?/)]|$|(?:or|and|if)\b)")
_VERDICTS = {word: word for word in ("yes", "no", "true", "false", "valid", "invalid", "unanswerable")}
_NAME = re.compile(r"\w++\W++(?:\w++\W*+\Z|\d++ [A-Z])")  # Yes, Minister; No. 10 Downing Street
_HEDGED = re.compile(r"[ ,(]*+or\b|[ ,]*+(?:and )?[\"'\u201c\[]", re.IGNORECASE)
_OR_NEXT = re.compile(r"[.!] Or\b")
_ABBREVIATION = re.compile(r"\b\w\.\w\.$")
_FRACTION = re.compile(r"(?<!\d)\\[dt]?frac\{(\w++)\}\{(\w++)\}")
_ITEM_SEPARATOR = re.compile(r",\s*+(?:and )?|;\s*+| and ")
_MOST_WORDS = 5  # a longer unquoted phrase is more likely a remark than a value


def read_phrase(text: str, shape: Shape, *, labelled: bool = False) -> Found | None:
    """Read the value that the words give, if they give one.

    `labelled` says that they follow a label such as `Answer:`, so the only number in a plain sentence is taken too.
    """
    kinds = shape.kinds
    plain = undecorated(text).strip(" \t\r")
    if not plain.strip(_TRIM):
        return None
    if "null" in kinds and plain.strip(_TRIM + ".").lower() in ("null", "none"):
        return Found(None)
    if "string" not in kinds and kinds & {"array", "object"}:
        return _collection(plain, shape)
    if "string" not in kinds and "boolean" in kinds:
        return _choice(plain, TRUTHS)
    if "string" not in kinds and "number" in kinds:
        return _number(plain, labelled)
    if kinds != {"string"} and not plain.startswith("0") and starts_with_number(plain):
        return _number(plain, labelled)
    return _text(text, plain, shape, labelled)


def _number(text: str, labelled: bool) -> Found | None:
    is_spelt = not any(map(str.isdigit, text))
    number = leading_number(text := in_digits(text) if is_spelt else text)
    if number is None and (starts_with_number(text) or _VAGUE.match(text.lstrip(_TRIM))):
        return Found(UNUSABLE)
    if number is None and labelled and not _QUALIFIED.search(text):
        number = only_number(text)
    if number is None:
        return None
    plain = plain_number(number)
    return Found(UNUSABLE if plain is None else plain, weak=is_spelt and len(text.split()) > 2)


def verdict_in(words: str) -> str | None:
    """The yes or no that free text opens with, as in "No, he did not"."""
    words = undecorated(words[:1000]).strip(_TRIM)
    found, start = _choice(words, _VERDICTS), _CHOICE_START.match(words)
    is_verdict = found and found.value is not UNUSABLE
    return start[1] if is_verdict and start and not _NAME.match(words, start.start(1)) else None


def _choice(text: str, choices: dict[str, Any]) -> Found | None:
    """The choice that the words open with. It is hedged if a second thought follows, or another stands alone later."""
    whole = text.strip(_TRIM + ".!" + QUOTES)
    if whole in choices or folded(whole) in choices:
        return Found(choices.get(whole, choices.get(folded(whole))))
    start = _CHOICE_START.match(text := text.lstrip(_TRIM))
    if not start or folded(start[1]) not in choices:
        return None
    value, rest = choices.get(start[1], choices[folded(start[1])]), text[start.end() :]
    later = {choices.get(word, choices.get(folded(word), value)) for word in _STANDS_ALONE.findall(rest)}
    if _SECOND_THOUGHT.match(rest) or (later - {value} and not re.search(r"\bnot \W?\w++\W*+$", rest)):
        return Found(UNUSABLE)
    return Found(value) if _AFTER_CHOICE.match(rest) else None


def _text(written: str, plain: str, shape: Shape, labelled: bool) -> Found | None:
    if shape.choices and (choice := _choice(plain, shape.choices)):
        return choice
    start = written.lstrip(" \t*")
    if start[0] in QUOTES or (start[0] == "[" and not shape.kinds):
        literal = _literal(start, shape)
        if literal:
            return literal
    marked = _SET_OFF.match(written)
    if marked and _HEDGED.match(written, marked.end()):
        return Found(UNUSABLE)
    words = (marked[1] or marked[2]) if marked else _COMMENTARY.split(plain, maxsplit=1)[0]
    if not marked and _OR_NEXT.match(plain, len(words)):
        return Found(UNUSABLE)
    if words.count("}") > words.count("{") and any(map(str.isalnum, words)):  # the marker was inside a box
        words = words.rstrip("$. ").removesuffix("}").lstrip("} ")
    words = words.strip(" \t\r*").rstrip(",;!")
    if not _ABBREVIATION.search(words):
        words = words.removesuffix(".").rstrip(" *")
    if words.startswith("$") and words.endswith("$"):
        words = words.strip("$ ")
    if not words or _NO_VALUE.fullmatch(words):
        return None
    words = own_stars(words, (marked[1] or marked[2]) if marked else plain)
    if _TWO_OPTIONS.fullmatch(words):
        return Found(UNUSABLE)
    if option := _OPTION.fullmatch(words):
        words = option[1] or option[2]
    value = typed(Word(_FRACTION.sub(r"\1/\2", words)), shape)
    if shape.choices and value not in shape.choices:
        return None
    return Found(value, weak=len(words.split()) > _MOST_WORDS or bool(not labelled and _REMARK.match(words)))


def _collection(text: str, shape: Shape) -> Found | None:
    text = text.lstrip(_TRIM)
    if text[0] in "[({" and (literal := _literal(text, shape)):
        return literal
    if "array" not in shape.kinds or shape.items.kinds & {"array", "object"} or text[0] == "[":
        return None
    listed = _COMMENTARY.split(text, maxsplit=1)[0].strip(_TRIM + ".").removeprefix("\\{").removesuffix("\\}")
    words = [word.strip(_TRIM + QUOTES) for word in _ITEM_SEPARATOR.split(listed.strip("{}"))]
    items: list[Raw] = [Word(word) for word in words]
    if all(whole_number(word, units=False) is not None for word in words):
        return Found(typed(items, shape))
    if "number" in shape.items.kinds or len(words) < 2 or any(len(word.split()) > 3 for word in words):
        return None
    return Found(typed(items, shape), weak=True)


def _literal(text: str, shape: Shape) -> Found | None:
    try:
        raw, end = parse_literal(text, 0)
    except Broken:
        return None
    return Found(UNUSABLE if _HEDGED.match(text, end) else typed(raw, shape))
