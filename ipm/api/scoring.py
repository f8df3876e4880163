"""Scoring a run for one command: whenever a design asks, and once at the end."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

from ipm.api.marking import ScoringSetup
from ipm.engine.progress import Progress
from ipm.engine.sending.budget import Budget
from ipm.errors import Unfinished
from ipm.experiment.settings import Operation
from ipm.scoring.references import References
from ipm.scoring.run_scoring import score_run, trial_scores
from ipm.scoring.scores import TrialScore
from ipm.seams import extension
from ipm.store.run import RunStore
from ipm.tasks.suite import Pack
from ipm.workspaces.base import Sandbox
from ipm.workspaces.opening import choose_backend, on_demand, open_sandbox


@dataclass
class RunScoring:
    """The sandbox and the judge are opened when they are first needed, and stay open between looks."""

    store: RunStore
    pack: Pack
    scoring_setup: ScoringSetup
    operation: Operation
    progress: Progress
    budget: Budget | None = None  # the run's, which a judge shares
    _stack: ExitStack = field(default_factory=ExitStack)
    _means: tuple[References, Callable[[], Sandbox] | None] | None = None

    def scores_from(self, offset: int) -> list[TrialScore]:
        scores = list(trial_scores(self.store, self.pack, *self._opened(), offset))
        if (judge := self.scoring_setup.judge) and judge.failure:
            raise Unfinished(
                f"choosing the next trials needs every verdict of the judge: {judge.failure}; then resume the run"
            )
        return scores

    def finish(self) -> None:
        """Write `scores.jsonl`."""
        try:
            if note := score_run(self.store, self.pack, *self._opened()):
                self.progress.notify(note)
        finally:
            self.close()

    def close(self) -> None:
        self._means = None
        self._stack.close()

    def _opened(self) -> tuple[References, Callable[[], Sandbox] | None]:
        if self._means is None:
            sandbox = self._stack.enter_context(on_demand(self._open_sandbox))
            self._means = self._stack.enter_context(self.scoring_setup.marking(self.budget)), sandbox
        return self._means

    def _open_sandbox(self) -> Sandbox:
        if not self.operation.ray:
            return open_sandbox(self.operation.sandbox, notify=self.progress.notify)
        sandbox: Sandbox = extension("cluster", "sandbox")(choose_backend(self.operation.sandbox))
        return sandbox
