"""`contains`: the reply holds any one of the accepted answers, anywhere."""

import re
from typing import Literal

from ipm.answers.shapes import folded
from ipm.core.scorer import Case, Mark
from ipm.scoring.accepted import WRONG, AcceptedKey, AnyAccepted

_WORD_END = r"(?![\da-zA-ZÀ-ÖØ-öø-ɏ]|\+\+|[+#](?![\w(]))"  # C is not in C++, C# or C4, but it is in C+O


class ContainsKey(AcceptedKey):
    kind: Literal["contains"] = "contains"
    whole_words: bool = True  # so that 4 is not found in 42
    match_case: bool = False


class Contains(AnyAccepted[ContainsKey]):
    key = ContainsKey
    marks_unreadable = True

    def mark(self, case: Case[ContainsKey]) -> Mark:
        key = case.key

        def plain(text: str) -> str:
            return " ".join((text if key.match_case else folded(text)).split())

        texts = [plain(text) for text in (case.reply, *(case.answer or ()))]  # an answer in JSON has lost its escapes
        for answer in (plain(str(each)) for each in key.accepted):
            pattern = _as_whole_words(answer) if key.whole_words else re.escape(answer)
            if any(answer in text and re.search(pattern, text) for text in texts):
                return Mark(1.0)
        return WRONG


def _as_whole_words(answer: str) -> str:
    before = r"(?<![\da-zA-Z])(?<!\d[.,])(?<!(?<![\w)])-)" if answer[0].isdigit() else "(?<![a-zA-Z])"
    after = r"(?![.,]?\d)" if answer[-1].isdigit() else _WORD_END
    first, last = (edge.isascii() and edge.isalnum() for edge in (answer[0], answer[-1]))
    return (before if first else "") + re.escape(answer) + (after if last else "")
