"""A trial's plays of a task that answers back. A play is its journalled calls, and its state follows from them."""

import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any

from ipm.answers.reader import read_answer
from ipm.core.environment import RECAP, Environment, tools_of
from ipm.core.tool import MAX_OUTPUT_CHARACTERS, Tool
from ipm.engine.trial.toolbox import run_tool
from ipm.errors import CheckFailed
from ipm.store.records import CallRecord, ToolRecord
from ipm.tasks.task import Task


class Play:
    def __init__(self, parent: "Play | None" = None) -> None:
        self.steps: list[ToolRecord] = list(parent.steps) if parent else []
        self.turn = asyncio.Lock()  # its calls are made one at a time, in the order asked
        self.fields: dict[str, Any] = {}  # of its last reply that could be read
        # Each answer that has been put together for it, with the fields that came from a reply.
        self.answers: dict[str, dict[str, Any]] = dict(parent.answers) if parent else {}
        self._live: tuple[dict[str, Tool], list[str]] | None = None  # tools, and the keys of the calls they have had

    @property
    def history(self) -> str | None:
        """The last call's key, which covers every call before it."""
        return self.steps[-1].key if self.steps else None

    async def make(
        self,
        earlier: Sequence[ToolRecord],
        open_: Callable[[], Environment] | None,
        send: Callable[[Mapping[str, Tool]], Awaitable[ToolRecord]],
        is_reused: bool,
    ) -> ToolRecord:
        """Give `send` the tools in the state that `earlier` leads to. A replay has none, and needs none."""
        if open_ is None:
            return await send({})
        keys, live, self._live = [step.key for step in earlier], self._live, None
        tools, made = live if live and live[1] == keys[: len(live[1])] else (tools_of(open_()), [])
        for step in earlier[len(made) :]:
            if step.call.name in tools and (await run_tool(tools[step.call.name], step.call)).output != step.output:
                raise CheckFailed(
                    f"on {step.task}, the tool {step.call.name} gave another result when its state was rebuilt; "
                    "make the environment depend only on its task and its calls, and start a new run"
                )
        record = await send(tools)
        self._live = tools, keys if is_reused else [*keys, record.key]  # a reused result has not moved the state
        return record


class Plays:
    """A trial has one play, unless its agent forks candidates from it. The ladder's context explains the methods."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._main = Play()
        self._forks: dict[tuple[str, int], Play] = {}

    def of(self, role: str, sample: int) -> Play:
        return self._forks.get((role, sample), self._main)

    def fork(self, role: str, sample: int) -> None:
        if self._task.environment:
            self._forks[role, sample] = Play(self._main)

    def follow(self, role: str, sample: int) -> None:
        self._main, self._forks = self.of(role, sample), {}

    def answer(self, reply: str, role: str = "", sample: int = 0, cut_off: bool = False) -> str:
        if not self._task.environment:
            return reply
        play, contract = self.of(role, sample), self._task.contract
        # Were an answer that was put together here read as a reply, its entries would be added twice.
        read = play.answers[reply] if reply in play.answers else read_answer(contract, reply, cut_off=cut_off).value
        play.fields = read if isinstance(read, dict) else play.fields
        own, added = play.fields, dict[str, list[object]]()
        for step in play.steps:
            for name, values in step.adds.items():
                added.setdefault(name, []).extend(values)
        if not added:
            return reply
        joined = {name: values + own[name] for name, values in added.items() if isinstance(own.get(name), list)}
        text = json.dumps(own | added | joined)
        if read_answer(contract, text).value is None:  # what the tools recorded is never lost to a bad reply
            text = json.dumps(added)
        play.answers[text] = own
        return text

    def recap(self, answer_only: bool = False) -> str:
        steps = [step for step in self._main.steps if step.adds or not answer_only]
        calls = (f"{step.call.name} {_cut(step.call.arguments)}\n{_cut(step.output)}" for step in steps)
        return "\n\n".join([RECAP, *calls]) if steps else ""

    @property
    def used(self) -> dict[str, int]:
        return used_by(self._main.steps)


def used_by(records: Iterable[CallRecord | ToolRecord]) -> dict[str, int]:
    total = Counter[str]()
    for record in records:
        if isinstance(record, ToolRecord) and record.used:
            total.update(record.used)
    return dict(sorted(total.items()))


def _cut(text: str) -> str:
    """Cut out the middle of a long output. The end is kept, since it may say what budget remains."""
    half = MAX_OUTPUT_CHARACTERS // 2
    return text if len(text) <= MAX_OUTPUT_CHARACTERS else f"{text[:half]}\n[cut]\n{text[-half:]}"
