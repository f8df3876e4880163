"""The control: a plain vote among thinking samples, sized to cost what the top rung does."""

from dataclasses import dataclass
from typing import Any, cast

from ipm.agents.ladder.caps import LadderCaps
from ipm.agents.ladder.climbing import ladder
from ipm.agents.ladder.config import LadderConfig
from ipm.agents.ladder.sample import approach_lines
from ipm.core.agent import Agent, Context
from ipm.core.tool import AnyTool
from ipm.tasks.task import Task

_PARTS = ("think", "sample")
_MOST_SAMPLES = 256


def control_agent(config: LadderConfig, samples: int) -> tuple[Agent, LadderCaps]:
    config = config.model_copy(update={"samples": samples})
    return _Vote(config), LadderCaps(_PARTS, config)


def most_samples(config: LadderConfig, by_sampling: bool) -> int:
    """At temperature 0, each needs a prompt of its own."""
    return _MOST_SAMPLES if by_sampling else min(_MOST_SAMPLES, 1 + len(set(approach_lines(config.prompts.approaches))))


@dataclass(frozen=True)
class _Vote:
    config: LadderConfig
    parts: tuple[str, ...] = _PARTS
    tools: tuple[AnyTool, ...] = ()

    async def __call__(self, task: Task, context: Context) -> str:
        return await ladder(task, cast(Context, _Configured(context, self.config)))


@dataclass(frozen=True)
class _Configured:
    context: Context
    config: LadderConfig

    def __getattr__(self, name: str) -> Any:
        return getattr(self.context, name)
