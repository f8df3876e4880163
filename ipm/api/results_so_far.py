"""The results that a run's designs may see while it is under way."""

from collections.abc import Iterator
from typing import get_args

from ipm.analysis.ledger import marks_by_trial
from ipm.analysis.trial import Marks, TrialKey, key_of
from ipm.analysis.trim.reading import TrialReader, dollars_alone
from ipm.api.scoring import RunScoring
from ipm.core.messages import Request
from ipm.designs.stopping import Leeways
from ipm.designs.study import Figure
from ipm.designs.trim.trials import Tried
from ipm.errors import InputError
from ipm.experiment.settings import Metric
from ipm.store import journal
from ipm.store.records import TrialRecord
from ipm.store.units import Units
from ipm.text import listed

_UNSCORED = Marks()
_MAIN_SCORES = get_args(Metric)


class ResultsSoFar:
    """Nothing is scored until a design asks, and then only the trials that are new."""

    def __init__(self, scoring: RunScoring) -> None:
        self._scoring, self._journal = scoring, scoring.store.journal
        self._marks: dict[TrialKey, Marks] = {}
        self._scored_to = 0  # an offset in the journal
        self._reader = TrialReader(scoring.store)

    def score(self, name: str) -> Figure:
        self._catch_up()
        if name not in _MAIN_SCORES and name not in (
            known := {each for marks in self._marks.values() for each in marks.others or ()}
        ):
            raise InputError(
                f"no trial has a score named {name!r}; choose from {listed([*_MAIN_SCORES, *sorted(known)], 20)}"
            )
        return lambda unit, rung: self._marks.get((unit, rung), _UNSCORED).named(name)

    def leeway(self, name: str) -> Leeways:
        self._catch_up()
        return lambda unit, rung: self._marks.get((unit, rung), _UNSCORED).leeway(name)

    def cost(self, axis: str) -> Figure:
        """Beside a trial's own axes, `warm_usd` is what it would cost to make its calls once more."""
        if axis in ("usd", "list_usd", "warm_usd"):
            costs = dollars_alone(self._scoring.store, axis)
        else:
            costs = {key_of(trial): getattr(trial.cost, axis) for trial in journal.read(self._journal, TrialRecord)}
        return lambda unit, rung: costs.get((unit, rung))

    def requests(self) -> Iterator[Request]:
        return (call.request for unit in Units.scanned(self._journal).read_each() for call in unit.calls)

    def tried(self) -> list[Tried]:
        self._catch_up()
        return self._reader.read(self._marks)

    def spent(self) -> float | None:
        budget = self._scoring.budget
        caps = [(budget.usd, budget.max_usd), (budget.calls, budget.max_calls)] if budget else []
        return max((used / cap for used, cap in caps if cap), default=None)

    def _catch_up(self) -> None:
        if (size := self._journal.stat().st_size) > self._scored_to:
            scores = self._scoring.scores_from(self._scored_to)
            self._marks |= marks_by_trial(self._scoring.store, scores, self._scored_to)
            self._scored_to = size
