"""Finding the objects and lists in a reply."""

import re
from collections.abc import Iterator

from ipm.answers.literals import QUOTES, Broken, Pairs, Raw, Word, parse_literal
from ipm.answers.mentions import MOST_MENTIONS, UNUSABLE, Found, Mention
from ipm.answers.shapes import Shape
from ipm.answers.values import agreed, typed

Span = tuple[int, int]

_NOT_IN_LATEX = r"(?<!text\{)(?<!bf\{)(?<!boxed\{)"  # a boxed 9:30, or a title with a colon, is no object
_OBJECT = rf"\{{(?:(?=\s*+(?:[{QUOTES}#]|/[/*]|\Z))|{_NOT_IN_LATEX}(?=\s*+\w[\w\- ]{{0,80}}+:))"
_OBJECTS = re.compile(_OBJECT)
_OBJECTS_AND_LISTS = re.compile(rf"{_OBJECT}|(?<![\w\]\\])\[")
_KEY = re.compile(rf"[{{,]\s*+[{QUOTES}]?(\w[\w\- ]{{0,80}}+)[{QUOTES}]?\s*+:")
_KEY_BEFORE = re.compile(rf"[{QUOTES}][ ]?:[ \[]*+\Z")
_PLACEHOLDER = re.compile(r"<[^<>]*+>|\.\.\.|…|_+|\?+")
_TYPE_NAME = re.compile(r"(?:your )?(?:number|integer|int|float|string|str|boolean|bool|value|answer|[xn])", re.I)
_SCHEMA_WORDS = {"type", "enum", "$ref", "anyOf", "oneOf", "const"}
_ECHO = re.compile(r"""["']properties["']\s*+:\s*+\{[^{}]*+\{""")
_OWN_LINE_BEFORE = re.compile(r"(?:^|\n|[:=`]|\bis|\bor|\],?)[ \t*$]*+\Z")
_OWN_LINE_AFTER = re.compile(r"[ \t\r*$.,`]*+(?:\n|\Z|or\b|\[)")


def find_structures(shape: Shape, text: str) -> tuple[list[Mention], list[Span]]:
    """The answers given as literals, and the spans of all literals, whose contents are data and not prose."""
    literals = list(_literals(shape, text))
    mentions: list[Mention] = []
    spans = [span for raw, span in literals if isinstance(raw, Pairs)]
    for raw, span in reversed(literals):
        if raw is None:
            mentions.append(Mention(*span, dict.fromkeys(shape.properties, Found(UNUSABLE))))
        elif mention := _mention(shape, raw, text, span):
            mentions.append(mention)
            spans += [span] if isinstance(raw, list) else []
        if len(mentions) == MOST_MENTIONS:
            break
    return mentions[::-1], sorted(spans)


def _literals(shape: Shape, text: str) -> Iterator[tuple[Raw, Span]]:
    """Each outermost literal, with None for one that began as an answer and is broken."""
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
                yield None, (start, broken.position)
            allowance -= broken.position - start
            at = start + 1 if allowance > 0 else max(start + 1, broken.position)
            continue
        if at <= broken_until and (
            isinstance(raw, list)
            or _KEY_BEFORE.search(text[max(0, start - 9) : start])
            or at < text_end <= broken_until
        ):
            continue  # a part of the broken answer, not a new one after it
        if isinstance(raw, list) and any(isinstance(item, Pairs) and _named(shape, item) for item in raw):
            at = start + 1  # a list of answers, not the answer's list
        else:
            yield raw, (start, at)


def _mention(shape: Shape, raw: Raw, text: str, span: Span) -> Mention | None:
    if isinstance(raw, Pairs) and (fields := object_fields(shape, raw)) is not None:
        return Mention(*span, fields) if fields else None
    name, field = next(iter(shape.properties.items()))
    if not shape.lone_kinds or not _fits(raw, field):
        return None
    start, end = span
    apart = _OWN_LINE_BEFORE.search(text[max(0, start - 20) : start]) and _OWN_LINE_AFTER.match(text, end)
    nested = isinstance(raw, list) and bool(raw) and isinstance(raw[0], list)
    if not apart and not nested:
        return None
    return Mention(start, end, {name: Found(typed(raw, field))}, weak=not apart or isinstance(raw, Pairs))


def object_fields(shape: Shape, pairs: Pairs) -> dict[str, Found] | None:
    """The fields that an object gives. None where it names none, and empty where it only describes them."""
    if _is_schema(shape, pairs):
        return {}
    named = _named(shape, pairs)
    if len(named) == 1 and isinstance(inner := named[0][1], Pairs) and _wraps(shape, named[0][0], inner):
        named = _named(shape, inner)
    if not named:
        wrapped = [found for _, value in pairs.entries if isinstance(value, Pairs) and (found := _named(shape, value))]
        if len(wrapped) > 1 or (not wrapped and _holds_fields(shape, pairs)):
            return dict.fromkeys(shape.properties, Found(UNUSABLE))
        if not wrapped:
            return None
        named = wrapped[0]
    if all(_is_description(value, shape.properties[name]) for name, value in named):
        return {}
    given = agreed((name, typed(value, shape.properties[name])) for name, value in named)
    return {name: Found(given.get(name, UNUSABLE), words=str(raw)) for name, raw in named}


def _named(shape: Shape, pairs: Pairs) -> list[tuple[str, Raw]]:
    return [(name, value) for key, value in pairs.entries if (name := shape.property_named(key)) is not None]


def _wraps(shape: Shape, name: str, inner: Pairs) -> bool:
    """Whether the object is a wrapper that has a field's name, as in `{"answer": {"answer": 4}}`."""
    kinds = shape.properties[name].kinds
    return bool(kinds) and "object" not in kinds and bool(_named(shape, inner))


def _holds_fields(shape: Shape, raw: Raw) -> bool:
    inner = [value for _, value in raw.entries] if isinstance(raw, Pairs) else raw if isinstance(raw, list) else []
    return (isinstance(raw, Pairs) and bool(_named(shape, raw))) or any(_holds_fields(shape, item) for item in inner)


def _is_schema(shape: Shape, pairs: Pairs) -> bool:
    """Whether it only echoes the schema. Small models often fill that in, or add their fields, which is an answer."""
    described = next((value for key, value in pairs.entries if key == "properties"), None)
    if not isinstance(described, Pairs) or "properties" in shape.properties:
        return False
    if any(name not in shape.schema for name, _ in _named(shape, pairs)):
        return False
    named = _named(shape, described)
    return bool(named) and all(_is_description(value, shape.properties[name]) for name, value in named)


def _is_description(raw: Raw, shape: Shape) -> bool:
    """Whether it is a field's own schema, or a blank to be filled in, such as `<number>`."""
    if isinstance(raw, Pairs):
        keys = {key for key, _ in raw.entries}
        schema = shape.schema if isinstance(shape.schema, dict) else {}
        own = bool(keys) and keys == schema.keys() and dict(raw.entries).get("type") == schema.get("type")
        return own if "object" in shape.kinds or not shape.kinds else own or bool(keys & _SCHEMA_WORDS)
    if isinstance(raw, list):
        return bool(raw) and all(_is_description(item, shape.items) for item in raw)
    if not isinstance(raw, str):
        return False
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
    if isinstance(raw, Pairs):
        return "object" in shape.kinds
    if not isinstance(raw, list):
        return not shape.kinds or not shape.kinds <= {"array", "object"}
    if not raw or "array" not in shape.kinds:
        return "array" in shape.kinds
    first, item = raw[0], shape.item(0)
    if isinstance(first, Word) and isinstance(typed(first, item), str) and "string" not in item.kinds:
        return False  # [see above]
    return not item.kinds or _fits(first, item)
