"""Random choices that are the same on every machine and Python version, which `random` does not promise."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """A stream of random choices, fixed by its key.

    SHA-256 in counter mode. The key's parts are hashed together, so no two keys share a stream.
    """

    def __init__(self, *key: int) -> None:
        self._key = ",".join(map(str, key))
        self._rolls = 0

    def roll(self, low: int, high: int) -> int:
        """An integer from `low` to `high`, both included. Reducing 256 bits leaves no bias that could be seen."""
        self._rolls += 1
        digest = hashlib.sha256(f"{self._key}/{self._rolls}".encode()).digest()
        return low + int.from_bytes(digest) % (high - low + 1)

    def rolls(self, count: int, low: int, high: int) -> list[int]:
        return [self.roll(low, high) for _ in range(count)]

    def pick(self, options: Sequence[T]) -> T:
        return options[self.roll(0, len(options) - 1)]

    def sample(self, options: Iterable[T], count: int) -> list[T]:
        """`count` of the options, none twice, in random order."""
        left = list(options)
        return [left.pop(self.roll(0, len(left) - 1)) for _ in range(count)]

    def shuffled(self, options: Sequence[T]) -> list[T]:
        return self.sample(options, len(options))

    def text(self, alphabet: str, shortest: int, longest: int) -> str:
        return "".join(self.pick(alphabet) for _ in range(self.roll(shortest, longest)))
