"""Counting a vote."""

from collections import Counter
from collections.abc import Sequence

from ipm.core.trace import Vote


def tally(answers: Sequence[str | None]) -> Vote:
    """Rank the distinct answers. Ties go to the earliest, and an unreadable candidate (None) has no vote."""
    ranked = Counter(answer for answer in answers if answer is not None).most_common()
    return Vote(tuple(answers.index(answer) for answer, _ in ranked), tuple(votes for _, votes in ranked))
