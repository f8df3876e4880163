"""What an agent did on the way to its answer. The journal keeps it, so a report can explain each step."""

from typing import Literal

import msgspec

from ipm.core.messages import Finish


class Draft(msgspec.Struct, omit_defaults=True):
    """One candidate answer: a sample, or a revision made in the loop."""

    text: str  # as it would be submitted: the working before the marker is cut off
    role: str  # with `sample`, names the calls that made it: "answer" for a sample, "act" for a revision
    sample: int
    answer: str | None = None  # a digest of the canonical answer; None where unreadable, or where no vote is held
    finish: Finish | Literal["at_cap"] = "stop"
    refusal: str | None = None
    alternatives: tuple[str, ...] = ()
    # abandoned: a cap ended it before it gave an answer
    fate: Literal["selected", "discarded", "abandoned"] = "discarded"


class Vote(msgspec.Struct, omit_defaults=True):
    ranking: tuple[int, ...]  # the earliest draft of each distinct answer, best first; empty if none was readable
    counts: tuple[int, ...]  # the votes for each of `ranking`

    @property
    def tied(self) -> bool:
        return len(self.counts) > 1 and self.counts[0] == self.counts[1]


class Verdict(msgspec.Struct, omit_defaults=True):
    shown: tuple[int, ...]  # the drafts put to the verifier, in the order shown
    picked: int | None  # a draft's index; None where the verdict was unusable and the vote stood


class DraftCheck(msgspec.Struct, omit_defaults=True):
    draft: int
    verdict: Literal["accepted", "rejected", "unusable"]


class Trace(msgspec.Struct, omit_defaults=True):
    """Indexes point into `drafts`, which holds the samples in order and then the revisions."""

    drafts: list[Draft] = []
    vote: Vote | None = None
    verdict: Verdict | None = None  # None also where the verifier was skipped
    checks: list[DraftCheck] = []  # the first is of the answer that entered the loop
    capped: bool = False  # a cap ended the loop, or a user's agent
    tools_offered: bool = False
    tool_failures: int = 0  # includes calls that named no tool or had unusable arguments
    # Of the task's own budgets: what the submitted play's tool calls used, and what all the trial's did.
    used: dict[str, int] = {}
    used_in_all: dict[str, int] = {}
