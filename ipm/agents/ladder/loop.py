"""A5, `loop`: check the answer and, while it is rejected, plan, act and check again."""

from itertools import count

from ipm.agents.ladder.drafting import Drafter
from ipm.agents.ladder.prompts import fill
from ipm.agents.ladder.verdicts import read_judgement
from ipm.answers.thinking import strip_thinking
from ipm.core.caps import CapReached
from ipm.core.trace import Check
from ipm.tasks.statement import statement


async def revise(drafter: Drafter, best: int) -> int:
    """Returns the draft to submit. Only a verdict or the engine's caps end the loop."""
    context, prompts, drafts = drafter.context, drafter.context.config.prompts, drafter.trace.drafts
    notes: list[str] = []
    latest = best

    async def ask(template: str, role: str, cycle: int) -> tuple[str, bool | None]:
        prompt = statement(drafter.task, brief(template))
        reply = await context.ask(prompt, role=role, sample=cycle, think=drafter.think)
        return strip_thinking(reply.text).strip(), read_judgement(reply)

    def brief(template: str) -> str:
        return fill(template, answer=strip_thinking(drafts[latest].text), notes="\n\n".join(notes))

    try:
        for cycle in count(1):
            critique, accepted = await ask(prompts.check, "check", cycle - 1)
            drafter.trace.checks.append(
                Check(latest, "unusable" if accepted is None else "accepted" if accepted else "rejected")
            )
            if accepted is not False:
                break
            notes.append(f"Check {cycle}: {critique}")
            plan, _ = await ask(prompts.plan, "plan", cycle)
            notes.append(f"Plan {cycle}: {plan}")
            drafts.append(await drafter.draft(role="act", sample=cycle, brief=brief(prompts.act)))
            latest = len(drafts) - 1
            # A revision that gives no answer never displaces one that does.
            if drafts[latest].answer is not None:
                best = latest
    except CapReached:
        drafter.trace.capped = True
    return best
