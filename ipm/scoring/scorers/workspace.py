"""The key of a task that changes files. `scoring/end_states.py` does the marking, as it needs workspaces."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from ipm.core.scorer import AnswerKey, Case, Scorer, Secret
from ipm.files import Stored
from ipm.scoring.scores import Score
from ipm.store.records import TrialRecord
from ipm.tasks.workspace import LayerName, UserName

WORKSPACE = "workspace"


class StepKey(Stored):
    tests: LayerName | None = None  # has test.sh
    solution: LayerName | None = None  # has solve.sh
    variables: dict[str, str] = {}
    solution_variables: dict[str, str] = {}
    seconds: float = Field(default=600, gt=0)
    user: UserName | None = None
    least: dict[str, float] = {}  # with a lower reward than this, no later step counts


class WorkspaceKey(AnswerKey):
    kind: Literal["workspace"] = "workspace"
    steps: tuple[StepKey, ...] = Field(min_length=1)
    counts: Literal["mean", "final"] = "mean"  # of the steps' rewards

    @property
    def layers(self) -> list[str]:
        return [name for step in self.steps for name in (step.tests, step.solution) if name]


class OnFiles(Scorer[WorkspaceKey]):
    key = WorkspaceKey
    runs_code = True

    def mark(self, case: Case[WorkspaceKey]) -> float:
        raise NotImplementedError("a text is never marked, since the scorer is unavailable")

    def score(self, trials: Sequence[TrialRecord], kept_in: Path, reviews: Path) -> list[Score]:
        """`kept_in` has their layers, and `reviews` gets the diffs and what the tests print."""
        return [Score(None, True, unmeasured=self.unavailable())] * len(trials)

    def unavailable(self) -> str | None:
        return "these tasks are scored on the files that an agent leaves, in a workspace; set IPM_ALLOW_CODE_EXEC=1"

    def secrets(self, key: WorkspaceKey) -> Iterable[Secret]:
        return ()
