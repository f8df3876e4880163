"""A2, `sample`: several candidates vote on the canonical answer."""

from functools import cache
from itertools import permutations

from ipm.agents.ladder.drafting import Drafter
from ipm.core.vote import tally


async def sample_and_vote(drafter: Drafter, samples: int) -> int:
    """Returns the winning draft. Candidate 0 is the very call that the rung without `sample` makes."""
    context = drafter.context
    others = range(1, samples)
    if context.votes_by_sampling:
        drafts = [drafter.draft(sample=sample, sampled=True) for sample in others]
    else:
        lines = approach_lines(context.config.prompts.approaches)
        drafts = [drafter.draft(sample=sample, approach=lines[sample - 1]) for sample in others]
    drafter.trace.drafts += await context.gather(drafter.draft(), *drafts)
    vote = drafter.trace.vote = tally([draft.answer for draft in drafter.trace.drafts])
    return vote.ranking[0] if vote.ranking else 0


@cache
def approach_lines(approaches: tuple[str, ...]) -> tuple[str, ...]:
    """At temperature 0, only a different prompt gives a different reply. When the lines run out, pairs are used."""
    return (*approaches, *(" ".join(pair) for pair in permutations(approaches, 2)))
