"""An agent that fails on each of its first trials has a bug, which is no finding.

Until a rung has one sound trial, its failures are kept out of the journal. If the cause lay outside the agent's files,
a resume then runs them again, and they never count as wrong answers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from ipm.agents.lineup import Rung
from ipm.core.endings import OUTPUT_LIMIT, TIME_LIMIT
from ipm.engine.trial.effects import Work
from ipm.errors import InputError
from ipm.redaction import without_quotations
from ipm.store.records import TrialRecord
from ipm.text import plural

FIRST_TASKS = 5
FEWEST_FAILURES = 3


class Probation:
    def __init__(
        self,
        rungs: Sequence[Rung] = (),
        proven: Iterable[str] = (),
        sealed: bool = False,
        fewest: int = FEWEST_FAILURES,
    ) -> None:
        self._sealed, self._fewest = sealed, fewest
        self._agents = {rung.name: rung.plugin.name for rung in rungs if rung.plugin}
        # A program may well crash for want of what the gateway withholds from it. That is a finding.
        self._excused = {rung.name for rung in rungs if getattr(rung.agent, "withheld", lambda _: ())(rung.levels)}
        unexcused = {agent for name, agent in self._agents.items() if name not in self._excused}
        self._judged = [
            name for name, agent in self._agents.items() if name not in self._excused or agent not in unexcused
        ]
        self._unproven = set(self._agents).difference(
            *(self._cleared_by(name) for name in proven if name in self._agents)
        )
        self._held: defaultdict[str, list[TrialRecord]] = defaultdict(list)
        self._first_tasks: set[str] = set()

    def watching(self, units: Iterable[Work]) -> Iterator[Work]:
        """Note the first tasks to begin. The first to end would be a biased sample, since crashes end soonest."""
        for work in units:
            if len(self._first_tasks) < FIRST_TASKS:
                self._first_tasks.add(work.task.id)
            yield work

    def release(self, trial: TrialRecord) -> list[TrialRecord]:
        """The trials that may go to the journal, now that this one has ended."""
        if trial.rung not in self._unproven:
            return [trial]
        if has_failed(trial):
            self._held[trial.rung].append(trial)
            return []
        cleared = self._cleared_by(trial.rung)
        self._unproven -= cleared
        return [*(held for name in sorted(cleared) for held in self._held.pop(name, ())), trial]

    def _cleared_by(self, sound: str) -> set[str]:
        return {sound} | {name for name in self._excused if self._agents[name] == self._agents[sound]}

    def has_found_a_bug(self) -> bool:
        return len(self._first_tasks) == FIRST_TASKS and any(
            self._first_tasks <= {trial.task for trial in held} for held in map(self._held.__getitem__, self._judged)
        )

    def close(self, whole: bool, notify: Callable[[str], None]) -> list[TrialRecord]:
        """Raise InputError if the held failures show a bug. Otherwise release them, if the run went its `whole` way."""
        held = max(map(self._held.__getitem__, self._judged), key=len, default=[])
        if not (self.has_found_a_bug() or (whole and len(held) >= self._fewest)):
            return [trial for name in list(self._held) for trial in self._held.pop(name)] if whole else []
        first = held[0]
        for line in [] if self._sealed else (first.log or "").splitlines():
            notify(line)
        raise InputError(
            f"the rung {first.rung} failed on each of its first {plural(len(held), 'trial')}, so the run has stopped "
            f"and they are not scored; on {first.task}: {failure_of(first, self._sealed)}"
        )


def has_failed(trial: TrialRecord) -> bool:
    """An answer that was kept before the failure is scored, so that trial counts as sound."""
    if trial.outcome == "unserved":
        return True
    broke = trial.outcome == "scaffold_error" or trial.reason in (TIME_LIMIT, OUTPUT_LIMIT)
    text, ends = trial.submissions[0].text, trial.submissions[0].end_state
    return broke and not (any(end.changes for end in ends) if ends else text)


def failure_of(trial: TrialRecord, sealed: bool = False) -> str:
    words = {TIME_LIMIT: f"{trial.rung} ran past --time-limit", OUTPUT_LIMIT: f"{trial.rung} printed without end"}
    reason = trial.reason or ""
    return words.get(reason, without_quotations(reason) if sealed else reason)
