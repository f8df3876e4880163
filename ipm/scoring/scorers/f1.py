"""`f1`: SQuAD's overlap of words with the nearest accepted answer (Rajpurkar et al., 2016 and 2018)."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from ipm.answers.quantities import undecorated
from ipm.answers.shapes import folded
from ipm.core.scorer import EMPTY_REPLY, Case, Control, Mark
from ipm.scoring.accepted import WRONG, AcceptedKey, AnyAccepted
from ipm.scoring.wording import text_finding
from ipm.tasks.task import Task

UNANSWERABLE = "unanswerable"
_SENTENCE_WORDS = 5
_SAYS_SO = {UNANSWERABLE, "no answer", "not answerable"}
# SQuAD drops all punctuation, but a number keeps its sign and point here. Each character of unspaced writing is a word.
_PUNCTUATION = re.compile(r"(?!(?<!\w)-\d|(?<=\d)\.\d)[^\w\s]|_")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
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
        if 0 < best < 1:  # the words around a right answer cost it marks, though they may only be a sentence
            found = text_finding(case.answer, list(map(str, case.key.accepted)), case.task.prompt)
            return Mark(best, unsure=found.right or (found.unsure and len(wordings[-1]) > _SENTENCE_WORDS))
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
    plain = _PUNCTUATION.sub("", folded(undecorated(text)).replace("\u2212", "-"))
    return _ARTICLES.sub(" ", _UNSPACED.sub(r" \g<0> ", plain)).split()


def _overlap(given: list[str], expected: list[str]) -> float:
    if not given or not expected:
        return float(given == expected)
    return 2 * (Counter(given) & Counter(expected)).total() / (len(given) + len(expected))
