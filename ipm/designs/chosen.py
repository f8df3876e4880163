"""The designs that a run's options choose: what they open the run with, and when each is to see results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ipm.agents.lineup import Lineup
from ipm.core.plugins import Plugin
from ipm.core.rung import RungInfo
from ipm.designs import control, find_parts, listed, own, planned, wordings
from ipm.designs.arrangement import CONTROL, Arrangement, Decision
from ipm.designs.schedule import Schedule
from ipm.designs.study import FinishedTrials, Study
from ipm.experiment.settings import TRIM

if TYPE_CHECKING:
    from ipm.designs.stopping import StoppingRule


class DueReview(NamedTuple):
    groups: int  # it is due once every trial of this many groups of tasks has finished
    design: str


@dataclass
class Designs:
    lineup: Lineup
    own: Plugin | None = None
    can_vote: bool = True  # answers in free text cannot be put to a vote, so they get no control
    _stopping: "StoppingRule | None" = field(default=None, init=False)

    def opening(self, schedule: Schedule) -> Arrangement:
        """`schedule` has the tasks and the agent's parts, but no rung yet."""
        study = Study("", schedule.arranged, schedule, self.lineup)
        if schedule.settings.seeks_parts:
            find_parts.begin(study)
        else:
            self._lay_out(study)
        return schedule.arranged.opened_by(study.decision())

    def later_rungs(self, schedule: Schedule) -> list[RungInfo]:
        """Rungs like those that a decision may add, so that their code and tools are made ready at the start."""
        study = Study("", schedule.arranged, schedule, self.lineup)
        later = list(listed.beside_the_agent(study, schedule.settings.ladder)) if schedule.settings.seeks_parts else []
        return [*later, study.describe()] if schedule.settings.design else later

    def next_review(self, schedule: Schedule, pilot: int | None) -> DueReview | None:
        if TRIM in schedule.arranged.waiting:  # a pilot is of its first trials alone, however many tasks it names
            return DueReview(len(schedule.groups) + bool(pilot), TRIM)
        tasks = {find_parts.NAME: 1, CONTROL: min(control.FIRST_TASKS, pilot or control.FIRST_TASKS), own.NAME: None}
        due = [DueReview(schedule.groups_holding(tasks[design]), design) for design in schedule.arranged.waiting]
        if schedule.settings.until_settled and not due:
            from ipm.designs import stopping

            if groups := stopping.next_look(schedule):
                due.append(DueReview(groups, stopping.NAME))
        return min(due, default=None)

    def decide(
        self, review: DueReview, schedule: Schedule, results: FinishedTrials, notify: Callable[[str], None]
    ) -> Decision:
        study = Study(review.design, schedule.arranged, schedule, self.lineup, results)
        if review.design == find_parts.NAME:
            find_parts.review(study, notify)
            study.forget_results()
            self._lay_out(study)
        elif review.design == TRIM:
            from ipm.designs.trim import design

            design.review(study, notify)
        elif review.design == CONTROL:
            control.review(study, notify)
        elif review.design == own.NAME and self.own:
            own.ask(self.own, study)
        else:
            from ipm.designs.stopping import StoppingRule

            self._stopping = self._stopping or StoppingRule(schedule.arranged)
            metric = schedule.settings.metric
            return self._stopping.look(schedule, results.score(metric), results.leeway(metric), review.groups)
        planned.compare(study)
        return study.decision()

    def _lay_out(self, study: Study) -> None:
        settings = study.schedule.settings
        if settings.design == TRIM:
            from ipm.designs.trim import design

            design.begin(study)
            return
        if settings.ladder or not self.own:
            listed.run_and_compare(study, settings.ladder)
        if self.own:
            own.ask(self.own, study)
        if settings.control and self.can_vote:
            control.begin(study, settings.control_samples)
        wordings.compare(study)
