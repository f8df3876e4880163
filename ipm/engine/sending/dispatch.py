"""Getting one reply: attempts, back-off, and knowing when to give up."""

import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from ipm.core.messages import Reply, Request, Usage
from ipm.core.provider import ATTEMPT_FAILED, Call, QuotaSpent, TransientFault, refuse_untranslated
from ipm.engine.sending.budget import LONGEST_REPLY, USUAL_LIMIT, cut_by_budget, need_of, within
from ipm.engine.sending.models import Model
from ipm.engine.sending.traffic import Ticket, Traffic
from ipm.engine.sending.warming import Warming
from ipm.engine.trial.charging import cache_rates
from ipm.engine.trial.effects import CallLost
from ipm.errors import CheckFailed
from ipm.experiment.settings import Operation
from ipm.models.meters.energy import Meter
from ipm.store.records import BilledRecord, CallRecord, SentRecord
from ipm.tasks.suite import CANARY_PREFIX

FIRST_WAIT, LONGEST_WAIT, LONGEST_RETRY_AFTER = 0.25, 8.0, 300.0
LONGEST_BUSY_WAIT = 30.0  # so that the usual retries outlast a limit that is counted by the minute
PATIENT_RETRIES, BRIEF_RETRIES = 6, 2  # of a doubtful reply; brief, once patience has failed to mend one
MOST_ATTEMPTS = 200  # even where each was a rate limit that other calls were getting through

_CANARY = CANARY_PREFIX.encode()


class Leak(CheckFailed):
    """Private text was about to leave."""


class RetriesSpent(CallLost):
    """One call kept failing while the provider answered others."""


def refuse_leaks(outgoing: object, call: Call) -> None:
    if _CANARY in msgspec.json.encode(outgoing):
        raise Leak(
            f"a request for {call.task.id if call.task else 'the preflight'} holds a private canary, so it was not "
            "sent and the run has stopped; remove whatever copies text from private_refs/ into a prompt"
        )


def call_record(
    model: Model,
    key: str,
    request: Request,
    call: Call,
    variant: str,
    reply: Reply,
    attempts: int,
    seconds: float | None = None,
    joules: float | None = None,
) -> CallRecord:
    prices = model.prices and model.prices.on_tier(reply.service_tier)
    return CallRecord(
        key=key,
        task=call.task.id if call.task else "",
        variant=variant,
        repeat=call.repeat,
        role=call.role,
        sample=call.sample,
        step=call.step,
        model=model.name,
        request=request,
        reply=reply,
        seconds=None if model.traits.synthetic else seconds,
        attempts=attempts,
        list_usd=prices.listed(reply.usage) if prices else None,
        spent_usd=prices.spent(reply.usage, reply.service_tier) if prices else None,
        cache_rates=cache_rates(prices, reply.usage),
        joules=joules,
        asked_for=call.asked_for,
    )


def _is_doubtful(request: Request, reply: Reply) -> bool:
    """A server in trouble sends empty replies, and refuses good requests. Silence after a tool's result is common."""
    if reply.wire:
        is_rejected = reply.finish == "refused" and (reply.status or 0) >= 400
        return is_rejected or (reply.finish == "empty" and [each.role for each in request.messages[-1:]] == ["user"])
    return reply.finish == "empty"


def follow_up_lag(operation: Operation) -> int:
    """How many later units send their candidates before this unit sends its verifier's and its loop's calls.

    Held back, those calls fill the connections that a run's last units would leave idle. Under a budget, it is worth
    more to finish whole units first.
    """
    return operation.concurrency if operation.max_calls is None and operation.max_usd is None else 0


@dataclass
class Dispatcher:
    traffic: Traffic
    retries: int
    keep: Callable[[SentRecord | CallRecord | BilledRecord], None]  # journals a record at once
    on_fault: Callable[[TransientFault], None]
    follow_up_lag: int = 0
    meter: Meter | None = None
    prompts_recur: bool = True  # False where each prompt is sent once, and a cache would only cost
    in_batch: Callable[[Model, str, Request, Call, str, int], Awaitable[CallRecord]] | None = None
    _warming: Warming = field(default_factory=Warming)
    _patience: int = PATIENT_RETRIES
    _longest_limit: int = USUAL_LIMIT  # that a budget puts on a request with none

    async def send(
        self, model: Model, key: str, request: Request, call: Call, variant: str = "", unit: int = 0
    ) -> CallRecord:
        """Raises CallLost, SetupFault or Leak."""
        refuse_leaks(request, call)
        provider: Any = model.replicas[0]
        caches = self.prompts_recur and getattr(provider, "caches", False)
        if self.in_batch and call.role != "preflight" and not (request.wire and request.wire.path):
            return await self.in_batch(model, key, request, replace(call, cache=caches), variant, unit)
        if not caches:
            return await self._send(model, key, request, call, variant, unit)
        async with self._warming.turn(model.name, provider.shared_start(request, call)):
            return await self._send(model, key, request, replace(call, cache=True), variant, unit)

    async def _send(self, model: Model, key: str, request: Request, call: Call, variant: str, unit: int) -> CallRecord:
        traffic, need = self.traffic, need_of(request, model)
        meter = self.meter if model.traits.local else None
        priority = unit + (0 if call.role == "answer" else self.follow_up_lag)
        attempts = doubts = 0

        def doubt(reply: Reply) -> None:
            """Retry a doubtful reply before the agent is given it."""
            nonlocal doubts
            if not _is_doubtful(request, reply):
                self._patience = PATIENT_RETRIES if doubts else self._patience
            elif doubts < self._patience and attempts <= self.retries:
                doubts += 1
                if reply.finish == "refused":
                    raise TransientFault(f"{model.name} refused a request")
                raise TransientFault(f"{model.name} sent an empty reply", usage=reply.usage)
            else:
                self._patience = BRIEF_RETRIES

        async def attempt() -> CallRecord:
            nonlocal attempts
            # One unit's calls go to one replica, whose prefix cache they warm. A retry moves on to the next.
            provider = model.replicas[(unit + attempts) % len(model.replicas)]
            attempts += 1
            ticket = await traffic.admit(priority, need)
            is_limited = request.open_ended and ticket.reserved_usd < need.most
            sent = within(ticket.reserved_usd, self._longest_limit, request, model) if is_limited else request
            self.keep(SentRecord(key, model.name, ticket.usual_usd if model.prices else None))
            metering, started = meter.begin() if meter else None, time.perf_counter()
            try:
                try:
                    await refuse_untranslated(provider, request, model.name)
                    reply = await provider.complete(sent, call)
                finally:
                    seconds = round(time.perf_counter() - started, 6)
                    joules = meter.end(metering) if meter and metering is not None else None
                doubt(reply)
                if is_limited and reply.finish == "cut_off" and not reply.refusal:
                    cut, can_rise = (
                        cut_by_budget(traffic.budget.max_usd),
                        sent.max_tokens == self._longest_limit == USUAL_LIMIT,
                    )
                    self._longest_limit = LONGEST_REPLY
                    if not can_rise:
                        traffic.stop(cut)
                    raise TransientFault(cut, usage=reply.usage, final=not can_rise)
            except TransientFault as fault:
                overloaded = fault.rate_limited or fault.timed_out or fault.crowded
                self._fail(model, key, ticket, fault.usage or (Usage() if fault.timed_out else None), overloaded)
                self.on_fault(fault)
                if call.on_event:
                    call.on_event(ATTEMPT_FAILED)
                raise
            except QuotaSpent as fault:
                traffic.stop(str(fault))
                self._fail(model, key, ticket)
                raise CallLost from None
            except Exception:
                self._fail(model, key, ticket)
                raise
            except BaseException:  # it was dropped in flight, so its record stays open
                traffic.failed(ticket)
                raise
            record = call_record(model, key, request, call, variant, reply, attempts, seconds, joules)
            self.keep(record)
            if reason := traffic.budget.lost_track(record):
                traffic.stop(reason)
            traffic.returned(ticket, record.spent_usd)
            return record

        try:
            return await attempt()
        except TransientFault as fault:  # most calls never get here, and so never pay for the machinery
            return await self._retry(attempt, fault)

    def _fail(
        self, model: Model, key: str, ticket: Ticket, usage: Usage | None = None, overloaded: bool = False
    ) -> None:
        """Close an attempt that gave no reply to keep. With `usage` it was, or may have been, paid for."""
        if usage is None:
            self.keep(SentRecord(key, model.name, unbilled=True))
            self.traffic.failed(ticket, overloaded=overloaded)
            return
        spent = model.prices.spent(usage) if model.prices else None
        held = ticket.usual_usd if model.prices and spent is None else None
        self.keep(BilledRecord(model.name, usage, spent, held, key))
        self.traffic.failed(ticket, overloaded=overloaded, billed_usd=spent or held or 0.0)

    async def _retry(self, attempt: Callable[[], Awaitable[CallRecord]], first: TransientFault) -> CallRecord:
        traffic = self.traffic
        policy = _RetryPolicy(traffic, self.retries)
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientFault),
            after=policy.note_failure,
            stop=policy.is_spent,
            wait=policy.wait,
            sleep=traffic.pause,
            reraise=True,
        )
        try:
            async for turn in retrying:
                with turn:
                    if turn.retry_state.attempt_number == 1:
                        raise first
                    return await attempt()
        except TransientFault as fault:
            raise policy.give_up(fault) from None
        raise AssertionError("tenacity ends only by returning or raising")


class _RetryPolicy:
    """One call's share of retries."""

    def __init__(self, traffic: Traffic, retries: int) -> None:
        self._traffic, self._retries = traffic, retries
        self._used = 0
        self._retry_after = 0.0
        self._busy = self._final = False
        self._successes_seen = -1
        self._failures_in_silence = 0  # since the provider last answered anyone

    def note_failure(self, state: RetryCallState) -> None:
        fault = state.outcome.exception() if state.outcome else None
        assert isinstance(fault, TransientFault)
        others_answered = self._traffic.successes > self._successes_seen
        self._successes_seen = self._traffic.successes
        self._failures_in_silence = 1 if others_answered else self._failures_in_silence + 1
        self._retry_after = fault.retry_after or 0.0
        self._busy, self._final = fault.rate_limited and fault.retry_after is None, fault.final
        # Waiting one's turn under a rate limit is no failure. A time-out is slow and may be billed, so it counts twice.
        if not (fault.rate_limited and others_answered and self._used):
            self._used += 2 if fault.timed_out else 1

    def is_spent(self, state: RetryCallState) -> bool:
        too_many = self._used > self._retries or state.attempt_number >= MOST_ATTEMPTS
        return too_many or self._final or self._retry_after > LONGEST_RETRY_AFTER

    def wait(self, _: RetryCallState) -> float:
        ceiling = min(LONGEST_BUSY_WAIT if self._busy else LONGEST_WAIT, FIRST_WAIT * 2.0 ** (self._used - 1))
        return self._retry_after + random.uniform(ceiling / 2, ceiling)

    def give_up(self, fault: TransientFault) -> CallLost:
        if self._retry_after > LONGEST_RETRY_AFTER:
            self._traffic.stop(f"the provider asks for a wait of {self._retry_after:,.0f} s ({fault})")
        elif self._failures_in_silence > min(2, self._retries // 2):
            self._traffic.stop(f"the provider has stopped answering ({fault})")
        return RetriesSpent(str(fault))
