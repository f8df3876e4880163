"""Deciding when each attempt may go: concurrency that adapts, the budget, and stopping the run."""

import asyncio
import contextlib
import heapq
import itertools
from dataclasses import dataclass

from ipm.engine.sending.budget import Budget, Need
from ipm.engine.trial.effects import CallLost

_GROWTH = 1 / 16  # of the limit, for each round of replies: a halving is made good in about twelve rounds


@dataclass(frozen=True, slots=True)
class Ticket:
    reserved_usd: float
    usual_usd: float  # as in `Need`, and no more than is reserved
    slowdowns: int  # how many there had been when it was admitted


class Traffic:
    """One for the whole run. Every admitted ticket must come back through `returned` or `failed`."""

    def __init__(self, concurrency: int, budget: Budget) -> None:
        self.budget = budget
        self.limit = float(concurrency)
        self.in_flight = 0
        self.successes = 0
        self.stop_reason: str | None = None
        self._most = concurrency
        self._slowdowns = 0
        self._stopped = asyncio.Event()
        self._arrivals = itertools.count()
        self._waiting: list[tuple[int, int, Need, asyncio.Future[Ticket]]] = []

    async def admit(self, priority: int, need: Need) -> Ticket:
        """Wait for a turn; the lowest `priority` goes first. Raises CallLost once the run has stopped."""
        turn: asyncio.Future[Ticket] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (priority, next(self._arrivals), need, turn))
        self._admit_waiting()
        ticket = await turn
        if self.stop_reason:
            self._release(ticket, calls=0, usd=0)
            raise CallLost
        return ticket

    def returned(self, ticket: Ticket, spent_usd: float | None) -> None:
        self.successes += 1
        self.limit = min(self._most, self.limit + max(1 / self.limit, _GROWTH))
        self._release(ticket, calls=1, usd=ticket.usual_usd if spent_usd is None else spent_usd)

    def failed(self, ticket: Ticket, *, overloaded: bool = False, billed_usd: float | None = None) -> None:
        """`billed_usd` is None if the attempt was turned away, and so is no call."""
        # Attempts that were in flight together meet the same overload, which should halve the limit only once.
        if overloaded and ticket.slowdowns == self._slowdowns:
            self._slowdowns += 1
            self.limit = max(1.0, min(self.limit, self.in_flight) / 2)
        self._release(ticket, calls=billed_usd is not None, usd=billed_usd or 0)

    def stop(self, reason: str) -> None:
        """Admit nothing more. Calls in flight still return and are journalled."""
        self.stop_reason = self.stop_reason or reason
        self._stopped.set()
        while self._waiting:
            if not (turn := self._waiting.pop()[-1]).done():
                turn.set_exception(CallLost())

    async def pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)

    def _release(self, ticket: Ticket, calls: int, usd: float) -> None:
        self.in_flight -= 1
        if usd > ticket.usual_usd:
            self.budget.overrun_usd = max(self.budget.overrun_usd, usd)
        self.budget.add(calls - 1, usd - ticket.reserved_usd)
        self._admit_waiting()

    def _admit_waiting(self) -> None:
        if self.stop_reason:
            self.stop(self.stop_reason)
        while self._waiting and self.in_flight < int(self.limit):
            _, _, need, turn = self._waiting[0]
            if (usd := self.budget.grant(need, alone=not self.in_flight)) is None:
                if not self.in_flight:  # otherwise a call in flight may yet cost less than it holds
                    self.stop(self.budget.refusal(need))
                return
            heapq.heappop(self._waiting)
            if not turn.done():
                self.in_flight += 1
                self.budget.add(1, usd)
                turn.set_result(Ticket(usd, min(usd, need.usual), self._slowdowns))
