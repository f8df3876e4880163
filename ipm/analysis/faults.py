"""Rungs on which many trials gave no usable answer. Their scores say more about the setup than about the model."""

from collections import Counter
from typing import TypedDict

from ipm.analysis.ledger import Ledger
from ipm.analysis.panel import Panel
from ipm.analysis.trial import Trial
from ipm.store import journal
from ipm.store.records import TrialRecord, unit_of

TOLERATED = 0.05
_EXCERPT = 48  # characters


class Example(TypedDict):
    task: str
    variant: str
    repeat: int
    text: str  # a few words of what was submitted or, where nothing was, of the reason given


class Faults(TypedDict):
    rung: str
    trials: int
    of: int
    kinds: dict[str, int]  # the commonest first
    cause: str  # the commonest kind, told more exactly where its example can
    example: Example | None  # of the commonest kind; None for a sealed pack, and in a public export


def faults(panel: Panel) -> list[Faults]:
    """The worst rung first."""
    found: list[Faults] = []
    for column, rung in enumerate(panel.ledger.info.rungs):
        trials = panel.trials(column)
        kinds = Counter(kind for trial in trials if (kind := trial.fault))
        if kinds.total() > TOLERATED * len(trials):
            ranked = dict(kinds.most_common())
            alike = (trial for trial in trials if trial.fault == next(iter(ranked)))
            first = min(alike, key=lambda trial: 1 if trial.marks.quality is None else trial.marks.quality)
            cause, example = _looked_into(panel.ledger, first)
            found.append(
                {
                    "rung": rung.name,
                    "trials": kinds.total(),
                    "of": len(trials),
                    "kinds": ranked,
                    "cause": cause,
                    "example": None if panel.ledger.info.pack.sealed else example,
                }
            )
    return sorted(found, key=lambda each: -each["trials"] / each["of"])


def _looked_into(ledger: Ledger, trial: Trial) -> tuple[str, Example]:
    [record] = journal.read_at(ledger.store.journal, [trial.offset])
    assert isinstance(record, TrialRecord) and trial.fault
    cause, text = trial.fault, record.submissions[0].text.strip() or record.reason or ""
    if record.outcome == "scaffold_error":
        text = record.reason or text
    if (cause, record.outcome) == ("empty", "answered") and ledger.info.kind == "ladder":
        # Nothing was submitted, but the server is to blame only if nothing came from it.
        replies = [call.reply for call in ledger.journal.read(unit_of(record)).calls if call.key in record.calls]
        blank = [reply for reply in replies if not (reply.text.strip() or reply.tool_calls)]
        if not blank:
            cause, text = "not_submitted", replies[0].text if len(replies) == 1 else ""
        elif any(reply.reasoning for reply in blank):
            cause = "only_reasoning"
    text = " ".join(text.split())
    if len(text) > _EXCERPT:  # where an answer is missing, the end tells why
        text = f"...{text[-_EXCERPT:]}" if cause in ("cut_off", "not_submitted") else f"{text[:_EXCERPT]}..."
    return cause, Example(task=record.task, variant=record.variant, repeat=record.repeat, text=text)
