"""Where a reply turns to another value, as in "However, the total is 35".

What counts as another value depends on the question, which a reader does not see.
"""

import re

from ipm.answers.languages import in_digits
from ipm.answers.quantities import numbers_in
from ipm.answers.types import date_in
from ipm.scoring.wording import holds, unexplained
from ipm.tasks.task import LETTERS, Task

# "..., but 3 had to wait" tells of other things.
_CONTRAST = re.compile(
    r"""(?:
        (?<!\w[ ])\b(?:however|but(?![ ]\d++[ ](?!is|fits|seems|would)[a-z])|yet|(?:al)?though|nevertheless
                    | no(?![ ][a-z])|nope|wait|sorry|make[ ]that)
      | \b(?:actually|really|in[ ]fact|instead|again|reflection|on[ ]closer|after[ ]all)
    )\b(?=(.{0,300}))""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_MOST_CHARACTERS = 5000  # from a reply's end
_LETTER = re.compile(r"\b(?!I\b[ '\u2019])[A-Z]\b")
_NAME = re.compile(r"(?<![.!?] )\b(?!I\b)[A-Z]\w*+|(?:(?<=\bis )|(?<='s ))\w++(?=[.!]|$)", re.MULTILINE)
_VERDICT = re.compile(r"\b(?:(yes|true)|no|not|false)\b", re.IGNORECASE)


def rivals_in(reply: str, task: Task, answer: str) -> list[int]:
    """The places of the contrasting words that go on to a rival of the answer, which is in its canonical form."""
    contrasts = _CONTRAST.finditer(reply, max(0, len(reply) - _MOST_CHARACTERS))
    return [contrast.start() for contrast in contrasts if _holds_another(contrast[1], task, answer)]


def _holds_another(words: str, task: Task, answer: str) -> bool:
    if task.contract.form == "choice":
        others = [text for letter, text in zip(LETTERS, task.options, strict=False) if letter != answer]
        return bool({*_LETTER.findall(words)} - {answer}) or any(holds(words, text) for text in others)
    if task.contract.form in ("yes_no", "true_false"):
        return any(str(bool(yes)) != answer for yes in _VERDICT.findall(words))
    if task.contract.form == "date" and (day := date_in(words[:200])):
        return day != answer
    if own := _numbers(answer):
        return not _numbers(in_digits(words)) <= own
    # A name from the question is no rival, unless the question offers the answer too.
    value = answer.rpartition('":')[2]
    known = f"{answer} {task.prompt}" if unexplained(value, task.prompt) else answer
    return bool(unexplained(" ".join(_NAME.findall(words)), known))


def _numbers(text: str) -> set[object]:
    return {number for number, _, _ in numbers_in(text)}
