"""A5, `loop`: check the answer and, while it is rejected, plan, act and check again."""

from itertools import count

from ipm.agents.ladder.drafting import Drafter
from ipm.agents.ladder.prompts import fill
from ipm.agents.ladder.tools import converse
from ipm.agents.ladder.verdicts import read_judgement
from ipm.answers.thinking import strip_thinking
from ipm.core.caps import CapReached
from ipm.core.messages import Reply
from ipm.core.trace import Draft, DraftCheck
from ipm.tasks.statement import question


async def revise(drafter: Drafter, best: int) -> int:
    """Returns the draft to submit. Only a verdict or the engine's caps end the loop."""
    context, prompts, drafts = drafter.context, drafter.context.config.prompts, drafter.trace.drafts
    notes: list[str] = []
    latest = best

    def brief(template: str) -> str:
        notes_so_far = filter(None, [context.plays.recap(), *notes])
        return fill(template, answer=strip_thinking(drafts[latest].text), notes="\n\n".join(notes_so_far))

    try:
        for cycle in count(1):
            critique = await _check(drafter, drafts[latest], cycle - 1)
            accepted = read_judgement(critique)
            drafter.trace.checks.append(
                DraftCheck(latest, "unusable" if accepted is None else "accepted" if accepted else "rejected")
            )
            if accepted is not False:
                break
            notes.append(f"Check {cycle}: {strip_thinking(critique.text).strip()}")
            prompt = question(drafter.task, brief(prompts.plan))
            plan = await context.ask(prompt, role="plan", sample=cycle, think=drafter.think)
            notes.append(f"Plan {cycle}: {strip_thinking(plan.text).strip()}")
            drafts.append(await drafter.draft(role="act", sample=cycle, brief=brief(prompts.act)))
            latest = len(drafts) - 1
            # A revision that gives no answer never displaces one that does.
            if drafts[latest].answer is not None:
                best = latest
    except CapReached:
        drafter.trace.capped = True
    return best


async def _check(drafter: Drafter, draft: Draft, number: int) -> Reply:
    """Check a draft, with the rung's tools.

    A verifier model has none, because only the main model's tool protocol is known.
    """
    context, prompts = drafter.context, drafter.context.config.prompts
    asked, verdict = fill(prompts.check, answer=drafter.working(draft)), prompts.verdict
    # A checker never gets a task's own tools, since it would spend the budget of the answer that it checks.
    if drafter.task.environment or not (drafter.tools and context.checks_itself):
        return await context.ask(
            question(drafter.task, asked, verdict), role="check", sample=number, think=drafter.think
        )
    prompt = question(drafter.task, asked, drafter.about_tools("check", number), verdict)
    talk = await converse(drafter.task, context, prompt, verdict, role="check", sample=number, think=drafter.think)
    return talk.reply
