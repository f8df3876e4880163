"""What the driver and a worker tell each other. Messages go in batches, and in order."""

import asyncio
from typing import Any

RemoteCall = tuple[Any, ...]  # the name of the receiver's `on_` method, then its arguments


class Outbox:
    def __init__(self) -> None:
        self._calls: list[RemoteCall] = []
        self._filled = asyncio.Event()

    def post(self, *call: Any) -> None:
        self._calls.append(call)
        self._filled.set()

    async def collect(self) -> list[RemoteCall]:
        await self._filled.wait()
        self._filled.clear()
        calls, self._calls = self._calls, []
        return calls


def deliver(receiver: object, calls: list[RemoteCall]) -> None:
    for name, *arguments in calls:
        getattr(receiver, f"on_{name}")(*arguments)
