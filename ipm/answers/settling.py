"""Which of the answers that a reply mentions stands. Every form of answer is settled by these rules."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from ipm.answers.mentions import GIVING_UP, UNUSABLE, Found, Mention, has_second_thoughts, is_illustration, is_supposed
from ipm.answers.places import Stated, stated_places

_FILLER = r"(?:[\s$*`(),;/&.]|\\[()\[\],; ]|\\q?quad|\\text\{|\}|json\b)"
_ALTERNATIVE = re.compile(
    rf"""
    {_FILLER}*+ (?:(?:or|maybe|perhaps|possibly|alternatively|else|it|could|might|also|be|is|the)\b:?{_FILLER}*+)++
    | {_FILLER}*+ (?:option|candidate|alternative|possibility)[ ]?\w?{_FILLER}*+:{_FILLER}*+
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DOUBT = re.compile(r"\b(?:or|maybe|perhaps|possibly|alternative|could|might|option|candidate|possibility)", re.I)
_SIDE_BY_SIDE = re.compile(r"(?:[ \t$*`;/]|\\[(), ]|\\q?quad|,\s*+|and\b|\\text\{ ?and ?\})*+")
_SENTENCE_END = re.compile(r"[.!](?=[* ]++[A-Z])")
_ONE_OBJECT = re.compile(r"\s*+(?:```(?:json)?\s*+)?\{\s*+\".*\}[\s`]*+", re.DOTALL)

Interpreter = Callable[[Stated], Found | None]


def last_answer(text: str, cut_off: bool, interpret: Interpreter, form: Callable[[Any], str] = str) -> Any:
    """The lone value that stands. None if no place gives one, and UNUSABLE for a hedge or a draft."""
    places = list(stated_places(text))
    if _ONE_OBJECT.fullmatch(text):  # what its other fields say is no answer
        places = [place for place in places if place.kind == "json"] or places
    found = settled(text, mentions_at(places, ("answer",), interpret, len(text) if cut_off else None), cut_off, form)
    return found["answer"].value if found else None


def mentions_at(
    places: Iterable[Stated], fields: tuple[str, ...], interpret: Interpreter, cut_at: int | None
) -> Iterator[Mention]:
    for place in places:
        words, end, is_closed = place.words or "", place.end, place.kind in ("box", "json")
        if not is_closed and (stop := _SENTENCE_END.search(words)):
            end -= len(words) - stop.start()
        found = interpret(place) if words or (place.words == "" and place.kind == "json") else None
        gives_up = found is None and not place.field and GIVING_UP.match(words)
        if place.words is None or gives_up or (found and end == cut_at and not is_closed):
            yield Mention(place.start, end, dict.fromkeys(fields, Found(UNUSABLE)))
        elif found:
            form = place.kind if place.kind in ("pair", "correction") else "whole"
            yield Mention(place.start, end, {place.field or fields[0]: found}, form)


def settled(text: str, mentions: Iterable[Mention], cut_off: bool, form: Callable[[Any], str]) -> dict[str, Found]:
    """Each field's last answer. `form` is the same for two values that are no rivals."""
    standing = _standing(text, [mention for mention in mentions if not is_supposed(text, mention.start)])
    fields: dict[str, Found] = {}
    for mention in _with_rivals_cancelled(text, standing, form):
        fields = (fields if mention.form == "pair" else {}) | mention.fields
    # In a cut-off reply, only a finished answer with no second thoughts is final.
    last = standing[-1] if cut_off and standing else None
    if last and (last.form == "pair" or last.weak or has_second_thoughts(text, last.end)):
        return dict.fromkeys(fields, Found(UNUSABLE))
    return fields


def are_joined(text: str, start: int, end: int) -> bool:
    if not 0 <= end - start <= 80:
        return False
    between = text[start:end]
    return bool(_SIDE_BY_SIDE.fullmatch(between) or (_ALTERNATIVE.fullmatch(between) and _DOUBT.search(between)))


def _standing(text: str, mentions: list[Mention]) -> list[Mention]:
    """Drop examples and remarks, for any field that has a better mention."""
    weak = [mention.weak or is_illustration(text, mention.start) for mention in mentions]
    firm = {name for mention, is_weak in zip(mentions, weak, strict=True) if not is_weak for name in mention.fields}
    return [
        mention
        for mention, is_weak in zip(mentions, weak, strict=True)
        if not is_weak or (firm.isdisjoint(mention.fields) if mention.form == "pair" else not firm)
    ]


def _with_rivals_cancelled(text: str, mentions: list[Mention], form: Callable[[Any], str]) -> Iterator[Mention]:
    """Make answers unusable where they disagree and stand side by side, or are joined by "or"."""
    offered: dict[str, set[str]] = defaultdict(set)  # by the present row of such answers
    previous = None
    for mention in mentions:
        if not previous or mention.form == "correction" or not are_joined(text, previous.end, mention.start):
            offered.clear()
        previous = mention
        for name, found in mention.fields.items():
            offered[name].add("" if found.value is UNUSABLE else form(found.value))
        if any(len(offered[name]) > 1 for name in mention.fields):
            mention = replace(mention, fields=dict.fromkeys(mention.fields, Found(UNUSABLE)))
        yield mention
