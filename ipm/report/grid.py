"""The page's task grid: every trial's score, and how it ended."""

from itertools import groupby
from typing import Any, NamedTuple

from ipm.analysis.ledger import Ledger
from ipm.analysis.naming import label, nearest_rung, rungs_below
from ipm.analysis.trial import Trial

_PENDING = ("pending", "pending", None)


class Row(NamedTuple):
    task: str
    variant: str
    family: str
    difficulty: str | None
    scores: list[list[float | None]]  # by repeat, and then by rung
    ends: list[list[int]]  # likewise; each is a place in `endings`


def grid_data(ledger: Ledger, metric: str) -> dict[str, Any]:
    info, tasks = ledger.info, ledger.store.tasks
    endings: dict[tuple[str, str, str | None], int] = {}

    def ending(trial: Trial | None) -> int:
        return endings.setdefault((trial.outcome, trial.result, trial.fault) if trial else _PENDING, len(endings))

    rows = []
    for (task, variant), units in groupby(ledger.units, key=lambda unit: unit[:2]):
        repeats = [[ledger.trials.get((unit, rung.name)) for rung in info.rungs] for unit in units]
        scores = [[_score(trial, metric) for trial in trials] for trials in repeats]
        ends = [list(map(ending, trials)) for trials in repeats]
        rows.append(Row(task, variant, tasks[task].family, tasks[task].difficulty, scores, ends))
    return {
        "rungs": [
            {
                "name": rung.name,
                "label": label(rung, info),
                "calls": rung.max_calls,
                "tool_calls": rung.max_tool_calls,
                "below": rungs_below(info, rung),
                "nearest": nearest_rung(info, rung),
            }
            for rung in info.rungs
        ],
        "changes_files": bool(info.treatment.workspace),
        "is_ingested": ledger.is_ingested,
        "climb": info.climbed,
        "pack": info.pack.name,
        "rows": rows,
        "endings": list(endings),
    }


def _score(trial: Trial | None, metric: str) -> float | None:
    score: float | None = getattr(trial.marks, metric) if trial else None
    if score is None:
        return None
    rounded = round(score, 4)
    return int(rounded) if rounded in (0, 1) else rounded
