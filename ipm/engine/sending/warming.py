"""A prompt cache is filled by the first call, so calls that start with the same text wait for that one."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

_REMEMBERED = 4096


class Warming:
    def __init__(self) -> None:
        self._first: dict[tuple[str, bytes], asyncio.Event] = {}

    @contextlib.asynccontextmanager
    async def turn(self, model: str, start: bytes | None) -> AsyncIterator[None]:
        """`start` names what the call shares with others; None if it shares nothing."""
        done = asyncio.Event()
        if start and (first := self._first.setdefault((model, start), done)) is not done:
            await first.wait()
        elif len(self._first) > _REMEMBERED:
            del self._first[next(iter(self._first))]
        try:
            yield
        finally:
            done.set()
