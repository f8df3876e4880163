"""How hard a task is to be. A generator reads its sizes from here, so one generator serves both versions."""

from dataclasses import dataclass

EASY, MEDIUM, HARD = range(3)
DIFFICULTIES = ("easy", "medium", "hard")
LEVELS = range(1, 11)


@dataclass(frozen=True)
class Level:
    """`tier` chooses the kind of problem, and `number` its size. Version 1 has three tiers and no numbers."""

    tier: int
    number: int = 0

    @classmethod
    def numbered(cls, number: int) -> "Level":
        return cls(EASY if number <= 3 else MEDIUM if number <= 6 else HARD, number)

    @property
    def version_1(self) -> bool:
        return not self.number

    def size(self, first: int, last: int, was: tuple[int, int, int]) -> int:
        """From `first` at level 1 to `last` at level 10, by a constant factor. `was` gives version 1's, by tier."""
        return was[self.tier] if self.version_1 else self.grown(first, last)

    def grown(self, first: int, last: int) -> int:
        """The nearest integer, found without floats, whose last digit may differ between machines."""
        steps = len(LEVELS) - 1
        power = first ** (LEVELS[-1] - self.number) * last ** (self.number - 1)
        low, high = 0, max(first, last) + 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if (2 * middle - 1) ** steps <= power * 2**steps else (low, middle)
        return low
