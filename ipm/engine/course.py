"""The order of work in one start or resume of a run: its units, in waves between the stopping rule's looks."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, count

from ipm.engine.recorder import Recorder
from ipm.engine.resume.history import History
from ipm.engine.resume.reuse import Reuse
from ipm.engine.setup import Setup, units_of
from ipm.engine.trial.effects import Work
from ipm.store.records import LookRecord
from ipm.store.run import Order, RunStore
from ipm.store.schedule import Schedule
from ipm.text import listed, plural

PILOT = "it is a pilot"

Look = Callable[[int], LookRecord]  # scores the journal so far, which the engine cannot do by itself


@dataclass
class Course:
    order: Order = field(default_factory=Order)  # for a new run; one that has begun keeps its own
    reuse: Reuse = field(default_factory=Reuse)
    pilot: int | None = None
    rule: Callable[[RunStore, Schedule], Look] | None = None

    async def follow(
        self,
        setup: Setup,
        store: RunStore,
        history: History,
        recorder: Recorder,
        work_through: Callable[[Iterator[Work]], Awaitable[bool]],
    ) -> str | None:
        """Work through the units, and return PILOT if a pilot's end stopped them.

        `work_through` runs one wave, and says whether the run may go on.

        A wave ends before the next begins, so neither the decisions nor the calls depend on what finishes first.
        """
        schedule, tally = history.schedule or Schedule.of(store), recorder.tally
        groups, start = schedule.groups, 0
        counts = enumerate(accumulate(map(len, groups)), 1)
        end = next((place for place, tasks in counts if self.pilot and tasks >= self.pilot), len(groups))
        looks = {place for place in schedule.look_places() if place <= end}
        look = self.rule(store, schedule) if self.rule and looks else None
        numbers = count()
        made, due = {each.groups for each in schedule.looks}, 0
        for stop in sorted(looks | {end}):
            tasks = list(chain(*groups[start:stop]))
            start, due = stop, due + schedule.trials_of(tasks)
            units = history.remaining(units_of(tasks, setup.variants, setup.settings, schedule, numbers))
            going = await work_through(self._with_what_they_have(units, setup, schedule))
            if not going or tally.finished < due or tally.finished == tally.trials:
                return None
            if look and stop in looks - made:
                schedule.see(found := await asyncio.to_thread(look, stop))
                recorder.record(found)
                if found.dropped:
                    tally.trials = schedule.trials
                    seen = plural(sum(map(len, groups[:stop])), "task")
                    recorder.notify(f"After {seen}, no open comparison needs {listed(found.dropped, 6)}.")
        return PILOT if end < len(groups) else None

    def _with_what_they_have(self, units: Iterable[Work], setup: Setup, schedule: Schedule) -> Iterator[Work]:
        names = frozenset(rung.name for rung in setup.rungs)
        for work in units:
            dropped, reusable = names - schedule.rungs(work.task.id), self.reuse.offered(work.unit)
            yield replace(work, finished=work.finished | dropped, reusable=reusable) if dropped or reusable else work
