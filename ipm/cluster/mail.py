"""What the driver and a worker tell each other. Messages go in batches, and in order."""

import asyncio
from dataclasses import dataclass
from typing import Any

from ipm.experiment.settings import Operation, Settings
from ipm.store.run import Treatment

Letter = tuple[Any, ...]  # the name of the receiver's `on_` method, then its arguments


@dataclass(frozen=True)
class Briefing:
    """All that a phase 1 worker is told. It holds no reference and no key."""

    build: str
    settings: Settings
    operation: Operation
    treatment: Treatment
    scaffolds: dict[str, bytes]  # the source of each custom scaffold, by rung
    script: bytes | None


class Outbox:
    def __init__(self) -> None:
        self._letters: list[Letter] = []
        self._filled = asyncio.Event()

    def post(self, *letter: Any) -> None:
        self._letters.append(letter)
        self._filled.set()

    async def collect(self) -> list[Letter]:
        await self._filled.wait()
        self._filled.clear()
        letters, self._letters = self._letters, []
        return letters


def deliver(receiver: object, letters: list[Letter]) -> None:
    for name, *arguments in letters:
        getattr(receiver, f"on_{name}")(*arguments)
