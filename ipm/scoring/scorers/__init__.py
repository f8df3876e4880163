"""One file a scorer. A package adds its own through the entry-point group `ipm.scorers`."""

from functools import cache
from pkgutil import resolve_name
from typing import Any

from ipm.answers.outside import installed_scorer
from ipm.core.scorer import AnswerKey, Scorer
from ipm.seams import SHIPPED

# By the `kind` of their keys.
BUILT_IN = {
    "fields": "ipm.scoring.scorers.fields:Fields",
    "constraints": "ipm.scoring.scorers.constraints:Constraints",
    "code": "ipm.scoring.scorers.tests:Tests",
    "choice": "ipm.scoring.scorers.choice:ChoiceScorer",
    "math": "ipm.scoring.scorers.maths:Maths",
    "match": "ipm.scoring.scorers.match:ExactMatch",
    "contains": "ipm.scoring.scorers.contains:Contains",
    "regex": "ipm.scoring.scorers.patterns:Regex",
    "f1": "ipm.scoring.scorers.f1:F1",
    "json": "ipm.scoring.scorers.leaves:Leaves",
    "sql": "ipm.scoring.scorers.sql:Sql",
    "judge": "ipm.scoring.scorers.judged:Judged",
    "workspace": "ipm.scoring.scorers.workspace:OnFiles",
    **SHIPPED["scorers"],
    "own": "ipm.scoring.scorers.own:Own",
}


def name_of(kind: str) -> str:
    """The name that `--scorer` has for a kind of key."""
    return "tests" if kind == "code" else kind


@cache
def scorer_named(kind: str) -> Scorer[Any]:
    if kind not in BUILT_IN:
        return installed_scorer(kind, {*map(name_of, BUILT_IN)} - {"own", "lab", "workspace"})
    scorer: Scorer[Any] = resolve_name(BUILT_IN[kind])()
    return scorer


def scorer_of(key: AnswerKey) -> Scorer[Any]:
    return scorer_named(key.kind)
