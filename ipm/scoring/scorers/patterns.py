"""`regex`: any one of the accepted patterns is found in the reply."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import regex

from ipm.core.scorer import EMPTY_REPLY, Case, Control, Mark, Secret
from ipm.scoring.accepted import WRONG, AcceptedKey, AnyAccepted
from ipm.tasks.task import Task

_MOST_SECONDS = 2


class RegexKey(AcceptedKey):
    kind: Literal["regex"] = "regex"


class Regex(AnyAccepted[RegexKey]):
    key = RegexKey
    marks_unreadable = True

    def mark(self, case: Case[RegexKey]) -> Mark:
        reply = case.reply.strip()
        try:
            found = any(regex.search(str(pattern), reply, timeout=_MOST_SECONDS) for pattern in case.key.accepted)
        except TimeoutError:
            return Mark(None, unmeasured=f"the task's pattern took over {_MOST_SECONDS} seconds; simplify it")
        except regex.error:
            return Mark(None, unmeasured="the task's pattern is not a regular expression; mend it")
        return Mark(1.0) if found else WRONG

    def key_for(self, row: Mapping[str, Any], answer: Any) -> RegexKey:
        key = super().key_for(row, answer)
        for pattern in key.accepted:
            try:
                regex.compile(str(pattern))
            except (regex.error, RecursionError) as error:
                raise ValueError(f"the answer is not a regular expression ({error}); mend it") from None
        return key

    def controls(self, task: Task, key: RegexKey) -> Iterator[Control]:
        yield EMPTY_REPLY

    def warnings(self, keys: Mapping[str, RegexKey]) -> Iterable[str]:
        return ()

    def secrets(self, key: RegexKey) -> Iterable[Secret]:
        return [Secret("an accepted pattern", pattern, fewest_words=2) for pattern in key.accepted]
