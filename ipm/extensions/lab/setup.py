"""The public side of a lab: its mode, its budget and its prompt."""

from collections.abc import Sequence
from typing import Any, Literal

from ipm.extensions.lab.bench import LabBudget
from ipm.extensions.lab.worlds import World
from ipm.files import Document, hash_value
from ipm.tasks.task import JsonContract, Task

NAME = "lab"
Mode = Literal["blackbox", "shown"]

CONTRACT = JsonContract(
    schema={
        "type": "object",
        "properties": {"proposals": {"type": "array", "items": {"type": "object"}}},
        "required": ["proposals"],
        "additionalProperties": False,
    },
    unordered=("proposals",),
)
QUALITY = "The share found of the worlds' independent laws, and of their species within the search's bounds."

_DEFINITIONS = """\
Find the conservation laws and the travelling structures of the cellular automata below, called worlds.

A world has k states, written as the digits from 0. In one step every cell changes at once: \
new[i] = table[(x[i-1]*k + x[i])*k + x[i+1]].
A law is a density f of k*k integers, f[a*k+b], whose sum over all neighbouring pairs (a,b) no step changes, on any \
ring. A list of k integers means f(a,b) = f[a]. A constant + g(a) - g(b) is trivial. A law counts if it is no \
combination of trivial laws and your earlier ones.
A background is a state q that stays q between two q. A structure is 1 to 32 cells, not all q, on an endless line of \
q, that reappear after `period` steps (1 to 32) moved `shift` cells right (negative: left). Separate pieces that \
travel together count. Each species counts once: its world, background, minimal period and shift.

A proposal has exactly one of these two forms:
{"kind":"law","world":0,"density":[0,1,1]}
{"kind":"structure","world":0,"background":1,"cells":"212","period":2,"shift":2}
Its verdict is certified, repeat, trivial, refuted or invalid. Your score is the share of all the laws and species \
that you get certified. A wrong proposal costs only budget.

If you are offered the tools `experiment` and `propose`, use them; each takes a list. What you propose through the \
tool counts already, so your final answer lists only further proposals, or none. They are judged in order while the \
budget lasts."""


class LabSetup(Document):
    """`task.environment.setup`, which an agent's code may read."""

    mode: Mode
    budget: LabBudget
    states: tuple[int, ...]  # of each world
    tables: tuple[str, ...] | None = None  # only where they are shown

    @classmethod
    def of(cls, task: Task) -> "LabSetup":
        return cls.model_validate(task.environment and task.environment.setup)


def prompt(setup: LabSetup, free_runs: Sequence[Sequence[str]]) -> str:
    budget = f"Budget in all: {setup.budget.proposals} proposals and {setup.budget.cell_updates} cell updates."
    if setup.tables:
        about = [f"table {table}" for table in setup.tables]
    else:
        budget += " The tables are hidden. Each world comes with one free run: a ring, then its next steps."
        about = ["run:\n" + "\n".join(rows) for rows in free_runs]
    worlds = (f"World {n}: k = {k}, {shown}" for n, (k, shown) in enumerate(zip(setup.states, about, strict=True)))
    return "\n\n".join([_DEFINITIONS, budget, *worlds])


def as_json(worlds: Sequence[World]) -> list[dict[str, Any]]:
    return [world.model_dump() for world in worlds]


def lab_id(worlds: Sequence[World]) -> str:
    return hash_value(as_json(worlds))[:12]
