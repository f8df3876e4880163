"""One finished trial, reduced to the figures that a report needs. Its text stays in the journal."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import attrgetter

import msgspec

from ipm.core.trace import Trace
from ipm.core.vote import tally
from ipm.scoring.scores import TrialScore
from ipm.statistics.gains import Leeway
from ipm.store.records import Cost, TrialRecord, Unit

NOT_SCORED = "not scored yet"
READ_SCORES = ("quality", "solved")  # those that rest on a reading of the answer
_OWN_MARKS = ("quality", "strict", "solved", "best", "format_ok", "doubtful", "unsure")
_ROUNDING = 1e-9  # weighted shares may add up to a hair under 1
FULL_MARKS = 1 - _ROUNDING


class Marks(msgspec.Struct, frozen=True, gc=False):
    """A trial's scores. All but `best` are of its first attempt."""

    quality: float | None = None
    strict: float | None = None
    best: float | None = None
    format_ok: bool | None = None
    readable: bool = True
    unmeasured: str | None = NOT_SCORED
    drafts: tuple[float | None, ...] = ()
    doubtful: bool = False  # as in `Score`
    others: dict[str, float] | None = None  # the scorer's further scores, by name
    unsure: bool = False  # as in `Score`
    reply: int = 0  # a hash of the text, where its mark is unsure

    @property
    def solved(self) -> float | None:
        return None if self.quality is None else float(self.quality >= FULL_MARKS)

    def named(self, name: str) -> float | None:
        """A reply with no answer never reached the scorer, and has 0 for every score."""
        if name in _OWN_MARKS:
            value: float | None = getattr(self, name)
            return value
        return (self.others or {}).get(name, None if self.readable or self.quality is None else 0.0)

    def leeway(self, name: str) -> Leeway | None:
        """None where the score of this name is not open."""
        if self.doubtful:
            return Leeway(object(), 0.0, 1 - (self.named(name) or 0.0))
        if self.unsure and name in READ_SCORES and (score := self.named(name)) is not None:
            return Leeway(self.reply, float(score == 1), 1 - score)
        return None


class Sampling(msgspec.Struct, frozen=True, gc=False):
    size: int
    distinct: int
    tied: bool
    candidates: tuple[float, ...]  # each one's quality; empty if any is unmeasured
    vote_at: tuple[float, ...]  # the quality that a vote among the first 1, 2, ... would have had


class Review(msgspec.Struct, frozen=True, gc=False):
    """What a verifier, or a round of checks and revisions, did to the answer that it was given."""

    change: int  # 1 if the quality rose, -1 if it fell
    unusable: bool
    rejected: bool = False
    revisions: int = 0


class Trial(msgspec.Struct, frozen=True, gc=False):
    offset: int  # of its line in the journal
    outcome: str
    reason: str | None
    marks: Marks
    cost: Cost
    waste: Cost | None
    first_draft: int  # a hash, which tells whether one request got the same answer in two repeats
    sampling: Sampling | None
    verifier: Review | None
    checked: Review | None
    tools_offered: bool
    tool_failures: int
    blank: bool  # it submitted nothing
    charges: range = range(0)  # its places in the ledger's `charges`

    @property
    def fault(self) -> str | None:
        """Why it gave no usable answer, if it gave none."""
        if self.outcome == "unserved":  # it is not scored
            return None
        if self.outcome == "cut_off" and self.reason not in (None, "repetition"):
            return "ended_early"
        if self.outcome not in ("answered", "at_cap"):
            return self.reason if self.reason in ("repetition", "swallowed_tool_call") else self.outcome
        if self.blank:
            return "empty" if self.outcome == "answered" else self.outcome
        return None if self.marks.readable else "unreadable"

    @property
    def result(self) -> str:
        quality = self.marks.quality
        if quality is None:
            return "unmeasured"
        if self.outcome == "refused":
            return "refused"
        if quality >= FULL_MARKS:
            return "right"
        if quality > 0:
            return "partial"
        return "wrong" if self.marks.readable else "unreadable"


TrialKey = tuple[Unit, str]  # and the rung


def reader_of(score: str) -> Callable[[Trial], float | None]:
    return attrgetter(f"marks.{score}") if score in _OWN_MARKS else lambda trial: trial.marks.named(score)


def key_of(record: TrialRecord | TrialScore) -> TrialKey:
    return (record.task, record.variant, record.repeat), record.rung


def marks_of(score: TrialScore) -> Marks:
    first = score.attempts[0]
    known = [attempt.quality for attempt in score.attempts if attempt.quality is not None]
    best = max(known) if len(known) == len(score.attempts) else None
    unmeasured = (first.unmeasured or "no reason recorded") if first.quality is None else None
    return Marks(
        first.quality,
        first.strict,
        best,
        first.format_ok,
        first.readable,
        unmeasured,
        score.drafts,
        first.doubtful,
        first.scores,
        first.unsure,
    )


def reduce_trial(record: TrialRecord, offset: int, marks: Marks) -> Trial:
    trace = record.trace
    qualities = [quality for quality in marks.drafts if quality is not None]
    if len(qualities) != len(trace.drafts):
        qualities = []
    return Trial(
        offset=offset,
        outcome=record.outcome,
        reason=record.reason,
        marks=marks,
        cost=record.cost,
        waste=record.waste,
        first_draft=hash(trace.drafts[0].text if trace.drafts else None),
        sampling=_sampling(trace, qualities),
        verifier=_verifier(trace, qualities),
        checked=_checked(trace, qualities, marks.quality),
        tools_offered=trace.tools_offered,
        tool_failures=trace.tool_failures,
        blank=not (record.submissions[0].text.strip() or record.submissions[0].end_state),
    )


def cost_on(cost: Cost | None, axis: str) -> float:
    """NaN where unknown, so that no sum can pass over it."""
    value = getattr(cost, axis, None)
    return math.nan if value is None else value


def _sampling(trace: Trace, qualities: Sequence[float]) -> Sampling | None:
    if trace.vote is None:
        return None
    answers = [draft.answer for draft in trace.drafts if draft.role == "answer"]
    pattern = tuple(answer and str(answers.index(answer)) for answer in answers)
    vote_at = tuple(qualities[winner] for winner in _winners(pattern)) if qualities else ()
    size = len(answers)
    return Sampling(size, len(trace.vote.ranking), trace.vote.tied, tuple(qualities[:size]), vote_at)


@lru_cache(maxsize=8192)
def _winners(answers: tuple[str | None, ...]) -> tuple[int, ...]:
    rankings = (tally(answers[:count]).ranking for count in range(1, len(answers) + 1))
    return tuple(ranking[0] if ranking else 0 for ranking in rankings)


def _verifier(trace: Trace, qualities: Sequence[float]) -> Review | None:
    if trace.verdict is None:
        return None
    picked = trace.verdict.picked
    if picked is None or not (qualities and trace.vote and trace.vote.ranking):
        return Review(change=0, unusable=picked is None)
    return Review(change=_direction(qualities[trace.vote.ranking[0]], qualities[picked]), unusable=False)


def _checked(trace: Trace, qualities: Sequence[float], final: float | None) -> Review | None:
    if not trace.checks:
        return None
    first = trace.checks[0]
    return Review(
        change=_direction(qualities[first.draft], final) if qualities and final is not None else 0,
        unusable=trace.checks[-1].verdict == "unusable",
        rejected=first.verdict == "rejected",
        revisions=sum(draft.role == "act" for draft in trace.drafts),
    )


def _direction(before: float, after: float) -> int:
    return (after > before + _ROUNDING) - (after < before - _ROUNDING)
