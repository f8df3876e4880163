"""Rungs on which many trials gave no usable answer. Their scores say more about the setup than about the model."""

from collections import Counter
from typing import TypedDict

from ipm.analysis.ledger import Ledger
from ipm.analysis.panel import Panel
from ipm.analysis.trial import Trial
from ipm.store import journal
from ipm.store.records import TrialRecord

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
            example = None if panel.ledger.info.pack.sealed else _example(panel.ledger, first)
            found.append(Faults(rung=rung.name, trials=kinds.total(), of=len(trials), kinds=ranked, example=example))
    return sorted(found, key=lambda each: -each["trials"] / each["of"])


def _example(ledger: Ledger, trial: Trial) -> Example:
    [record] = journal.read_at(ledger.store.journal, [trial.offset])
    assert isinstance(record, TrialRecord)
    text = " ".join((record.submissions[0].text.strip() or record.reason or "").split())
    if len(text) > _EXCERPT:  # what tells of a cut is the end
        text = f"...{text[-_EXCERPT:]}" if record.outcome == "cut_off" else f"{text[:_EXCERPT]}..."
    return Example(task=record.task, variant=record.variant, repeat=record.repeat, text=text)
