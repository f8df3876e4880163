"""Reading a mathematical answer, and putting its different spellings in one form. Nothing is evaluated here."""

import re
from fractions import Fraction

from ipm.answers.bold import bold_number
from ipm.answers.languages import plain_width
from ipm.answers.mentions import UNUSABLE, Found, words_before
from ipm.answers.places import MOST_CHARACTERS, Stated, less_label, stated_places
from ipm.answers.quantities import WRAPPER, is_hedged, whole_number
from ipm.answers.reader import TextReading
from ipm.answers.settling import are_joined, last_answer
from ipm.tasks.task import TextContract

_DELIMITERS = re.compile(r"(?<!\\)\$|(?<!\\)\\[()\[\]]|\*\*(?![\d(]|-\w)|(?<![\w)])\*\*|`")
_LOOKS = re.compile(r"\\(?:left|right|displaystyle|q?quad|[Bb]igg?[lr]?)(?![a-z])|(?<!\\)\\[!,;: ]|~")
_ROW_GAP = re.compile(r"(?<=\\\\)\[[\d.]++(?:pt|e[mx]|mm)\]")
_BARE_NAME = re.compile(r"(?<![\\a-zA-Z])(pi|sin|cos|tan|cot|sec|csc|log|ln)(?:(?<=pi)\b|(?=\())")
_RECURRING = re.compile(r"(?<![\d.])(\d{0,20}+)\.(\d{0,20}+)\\(?:overline|bar)\{(\d{1,20}+)\}")
_DEGREES = re.compile(r"\^\{?\\circ\}?|°|\\\$")
_WITH_UNIT = re.compile(r"[\d}][ ]*+\\(?:text|mbox|mathrm)[ ]?\{[ ~]*+[^\W\d]{2}|[\d}][ ]++[^\W\d]{2}|\\?%|\\text\{ ")
_SINGLE_ARGUMENTS = re.compile(r"\\frac[ ]?(?:(\w)|\{([^{}]*+)\})[ ]?(?:(\w)|\{([^{}]*+)\})")
_SINGLE_ARGUMENT = re.compile(r"(\\sqrt|[\^_])[ ]?(\d++(?<=[\^]\d\d)|\w)")
_NEGATIVE_POWER = re.compile(r"\^[ ]?-(\d++(?:\.\d++)?|[a-zA-Z]|\\pi\b)")
# Letters of both cases that spell no word, such as Mgh or nRT, are variables.
_VARIABLES = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?:[^aeiouyAEIOUY]++|(?=.*[a-z][A-Z]).{3,4})")
_ONE_FRACTION = re.compile(r"(-?)\\frac\{((?:[\w\\]|\{\w++\})++)\}\{(\d++|[a-z]|\\pi)\}")
_TERM = re.compile(r"[+-]?(?:[\w\\^]|\{[\w\\+-]*+\})++")
_COMMANDS = {"π": "\\pi ", "∞": "\\infty ", "×": "\\times ", "·": "\\cdot ", "±": "\\pm "}
_SYMBOLS = str.maketrans(_COMMANDS | {"\u2212": "-", "²": "^2", "³": "^3"})
_ROOT = re.compile(r"(?:√|(?<![\\a-z])sqrt)[ ]?(?:\(([^()]*+)\)|(\d++|[a-z]))")
_COMMENTARY = re.compile(r"\.(?:[ ]|$)|,?[ ](?:because|since|which|as|so|when|where)[ ]")
_PROSE = re.compile(r"(?<![\\a-zA-Z{])(?!sqrt|pi\b|sin|cos|tan|cot|log|ln\b|exp)[a-zA-Z]{2,}+[ ][a-zA-Z]{2,}")
_OPENS_WITH_A_WORD = re.compile(r"(?!sqrt|pi\b|sin|cos|tan|cot|log|ln\b|exp)[a-zA-Z]{2,}+(?:[ .]|$)|an? [a-z]{2}")
_SPAN = re.compile(r"\$\$?([^$]++)\$\$?|\\\((.*?)\\\)")
_CONCLUSION = re.compile(r"\b(?:is|are|equals) (?:\$([^$]{1,300}+)\$|\\\(((?:(?!\\\)).){1,300}+)\\\))\.?\Z")
_UNESCAPED_COMMAND = re.compile(r"(?<!\\)\\(?!u[0-9a-fA-F]{4})[a-zA-Z{]")
_DOUBT = re.compile(r"\b(?:not|or|either|maybe|perhaps|than|least|most|between|if|twice|half)\b|n't", re.IGNORECASE)


def read_expression(contract: TextContract, text: str, cut_off: bool) -> TextReading | None:
    """Read the reply's mathematical answer, as LaTeX."""
    text = plain_width(text)
    value = last_answer(text, cut_off, lambda place: _expression(text, place), canonical_expression)
    if value is UNUSABLE and not cut_off:
        value = boxes_in_a_row(text)
    elif value is None and not cut_off:
        value = _unmarked(text)
    if not isinstance(value, str) or not (canonical := canonical_expression(value)):
        return None
    alone = _DELIMITERS.sub("", less_label(text)).strip().removesuffix(".")
    obeys = "".join(alone.split()) in ("".join(f"\\boxed{{{value}}}".split()), "".join(value.split()))
    return TextReading(value, canonical, obeys)


def as_latex(expression: str) -> str:
    text = _DELIMITERS.sub("", expression).strip().translate(_SYMBOLS)
    text = _ROOT.sub(lambda root: f"\\sqrt{{{root[1] or root[2]}}}", text)
    text = re.sub(r"(?<=[)\]]) ?U ?(?=[(\[])", r"\\cup ", _RECURRING.sub(_as_fraction, _ROW_GAP.sub("", text)))
    text = re.sub(r"(\\[dt]?frac) ?\\pi ?(\d)", r"\1{\\pi}{\2}", text)
    return _NEGATIVE_POWER.sub(r"^{-\1}", _BARE_NAME.sub(r"\\\1 ", text).replace("**", "^")).strip()


def _as_fraction(recurring: re.Match[str]) -> str:
    whole, once, again = recurring.groups()
    numerator = int(whole + once + again) - int(whole + once or 0)
    return f"\\frac{{{numerator}}}{{{'9' * len(again)}{'0' * len(once)}}}"


def number_of(expression: str) -> Fraction | None:
    """The value of a plain number, which may have a unit. A letter beside it is a variable, not a unit."""
    text = _DEGREES.sub("", _LOOKS.sub(lambda look: "" if look[0] != "\\ " else " ", as_latex(expression))).strip()
    return whole_number(text, units=bool(_WITH_UNIT.search(text)))


def canonical_expression(expression: str) -> str:
    """A form that only equal answers share. Those that only algebra shows to be equal may get different forms."""
    if (number := number_of(expression)) is not None:
        return str(number)
    text = _LOOKS.sub("", as_latex(expression)).replace("\\dfrac", "\\frac").replace("\\tfrac", "\\frac")
    text = _DEGREES.sub("", WRAPPER.sub(r"\1", text)).strip().removesuffix(".")
    if re.fullmatch(r"[A-Za-z ]{3,}|\([A-Z]\)", text) and not _VARIABLES.fullmatch(text):
        return "".join(text.strip("()").split()).lower() if text[0] != "(" else text[1]
    text = _SINGLE_ARGUMENTS.sub(lambda part: f"\\frac{{{part[1] or part[2]}}}{{{part[3] or part[4]}}}", text)
    text = re.sub(r"(?<!\d)\s++|\s++(?!\d)", "", _SINGLE_ARGUMENT.sub(r"\1{\2}", text))
    if fraction := _ONE_FRACTION.fullmatch(text):
        return f"{fraction[1]}{fraction[2]}/{fraction[3]}"
    terms = _TERM.findall(text)
    if len(terms) > 1 and "".join(terms) == text and not re.search(r"\\(?!sqrt|frac|pi)", text):
        return "".join(sorted(term if term[0] in "+-" else f"+{term}" for term in terms))
    return text


def _expression(text: str, place: Stated) -> Found | None:
    if place.kind == "json":
        # In JSON, an unescaped \frac would be a form feed and "rac".
        as_typed = place.written.startswith("[") or _UNESCAPED_COMMAND.search(place.written)
        value = place.written.strip("\"'") if as_typed else place.words
        return Found(value) if value else None
    assert place.words
    if place.kind == "box":
        number, after = number_of(place.words), text[place.end : place.end + 200]
        hedged = number is not None and is_hedged(number, words_before(text, place.start), after)
        return Found(UNUSABLE if hedged else place.words)
    words = _COMMENTARY.split(place.words, maxsplit=1)[0]
    value = _DELIMITERS.sub("", words).strip(" *")
    if place.words.startswith(". Or ", len(words)):
        return Found(UNUSABLE)
    if value and not _OPENS_WITH_A_WORD.match(value):
        return Found(value, weak=place.kind == "sentence" and " than " in value)
    spans = [span[1] or span[2] for span in _SPAN.finditer(words)]
    if len(spans) == 1 and not _DOUBT.search(words):
        return Found(spans[0], weak=place.kind == "sentence")
    return Found(value, weak=True) if value and not _PROSE.search(value) else None


def boxes_in_a_row(text: str) -> str | None:
    """Join closing boxes that stand side by side, as an equation's roots do. They are never a single value."""
    row: list[Stated] = []
    for place in stated_places(text):
        row = [*row, place] if row and are_joined(text, row[-1].end, place.start) else [place]
    boxes = [place.words for place in row if place.kind == "box" and place.words]
    return ", ".join(boxes) if len(boxes) == len(row) > 1 else None


def _unmarked(text: str) -> str | None:
    lines = [line for line in map(str.strip, text.split("\n")) if line.strip("$\\[]`")]
    if not lines or len(lines[-1]) > MOST_CHARACTERS:
        return None
    value = _DELIMITERS.sub("", lines[-1]).strip().removesuffix(".")
    if not _PROSE.search(WRAPPER.sub("", value)) and (len(lines) == 1 or not _OPENS_WITH_A_WORD.match(value)):
        return value
    sentence = lines[-1].rpartition(". ")[2]
    if (concluded := _CONCLUSION.search(sentence)) and not _DOUBT.search(sentence):
        return concluded[1] or concluded[2]
    number = bold_number(text)
    return None if number is None else str(number)
