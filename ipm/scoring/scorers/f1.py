"""`f1`: SQuAD's overlap of words with the nearest accepted answer (Rajpurkar et al., 2016 and 2018)."""

import json
import re
import string
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from ipm.answers.quantities import undecorated
from ipm.answers.shapes import folded
from ipm.core.scorer import EMPTY_REPLY, Case, Control, Mark
from ipm.scoring.accepted import WRONG, AcceptedKey, AnyAccepted
from ipm.tasks.task import Task

UNANSWERABLE = "unanswerable"
_SAYS_SO = {UNANSWERABLE, "no answer", "not answerable"}
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:an?|the)\b")


class F1Key(AcceptedKey):
    """With no accepted answer, the question is one that the passage does not answer."""

    kind: Literal["f1"] = "f1"


class F1(AnyAccepted[F1Key]):
    key = F1Key

    def mark(self, case: Case[F1Key]) -> Mark:
        wordings = [_words(wording) for wording in case.answer]
        if not case.key.accepted:
            return Mark(1.0) if " ".join(wordings[0]) in _SAYS_SO else WRONG
        best = max(_overlap(words, _words(str(answer))) for words in wordings for answer in case.key.accepted)
        return Mark(best) if best else WRONG

    def key_for(self, row: Mapping[str, Any], answer: Any) -> F1Key:
        return F1Key(accepted=()) if answer == [] else super().key_for(row, answer)

    def controls(self, task: Task, key: F1Key) -> Iterator[Control]:
        if not key.accepted:
            yield from (Control("saying that there is no answer", UNANSWERABLE, 1), Control("an answer", "1066", 0))
            yield EMPTY_REPLY
            return
        yield from super().controls(task, key)
        if len(key.accepted) == 1 and (count := len(_words(str(key.accepted[0])))):
            padded = json.dumps({"answer": f"{key.accepted[0]} qzxjv"})
            yield Control("the answer and one word more", padded, 2 * count / (2 * count + 1))


def _words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", folded(undecorated(text)).translate(_NO_PUNCTUATION)).split()


def _overlap(given: list[str], expected: list[str]) -> float:
    if not given or not expected:
        return float(given == expected)
    return 2 * (Counter(given) & Counter(expected)).total() / (len(given) + len(expected))
