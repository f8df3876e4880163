"""Finding the objects and lists in a reply."""

import re
from collections.abc import Iterator

from ipm.answers.literals import QUOTES, Broken, Pairs, Raw, Word, parse_literal
from ipm.answers.mentions import MOST_MENTIONS, UNUSABLE, Found, Mention
from ipm.answers.shapes import Shape
from ipm.answers.values import agreed, typed

LITERAL = "\ufffc"  # stands for each character of an object or list that has been read already
_NOT_IN_LATEX = r"(?<!text\{)(?<!bf\{)(?<!boxed\{)"  # a boxed 9:30, or a title with a colon, is no object
_OBJECT = rf"\{{(?:(?=\s*+(?:[{QUOTES}#]|/[/*]|\Z))|{_NOT_IN_LATEX}(?=\s*+\w[\w\- ]{{0,80}}+:))"
_OBJECTS = re.compile(_OBJECT)
_OBJECTS_AND_LISTS = re.compile(rf"{_OBJECT}|(?<![\w\]\\])\[")
_KEY = re.compile(rf"[{{,]\s*+[{QUOTES}]?(\w[\w\- ]{{0,80}}+)[{QUOTES}]?\s*+:")
_KEY_BEFORE = re.compile(rf"[{QUOTES}][ ]?:[ \[]*+\Z")
_PLACEHOLDER = re.compile(r"<[^<>]*+>|\.\.\.|…|_+|\?+")
_TYPE_NAME = re.compile(r"(?:your )?(?:number|integer|int|float|string|str|boolean|bool|value|answer|[xn])", re.I)
_SCALARS = {"string", "number", "boolean", "null"}
_SCHEMA_WORDS = {"type", "enum", "$ref", "anyOf", "oneOf", "const"}
_ECHO = re.compile(r"""["']properties["']\s*+:\s*+\{[^{}]*+\{""")
_OWN_LINE_BEFORE = re.compile(r"(?:^|\n|[:=`]|\bis|\bor|\],?)[ \t*$]*+\Z")
_OWN_LINE_AFTER = re.compile(r"[ \t\r*$.,`]*+(?:\n|\Z|or\b|\[)")


def find_structures(shape: Shape, text: str) -> tuple[list[Mention], str]:
    """The answers given as literals, and the text with its literals blanked, since they are data and not prose."""
    mentions, prose = [], list(text)
    for raw, start, end in _literals(shape, text):
        fields = (
            dict.fromkeys(shape.properties, Found(UNUSABLE)) if raw is None else _fields(shape, raw, text, start, end)
        )
        if fields:
            mentions.append(Mention(start, end, fields))
        if fields or isinstance(raw, Pairs):
            prose[start:end] = LITERAL * (end - start)
    return mentions[-MOST_MENTIONS:], "".join(prose)


def _literals(shape: Shape, text: str) -> Iterator[tuple[Raw | None, int, int]]:
    """Each outermost literal and its span, with None for one that began as an answer and is broken."""
    openers = _OBJECTS_AND_LISTS if "array" in shape.lone_kinds else _OBJECTS
    # A broken literal may hide a whole one, so it is searched again. A limit on that keeps the time linear.
    allowance = 50_000 + len(text) // 10
    text_end = len(text.rstrip().rstrip("`").rstrip())
    at = broken_until = 0
    while opener := openers.search(text, at):
        start = opener.start()
        try:
            raw, at = parse_literal(text, start)
        except Broken as broken:
            if _is_broken_answer(shape, text, start, broken.position):
                broken_until = max(broken_until, broken.position)
                yield None, start, broken.position
            allowance -= broken.position - start
            at = start + 1 if allowance > 0 else max(start + 1, broken.position)
            continue
        if at <= broken_until and (
            isinstance(raw, list)
            or _KEY_BEFORE.search(text[max(0, start - 9) : start])
            or at < text_end <= broken_until
        ):
            continue  # a part of the broken answer, not a new one after it
        if isinstance(raw, list) and any(_named(shape, item) for item in raw):
            at = start + 1  # a list of answers, not the answer's list
        else:
            yield raw, start, at


def _fields(shape: Shape, raw: Raw, text: str, start: int, end: int) -> dict[str, Found]:
    """The fields that a literal gives: in an object or its one wrapping, or as a lone field's bare value."""
    if isinstance(raw, Pairs) and (holders := list(_holders(shape, raw))):
        near = [named for depth, named in holders if depth < 2]
        if len(near) != 1:
            return dict.fromkeys(shape.properties, Found(UNUSABLE))
        if all(_is_description(value, shape.properties[name]) for name, value in near[0]):
            return {}
        given = agreed((name, typed(value, shape.properties[name])) for name, value in near[0])
        words = {name: str(value if isinstance(value, str) else given.get(name)) for name, value in near[0]}
        return {name: Found(given.get(name, UNUSABLE), words=words[name]) for name in words}
    name, field = next(iter(shape.properties.items()))
    apart = _OWN_LINE_BEFORE.search(text[max(0, start - 20) : start]) and _OWN_LINE_AFTER.match(text, end)
    nested = isinstance(raw, list) and bool(raw) and isinstance(raw[0], list)
    if not (shape.lone_kinds and (apart or nested) and _fits(raw, field)):
        return {}
    return {name: Found(typed(raw, field), weak=not apart or isinstance(raw, Pairs))}


def _holders(shape: Shape, raw: Raw, depth: int = 0) -> Iterator[tuple[int, list[tuple[str, Raw]]]]:
    """The outermost objects that name fields, each with its depth and those entries."""
    named, inner = _named(shape, raw), [value for _, value in raw] if isinstance(raw, Pairs) else raw
    # Neither `{"answer": {"answer": 4}}` nor an echoed schema with a field called "type" gives a field itself.
    kinds = shape.properties[named[0][0]].kinds if len(named) == 1 else None
    wraps = kinds and "object" not in kinds and _named(shape, named[0][1])
    echoes = isinstance(raw, Pairs) and "properties" in dict(raw).keys() - shape.properties.keys()
    if named and not wraps and not (echoes and all(name in shape.schema for name, _ in named)):
        yield depth, named
    elif isinstance(inner, list):
        yield from (holder for each in inner for holder in _holders(shape, each, depth + 1))


def _named(shape: Shape, raw: Raw) -> list[tuple[str, Raw]]:
    entries = raw if isinstance(raw, Pairs) else ()
    return [(name, value) for key, value in entries if (name := shape.property_named(key)) is not None]


def _is_description(raw: Raw, shape: Shape) -> bool:
    """Whether it is a field's own schema, or a blank to be filled in, such as `<number>`."""
    if isinstance(raw, Pairs):
        keys = dict(raw).keys()
        schema = shape.schema if isinstance(shape.schema, dict) else {}
        own = bool(keys) and keys == schema.keys() and dict(raw).get("type") == schema.get("type")
        return own if "object" in shape.kinds or not shape.kinds else own or bool(keys & _SCHEMA_WORDS)
    if isinstance(raw, list):
        return bool(raw) and all(_is_description(item, shape.items) for item in raw)
    may_be_text = "string" in shape.kinds or not shape.kinds
    if may_be_text and not isinstance(raw, Word):
        return False
    return bool(_PLACEHOLDER.fullmatch(raw) or (_TYPE_NAME.fullmatch(raw) and not (may_be_text and len(raw) == 1)))


def _is_broken_answer(shape: Shape, text: str, start: int, reached: int) -> bool:
    written = text[start:reached]
    if text[start] == "[":
        apart = _OWN_LINE_BEFORE.search(text[max(0, start - 20) : start])
        return bool(apart) and (reached >= len(text) or written[1:].lstrip().startswith("["))
    if _ECHO.search(written[:200]) or written.rstrip().endswith(("<", "...")):
        return False
    return reached >= len(text) or any(shape.property_named(key[1].strip()) for key in _KEY.finditer(written))


def _fits(raw: Raw, shape: Shape) -> bool:
    if isinstance(raw, Word) and isinstance(typed(raw, shape), str):
        return "string" in shape.kinds  # as [see above] is no list of numbers
    kinds = {"object"} if isinstance(raw, Pairs) else {"array"} if isinstance(raw, list) else _SCALARS
    first_fits = not (isinstance(raw, list) and raw and shape.kinds) or _fits(raw[0], shape.items)
    return first_fits and (not shape.kinds or bool(shape.kinds & kinds))
