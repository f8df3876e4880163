"""A user's own scorer: `score(row, reply)`, or a `Scorer`. It runs on the host, so only the user can name it.

A pack keeps the rows, and the scorer's name for messages. Nothing is ever loaded by that name.
"""

import inspect
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import redirect_stdout
from copy import deepcopy
from dataclasses import replace
from typing import Any, Literal

from ipm.answers.outside import form_of, named_readers
from ipm.core import plugins
from ipm.core.scorer import AnswerKey, Case, Control, Mark, Scorer, Secret
from ipm.errors import InputError
from ipm.tasks.task import Task


class RowKey(AnswerKey):
    kind: Literal["own"] = "own"
    scorer: str
    row: dict[str, Any]
    answer: Any = None  # the answer column's value, if the table has one


class Own(Scorer[RowKey]):
    """Stands for the user's scorer while none is named."""

    key = RowKey

    def mark(self, case: Case[RowKey]) -> Mark:
        return Mark(None, unmeasured=self.unavailable())

    def unavailable(self) -> str | None:
        return "the pack was made for your own scorer; name it with --scorer FILE.py:NAME"

    def secrets(self, key: RowKey) -> Iterable[Secret]:
        return [Secret("a private column", value, fewest_words=3) for value in key.row.values()]


class OwnFunction(Own):
    marks_unreadable = True

    def __init__(self, plugin: plugins.Plugin) -> None:
        self.plugin = plugin

    @property
    def label(self) -> str:
        return f"{self.plugin.name} ({self.plugin.source_hash[:12]})"

    def mark(self, case: Case[RowKey]) -> Mark:
        try:
            with redirect_stdout(sys.stderr):  # standard output may be JSON
                mark: Mark = self._mark(case)
        except (Exception, SystemExit) as error:
            # Not the error's text: it may quote a private column, and scores are published.
            lines = [
                each.lineno
                for each in traceback.extract_tb(error.__traceback__)
                if each.filename == str(self.plugin.file)
            ]
            place = f", line {lines[-1]}" if lines else ""
            return Mark(None, unmeasured=f"{self.plugin.name}{place} raised {type(error).__name__}")
        return mark

    def _mark(self, case: Case[RowKey]) -> Any:
        return self.plugin.value(deepcopy(case.key.row), case.reply)

    def unavailable(self) -> str | None:
        return None

    def key_for(self, row: Mapping[str, Any], answer: Any) -> RowKey:
        return RowKey(scorer=self.plugin.name, row=dict(row), answer=answer)

    def controls(self, task: Task, key: RowKey) -> Iterator[Control]:
        """The self-test cannot know the right mark in advance, so it checks only that the scorer gives one."""
        yield Control("a reply in words", "I do not know.", 0, 1)


class OwnScorer(OwnFunction):
    def __init__(self, plugin: plugins.Plugin, scorer: Scorer[Any]) -> None:
        super().__init__(plugin)
        self._scorer = scorer
        form = form_of(scorer)
        vars(self).update(form=form, runs_code=scorer.runs_code, marks_unreadable=scorer.marks_unreadable)
        named_readers[form] = scorer

    def _mark(self, case: Case[RowKey]) -> Any:
        return self._scorer.mark(replace(case, key=self._key(case.key)))

    def unavailable(self) -> str | None:
        return self._scorer.unavailable()

    def key_for(self, row: Mapping[str, Any], answer: Any) -> RowKey:
        self._scorer.key_for(row, answer)
        return super().key_for(row, answer)

    def controls(self, task: Task, key: RowKey) -> Iterator[Control]:
        yield from self._scorer.controls(task, self._key(key))

    def faults(self, task: Task, key: RowKey) -> Iterable[str]:
        return self._scorer.faults(task, self._key(key))

    def _key(self, key: RowKey) -> Any:
        return self._scorer.key_for(deepcopy(key.row), key.answer)


def load_own(given: Any) -> OwnFunction:
    """`given` is FILE.py:NAME, a function, or a `Scorer` or its class."""
    if isinstance(given, OwnFunction):
        return given
    plugin = plugins.load(given, "ipm.scorers") if isinstance(given, str) else plugins.given(given)
    value = plugin.value
    if hasattr(value, "mark"):
        if not hasattr(value, "key_for") or not hasattr(value, "key"):
            raise InputError(f"{plugin.name} is not a whole scorer; make it a subclass of ipm.Scorer, with a `key`")
        return OwnScorer(plugin, value() if isinstance(value, type) else value)
    try:
        inspect.signature(value).bind("row", "reply")
    except (TypeError, ValueError):
        raise InputError(f"{plugin.name} is not a scorer; define it as `def score(row, reply)`") from None
    if inspect.iscoroutinefunction(value):
        raise InputError(f"{plugin.name} is async; define it as a plain `def score(row, reply)`")
    return OwnFunction(plugin)
