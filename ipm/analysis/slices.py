"""Results for parts of a run: by a task's labels, and by prompt variant."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TypedDict

import numpy as np

from ipm.analysis.arms import Arm
from ipm.analysis.contrasts import Weighed
from ipm.analysis.panel import Panel, on_same_tasks
from ipm.analysis.results import Ends
from ipm.analysis.rungs import attempts_allowed
from ipm.designs.arrangement import STEPS
from ipm.statistics.fixed import Estimate, score
from ipm.statistics.gains import TestedGain, judge
from ipm.store.records import Unit
from ipm.store.run import RunInfo

MOST_VALUES = 100  # a tag with more values than this names tasks, and is no breakdown
BACKWARD = ("measured", "when taught", "at the end")  # a curriculum's tag, and the two of its values to compare
_DIFFICULTY = {"easy": 0, "medium": 1, "hard": 2}


class Slice(TypedDict):
    tasks: int
    rungs: dict[str, Estimate | None]
    best_attempt: dict[str, Estimate | None] | None
    gain: Estimate | None
    parts: dict[str, Estimate | None]  # the gain of each step and each part, by its contrast's name


class TagContrast(Ends, TestedGain):
    tag: str
    rung: str


class VariantContrast(Ends, TestedGain):
    set: str | None
    rung: str
    tasks: int
    cost_ratio: dict[str, Estimate | None]


class Breakdowns(TypedDict):
    family: dict[str, Slice]
    difficulty: dict[str, Slice]
    demonstrations: dict[str, Slice]
    tags: dict[str, dict[str, Slice]]
    tag_contrasts: list[TagContrast]


def breakdowns(panel: Panel, metric: str, margin: float) -> Breakdowns:
    tasks = panel.ledger.store.tasks
    limit = {variant.name: variant.demonstrations for variant in panel.ledger.info.variants}
    several_attempts = attempts_allowed(panel) > 1

    def shown(unit: Unit) -> str | None:
        given = tasks[unit[0]].demonstrations
        return str(len(given[: limit[unit[1]]])) if given else None

    def described(parts: dict[str, Panel]) -> dict[str, Slice]:
        names = sorted(parts, key=_natural_order) if len(parts) <= MOST_VALUES else []
        return {name: _part(parts[name], metric, several_attempts) for name in names}

    def split_by(tag: str) -> dict[str, Panel]:
        return panel.split(lambda unit: tasks[unit[0]].tags.get(tag))

    tags = {tag: split_by(tag) for tag in sorted({tag for task in tasks.values() for tag in task.tags})}

    return {
        "family": described(panel.split(lambda unit: tasks[unit[0]].family)),
        "difficulty": described(panel.split(lambda unit: tasks[unit[0]].difficulty)),
        "demonstrations": described(panel.split(shown)),
        "tags": {tag: described(parts) for tag, parts in tags.items()},
        "tag_contrasts": [found for tag, parts in tags.items() for found in _tag_contrasts(tag, parts, metric, margin)],
    }


def _tag_contrasts(tag: str, parts: dict[str, Panel], metric: str, margin: float) -> Iterator[TagContrast]:
    """Compare a tag's second value with its first, if it has just two and every group has tasks of both."""
    if tag == BACKWARD[0] and parts.keys() >= set(BACKWARD[1:]):
        taught, at_the_end = (parts[name].measured.group_numbers for name in BACKWARD[1:])
        shared = np.intersect1d(taught, at_the_end)
        parts = {name: parts[name].take(np.isin(parts[name].group_numbers, shared)) for name in BACKWARD[1:]}
    if len(parts) != 2:
        return
    (first, before), (second, after) = parts.items()
    if before.measured.tasks and set(before.measured.group_numbers) == set(after.measured.group_numbers):
        info = before.ledger.info
        gains = [Arm(after, column).gain(Arm(before, column), metric) for column in info.climbed]
        for rung, change in zip(info.climb, judge(gains, margin), strict=True):
            yield {"tag": tag, "rung": rung, "from": first, "to": second, **change}


def _part(panel: Panel, metric: str, several_attempts: bool) -> Slice:
    info, spoil = panel.ledger.info, panel.ledger.conduct.switches.spoil
    arms = {rung: Arm(panel, column) for rung, column in zip(info.climb, info.climbed, strict=True)}
    return {
        "tasks": panel.measured.tasks,
        "rungs": {rung: score(arm.scores(metric)) for rung, arm in arms.items()},
        "best_attempt": {rung: arm.score("best") for rung, arm in arms.items()} if several_attempts else None,
        "gain": arms[info.climb[-1]].gain(arms[info.climb[0]], metric).shown_interval() if len(arms) > 1 else None,
        "parts": {
            each.name: None if spoil(each) else Weighed(each, panel, False).gain(metric).shown_interval()
            for each in info.contrasts
            if each.family == STEPS or len(each.parts) == 1
        },
    }


def _natural_order(name: str) -> tuple[int, list[str], str]:
    parts = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())]
    return _DIFFICULTY.get(name.lower(), len(_DIFFICULTY)), parts, name


def variant_contrasts(parts: dict[str, Panel], info: RunInfo, metric: str, margin: float) -> list[VariantContrast]:
    found: list[VariantContrast] = []
    shared = cache(lambda first, second: on_same_tasks([parts[first], parts[second]]))
    for name in dict.fromkeys(each.family for each in info.contrasts if each.variants):
        family = [
            (each, each.variants) for each in info.family(name) if each.variants and parts.keys() >= set(each.variants)
        ]
        rung = info.family(name)[0].weights[0][0]
        pairs = [[Arm(panel, info.names.index(rung)) for panel in shared(*ends)] for _, ends in family]
        changes = judge([after.gain(before, metric) for before, after in pairs], margin)
        found += [
            {
                "set": each.wordings,
                "rung": rung,
                "from": ends[0],
                "to": ends[1],
                "tasks": before.panel.measured.tasks,
                **change,
                "cost_ratio": after.cost_ratio(before),
            }
            for (each, ends), (before, after), change in zip(family, pairs, changes, strict=True)
        ]
    return found
