"""The tasks whose score fell or rose between two runs, each with the two trials that show it best."""

from collections import defaultdict
from statistics import fmean
from typing import TypedDict

from ipm.analysis.arms import Arm
from ipm.analysis.cheapest import DIGITS
from ipm.store.records import Unit

Scores = dict[Unit, float]


class Which(TypedDict):
    task: str
    variant: str
    repeat: int


class Move(TypedDict):
    task: str  # its id in the later run
    before: float  # the mean over its variants and repeats
    after: float
    from_trial: Which
    to_trial: Which


class Moves(TypedDict):
    """The largest first. They are None for a sealed pack."""

    fell: list[Move] | None
    rose: list[Move] | None


def moves(before: Arm, after: Arm, metric: str) -> Moves:
    if before.panel.ledger.info.pack.sealed or after.panel.ledger.info.pack.sealed:
        return Moves(fell=None, rose=None)
    tasks = zip(_by_task(before, metric).values(), _by_task(after, metric).items(), strict=True)
    found = [move for earlier, (task, later) in tasks if (move := _move(task, earlier, later))]
    found.sort(key=lambda move: -round(abs(move["after"] - move["before"]), DIGITS))
    return Moves(
        fell=[move for move in found if move["after"] < move["before"]],
        rose=[move for move in found if move["after"] > move["before"]],
    )


def _by_task(arm: Arm, metric: str) -> dict[str, Scores]:
    panel, column = arm.panel.measured, arm.column
    found: defaultdict[str, Scores] = defaultdict(dict)
    for unit, score in zip(panel.units, panel.column(metric, column).tolist(), strict=True):
        found[unit[0]][unit] = score
    return found


def _move(task: str, earlier: Scores, later: Scores) -> Move | None:
    before, after = fmean(earlier.values()), fmean(later.values())
    if not round(after - before, DIGITS):
        return None
    sign = 1 if after > before else -1
    # The furthest apart, in one wording where the runs share any.
    starts = {unit[1]: unit for unit in sorted(earlier, key=lambda unit: (sign * earlier[unit], unit), reverse=True)}
    furthest = min(earlier, key=lambda unit: sign * earlier[unit])
    end = max(later, key=lambda unit: sign * (later[unit] - earlier[starts.get(unit[1], furthest)]))
    start = starts.get(end[1], furthest)
    return Move(task=task, before=before, after=after, from_trial=_which(start), to_trial=_which(end))


def _which(unit: Unit) -> Which:
    return Which(task=unit[0], variant=unit[1], repeat=unit[2])
