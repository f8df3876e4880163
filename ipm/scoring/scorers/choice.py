"""`choice`: the right option, named by its letter or its text."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from ipm.core.scorer import EMPTY_REPLY, RIGHT_VALUE, AnswerKey, Case, Control, Mark, Miss, Scorer, Secret
from ipm.scoring.controls import as_models_write, constant_answer
from ipm.tasks.task import LETTERS, Task


class ChoiceKey(AnswerKey):
    kind: Literal["choice"] = "choice"
    letter: str = Field(pattern="^[A-Z]+$")  # several, in order, where the reply must choose them all


class ChoiceScorer(Scorer[ChoiceKey]):
    key = ChoiceKey
    form = "choice"
    other_forms = ("choices",)

    def mark(self, case: Case[ChoiceKey]) -> Mark:
        is_right = case.answer in _right_letters(case.task, case.key)
        return Mark(1.0) if is_right else Mark(0.0, (Miss("answer", "wrong option"),))

    def controls(self, task: Task, key: ChoiceKey) -> Iterator[Control]:
        letter, options = key.letter, dict(zip(LETTERS, task.options, strict=False))
        if task.contract.form == "choices":
            yield from as_models_write(", ".join(letter), well_formed=True)
            yield Control("the letters in another order", f"Answer: {' and '.join(reversed(letter))}", 1)
            others = [other for other in options if other not in letter]
            yield from (Control("an option too many", f"Answer: {', '.join(letter + each)}", 0) for each in others[:1])
            yield EMPTY_REPLY
            return
        yield from as_models_write(letter, well_formed=True)
        yield Control("the letter in brackets", f"So the answer is ({letter}).", 1)
        if text := options.get(letter):
            yield Control("the letter and its text", json.dumps({"answer": f"{letter}. {text}"}), 1)
        yield Control("the option ruled out", f"{letter} is clearly not the answer.", 0)
        right = _right_letters(task, key)
        if wrong := next((other for other in options or LETTERS if other not in right), None):
            yield Control("another option", f"The answer is ({wrong}).", 0)
            yield Control("two options", f"The answer is ({letter}) or ({wrong}).", 0)
        yield EMPTY_REPLY

    def faults(self, task: Task, key: ChoiceKey) -> Iterator[str]:
        if task.options and not set(key.letter) <= set(LETTERS[: len(task.options)]):
            yield "the reference is not one of the options"
        elif not task.options and key.letter not in task.prompt:
            yield "the reference is a letter, but the task shows no such option"

    def warnings(self, keys: Mapping[str, ChoiceKey]) -> Iterator[str]:
        return constant_answer(Counter(key.letter for key in keys.values()), len(keys))

    def secrets(self, key: ChoiceKey) -> Iterator[Secret]:
        yield Secret(RIGHT_VALUE, f"answer {key.letter}")
        yield Secret(RIGHT_VALUE, f"answer is {key.letter}")


def _right_letters(task: Task, key: ChoiceKey) -> set[str]:
    """Every letter of the right option, which published sets sometimes list twice."""
    options = dict(zip(LETTERS, task.options, strict=False))
    return {key.letter, *(letter for letter, text in options.items() if text == options.get(key.letter))}
