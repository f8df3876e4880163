"""`--batch`: calls wait until the run has nothing else to do, and then go to the provider together, as one wave.

A request that expires or fails is sent up to four times in all. If a finished job's results can't be fetched, the run
stops and counts the job as paid for, and a resume submits its calls again.
"""

import asyncio
import contextlib
import math
import secrets
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable
from datetime import datetime

import msgspec

from ipm.core.messages import ApiName, Reply, Request, Usage
from ipm.core.provider import QuotaSpent, SetupFault, TransientFault, refuse_untranslated
from ipm.engine.recorder import Recorder
from ipm.engine.sending.budget import USUAL_LIMIT, Need, cut_by_budget, need_of, within
from ipm.engine.sending.dispatch import BRIEF_RETRIES, LONGEST_RETRY_AFTER, Outgoing, RetriesSpent
from ipm.engine.sending.models import Model
from ipm.engine.sending.traffic import Traffic
from ipm.engine.trial.effects import CallLost
from ipm.models.meters.prices import BATCH
from ipm.models.providers.batches import (
    MOST_BYTES,
    MOST_CALLS,
    JobRejected,
    QueueFull,
    Results,
    ResultsMissing,
    TurnedAway,
    batch_api,
)
from ipm.models.providers.failures import Failure
from ipm.models.providers.headers import api_headers
from ipm.store.jobs import Jobs
from ipm.store.records import BatchRecord, BilledRecord, CallRecord
from ipm.store.run import now
from ipm.text import plural

MOST_UNITS = 5000  # in progress at once
MOST_WAVES_A_CALL = 4  # each may take a day
LULL_SECONDS, FIRST_POLL, LONGEST_POLL = 0.2, 1.0, 60.0
_BYTES_A_TOKEN = 3  # fewer than most text has

_Kind = tuple[str, ApiName, tuple[tuple[str, str], ...]]  # the model, API and headers that a job's calls share


class Batcher:
    """A job is journalled before it is submitted, and again with its id, so that a resume finds it either way."""

    def __init__(
        self,
        models: list[Model],
        traffic: Traffic,
        recorder: Recorder,
        jobs: Jobs,
        retries: int,
        busy: Callable[[], bool],
    ) -> None:
        self._apis = {model.name: batch_api(model.replicas[0], model.name) for model in models}
        self._traffic, self._recorder, self._jobs, self._retries, self._busy = traffic, recorder, jobs, retries, busy
        self._asked: dict[str, Outgoing] = {}
        self._answers: dict[str, asyncio.Future[CallRecord]] = {}
        self._arrived = asyncio.Event()
        self._results: dict[str, Results] = {}  # of the open jobs that have ended, by token
        self._lessons: set[str] = set()  # refusals that a provider has learned to avoid
        self._sizes: dict[str, int] = {}  # of this start's jobs, in bytes, by token
        self._room: dict[str, int] = {}  # by model, the bytes of a wave that its cap on queued tokens is known to allow
        self._lost_submissions = 0  # in a row
        for job in jobs.open.values():
            traffic.budget.add(len(job.calls), sum(job.calls.values()))

    def lanes(self, most_calls_a_unit: int) -> int:
        """How many units to have in progress. Under a cap on calls, only as many as it could finish."""
        budget = self._traffic.budget
        if budget.max_calls is None:
            return MOST_UNITS
        waiting = sum(len(job.calls) for job in self._jobs.open.values())
        return max(1, min(MOST_UNITS, (budget.max_calls - budget.calls + waiting) // max(1, most_calls_a_unit)))

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            for api in self._apis.values():
                stack.push_async_callback(api.connection.close)
                with contextlib.suppress(TransientFault):  # a missing API is found now, before anything is paid for
                    await api.listed()
            stack.callback(asyncio.create_task(self._serve()).cancel)
            yield

    async def send(self, asked: Outgoing) -> CallRecord:
        provider = self._apis[asked.model.name].provider
        try:
            await refuse_untranslated(provider, asked.request, asked.model.name)
            if asked.request.wire:  # found out now, since a wave is written with no waiting
                await provider.speaks(asked.request.wire.api)
        except TransientFault as fault:
            raise RetriesSpent(str(fault)) from None
        self._asked[asked.key], self._answers[asked.key] = asked, asyncio.Future()
        self._arrived.set()
        return await self._answers[asked.key]

    async def _serve(self) -> None:
        while True:
            await self._lull()
            try:
                await self._advance()
            except (SetupFault, QuotaSpent, TransientFault) as fault:
                self._traffic.stop(str(fault))
            except Exception as error:
                self._fail_all(error)
            if self._traffic.stop_reason:
                self._fail_all(CallLost())

    async def _lull(self) -> None:
        if not self._asked:
            await self._arrived.wait()
        while (self._arrived.is_set() or self._busy()) and not self._traffic.stop_reason:
            self._arrived.clear()
            await asyncio.sleep(LULL_SECONDS)
        self._arrived.clear()

    async def _advance(self) -> None:
        jobs = self._jobs.open
        collectable = any(key in job.calls for job in jobs.values() for key in self._asked)
        if not (collectable or jobs.keys() - self._results.keys() or self._traffic.stop_reason):
            await self._submit_wave()
        for token in [token for token in jobs if token not in self._results]:
            await self._wait_for(token)
        for token in list(self._results):
            self._collect(jobs[token])

    async def _submit_wave(self) -> None:
        jobs, held = self._next_wave()
        for (model, api, headers), bodies in jobs:
            token = secrets.token_hex(8)
            self._sizes[token] = sum(map(len, bodies.values()))
            self._record(BatchRecord(token, model, now(), {key: held[key] for key in bodies}))
            await self._recorder.sync()
            if self._traffic.stop_reason:
                return
            try:
                self._record(BatchRecord(token, job=await self._apis[model].submit(api, dict(headers), bodies, token)))
                self._lost_submissions = 0
            except TransientFault as fault:
                await self._after_lost_submission(token, fault)

    async def _after_lost_submission(self, token: str, fault: TransientFault) -> None:
        if isinstance(fault, TurnedAway):
            self._withdraw(self._jobs.open[token])
        else:  # `_wait_for` finds out
            self._recorder.notify(f"Checking whether a batch got through: {fault}.")
        self._lost_submissions += 1
        if self._lost_submissions > self._retries or (fault.retry_after or 0) > LONGEST_RETRY_AFTER:
            raise TransientFault(f"a batch could not be submitted: {fault}")
        await self._traffic.pause(fault.retry_after or min(LONGEST_POLL, FIRST_POLL * 2**self._lost_submissions))

    def _next_wave(self) -> tuple[list[tuple[_Kind, dict[str, bytes]]], dict[str, float]]:
        """The earliest units' calls first, as far as the budget reaches. Each reserves its worst-case price."""
        budget, held = self._traffic.budget, dict[str, float]()
        parts: defaultdict[_Kind, list[dict[str, bytes]]] = defaultdict(lambda: [{}])
        sizes, queued = Counter[_Kind](), Counter[str]()
        for asked in sorted(self._asked.values(), key=lambda asked: asked.unit):
            request, model, prices = self._as_sent(asked), asked.model.name, asked.model.prices
            if queued[model] > self._room.get(model, math.inf):
                continue
            usd = need_of(request, asked.model).usual * (prices.batch_share if prices else 0)
            if budget.grant(need := Need(usd, usd, usd), alone=False) is None:
                if not held:
                    self._traffic.stop(budget.refusal(need))
                break
            kind, written = self._written(asked, request)
            is_first, queued[model] = not queued[model], queued[model] + len(written)
            if not is_first and queued[model] > self._room.get(model, math.inf):
                continue
            sizes[kind] += len(written)
            if len(parts[kind][-1]) >= MOST_CALLS or (parts[kind][-1] and sizes[kind] > MOST_BYTES):
                parts[kind].append({})
                sizes[kind] = len(written)
            parts[kind][-1][asked.key], held[asked.key] = written, usd
            budget.add(1, usd)
        return [(kind, bodies) for kind, jobs in parts.items() for bodies in jobs], held

    def _written(self, asked: Outgoing, request: Request) -> tuple[_Kind, bytes]:
        provider = self._apis[asked.model.name].provider
        api, body = provider.write(request, asked.call)
        headers = api_headers(wire.headers) if (wire := provider.passed_on(request)) else {}
        return (asked.model.name, api, tuple(headers.items())), msgspec.json.encode(body)

    def _as_sent(self, asked: Outgoing) -> Request:
        """With no token limit, a budget would pay for only a few calls in each wave."""
        is_limited = asked.request.open_ended and self._traffic.budget.max_usd is not None
        return within(math.inf, USUAL_LIMIT, asked.request, asked.model) if is_limited else asked.request

    async def _wait_for(self, token: str) -> None:
        wait, failures, told = FIRST_POLL, 0, False
        while True:
            job = self._jobs.open[token]
            if job.job and not told:
                told = True
                self._recorder.notify(
                    f"Waiting for the batch {job.job} ({plural(len(job.calls), 'call')}), which may take a day. "
                    "It goes on if you stop ipm, and a resume collects it."
                )
            await self._traffic.pause(wait)
            if self._traffic.stop_reason:
                return
            api, wait = self._apis[job.model], min(LONGEST_POLL, wait * 1.5)
            try:
                if job.job:
                    results = await api.results(job.job)
                elif found := await api.find(token, len(job.calls), datetime.fromisoformat(job.time), self._jobs.ids):
                    self._record(BatchRecord(token, job=found))
                    continue
                else:
                    self._withdraw(job)
                    return
            except JobRejected as rejection:
                self._withdraw(job)
                if not (isinstance(rejection, QueueFull) and self._make_room(job, rejection.most_tokens)):
                    raise
                return
            except TransientFault as fault:
                if (failures := failures + 1) <= self._retries:
                    continue
                if isinstance(fault, ResultsMissing):
                    self._write_off(job)
                    raise TransientFault(f"{fault}, so a resume pays for the calls of {job.job} again") from None
                raise
            if results is not None:
                self._results[token] = results
                return
            failures = 0

    def _withdraw(self, job: BatchRecord) -> None:
        """None of its calls ran, so they wait for the next wave."""
        self._traffic.budget.add(-len(job.calls), -sum(job.calls.values()))
        self._record(BatchRecord(job.token, ended=True))

    def _make_room(self, job: BatchRecord, most_tokens: int | None) -> bool:
        """Make later waves smaller, if they can be. Running jobs count towards the cap, and waves never overlap."""
        size = self._sizes.get(job.token, 2 * MOST_BYTES)
        self._room[job.model] = min(size // 2, (most_tokens or size) * _BYTES_A_TOKEN)
        self._recorder.notify(f"The batch {job.job} passed the account's cap on queued tokens, and will go in parts.")
        return len(job.calls) > 1

    def _write_off(self, job: BatchRecord) -> None:
        for held in job.calls.values():
            self._recorder.record(BilledRecord(job.model, Usage(), None, held))
        self._record(BatchRecord(job.token, ended=True))

    def _collect(self, job: BatchRecord) -> None:
        """Hand out a job's results. The job stays open while it has a result that no trial has asked for yet."""
        results = self._results[job.token]
        for key in [key for key in job.calls if key in self._asked or key not in results]:
            held = job.calls.pop(key)
            self._traffic.budget.add(-1, -held)
            if asked := self._asked.get(key):
                self._settle(asked, results.pop(key, None), held)
        if not job.calls:
            self._record(BatchRecord(job.token, ended=True))
            del self._results[job.token]

    def _settle(self, asked: Outgoing, result: dict[str, object] | Failure | None, held: float) -> None:
        budget = self._traffic.budget
        asked.attempts += 1
        try:
            reply = msgspec.structs.replace(self._read(asked, result), service_tier=BATCH)
        except TransientFault as fault:
            if fault.usage:
                self._recorder.record(billed := asked.billed(fault.usage, held, BATCH))
                budget.add(1, billed.usd)
            self._recorder.note_fault(fault)
            if asked.attempts >= min(MOST_WAVES_A_CALL, 1 + self._retries):
                self._answer(asked.key).set_exception(RetriesSpent(str(fault)))
        except QuotaSpent as fault:
            self._traffic.stop(str(fault))
        except SetupFault as fault:
            self._answer(asked.key).set_exception(fault)
        else:
            self._recorder.record(record := asked.returned(reply))
            if reason := budget.lost_track(record):
                self._traffic.stop(reason)
            budget.add(1, held if record.spent_usd is None else record.spent_usd)
            self._answer(asked.key).set_result(record)

    def _read(self, asked: Outgoing, result: dict[str, object] | Failure | None) -> Reply:
        provider = self._apis[asked.model.name].provider
        passed = provider.passed_on(asked.request)
        if result is None:
            raise TransientFault("a batch expired or was cancelled, so some of its calls never ran")
        if isinstance(result, Failure):
            if not passed and result.status in (400, 404, 422):  # a resume has no preflight to learn from
                if provider.learn(provider.write(asked.request, asked.call)[1], result, asked.request):
                    self._lessons.add(result.message)
                if result.message in self._lessons:
                    raise TransientFault(f"{asked.model.name} wants the request worded otherwise")
            return provider.settle(result, asked.request)
        reply = provider.read(result, asked.request)
        if reply.finish == "cut_off" and self._as_sent(asked) != asked.request:
            self._traffic.stop(cut := f"{cut_by_budget(self._traffic.budget.max_usd)} and resume without --batch")
            raise TransientFault(cut, usage=reply.usage)
        if passed:
            return msgspec.structs.replace(reply, wire=result)
        if reply.finish == "empty" and asked.attempts <= min(BRIEF_RETRIES, self._retries):
            raise TransientFault(f"{asked.model.name} sent an empty reply", usage=reply.usage)
        return reply

    def _record(self, record: BatchRecord) -> None:
        self._recorder.record(record)
        self._jobs.see(record)

    def _answer(self, key: str) -> asyncio.Future[CallRecord]:
        """Take a call off the list, for the caller to settle."""
        del self._asked[key]
        return self._answers.pop(key)

    def _fail_all(self, error: Exception) -> None:
        for answer in map(self._answer, list(self._asked)):
            if not answer.done():
                answer.set_exception(error)
