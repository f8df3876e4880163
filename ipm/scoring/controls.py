"""What the scorers of a single answer share in the self-test, and in the review of a new pack."""

import re
from collections import Counter
from collections.abc import Iterator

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
