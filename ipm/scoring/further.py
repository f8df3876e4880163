"""Further scores, each from a scorer of its own: `--scorer NAME=SCORER`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ipm.answers.reader import read_answer
from ipm.core.scorer import RIGHT_VALUE, Case, Mark, Scorer
from ipm.scoring.scorers import name_of
from ipm.scoring.scorers.choice import ChoiceKey
from ipm.scoring.scorers.own import OwnFunction, RowKey
from ipm.tasks.task import LETTERS, Task, TextContract

FROM_TEXT = ("match", "contains", "regex", "f1", "math")  # the built-in scorers that need only the right answers


def labels(further: Mapping[str, Scorer[Any]]) -> dict[str, str]:
    """The user's own scorers by name and hash, and ipm's by name."""
    return {
        name: scorer.label if isinstance(scorer, OwnFunction) else scorer.key.model_fields["kind"].default
        for name, scorer in further.items()
    }


def scorer_in(label: str) -> str:
    """As `--scorer` names it."""
    return label.rpartition(" (")[0] or name_of(label)


def right_answers(scorer: Scorer[Any], task: Task, key: Any) -> list[Any]:
    """The reference, for another scorer or a judge. Any one of these is right."""
    if isinstance(key, ChoiceKey):
        options = dict(zip(LETTERS, task.options, strict=False))
        return [", ".join(f"({letter}) {options.get(letter, '')}".strip() for letter in key.letter)]
    if isinstance(key, RowKey):
        return [] if key.answer is None else [key.answer]
    values = [secret for secret in scorer.secrets(key) if secret.what == RIGHT_VALUE]
    by_field = {secret.label: secret.value for secret in values}
    return [by_field] if len(by_field) > 1 else [secret.value for secret in values]


def further_mark(scorer: Scorer[Any], case: Case[Any], row: Mapping[str, Any], right: list[Any]) -> Mark | float:
    """`case` is the main scorer's. A pack that was imported without further scorers has kept no `row`."""
    row = row or getattr(case.key, "row", None) or {"id": case.task.id, "prompt": case.task.prompt}
    try:
        key = scorer.key_for(row, next(iter(right), None) if isinstance(scorer, OwnFunction) else right)
    except ValueError:
        return Mark(None, unmeasured="the task's reference does not fit this scorer")
    contract = TextContract(form=scorer.form or "free")
    answer = read_answer(contract, case.reply, cut_off=case.cut_off)
    if answer.canonical is None and not scorer.marks_unreadable:
        return 0.0
    task = case.task.model_copy(update={"contract": contract})
    return scorer.mark(replace(case, task=task, key=key, answer=answer.value))
