"""The lab's two tools. Each takes a list, so that a few calls can spend the budget."""

import json
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from ipm.agents.tools.function import tool
from ipm.core.environment import Environment
from ipm.core.tool import ToolResult
from ipm.extensions.lab.bench import Bench, Refused
from ipm.extensions.lab.setup import LabSetup
from ipm.extensions.lab.worlds import World
from ipm.tasks.task import Task

_MOST_EXPERIMENTS = 1000  # in one call
_INVALID = {"kind": "invalid"}  # stands in the answer for one, which may be huge, or no JSON at all


def _as_list(given: Any) -> Any:
    """Accept one entry alone, or the list inside a string, as models also write those."""
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    return [given] if isinstance(given, dict) else given


def _list_of(required: list[str], **properties: Any) -> WithJsonSchema:
    """The schema that a model is told. The bench judges each entry, so that one bad entry spoils no other."""
    return WithJsonSchema(
        {"type": "array", "items": {"type": "object", "properties": properties, "required": required}}
    )


_INTEGER, _STRING = {"type": "integer"}, {"type": "string"}
_EXPERIMENTS = _list_of(["world", "cells", "steps"], world=_INTEGER, cells=_STRING, steps=_INTEGER)
_PROPOSALS = _list_of(
    ["kind", "world"],
    kind={"type": "string", "enum": ["law", "structure"]},
    world=_INTEGER,
    density={"type": "array", "items": _INTEGER},
    background=_INTEGER,
    cells=_STRING,
    period=_INTEGER,
    shift=_INTEGER,
)
Experiments = Annotated[list[Any], Field(max_length=_MOST_EXPERIMENTS), BeforeValidator(_as_list), _EXPERIMENTS]
Proposals = Annotated[list[Any], BeforeValidator(_as_list), _PROPOSALS]


class Lab(Environment):
    def __init__(self, task: Task, hidden: Any) -> None:
        self._bench = Bench([World.model_validate(world) for world in hidden], LabSetup.of(task).budget)

    @tool
    def experiment(self, experiments: Experiments) -> ToolResult:
        """Run rings and see each new row. An entry such as {"world":0,"cells":"0012","steps":3} has 1-256 cells and \
1-64 steps, and costs cells x steps cell updates."""
        before, results = self._bench.cell_updates, list[dict[str, Any]]()
        for each in experiments:
            try:
                results.append({"rows": self._bench.experiment(each)})
            except Refused as why:
                results.append({"refused": str(why)})
        cost = self._bench.cell_updates - before
        return ToolResult(self._told(results=results), failed=not cost, used={"cell_updates": cost})

    @tool
    def propose(self, proposals: Proposals) -> ToolResult:
        """Have laws and structures judged, in order. Each costs one proposal, whatever its verdict."""
        charged = proposals[: self._bench.remaining["proposals"]]
        verdicts = [self._bench.propose(each) for each in charged]
        kept = [_INVALID if verdict == "invalid" else each for each, verdict in zip(charged, verdicts, strict=True)]
        past = len(proposals) - len(charged)
        refusal = {"refused": f"the last {past}, which are past the budget"} if past else {}
        adds = {"proposals": kept} if kept else {}
        return ToolResult(self._told(verdicts=verdicts, **refusal), not kept, used={"proposals": len(kept)}, adds=adds)

    def _told(self, **reply: Any) -> str:
        return json.dumps(reply | {"remaining": self._bench.remaining}, separators=(",", ":"))
