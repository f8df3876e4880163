"""The lines of `journal.jsonl`."""

from typing import Any, Final, Literal

import msgspec

from ipm.core.messages import Record, Reply, Request, ToolCall, Usage
from ipm.core.trace import Trace
from ipm.designs.schedule import Unit as Unit
from ipm.tasks.workspace import EndState

Outcome = Literal[
    "answered",
    "cut_off",
    "over_context",
    "filtered",
    "refused",
    "bad_tool_call",
    "empty",
    "only_reasoning",
    "at_cap",
    "scaffold_error",
    "unserved",
]
# What a million tokens add to a call's list price if read from the cache, written to it, and written for longer.
CacheRates = tuple[float, float, float]
RUN_FORMAT: Final = 2  # of `run.json` and the journal


class StartRecord(Record, frozen=True, tag="start"):
    """Written each time the run starts or resumes."""

    format_version: int
    time: str
    build: str
    run_hash: str  # of `run.json` less its `local` part, so an edited setting shows
    concurrency: int
    deviations: tuple[str, ...] = ()  # from the plan, on this resume; those of the first start are in `run.json`
    max_usd: float | None = None


class SentRecord(Record, frozen=True, tag="sent"):
    """Written before each attempt leaves, so that one in flight at a kill still counts.

    A call or a billed attempt with the same key closes it, and so does a second one of these that is `unbilled`.
    """

    key: str
    model: str
    held_usd: float | None = None  # the most that it should cost
    unbilled: bool = False


class CallRecord(Record, frozen=True, tag="call"):
    """One request to a model that returned. A preflight call has the role "preflight" and no task."""

    key: str
    task: str
    repeat: int
    role: str
    model: str
    request: Request
    reply: Reply
    seconds: float | None  # of the attempt that returned, without queueing or back-off
    variant: str = ""
    sample: int = 0
    step: int = 0
    attempts: int = 1
    list_usd: float | None = None  # with no cache
    spent_usd: float | None = None
    cache_rates: CacheRates | None = None  # where the call has a price, and its server reports on a cache
    joules: float | None = None
    reused: bool = False  # an earlier run sent it, and this one spent nothing
    asked_for: str | None = None  # as in `Call`
    # By field, the ids of what a long request holds. Those fields are empty until `Units` reads the call.
    stored: dict[str, tuple[str, ...]] = {}


class MessageRecord(Record, frozen=True, tag="message"):
    """A message or a tool that calls refer to, or else a run of the ids of others."""

    id: str
    value: msgspec.Raw = msgspec.Raw(b"null")
    items: tuple[str, ...] = ()
    pieces: tuple[str, ...] = ()  # in place of a long `value`, the ids of the texts that its JSON was cut into


class BilledRecord(Record, frozen=True, tag="billed"):
    """An attempt that gave no reply to keep, and was or may have been paid for. No rung is charged for it."""

    model: str
    usage: Usage
    spent_usd: float | None = None
    held_usd: float | None = None  # the most that it can have cost, where the server gave no counts
    key: str = ""

    @property
    def usd(self) -> float:
        """What it counts against a budget."""
        return self.spent_usd or self.held_usd or 0.0


class BatchRecord(Record, frozen=True, tag="batch"):
    """A batch job is written before it is submitted, again with its id, and once more when it is all collected."""

    token: str  # ipm's own name for it
    model: str = ""
    time: str = ""
    calls: dict[str, float] = {}  # by key, the dollars that the budget holds for each
    job: str | None = None
    ended: bool = False


class ToolRecord(Record, frozen=True, tag="tool"):
    key: str
    task: str
    repeat: int
    role: str
    call: ToolCall
    output: str
    seconds: float
    failed: bool = False
    malformed: bool = False  # it named no tool on offer, or its arguments were unusable
    variant: str = ""
    sample: int = 0
    step: int = 0
    used: dict[str, int] = {}  # these two are as in `ToolResult`
    adds: dict[str, list[Any]] = {}


class Cost(Record, frozen=True):
    """What a trial was charged. A figure is None if it is unknown for any of the trial's calls."""

    calls: int | None = None
    tool_calls: int | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    tokens_cached: int | None = None
    tokens_reasoning: int | None = None
    seconds: float | None = None  # the critical path; in `waste`, the plain sum
    wall_seconds: float | None = None  # by the clock, less ipm's own waits; None if it did not make all its calls
    usd: float | None = None  # the journal has the list price; the analysis moves that to `list_usd`, and adds a cache
    list_usd: float | None = None
    joules: float | None = None
    flops: float | None = None  # an estimate: 2 × parameters × tokens
    peak_memory_bytes: int | None = None  # only under --isolate

    @property
    def tokens(self) -> int | None:
        return None if self.tokens_in is None or self.tokens_out is None else self.tokens_in + self.tokens_out


class Submission(Record, frozen=True):
    text: str
    cut_off: bool = False
    end_state: EndState = ()  # of a task that changes files


class TrialRecord(Record, frozen=True, tag="trial"):
    """A finished trial. One that lost a call has no record: it is pending."""

    task: str
    repeat: int
    rung: str
    outcome: Outcome
    submissions: tuple[Submission, ...]  # at least one; more only where the task allows more attempts
    calls: tuple[str, ...]  # the keys of its model and tool calls, by role, sample and step
    evidence: str  # a digest of what those calls returned
    cost: Cost
    trace: Trace
    variant: str = ""
    reason: str | None = None  # of a refusal, an agent's error, or a request that was not served
    waste: Cost | None = None  # the part of `cost` spent on drafts that were not submitted; None if there were none
    log: str | None = None  # the end of a program's standard error, or an agent's traceback. It is never published
    blocked: str | None = None  # the line at which the agent held up its event loop


class DecisionRecord(Record, frozen=True, tag="decision"):
    """What a design decided, once the trials before it had finished."""

    decision: dict[str, Any]  # as `Decision` writes it


class LookRecord(Record, frozen=True, tag="look"):
    """A decision of the stopping rule, as format 1 wrote it."""

    groups: int
    measured: int
    settled: tuple[tuple[str, str, int], ...] = ()
    dropped: tuple[str, ...] = ()


class StopRecord(Record, frozen=True, tag="stop"):
    """Written when the run ends or stops in an orderly way."""

    time: str
    seconds: float
    reason: str | None = None  # why it stopped early
    joules: float | None = None  # all that the meter counted since the start record


JournalRecord = (
    StartRecord
    | SentRecord
    | CallRecord
    | MessageRecord
    | BilledRecord
    | BatchRecord
    | ToolRecord
    | TrialRecord
    | DecisionRecord
    | LookRecord
    | StopRecord
)


def unit_of(record: CallRecord | ToolRecord | TrialRecord) -> Unit:
    return record.task, record.variant, record.repeat
