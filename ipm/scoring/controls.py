"""What the scorers of a single answer share in the self-test, and in the review of a new pack."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta

from ipm.answers.thinking import strip_later_thinking, strip_thinking
from ipm.answers.types import date_in, truth_in
from ipm.core.scorer import Control
from ipm.text import plural

GOOD_CONSTANT_SCORE = 0.4

_PLAIN = re.compile(r"[-\w(\[\\][^\n\r\t`\"#*<>$]{0,199}(?<![\s:,;\\])")
_MARKUP = re.compile(r"\b(?:answer|boxed|or)\b|^\.|^[\W_]*$|^\}|^(?:none|neither|n/a|unknown|unclear)\b", re.IGNORECASE)


def as_models_write(answer: str, well_formed: bool | None = None) -> Iterator[Control]:
    """The right answer as models write it.

    Testing only the contract's exact form would pass a pack on which no real reply can score.
    """
    yield Control("the reference, bare", answer, 1, well_formed=well_formed)
    yield Control("the reference in a box", f"That gives $\\boxed{{{answer}}}$.", 1)
    yield Control("the reference in a sentence", f"I worked it through.\nThe answer is {answer}.", 1)


def itself(answer: str) -> list[Control]:
    """For a reference that no sentence could hold. One that a reply would take for reasoning needs JSON."""
    reply = f"Answer: {answer}"
    return [Control("the reference itself", reply, 1)] if strip_later_thinking(strip_thinking(reply)) == reply else []


def number_controls(value: int | float, tolerance: float | None) -> Iterator[Control]:
    """No model writes a number as a file stores it, so these start from its value."""
    yield from as_models_write(repr(value))
    if abs(value) >= 1000:
        yield Control("the reference with commas", f"**Answer:** {value:,}", 1)
    yield Control("a hedge", f"The answer is {value} or {int(abs(value) * 2 + (tolerance or 0)) + 1}.", 0)


def typed_controls(form: str, answer: str) -> Iterator[Control]:
    """The reference itself, its other usual spellings, and the nearest wrong answers of its type."""
    right, wrong = [answer], []
    if form == "date" and (written := date_in(answer, (False,))):  # one that could be two days must fail
        day = date.fromisoformat(written)
        right += [written, f"{day:%B} {day.day}, {day.year:04}", f"{day.day} {day:%b} {day.year:04}"]
        wrong = [f"{day:%B %Y}", str(day + timedelta(1 if day.year < 9999 else -1))]
    elif form == "python":
        value = ast.literal_eval(answer.strip())
        right += [] if "`" in answer else [f"`{value!r}`"]
        right += [json.dumps(value, ensure_ascii=False)] if isinstance(value, str) else []
        wrong = [repr(each) for each in ([value], str(value).swapcase()) if each != value]
    elif form == "quantity":
        right += [answer.replace("%", " percent"), re.sub(r"(?<=\d) (?=[a-z]{2}\Z)", "", answer)]
        wrong = [re.sub(r"\d+", lambda digits: f"{digits[0]}7", answer, count=1).replace(",", "")]
    elif form == "cased":
        wrong = [] if answer.swapcase() == answer else [answer.swapcase()]
    elif form != "date":
        words = ["no", "false", "yes", "true"][:: 1 if truth_in(answer) == "False" else -1]
        right += [f"{words[0].title()}, as the question shows.", f"**{words[1].upper()}**"]
        wrong = [words[2], "yes and no"]
    yield Control("the reference, bare", answer, 1)
    for spelling in dict.fromkeys(right):
        yield Control("the reference as a model would write it", f"I worked it through.\nAnswer: {spelling}", 1)
    yield from (Control("a near miss", f"Answer: {miss}", 0) for miss in wrong)


def constant_answer(right_on: Counter[str], tasks: int) -> Iterator[str]:
    """`right_on` counts the tasks on which each answer is right."""
    for answer, count in right_on.most_common(1):
        if count > 1 and count >= GOOD_CONSTANT_SCORE * tasks:
            yield about_a_constant(answer[:40], count / tasks, tasks)


def about_a_constant(answer: str, score: float, tasks: int) -> str:
    return (
        f"the constant answer {answer} would score {score:.0%} on {plural(tasks, 'task')}; "
        "balance the answers, or read scores against that floor"
    )


def is_plain_text(answer: str) -> bool:
    """Whether it can stand in a sentence or a box and still be told from them. Any other text needs JSON."""
    return bool(_PLAIN.fullmatch(answer)) and answer.count("{") == answer.count("}") and not _MARKUP.search(answer)
