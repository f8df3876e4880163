"""Marks that are only a best reading: the reply had no clear answer, or words that may change it."""

from typing import TypedDict

from ipm.analysis.panel import Panel
from ipm.store import journal
from ipm.store.records import TrialRecord

_MOST_LISTED = 50  # of one rung
_EXCERPT = 80  # characters


class UnsureTrial(TypedDict):
    rung: str
    task: str
    variant: str
    repeat: int
    quality: float | None
    text: str | None  # the reply's end; None for a sealed pack


def unsure_trials(panel: Panel) -> list[UnsureTrial]:
    found: list[UnsureTrial] = []
    ledger = panel.ledger
    for column, rung in enumerate(ledger.info.rungs):
        trials = [trial for trial in panel.trials(column) if trial.marks.unsure][:_MOST_LISTED]
        records = journal.read_at(ledger.store.journal, [trial.offset for trial in trials]) if trials else ()
        for trial, record in zip(trials, records, strict=True):
            assert isinstance(record, TrialRecord)
            words = " ".join(record.submissions[0].text.split())
            text = f"...{words[-_EXCERPT:]}" if len(words) > _EXCERPT else words
            found.append(
                UnsureTrial(
                    rung=rung.name,
                    task=record.task,
                    variant=record.variant,
                    repeat=record.repeat,
                    quality=trial.marks.quality,
                    text=None if ledger.info.pack.sealed else text,
                )
            )
    return found
