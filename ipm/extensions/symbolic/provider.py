"""The solver as a model that the ladder can call."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from ipm.core.messages import Reply, Request
from ipm.core.provider import Call, ProviderConfig, SetupFault, Traits
from ipm.extensions.symbolic.grids import COLOURS, LONGEST_SIDE
from ipm.extensions.symbolic.search import SearchVerdict, solve
from ipm.tasks.task import Example, JsonContract, Task

Rows = tuple[tuple[int, ...], ...]


class SymbolicProvider:
    def __init__(self, config: ProviderConfig) -> None:
        # One thread: the calls of a ladder queue behind the first, and then find its result in the cache.
        self._worker = ThreadPoolExecutor(1)
        self._solve = lru_cache(maxsize=1024)(_solve)

    async def describe(self) -> Traits:
        return Traits(local=True, native_tools=True, needs_preflight=False)

    async def complete(self, request: Request, call: Call) -> Reply:
        if any(not isinstance(message.content, str) for message in request.messages):
            raise SetupFault("symbolic reads grids, not pictures; use --encoding text")
        task = call.task
        if task is None or not isinstance(task.contract, JsonContract) or len(task.contract.fields) != 1:
            raise _not_arc(task)
        pairs = tuple(_grids(task, example, 2) for example in task.demonstrations)
        (query,) = _grids(task, task.query, 1)
        verdict = await asyncio.get_running_loop().run_in_executor(self._worker, self._solve, pairs, query)
        return _reply(verdict, call.role, task.contract.fields[0])

    async def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)


def _solve(pairs: tuple[tuple[Rows, ...], ...], query: Rows) -> SearchVerdict:
    return solve([(np.array(given), np.array(made)) for given, made in pairs], np.array(query))


def _reply(verdict: SearchVerdict, role: str, field: str) -> Reply:
    if verdict.refusal:
        return Reply("", finish="refused", refusal=verdict.refusal)
    rules = "; or ".join(proposal.rule for proposal in verdict.proposals)
    # Every candidate in a ladder is the solver's own one answer, so that is what it is asked to judge.
    judgements = {
        "verify": "BEST: 1",
        "check": f"It follows a rule that reproduces every demonstration: {rules}.\nVERDICT: ACCEPT",
        "plan": f"Apply the rule that reproduces every demonstration: {rules}.",
    }
    if role in judgements:
        return Reply(judgements[role])
    first, *others = (json.dumps({field: proposal.grid.tolist()}) for proposal in verdict.proposals)
    return Reply(first, alternatives=tuple(others), reasoning=f"Rule: {rules}")


def _grids(task: Task, example: Example, expected: int) -> tuple[Rows, ...]:
    grids = tuple(exhibit.grid for exhibit in example if exhibit.grid is not None)
    if not len(grids) == len(example) == expected:
        raise _not_arc(task)
    for rows in grids:
        widths, cells = {len(row) for row in rows}, {cell for row in rows for cell in row}
        if len(widths) != 1 or not cells or max(len(rows), *widths) > LONGEST_SIDE or not cells <= {*range(COLOURS)}:
            raise SetupFault(
                f"task {task.id} has a malformed grid; make each a rectangle of the digits 0 to 9, "
                f"at most {LONGEST_SIDE} by {LONGEST_SIDE}"
            )
    return grids


def _not_arc(task: Task | None) -> SetupFault:
    return SetupFault(
        f"symbolic answers only ARC-format tasks{f', and {task.id} is not one' if task else ''}; "
        "choose a pack that was imported with --format arc or conceptarc"
    )
