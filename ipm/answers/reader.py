"""Reading an answer out of a reply. The reader sees only the public contract, and never evaluates anything."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

from ipm.answers.conformance import fits_schema, is_plain_value
from ipm.answers.fields import read_fields
from ipm.answers.mentions import GIVING_UP, RETRACTION, UNUSABLE, less_invented_questions
from ipm.answers.outside import installed_scorer, named_readers
from ipm.answers.program import is_plain_source, read_program
from ipm.answers.shapes import shape_of
from ipm.answers.thinking import strip_later_thinking, strip_thinking
from ipm.answers.values import canonical
from ipm.tasks.task import TYPED_FORMS, CodeContract, Contract, JsonContract, TextContract

READER_VERSION = 5  # raise it whenever some reply would be read or scored differently

# By the form of a text contract. Each is loaded when first needed.
_TEXT_READERS = {
    "free": "ipm.answers.reader:read_free_text",
    **dict.fromkeys(("short", *TYPED_FORMS), "ipm.answers.short:read_short"),
    "python": "ipm.answers.short:read_literal",
    "choice": "ipm.answers.choice:read_choice",
    "choices": "ipm.answers.choice:read_choices",
    "math": "ipm.answers.expressions:read_expression",
    "sql": "ipm.answers.sql:read_query",
}
_ONE_ANSWER = ("json", "short", "choice", "math", *TYPED_FORMS)


class TextReading(NamedTuple):
    """What the reader of a text contract finds."""

    value: Any
    canonical: str
    format_ok: bool


@dataclass(slots=True)
class Answer:
    value: Any  # the contract's fields that were given, runnable source, or text; None if unreadable
    canonical: str | None  # equal for equal answers
    reply: str  # the text, less the model's reasoning
    _obeys_contract: Callable[[], bool] = lambda: False
    words: dict[str, str] = field(default_factory=dict)  # by field: those that were set apart as its answer

    @property
    def format_ok(self) -> bool:
        """Whether the reply obeys its contract. Worked out when asked for, since a vote has no use for it."""
        return self._obeys_contract()


def read_answer(contract: Contract, text: str, *, cut_off: bool = False, plain: bool = False) -> Answer:
    """Find the answer that a reply gives under a contract.

    `cut_off` says that the token limit ended the text, and `plain` that a lone answer was asked for bare.
    """
    reply = strip_thinking(text.removeprefix("\ufeff"))
    visible = strip_later_thinking(reply)
    if contract.form in _ONE_ANSWER and (own := less_invented_questions(visible)) != visible:
        visible, cut_off = own, False
    if isinstance(contract, JsonContract):
        shape = shape_of(contract.schema_text)
        given = read_fields(shape, visible, cut_off)
        fields = {name: each.value for name, each in given.items() if each.value is not UNUSABLE}

        def obeys() -> bool:
            if plain and contract.plain_type:
                return is_plain_value(reply, fields.get("answer"))
            return fits_schema(reply.strip(), contract.schema_text)

        vote = canonical(fields, shape, contract.unordered) if fields else None
        return Answer(fields or None, vote, visible, obeys, {name: given[name].words for name in fields})
    if isinstance(contract, CodeContract):
        if program := read_program(contract, visible, cut_off):
            return Answer(*program, visible, lambda: is_plain_source(contract, reply))
    elif found := _text_reader(contract.form)(contract, visible, cut_off):
        return Answer(found.value, found.canonical, visible, lambda: found.format_ok and visible == reply)
    return Answer(None, None, visible)


def may_hide_an_answer(contract: Contract, reply: str, cut_off: bool) -> bool:
    """Whether a reply in which no answer was found may still hold one. If not, it is plainly wrong."""
    is_finished = not cut_off and any(map(str.isalnum, reply))
    return contract.form in _ONE_ANSWER and is_finished and not (len(reply) < 100 and GIVING_UP.match(reply))


def is_retracted(contract: Contract, reply: str, rivals: list[int]) -> bool:
    """Whether the answer stands before words that take it back, or one of `rivals`, and is not stated again after."""

    def read(text: str) -> str | None:
        return read_answer(contract, text).canonical

    starts = [words.start() for words in RETRACTION.finditer(reply)][-3:] + rivals[-3:]
    answer = read(reply) if starts else None
    # With a line before it, a lone sentence such as "Oops, 12 is too low" is not read as its only number.
    return answer is not None and any(read(f"...\n{reply[at:]}") != answer == read(reply[:at]) for at in starts)


def can_vote(contract: Contract) -> bool:
    """Whether a vote can settle anything. Two free texts are hardly ever the same."""
    return contract.form != "free"


def read_free_text(contract: TextContract, text: str, cut_off: bool) -> TextReading | None:
    return TextReading(text.strip(), " ".join(text.split()), not cut_off) if text.strip() else None


def _read_by_its_scorer(contract: TextContract, text: str, cut_off: bool) -> TextReading | None:
    if contract.form not in named_readers:
        named_readers[contract.form] = installed_scorer(contract.form)
    value = named_readers[contract.form].read(text)
    return None if value is None else TextReading(value, json.dumps(value, sort_keys=True, default=repr), not cut_off)


@cache
def _text_reader(form: str) -> Callable[[TextContract, str, bool], TextReading | None]:
    return resolve_name(_TEXT_READERS[form]) if form in _TEXT_READERS else _read_by_its_scorer
