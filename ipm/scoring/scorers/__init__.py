"""One file a scorer. A package adds its own through the entry-point group `ipm.scorers`."""

from functools import cache
from importlib import import_module
from typing import Any

from ipm.answers.outside import installed_scorer
from ipm.core.scorer import AnswerKey, Scorer

# By the `kind` of their keys.
BUILT_IN = {
    "fields": "ipm.scoring.scorers.fields:Fields",
    "constraints": "ipm.scoring.scorers.constraints:Constraints",
    "code": "ipm.scoring.scorers.tests:Tests",
}


@cache
def scorer_named(kind: str) -> Scorer[Any]:
    if kind not in BUILT_IN:
        return installed_scorer(kind, BUILT_IN)
    module, _, name = BUILT_IN[kind].partition(":")
    scorer: Scorer[Any] = getattr(import_module(module), name)()
    return scorer


def scorer_of(key: AnswerKey) -> Scorer[Any]:
    return scorer_named(key.kind)
