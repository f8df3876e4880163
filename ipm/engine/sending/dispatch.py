"""Getting one reply: attempts, back-off, and knowing when to give up."""

import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from ipm.core.messages import Reply, Request, Usage
from ipm.core.provider import ATTEMPT_FAILED, Call, QuotaSpent, TransientFault, refuse_untranslated
from ipm.engine.sending.budget import LONGEST_REPLY, USUAL_LIMIT, cut_by_budget, need_of, within
from ipm.engine.sending.models import Model
from ipm.engine.sending.traffic import Ticket, Traffic
from ipm.engine.sending.warming import Warming
from ipm.engine.trial.charging import priced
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


@dataclass(slots=True)
class Outgoing:
    """One call on its way, live or in a batch."""

    model: Model
    key: str
    request: Request
    call: Call
    variant: str = ""
    unit: int = 0
    attempts: int = 0
    doubts: int = 0  # replies that were asked for again

    def returned(self, reply: Reply, seconds: float | None = None, joules: float | None = None) -> CallRecord:
        model, call = self.model, self.call
        record = CallRecord(
            key=self.key,
            task=call.task.id if call.task else "",
            variant=self.variant,
            repeat=call.repeat,
            role=call.role,
            sample=call.sample,
            step=call.step,
            model=model.name,
            request=self.request,
            reply=reply,
            seconds=None if model.traits.synthetic else seconds,
            attempts=self.attempts,
            joules=joules,
            asked_for=call.asked_for,
        )
        return priced(record, model.prices)

    def billed(self, usage: Usage, held_usd: float, tier: str | None = None) -> BilledRecord:
        """For an attempt that gave no reply to keep. If it was not counted, it is taken to cost `held_usd`."""
        prices = self.model.prices
        spent = prices.spent(usage, tier) if prices else None
        return BilledRecord(self.model.name, usage, spent, held_usd if prices and spent is None else None, self.key)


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
    in_batch: Callable[[Outgoing], Awaitable[CallRecord]] | None = None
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
        outgoing = Outgoing(model, key, request, replace(call, cache=True) if caches else call, variant, unit)
        if self.in_batch and call.role != "preflight" and not (request.wire and request.wire.path):
            return await self.in_batch(outgoing)
        if not caches:
            return await self._send(outgoing)
        async with self._warming.turn(model.name, provider.shared_start(request, call)):
            return await self._send(outgoing)

    async def _send(self, outgoing: Outgoing) -> CallRecord:
        """Attempt the call until it returns, or its retries are spent."""
        traffic, used, successes_seen = self.traffic, 0, -1
        failures_in_silence = 0  # since the provider last answered anyone
        while True:
            try:
                return await self._attempt(outgoing)
            except TransientFault as error:
                fault = error
            others_answered, successes_seen = traffic.successes > successes_seen, traffic.successes
            failures_in_silence = 1 if others_answered else failures_in_silence + 1
            if not (fault.rate_limited and others_answered and used):  # waiting one's turn is no failure
                used += 2 if fault.timed_out else 1  # a time-out is slow, and may be billed
            if (asked := fault.retry_after or 0.0) > LONGEST_RETRY_AFTER:
                traffic.stop(f"the provider asks for a wait of {asked:,.0f} s ({fault})")
                raise RetriesSpent(str(fault))
            if fault.final or used > self.retries or outgoing.attempts >= MOST_ATTEMPTS:
                if failures_in_silence > min(2, self.retries // 2):
                    traffic.stop(f"the provider has stopped answering ({fault})")
                raise RetriesSpent(str(fault))
            is_busy = fault.rate_limited and fault.retry_after is None
            ceiling = min(LONGEST_BUSY_WAIT if is_busy else LONGEST_WAIT, FIRST_WAIT * 2.0 ** (used - 1))
            await traffic.pause(asked + random.uniform(ceiling / 2, ceiling))

    async def _attempt(self, outgoing: Outgoing) -> CallRecord:
        """Wait for a turn, and journal the attempt both before it leaves and when it has ended."""
        traffic, model, request, call = self.traffic, outgoing.model, outgoing.request, outgoing.call
        need = need_of(request, model)
        ticket = await traffic.admit(outgoing.unit + (0 if call.role == "answer" else self.follow_up_lag), need)
        if request.open_ended and ticket.reserved_usd < need.most:
            request = within(ticket.reserved_usd, self._longest_limit, request, model)
        self.keep(SentRecord(outgoing.key, model.name, ticket.usual_usd if model.prices else None))
        try:
            reply, seconds, joules = await self._measured(outgoing, request)
            self._doubt(outgoing, reply)
            if request is not outgoing.request and reply.finish == "cut_off" and not reply.refusal:
                raise self._cut_by_budget(request, reply)
        except TransientFault as fault:
            overloaded = fault.rate_limited or fault.timed_out or fault.crowded
            self._fail(outgoing, ticket, fault.usage or (Usage() if fault.timed_out else None), overloaded)
            self.on_fault(fault)
            if call.on_event:
                call.on_event(ATTEMPT_FAILED)
            raise
        except QuotaSpent as fault:
            traffic.stop(str(fault))
            self._fail(outgoing, ticket)
            raise CallLost from None
        except Exception:
            self._fail(outgoing, ticket)
            raise
        except BaseException:  # it was dropped in flight, so its record stays open
            traffic.failed(ticket)
            raise
        self.keep(record := outgoing.returned(reply, seconds, joules))
        if reason := traffic.budget.lost_track(record):
            traffic.stop(reason)
        traffic.returned(ticket, record.spent_usd)
        return record

    async def _measured(self, outgoing: Outgoing, request: Request) -> tuple[Reply, float, float | None]:
        """The reply, with its seconds and joules."""
        model = outgoing.model
        # One unit's calls go to one replica, whose prefix cache they warm. A retry moves on to the next.
        provider = model.replicas[(outgoing.unit + outgoing.attempts) % len(model.replicas)]
        outgoing.attempts += 1
        meter = self.meter if model.traits.local else None
        metering, started = meter.begin() if meter else None, time.perf_counter()
        try:
            await refuse_untranslated(provider, request, model.name)
            reply = await provider.complete(request, outgoing.call)
        finally:
            seconds = round(time.perf_counter() - started, 6)
            joules = meter.end(metering) if meter and metering is not None else None
        return reply, seconds, joules

    def _doubt(self, outgoing: Outgoing, reply: Reply) -> None:
        """Have a doubtful reply retried before the agent is given it."""
        if not _is_doubtful(outgoing.request, reply):
            self._patience = PATIENT_RETRIES if outgoing.doubts else self._patience
        elif outgoing.doubts < self._patience and outgoing.attempts <= self.retries:
            outgoing.doubts += 1
            if reply.finish == "refused":
                raise TransientFault(f"{outgoing.model.name} refused a request")
            raise TransientFault(f"{outgoing.model.name} sent an empty reply", usage=reply.usage)
        else:
            self._patience = BRIEF_RETRIES

    def _cut_by_budget(self, sent: Request, reply: Reply) -> TransientFault:
        """The call is tried again if its limit was only the usual one. Otherwise the run stops."""
        why = cut_by_budget(self.traffic.budget.max_usd)
        can_rise = sent.max_tokens == self._longest_limit == USUAL_LIMIT
        self._longest_limit = LONGEST_REPLY
        if not can_rise:
            self.traffic.stop(why)
        return TransientFault(why, usage=reply.usage, final=not can_rise)

    def _fail(self, outgoing: Outgoing, ticket: Ticket, usage: Usage | None = None, overloaded: bool = False) -> None:
        """Close an attempt that gave no reply to keep. With `usage` it was, or may have been, paid for."""
        billed = outgoing.billed(usage, ticket.usual_usd) if usage else None
        self.keep(billed or SentRecord(outgoing.key, outgoing.model.name, unbilled=True))
        self.traffic.failed(ticket, overloaded=overloaded, billed_usd=billed.usd if billed else None)
