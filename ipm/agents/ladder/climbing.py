"""The ladder. Each rung is the one below it plus one component."""

from ipm.agents.ladder.drafting import Drafter
from ipm.agents.ladder.loop import revise
from ipm.agents.ladder.sample import sample_and_vote
from ipm.agents.ladder.verify import verify
from ipm.core.agent import LadderContext
from ipm.tasks.task import Task

COMPONENTS = ("think", "sample", "verify", "tools", "loop")
LADDER = {f"A{height}": COMPONENTS[:height] for height in range(len(COMPONENTS) + 1)}


async def climb(components: tuple[str, ...], task: Task, context: LadderContext) -> int:
    """Run a set of components on a task. Returns the index, in the trace, of the draft to submit."""
    drafter = Drafter(
        task,
        context,
        think="think" in components,
        tools="tools" in components,
        compared="sample" in components or "loop" in components,
    )
    if "sample" in components:
        best = await sample_and_vote(drafter)
    else:
        context.trace.drafts.append(await drafter.draft())
        best = 0
    if "verify" in components:
        best = await verify(drafter, best)
    if "loop" in components:
        best = await revise(drafter, best)
    return best
