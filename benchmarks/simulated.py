"""A simulated model, in this process, whose every reply follows from a seed. All its results are SYNTHETIC.

Its name is `simulated/WORLD-SEED`. It answers sums, so it needs no reference.
"""

import asyncio
import hashlib
import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from unittest import mock

import ipm
from ipm.api import running
from ipm.api.packs import import_pack
from ipm.core.messages import Reply, Usage
from ipm.core.provider import Traits
from ipm.models.providers import registry
from ipm.tasks.statement import text_of


@dataclass(frozen=True)
class World:
    bare: float = 0.35  # the share of tasks that one plain call gets right
    thinking: float = 0.55
    voting: float = 0.75
    think_redraws: float = 0.0  # the share of tasks whose difficulty is drawn afresh when the model thinks
    tools_redraw: float = 0.0  # and when it is offered tools: 3 in 8 of these change, as many up as down
    repeats_redraw: float = 0.03
    wrong_seconds: float = 0.0  # the wait for a wrong answer, if the model thinks
    spread: float = 0.4  # of the log of a task's reply length
    dear: float = 0.0  # the share of tasks whose replies are ten times as long


NULL = {"bare": 0.5, "thinking": 0.5, "think_redraws": 0.6, "repeats_redraw": 0.0}  # 15% of tasks rise, and 15% fall
WORLDS = {
    "steady": World(tools_redraw=0.02 / 0.375),
    "churning": World(tools_redraw=0.1 / 0.375),
    "null": World(**NULL),
    "slownull": World(**NULL, wrong_seconds=0.0005),
    "lognormal": World(spread=1.0),
    "heavy": World(spread=1.5),
    "outliers": World(spread=0.2, dear=0.05),
}


class Simulated:
    """`think` and `sample` gain 0.2 each. On average `verify`, `tools` and `loop` gain nothing."""

    def __init__(self, config):
        name, _, self._seed = config.name.partition("-")
        self._world = WORLDS[name]

    async def describe(self):
        return Traits(native_tools=True, needs_preflight=False, synthetic=True)

    async def close(self):
        pass

    async def complete(self, request, call):
        world, task, asked = self._world, call.task.id, text_of(request.messages[-1].content)
        right = sum(map(int, re.findall(r"\d+", call.task.prompt)))
        if call.role == "verify":
            shown = re.search(rf'^Answer (\d+):\n{{"answer": {right}}}', asked, re.M)
            text = f"Best: {shown[1] if shown else 1}"
        elif call.role == "check":
            notices = f'{{"answer": {right}}}' not in asked and self._draw(task, "check", call.sample) < 0.5
            text = f"Verdict: {'reject' if notices else 'accept'}"
        elif call.role == "plan":
            text = "Add them again."
        elif self._knows(call):
            text = json.dumps({"answer": right})
        else:
            text = json.dumps({"answer": right + 1 + call.sample})
            if call.think and world.wrong_seconds:
                await asyncio.sleep(world.wrong_seconds)
        length = math.exp(world.spread * NormalDist().inv_cdf(self._draw(task, "length")))
        length *= (10 if self._draw(task, "dear") < world.dear else 1) * (300 if call.think else 100)
        return Reply(text, usage=Usage(len(asked) // 4, math.ceil(length)))

    def _knows(self, call):
        world, task = self._world, call.task.id
        causes = (
            (("repeat", call.repeat), world.repeats_redraw),
            (("think",), world.think_redraws * call.think),
            (("tools",), world.tools_redraw * call.tools),
        )
        difficulty = self._draw(task, [cause for cause, share in causes if share and self._draw(task, *cause) < share])
        return difficulty < (world.voting if call.sample else world.thinking if call.think else world.bare)

    def _draw(self, *about):
        digest = hashlib.blake2b(repr((self._seed, about)).encode(), digest_size=6).digest()
        return (int.from_bytes(digest) + 0.5) / 2**48


@contextmanager
def simulating(pages: bool = False) -> Iterator[None]:
    """Lets a run name the model. Drawing a page for each of a thousand runs would be most of their time."""
    with (
        mock.patch.dict(registry._BUILT_IN, simulated=f"{__name__}:Simulated"),
        mock.patch.object(ipm.Run, "write_report", ipm.Run.write_report if pages else lambda run, *_, **__: run.folder),
    ):
        yield


def sums(folder: Path, count: int) -> Path:
    """Returns the suite."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = ({"id": f"t{n}", "prompt": f"What is {n} + 1000?", "reference": {"answer": n + 1000}} for n in range(count))
    (folder / "sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    import_pack(folder / "sums.jsonl", name="sums", suite=folder / "suite")
    return folder / "suite"


class Quiet:
    def notify(self, line):
        pass

    def update(self, tally):
        pass


def run(model: str, **options) -> ipm.Run:
    return running.start(running.only_run(None, {"model": f"simulated/{model}", **options}), Quiet()).run
