"""A run's calls from start to stop: the preflight, the run's folder, and its units of work."""

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ipm.agents.rungs import layout_of
from ipm.core.provider import SetupFault
from ipm.engine.agent_host.probation import Probation
from ipm.engine.course import Course
from ipm.engine.progress import Progress, Tally
from ipm.engine.recorder import Recorder
from ipm.engine.resume.history import History, check_same_run, check_same_tools, read_history
from ipm.engine.resume.stamps import stamps_of
from ipm.engine.sending import preflight
from ipm.engine.sending.budget import Budget
from ipm.engine.sending.dispatch import Dispatcher, follow_up_lag
from ipm.engine.sending.live import LiveEffects
from ipm.engine.sending.models import Models, open_models, servers_of
from ipm.engine.sending.traffic import Traffic
from ipm.engine.setup import Setup
from ipm.engine.trial.effects import CallLost, Work
from ipm.engine.trial.toolbox import Toolbox
from ipm.engine.trial.unit import run_unit
from ipm.errors import InputError
from ipm.meters.energy import open_meter
from ipm.redaction import without_quotations
from ipm.sandbox.opening import code_exec_allowed, open_sandbox
from ipm.store import journal
from ipm.store.consent import remember_run
from ipm.store.records import RUN_FORMAT, StartRecord, StopRecord
from ipm.store.run import KEY_VERSION, Local, Order, RunInfo, RunStore, Treatment, now
from ipm.store.units import Units
from ipm.tasks.statement import exhibits
from ipm.text import plural

UnitRunner = Callable[[Work], Awaitable[None]]
Spreader = Callable[[Setup, RunInfo, LiveEffects, Recorder], AbstractAsyncContextManager[UnitRunner]]


@dataclass
class Runner:
    setup: Setup
    store: RunStore
    progress: Progress
    plan: dict[str, Any] | None = None
    deviations: tuple[str, ...] = ()
    spread: Spreader | None = None  # runs the units elsewhere
    set_course: Callable[[], Course] = Course  # called only if there is something left to do
    goes_on: bool = False  # this command began the run, so the user is not told of a resume
    traffic: Traffic = field(init=False)

    def __post_init__(self) -> None:
        operation = self.setup.operation
        self.traffic = Traffic(operation.concurrency, Budget(operation.max_calls, operation.max_usd))

    async def run(self) -> str | None:
        """Start or resume the run, whose folder the caller has locked. Returns why it is incomplete, if it is."""
        setup, store, operation = self.setup, self.store, self.setup.operation
        history = History(Units(store.journal))
        if store.exists:
            check_same_run(store, setup)
            store.remember_tasks(setup.tasks)
            history = read_history(store)
            self.traffic.budget.add(history.bill.calls, history.bill.usd)  # a judge may yet draw on it
            self.traffic.budget.overrun_usd = history.bill.overrun_usd
            if history.complete:
                if not self.goes_on:
                    self.progress.notify(f"{store.folder} has all its trials, so they are only scored.")
                return None
            check_same_tools(store, setup)
            if not self.goes_on:
                done = f"{history.trials:,} of {history.wanted:,} trials are done"
                self.progress.notify(f"Resuming {store.folder}: {done}.")
        course = self.set_course()
        trials = history.wanted or setup.schedule(course.order).trials
        tally = Tally(trials, history.trials, history.bill.calls, history.bill.spent_usd or None)
        recorder = Recorder(self.traffic, tally, self.progress, setup.pack.info.sealed)
        recorder.probation = Probation(setup.runnable, history.rungs, setup.pack.info.sealed)
        dispatcher = Dispatcher(
            self.traffic, operation.retries, recorder.record, recorder.note_fault, follow_up_lag(operation)
        )
        dispatcher.prompts_recur = setup.settings.k > 1 or [rung.max_calls for rung in setup.rungs] != [1]
        async with AsyncExitStack() as stack:
            models = open_models(setup.settings, operation, setup.pack.images, setup.script)
            stack.push_async_callback(models.close)
            try:
                for model in models.all:
                    await preflight.describe(model)
                    model.tried = course.reuse.preflight
            except SetupFault as fault:
                if store.exists:
                    return str(fault)
                raise
            metered = not operation.ray and any(model.traits.local for model in models.all)
            if metered and (meter := open_meter(models.subject.traits.pid)):
                dispatcher.meter = meter
                stack.callback(meter.close)
            toolbox = await self._open_toolbox()
            stack.callback(toolbox.close)
            # Twice as many units as connections, so that tools and back-off never leave a connection idle.
            self._lanes = 1 if setup.settings.isolate else 2 * operation.concurrency
            if operation.batch or history.jobs.open:  # a job that is paid for is collected, flag or no flag
                await stack.enter_async_context(self._batching(models, dispatcher, recorder, history, toolbox))
            if store.exists:
                store.set_local(self._local())
            else:
                await self._create(models, dispatcher, toolbox, course.order, trials)
            remember_run(store.info)
            file = journal.Journal(store.journal)
            stack.callback(file.close)
            build, run_hash = setup.hashes.build, store.run_hash()
            late = tuple(deviation for deviation in self.deviations if deviation not in store.info.deviations)
            start = StartRecord(RUN_FORMAT, now(), build, run_hash, operation.concurrency, late, operation.max_usd)
            recorder.open(file, start, history.units.messages)
            effects = LiveEffects(
                models, dispatcher, toolbox, recorder.record, store.info, setup.environments, history.asked_for
            )
            run_one: UnitRunner = partial(run_unit, store.info, setup.runnable, effects=effects)
            if self.spread:
                run_one = await stack.enter_async_context(self.spread(setup, store.info, effects, recorder))
            return await self._finish_units(course, history, run_one, effects, recorder)

    def _batching(
        self, models: Models, dispatcher: Dispatcher, recorder: Recorder, history: History, toolbox: Toolbox
    ) -> AbstractAsyncContextManager[None]:
        from ipm.engine.sending.batching import Batcher

        setup = self.setup
        if setup.settings.isolate or setup.operation.ray:
            raise InputError("--batch, and a run that has a batch to collect, cannot go with --isolate or --ray")
        batcher = Batcher(
            models.all, self.traffic, recorder, history.jobs, dispatcher.retries, lambda: toolbox.running > 0
        )
        dispatcher.in_batch, self._lanes = batcher.send, batcher.lanes(max(rung.caps.calls for rung in setup.runnable))
        return batcher.serving()

    async def _open_toolbox(self) -> Toolbox:
        """The sandbox is opened now, so that one that does not work is found before any call is paid for."""
        if not (self.setup.has_code_tool and code_exec_allowed()):
            return Toolbox(None)
        choice = (self.store.exists and self.store.info.treatment.sandbox) or self.setup.operation.sandbox
        return Toolbox(await asyncio.to_thread(open_sandbox, choice, notify=self.progress.notify))

    async def _create(
        self, models: Models, dispatcher: Dispatcher, toolbox: Toolbox, order: Order, trials: int
    ) -> None:
        setup, settings = self.setup, self.setup.settings
        specs = tuple(tool.spec for tool in toolbox.usable(setup.tools))
        hasty = replace(dispatcher, retries=min(dispatcher.retries, preflight.RETRIES))
        try:
            protocol = await preflight.try_out(
                hasty, models.subject, settings, setup.largest_reply, specs, self.progress.notify
            )
            if models.verifier:
                await preflight.try_out(hasty, models.verifier, settings, setup.largest_reply, (), self.progress.notify)
        except CallLost as loss:
            raise InputError(f"the run did not start: {self.traffic.stop_reason or loss}") from None
        if protocol == "text" and any(rung.tools_hash for rung in setup.runnable):
            self.progress.notify(
                f"Warning: {settings.model} is not shown tools natively here, so `ask(tools=True)` will list none; "
                "your agent must describe them in its prompt."
            )
        info = RunInfo(
            id=self.store.folder.resolve().name,
            created=now(),
            synthetic=any(model.traits.synthetic for model in models.all),
            settings=settings,
            pack=setup.pack.info,
            rungs=setup.rungs,
            agent=settings.agent,
            parts=tuple(setup.subject.agent.parts),
            layout=layout_of(settings.ladder, setup.subject, setup.runnable),
            key_version=KEY_VERSION,
            variants=setup.variants,
            trials=trials,
            order=order,
            pack_tasks=len(setup.pack.tasks),
            treatment=Treatment(
                tools=tuple(spec.name for spec in specs),
                protocol=protocol,
                sandbox=toolbox.backend,
                environments=setup.environments.specs,
            ),
            hashes=setup.hashes,
            context_tokens=models.subject.traits.context_tokens,
            energy_meter=dispatcher.meter.description if dispatcher.meter else None,
            deviations=(*setup.deviations, *self.deviations),
            plan=self.plan,
            local=self._local(),
        )
        if settings.encoding == "image":
            self.store.images.mkdir(exist_ok=True)
            for name in {item.image for task in setup.tasks for item in exhibits(task) if item.image}:
                shutil.copyfile(setup.pack.images / name, self.store.images / name)
        self.store.create(info, setup.tasks)

    def _local(self) -> Local:
        # A cluster is used only when it is named, so that a run resumes without one.
        operation = self.setup.operation.model_copy(update={"ray": None})
        servers, stamps = servers_of(self.setup.settings, operation), stamps_of(self.setup.settings)
        return Local(operation=operation, scaffolds=self.setup.code_files, servers=servers, stamps=stamps)

    async def _finish_units(
        self, course: Course, history: History, run_one: UnitRunner, effects: LiveEffects, recorder: Recorder
    ) -> str | None:
        meter = effects.dispatcher.meter
        started, ticking = time.monotonic(), asyncio.create_task(recorder.tick())
        paused = None

        async def work_through(units: Iterator[Work]) -> bool:
            await self._work_through(recorder.probation.watching(units), self._lanes, run_one)
            recorder.close_probation()
            return not self.traffic.stop_reason

        try:
            paused = await course.follow(self.setup, self.store, history, recorder, work_through)
        finally:
            ticking.cancel()
            self.progress.update(recorder.tally)
            pending = recorder.tally.trials - recorder.tally.finished
            lost = f"{plural(pending, 'trial')} lost a call ({effects.last_loss})"
            if pending and self.setup.settings.until_settled:
                lost = f"the next look at the scores waits for a lost call ({effects.last_loss})"
            reason = (self.traffic.stop_reason or paused or lost) if pending else None
            if reason and self.setup.pack.info.sealed:
                reason = without_quotations(reason)
            joules = meter.joules() if meter else None
            recorder.record(StopRecord(now(), round(time.monotonic() - started, 3), reason, joules))
        if isinstance(effects.last_loss, SetupFault) and not recorder.tally.calls:
            raise effects.last_loss
        return reason

    async def _work_through(self, units: Iterator[Work], lanes: int, run_one: UnitRunner) -> None:
        errors: list[Exception] = []

        async def lane() -> None:
            while not self.traffic.stop_reason and (work := next(units, None)):
                try:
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
