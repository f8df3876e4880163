"""Keying calls, so that the rungs of one unit share them and a resume finds them."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar, cast

import msgspec

from ipm.core.messages import Request
from ipm.engine.trial.effects import CallLost, Work
from ipm.models.gateway.fresh_ids import without_fresh_ids
from ipm.redaction import redacted
from ipm.store.messages import SharedMessages
from ipm.store.records import CallRecord, ToolRecord

T = TypeVar("T")
R = TypeVar("R", CallRecord, ToolRecord)

_encode = msgspec.json.Encoder(order="deterministic").encode


def digest(*parts: object) -> str:
    """Of the values as the journal stores them, so that one read back from it has the same digest."""
    return hashlib.sha256(redacted(_encode(parts))).hexdigest()[:32]


def evidence_of(used: Iterable[CallRecord | ToolRecord]) -> str:
    """The same as `digest(*used)`, without ever holding a long trial's every request as one text."""
    found = hashlib.sha256(b"[")
    for place, record in enumerate(used):
        found.update(b"," if place else b"")
        found.update(redacted(_encode(record)))
    found.update(b"]")
    return found.hexdigest()[:32]


def call_key(scope: tuple[object, ...], purpose: tuple[str, int, int], request: object, earlier: int = 0) -> str:
    """`scope` is the unit, and the rung if nothing is shared; `purpose` is the role, sample and step.

    `earlier` counts the times that the trial has asked the very same already, since each asking is a call of its own.
    """
    key = digest(scope, *purpose, request)
    return digest(key, earlier) if earlier else key


def content_key(role: str, sample: int, step: int, request: Request) -> str:
    """For reusing a call whose task has moved to another row, and so has another id and another key."""
    return digest(role, sample, step, without_fresh_ids(request))


async def all_to_their_end(branches: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, but an error waits for the other branches, and a lost call never hides a worse one."""
    results = await asyncio.gather(*branches, return_exceptions=True)
    if errors := [result for result in results if isinstance(result, BaseException)]:
        raise min(errors, key=lambda error: isinstance(error, CallLost))
    return cast(list[T], results)


class SharedCalls:
    """One unit's calls. Each key is made once: found in the journal, joined in flight, or sent."""

    def __init__(self, work: Work) -> None:
        self.messages = SharedMessages()
        self._recorded = work.recorded
        self._made: dict[str, asyncio.Task[Any]] = {}

    def has(self, key: str) -> bool:
        return key in self._recorded or key in self._made

    async def get(self, key: str, make: Callable[[], Coroutine[Any, Any, R]]) -> R:
        if key in self._recorded:
            return cast(R, self._recorded[key])
        if key not in self._made:
            self._made[key] = asyncio.create_task(make())
        # Shielded, since an agent that gives up on a call must not throw away what is being paid for.
        return cast(R, await asyncio.shield(self._made[key]))

    async def join(self, key: str) -> CallRecord | ToolRecord:
        record: CallRecord | ToolRecord = await self._made[key]
        return record

    async def drain(self) -> None:
        if in_flight := [task for task in self._made.values() if not task.done()]:
            await asyncio.gather(*in_flight, return_exceptions=True)
