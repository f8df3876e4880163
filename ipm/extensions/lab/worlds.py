"""A world is a cellular automaton on a line. Rows of cells are strings of digits."""

from functools import cached_property
from itertools import product
from typing import Literal, Self

from pydantic import model_validator

from ipm.files import Document


class World(Document):
    states: Literal[3, 4]
    table: str  # table[(a*k+b)*k+c] is the new middle cell

    @model_validator(mode="after")
    def _has_a_state_for_each_window(self) -> Self:
        if len(self.table) != self.states**3 or not self.has(self.table):
            raise ValueError(f"the table must be a string of {self.states**3} digits from 0 to {self.states - 1}")
        return self

    @property
    def digits(self) -> str:
        return "0123"[: self.states]

    @property
    def backgrounds(self) -> list[int]:
        return [int(state) for state in self.digits if self._rule[state * 3] == state]

    def has(self, cells: str) -> bool:
        return not cells.strip(self.digits)

    def inside(self, cells: str) -> str:
        """One step of the cells that have both their neighbours, so the row loses a cell at each end."""
        rule = self._rule
        return "".join([rule[cells[at : at + 3]] for at in range(len(cells) - 2)])

    def run(self, ring: str, steps: int) -> list[str]:
        rows = []
        for _ in range(steps):
            ring = self.inside(ring[-1] + ring + ring[0])
            rows.append(ring)
        return rows

    @cached_property
    def _rule(self) -> dict[str, str]:
        return dict(zip(map("".join, product(self.digits, repeat=3)), self.table, strict=True))
