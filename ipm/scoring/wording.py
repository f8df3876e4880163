"""Marking a short text against its accepted answers, by what else the reply says and what the question said."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from ipm.answers.places import MOST_CHARACTERS
from ipm.answers.quantities import numbers_in, undecorated
from ipm.answers.short import bare_words
from ipm.answers.units import in_base_units, unit_at

_WORD = re.compile(r"[^\W_]++")
_STEM = 4  # letters, so that "apples" is found in a question about an apple
_EMPTY_WORDS = re.compile(
    r"an?|the|i[st]?|s|are|was|were|has|have|of|in|on|at|to|for|by|per|each|every|all|total|altogether|left|there|that"
    r"|this|called|answer|dollars?|units?"
)
_DOUBT = re.compile(
    r"\b(?:not?|never|n?either|n?or|and|but|if|unless|than|except|unlike|maybe|perhaps|possibly|might|could|wrong"
    r"|incorrect)\b|n't|[?/\n]|\. "
)
_ENDS_IN_IS = re.compile(r"(?:\b(?:is|are|was|were)|'s)(?: the| an?)? ?\Z")
_PLACE_OF = re.compile(r", ((?:[A-Z][\w.]*+ ?){1,3}+)\Z")
_VERDICTS = ("yes", "no", "true", "false")


class Finding(NamedTuple):
    right: bool
    unsure: bool = False  # someone who read the reply might mark it the other way


def text_finding(wordings: Sequence[str], accepted: Sequence[str], question: str) -> Finding:
    """`wordings` are the answer as it was read and, last, as it was written."""
    answers = [bare_words(answer) for answer in accepted if not changes_a_units_case(wordings[-1], answer)]
    if any(bare_words(wording) in answers for wording in wordings):
        return Finding(True)
    written = wordings[-1].strip()[-MOST_CHARACTERS:]
    findings = [_among_words(written, answer, question) for answer in answers if answer]
    findings.append(Finding(False, unsure=len(answers) < len(accepted)))
    return best(findings)


def best(findings: Iterable[Finding]) -> Finding:
    """The one that is most in the reply's favour."""
    return max(findings, key=lambda found: (found.right, found.right != found.unsure))


def changes_a_units_case(given: str, reference: str) -> bool:
    """Whether it has one of the reference's amounts in a letter case that makes it another, as 250 Mg is."""
    units = _units_in(reference) if given != reference else {}
    return any(
        unit != own and in_base_units(Fraction(1), unit) != in_base_units(Fraction(1), own)
        for amount, own in (_units_in(given[-MOST_CHARACTERS:]) if units else {}).items()
        if (unit := units.get(amount))
    )


def _units_in(text: str) -> dict[tuple[Fraction, str], str]:
    """Each unit as it is written, by its number and its letters. One letter straight after it is a name, as in 3D."""
    text = undecorated(text)
    units = ((number, unit_at(text, start, end), text[end : end + 1]) for number, start, end in numbers_in(text))
    return {(number, unit.lower()): unit for number, unit, next_to_it in units if unit not in ("", next_to_it)}


def holds(text: str, answer: str) -> re.Match[str] | None:
    """Where the answer stands in the text as whole words."""
    return re.search(rf"(?<![a-z\d-]){re.escape(answer)}(?![a-z\d-])", text) if answer in text else None


def unexplained(words: str, question: str) -> list[str]:
    """The words that carry a meaning of their own, and that the question does not use."""
    new = [word for word in _WORD.findall(words.casefold()) if not _EMPTY_WORDS.fullmatch(word)]
    asked = {word.removesuffix("s")[:_STEM] for word in _WORD.findall(question.casefold())} if new else set()
    return [word for word in new if word.removesuffix("s")[:_STEM] not in asked]


def _among_words(written: str, answer: str, question: str) -> Finding:
    """An answer within a sentence is right if the rest only restates the question."""
    said = bare_words(written)
    if not (place := holds(said, answer)):
        words, wanted = (set(_WORD.findall(each)) for each in (said, answer))
        is_a_part = bool(words and wanted) and (words <= wanted or wanted <= words)
        return Finding(False, unsure=is_a_part or "".join(_WORD.findall(said)) == "".join(_WORD.findall(answer)) != "")
    before, after = said[: place.start()], said[place.end() :]
    is_offered = bool(holds(question.casefold(), answer))  # then its rivals are among the question's words too
    if _DOUBT.search(f"{before} {after}") or "\n" in written or answer in _VERDICTS or not _WORD.search(answer):
        return Finding(False, unsure=True)
    is_stated = bool(_ENDS_IN_IS.search(before))
    if (where := _PLACE_OF.search(written.removesuffix("."))) and after == f", {bare_words(where[1])}":
        if not is_offered and (is_stated or not before):  # Paris, France
            return Finding(True, unsure=bool(unexplained(before + after, question)))
    elif is_stated and not after:
        return Finding(True, unsure=bool(unexplained(before, question)))
    elif _WORD.search(before + after) and not unexplained(f"{before} {after}", question) and len(before.split()) != 1:
        is_subject = not before and after.startswith((" is ", " are ", " was ", " were "))
        return Finding(is_subject or not is_offered, unsure=is_offered)
    return Finding(False, unsure=True)
