"""A3, `verify`: a model sees the distinct answers, and picks one."""

from ipm.agents.ladder.drafting import Drafter
from ipm.agents.ladder.prompts import fill
from ipm.agents.ladder.verdicts import read_pick
from ipm.answers.thinking import strip_thinking
from ipm.core.trace import Verdict
from ipm.tasks.statement import question


async def verify(drafter: Drafter, winner: int) -> int:
    """Returns the draft picked, or the vote's winner where there is no choice or no usable verdict."""
    context, trace = drafter.context, drafter.trace
    if trace.vote is None or len(trace.vote.ranking) < 2:
        return winner
    # In the vote's order, a verifier that favours the first answer would only repeat the vote.
    shown = sorted(trace.vote.ranking, key=lambda index: context.seed("order", trace.drafts[index].answer))
    answers = "\n\n".join(
        f"Answer {number}:\n{strip_thinking(trace.drafts[index].text)}" for number, index in enumerate(shown, 1)
    )
    prompt = question(drafter.task, fill(context.config.prompts.verify, answers=answers, count=str(len(shown))))
    position = read_pick(await context.ask(prompt, role="verify", think=drafter.think), len(shown))
    trace.verdict = Verdict(tuple(shown), None if position is None else shown[position])
    return winner if position is None else shown[position]
