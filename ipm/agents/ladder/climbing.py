"""The ladder: an agent with five parts. Each of its rungs is the one below plus one part."""

from dataclasses import dataclass
from typing import cast

from ipm.agents.ladder.caps import LadderCaps
from ipm.agents.ladder.context import LadderContext
from ipm.agents.ladder.drafting import Drafter
from ipm.agents.ladder.loop import revise
from ipm.agents.ladder.sample import sample_and_vote
from ipm.agents.ladder.verify import verify
from ipm.agents.tools.built_in import Calculator, Python
from ipm.core.agent import Context
from ipm.core.tool import AnyTool
from ipm.core.trace import Trace
from ipm.tasks.task import Task


@dataclass(eq=False)
class Ladder:
    samples: int | None = None  # in place of the run's, for the control
    parts = ("think", "sample", "verify", "tools", "loop")
    tools: tuple[AnyTool, ...] = (Calculator(), Python())

    async def __call__(self, task: Task, context: Context) -> str:
        on, context = context.parts, cast(LadderContext, context)
        trace, samples = Trace(), self.samples or context.config.samples
        drafter = Drafter(
            task, context, trace, think="think" in on, tools="tools" in on, compared="sample" in on or "loop" in on
        )
        with context.limited(LadderCaps(on, context.config, samples)):
            if "sample" in on:
                best = await sample_and_vote(drafter, samples)
            else:
                trace.drafts.append(await drafter.draft())
                best = 0
            if "verify" in on:
                best = await verify(drafter, best)
            context.plays.follow("answer", trace.drafts[best].sample)
            if "loop" in on:
                best = await revise(drafter, best)
        trace.drafts[best].fate = "selected"
        context.explain(trace)
        return trace.drafts[best].text


ladder = Ladder()
LADDER = {f"A{height}": ladder.parts[:height] for height in range(len(ladder.parts) + 1)}
