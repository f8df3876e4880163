"""One run, from top to bottom: what is done already, the models, the folder, and then wave after wave of trials.

After each wave, a design may see the results and decide what runs next. A wave ends before the next begins, so neither
the decisions nor the calls depend on what finishes first.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count, groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from ipm.core.provider import SetupFault
from ipm.designs.chosen import DueReview
from ipm.designs.study import FinishedTrials
from ipm.designs.trim.trials import cuts_of
from ipm.engine.agent_host.probation import FEWEST_FAILURES, Probation
from ipm.engine.creating import Admitted, create_run, local_facts, try_models
from ipm.engine.progress import Progress, Tally
from ipm.engine.recorder import Recorder
from ipm.engine.resume.history import History, check_same_run, check_same_tools
from ipm.engine.resume.reuse import Reuse
from ipm.engine.sending import preflight
from ipm.engine.sending.budget import Budget
from ipm.engine.sending.dispatch import Dispatcher, follow_up_lag
from ipm.engine.sending.live import LiveEffects
from ipm.engine.sending.models import Models
from ipm.engine.sending.traffic import Traffic
from ipm.engine.setup import Setup
from ipm.engine.trial.effects import Work
from ipm.engine.trial.toolbox import Toolbox
from ipm.engine.trial.unit import run_unit
from ipm.errors import InputError
from ipm.experiment.settings import TRIM
from ipm.models.meters.energy import open_meter
from ipm.redaction import without_quotations
from ipm.store.bill import Bill
from ipm.store.consent import remember_run
from ipm.store.journal import Journal
from ipm.store.records import RUN_FORMAT, DecisionRecord, StartRecord, StopRecord
from ipm.store.run import RunStore, now
from ipm.tasks.task import Task
from ipm.text import listed, plural
from ipm.workspaces.opening import code_exec_allowed, open_sandbox

if TYPE_CHECKING:
    from ipm.engine.trial.workspaces import WorkspaceTrials

PILOT = "it is a pilot"

UnitRunner = Callable[[Work], Awaitable[None]]
Spreader = Callable[[Setup, RunStore, LiveEffects, Recorder], AbstractAsyncContextManager[UnitRunner]]


@dataclass
class Runner:
    setup: Setup
    admitted: Admitted
    progress: Progress
    budget: Budget
    results: FinishedTrials  # for the designs, since the engine cannot score
    unscorable: Mapping[str, str] = field(default_factory=dict)  # the tasks that would get no score, and why
    pilot: int | None = None
    spread: Spreader | None = None  # runs the units on other machines

    def __post_init__(self) -> None:
        self.store = self.admitted.store
        self.traffic = Traffic(self.setup.operation.concurrency, self.budget)
        self._numbers = count()

    async def run(self) -> str | None:
        """Start or resume the run, whose folder the caller has locked. Returns why it is incomplete, if it is."""
        setup, store, notify = self.setup, self.store, self.progress.notify
        history = self._history()
        if history.complete:
            notify(f"{store.folder} has all its trials, so they are only scored.")
            return None
        if store.exists:
            check_same_tools(store, setup)
            done, left = history.trials.total(), store.trials_wanted - history.finished  # a search's are done too
            notify(f"Resuming {store.folder}: {done:,} of {done + left:,} trials are done.")
        reuse = Reuse(setup, store, self.progress)
        tally = Tally(0, history.finished, history.bill.calls, history.bill.spent_usd or None)
        recorder = Recorder(self.traffic, tally, self.progress, setup.pack.info.sealed, store.preflight)
        async with AsyncExitStack() as stack:
            try:
                models = await self._open_models(stack)
            except SetupFault as fault:
                if store.exists:
                    return str(fault)
                raise
            toolbox, workspaces = await self._open_toolbox(stack), await self._open_workspaces()
            dispatcher, lanes = await self._open_dispatcher(stack, models, toolbox, recorder, history)
            if store.exists:
                store.set_local(local_facts(setup))
            else:
                treatment = await try_models(setup, models, dispatcher, toolbox, reuse.preflight, notify)
                create_run(setup, self.admitted, reuse.order(self.unscorable), treatment, models, dispatcher.meter)
            remember_run(store.info)
            self._open_journal(stack, recorder, history)
            effects = LiveEffects(
                models, dispatcher, toolbox, recorder.record, store.info, setup.environments, history.asked_for
            )
            run_one: UnitRunner = partial(run_unit, store.info, setup.lineup, effects=effects, workspaces=workspaces)
            if self.spread:
                run_one = await stack.enter_async_context(self.spread(setup, store, effects, recorder))
            waves = self._run_waves(history, reuse, recorder, partial(self._work_through, lanes, run_one))
            return await self._to_a_stop(waves, effects, recorder)

    def _history(self) -> History:
        if self.store.exists:
            check_same_run(self.store, self.setup)
            self.store.remember_tasks(self.setup.tasks)
        history = History(self.store)
        for bill in (history.bill, Bill.of(self.store.preflight)):
            self.budget.add(bill.calls, bill.usd)
        self.budget.overrun_usd = history.bill.overrun_usd
        return history

    async def _open_models(self, stack: AsyncExitStack) -> Models:
        models = Models(self.setup.settings, self.setup.operation, self.setup.pack.images, self.setup.script)
        stack.push_async_callback(models.close)
        for model in models.all:
            await preflight.describe(model)
        return models

    async def _open_toolbox(self, stack: AsyncExitStack) -> Toolbox:
        """The sandbox is opened now, so that one that does not work is found before any call is paid for."""
        sandbox = None
        if self.setup.has_code_tool and code_exec_allowed():
            choice = (self.store.exists and self.store.info.treatment.sandbox) or self.setup.operation.sandbox
            sandbox = await asyncio.to_thread(open_sandbox, choice, notify=self.progress.notify)
        stack.callback((toolbox := Toolbox(sandbox)).close)
        return toolbox

    async def _open_workspaces(self) -> "WorkspaceTrials | None":
        """The agent is started in each image now, for the same reason."""
        if not (setup := self.setup).workspaces or self.spread:
            return None
        from ipm.engine.trial.workspaces import WorkspaceTrials

        trials = WorkspaceTrials(
            setup.workspaces, self.store.layers, setup.overlay, setup.operation.concurrency, self.traffic
        )
        for task in setup.tasks:
            await trials.check(setup.runnable[-1], task)
        return trials

    async def _open_dispatcher(
        self, stack: AsyncExitStack, models: Models, toolbox: Toolbox, recorder: Recorder, history: History
    ) -> tuple[Dispatcher, int]:
        """What sends the calls, and how many units may run at once."""
        settings, operation = self.setup.settings, self.setup.operation
        caps = [rung.caps.calls for rung in self.setup.runnable]
        lag = follow_up_lag(operation)
        dispatcher = Dispatcher(self.traffic, operation.retries, recorder.record, recorder.note_fault, lag)
        dispatcher.prompts_recur = settings.k > 1 or caps != [1]
        is_local = not operation.ray and any(model.traits.local for model in models.all)
        if is_local and (meter := open_meter(models.main.traits.pid)):
            dispatcher.meter = meter
            stack.callback(meter.close)
        if not (operation.batch or history.jobs.open):  # a job that is paid for is collected, flag or no flag
            # Twice as many units as connections, so that tools and back-off never leave a connection idle.
            return dispatcher, 1 if settings.isolate else 2 * operation.concurrency
        if settings.isolate or operation.ray:
            raise InputError("--batch, and a run that has a batch to collect, cannot go with --isolate or --ray")
        from ipm.engine.sending.batching import Batcher

        batcher = Batcher(
            models.all, self.traffic, recorder, history.jobs, operation.retries, lambda: toolbox.running > 0
        )
        await stack.enter_async_context(batcher.serving())
        dispatcher.in_batch = batcher.send
        return dispatcher, batcher.lanes(max(caps))

    def _open_journal(self, stack: AsyncExitStack, recorder: Recorder, history: History) -> None:
        stack.callback((journal := Journal(self.store.journal)).close)
        build, run_hash, operation = self.setup.hashes.build, self.store.run_hash(), self.setup.operation
        late = tuple(each for each in self.admitted.deviations if each not in self.store.info.deviations)
        start = StartRecord(RUN_FORMAT, now(), build, run_hash, operation.concurrency, late, operation.max_usd)
        recorder.open(journal, start, history.units.messages)

    async def _run_waves(
        self,
        history: History,
        reuse: Reuse,
        recorder: Recorder,
        work_through: Callable[[Iterator[Work]], Awaitable[None]],
    ) -> bool:
        """Returns whether the end of a pilot is what stopped them."""
        store, tally, start = self.store, recorder.tally, 0
        tally.trials, end = store.trials_wanted, store.schedule.groups_holding(self.pilot)
        while True:
            if not start:
                tally.retired = history.trials.total() - history.finished
                recorder.probation = self._probation(history)
            review = self.setup.designs.next_review(store.schedule, self.pilot)
            stop = min(end, review.groups) if review else end
            tasks, tally.due = list(chain(*store.schedule.groups[start:stop])), tally.finished
            await work_through(recorder.probation.watching(self._units(tasks, history, reuse, tally)))
            recorder.close_probation()
            if self.traffic.stop_reason or tally.finished < tally.due:
                return False
            if review is None or review.groups > end:
                return end < len(store.schedule.groups) or review is not None
            adds_trials = await self._decide(review, recorder)
            start = 0 if adds_trials else stop
            if adds_trials:
                history.catch_up()
                tally.finished = history.finished

    def _probation(self, history: History) -> Probation:
        info, rungs = self.store.info, list(map(self.setup.lineup.runnable, self.store.info.rungs))
        if info.settings.design == TRIM:  # an agent that crashes for want of a part shows that it needs the part
            is_searching = bool(info.notes) and not info.notes.get("terms")
            rungs = [rung for rung in rungs if not (is_searching or cuts_of(rung.info, info))]
        is_scouting = info.settings.seeks_parts and not info.decisions  # then one task is all that there is to go by
        return Probation(rungs, +history.trials, info.pack.sealed, 1 if is_scouting else FEWEST_FAILURES)

    def _units(self, tasks: list[Task], history: History, reuse: Reuse, tally: Tally) -> Iterator[Work]:
        """A task's repeats follow one another, so that a server's prefix cache still holds their prompt."""
        schedule = self.store.schedule
        variants = {variant.name: variant for variant in schedule.arranged.variants}
        for task in tasks:
            for variant, units in groupby(schedule.units(task), key=itemgetter(1)):
                posed = None
                for unit in units:
                    if rungs := history.left_of(unit, schedule.rungs(task.id, unit[2])):
                        posed = posed or variants[variant].pose(task, schedule.settings)
                        tally.due += len(rungs)
                        recorded = history.units.read(unit).effects
                        yield Work(next(self._numbers), posed, variant, unit[2], rungs, recorded, reuse.offered(unit))

    async def _work_through(self, lanes: int, run_one: UnitRunner, units: Iterator[Work]) -> None:
        errors: list[Exception] = []

        async def lane() -> None:
            try:
                while not self.traffic.stop_reason and (work := next(units, None)):
                    await run_one(work)
            except Exception as error:  # raised only once the calls in flight are safely journalled
                errors.append(error)
                self.traffic.stop(str(error))

        running = []
        for _ in range(lanes):
            running.append(asyncio.create_task(lane()))
            await asyncio.sleep(0)  # so that the first units' calls leave while the later ones are set up
        await asyncio.gather(*running)
        if errors:
            raise errors[0]

    async def _decide(self, review: DueReview, recorder: Recorder) -> bool:
        """Let a design see the results, and put its decision in the journal. Returns whether that adds trials."""
        store, decide = self.store, self.setup.designs.decide
        decision = await asyncio.to_thread(decide, review, store.schedule, self.results, recorder.notify)
        recorder.record(DecisionRecord(decision.model_dump(mode="json")))
        store.see(decision)
        if decision.dropped:
            seen = plural(sum(map(len, store.schedule.groups[: review.groups])), "task")
            recorder.notify(f"After {seen}, no open comparison needs {listed(decision.dropped, 6)}.")
        adds_trials = bool(decision.rungs or decision.tasks_of or decision.units_of)
        if adds_trials or decision.dropped:
            recorder.tally.trials = store.trials_wanted
        return adds_trials

    async def _to_a_stop(self, waves: Awaitable[bool], effects: LiveEffects, recorder: Recorder) -> str | None:
        """Await the waves, and record how they ended, whatever happens."""
        meter, tally, is_pilot = effects.dispatcher.meter, recorder.tally, False
        started, ticking = time.monotonic(), asyncio.create_task(recorder.tick())
        try:
            is_pilot = await waves
        finally:
            ticking.cancel()
            self.progress.update(tally)
            reason = self._why_incomplete(tally.trials - tally.finished, is_pilot, effects.last_loss)
            if reason and self.setup.pack.info.sealed:
                reason = without_quotations(reason)
            joules = meter.joules() if meter else None
            recorder.record(StopRecord(now(), round(time.monotonic() - started, 3), reason, joules))
        if isinstance(effects.last_loss, SetupFault) and not tally.calls:
            raise effects.last_loss
        return reason

    def _why_incomplete(self, pending: int, is_pilot: bool, loss: Exception | None) -> str | None:
        if not (pending or self.store.info.waiting):
            return None
        if self.traffic.stop_reason or is_pilot:
            return self.traffic.stop_reason or PILOT
        if not pending:
            return "its design has yet to decide what comes next"
        if self.setup.settings.until_settled:
            return f"the next look at the scores waits for a lost call ({loss})"
        return f"{plural(pending, 'trial')} lost a call ({loss})"
