"""How hard a task is to be. A generator reads its sizes from here."""

from bisect import bisect
from dataclasses import dataclass

EASY, MEDIUM, HARD = range(3)
DIFFICULTIES = ("easy", "medium", "hard")
LEVELS = range(1, 11)


@dataclass(frozen=True)
class Level:
    """The number sets a problem's size, and its tier sets the kind of problem."""

    number: int

    @property
    def tier(self) -> int:
        return EASY if self.number <= 3 else MEDIUM if self.number <= 6 else HARD

    def grown(self, first: int, last: int) -> int:
        """A size that grows by a constant factor, from `first` at level 1 to `last` at level 10.

        It is the nearest integer, found without floats, whose last digit may differ between machines.
        """
        steps = len(LEVELS) - 1
        power = first ** (LEVELS[-1] - self.number) * last ** (self.number - 1)
        return bisect(range(1, max(first, last) + 1), power * 2**steps, key=lambda size: (2 * size - 1) ** steps)
