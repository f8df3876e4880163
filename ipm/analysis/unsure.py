"""Marks that are only a best reading: the reply had no clear answer, or words that may change it."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from ipm.analysis.panel import Panel
from ipm.statistics.fixed import Values
from ipm.store import journal
from ipm.store.records import TrialRecord

CONFIRMED = ("improves", "worsens", "negligible")
_MOST_LISTED = 50  # of one rung
_EXCERPT = 80  # characters


class UnsureTrial(TypedDict):
    rung: str
    task: str
    variant: str
    repeat: int
    quality: float | None
    text: str | None  # the reply's end; None for a sealed pack


def either_way(panel: Panel, score: str, columns: Sequence[int] = ()) -> tuple[Values, Values]:
    """Each row's scores, had every unsure mark been wrong, and had every one been right.

    Where all of `columns` submitted one text, its mark would change for all alike, so it stays.
    """
    values, unsure = panel.figure(score), panel.figure("unsure") == 1
    if score not in ("quality", "solved"):  # the others do not rest on a reading of the answer
        return values, values
    if len(columns) > 1:
        texts = panel.figure("submitted")[:, columns]
        unsure &= (texts != texts[:, :1]).any(axis=1)[:, None]
    return np.where(unsure & (values == 1), 0.0, values), np.where(unsure, 1.0, values)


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
