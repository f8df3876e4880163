"""What `match`, `contains`, `regex` and `f1` share: a list of accepted answers, any one of which is right."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from ipm.answers.shapes import folded
from ipm.core.scorer import EMPTY_REPLY, RIGHT_VALUE, AnswerKey, Control, Mark, Miss, Scorer, Secret
from ipm.scoring.controls import as_models_write, constant_answer, is_plain_text
from ipm.tasks.task import Task

WRONG = Mark(0.0, (Miss("answer", "no accepted answer"),))
_MOST_TRIED = 3


class AcceptedKey(AnswerKey):
    accepted: tuple[str | int | float, ...]


A = TypeVar("A", bound=AcceptedKey)


class AnyAccepted(Scorer[A]):
    form = "short"

    def key_for(self, row: Mapping[str, Any], answer: Any) -> A:
        given = answer if isinstance(answer, list) else [answer]
        if not given or not all(isinstance(each, str | int | float) and str(each).strip() for each in given):
            raise ValueError("an accepted answer is empty, or is not text or a number; mend it")
        accepted = dict.fromkeys(json.dumps(each) if isinstance(each, bool) else each for each in given)
        return self.key.model_validate({"accepted": tuple(accepted)})

    def controls(self, task: Task, key: A) -> Iterator[Control]:
        for answer in map(str, key.accepted[:_MOST_TRIED]):
            yield Control("an accepted answer, in JSON", json.dumps({"answer": answer}, ensure_ascii=False), 1)
            if is_plain_text(answer):
                yield from as_models_write(answer)
        yield Control("a wrong answer", "qzxjv", 0)
        yield EMPTY_REPLY

    def warnings(self, keys: Mapping[str, A]) -> Iterable[str]:
        answers = (answer for key in keys.values() for answer in {folded(str(each)) for each in key.accepted})
        return constant_answer(Counter(answers), len(keys))

    def secrets(self, key: A) -> Iterable[Secret]:
        return [Secret(RIGHT_VALUE, answer, "answer") for answer in key.accepted]
