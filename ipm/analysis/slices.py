"""Results for parts of a run: by a task's labels, and by prompt variant."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TypedDict

import numpy as np

from ipm.analysis import looks
from ipm.analysis.contrasts import Weighed
from ipm.analysis.panel import Panel
from ipm.analysis.results import Ends
from ipm.analysis.rungs import COST_AXES, attempts_allowed
from ipm.designs.arrangement import STEPS
from ipm.statistics.fixed import Change, Estimate, cost_multiplier, score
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


class TagContrast(Ends, Change):
    tag: str
    rung: str


class VariantContrast(Ends, Change):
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


def breakdowns(panel: Panel, metric: str, margin: float, chain: list[int]) -> Breakdowns:
    tasks = panel.ledger.store.tasks
    limit = {variant.name: variant.demonstrations for variant in panel.ledger.info.variants}
    several_attempts = attempts_allowed(panel) > 1

    def shown(unit: Unit) -> str | None:
        given = tasks[unit[0]].demonstrations
        return str(len(given[: limit[unit[1]]])) if given else None

    def described(parts: dict[str, Panel]) -> dict[str, Slice]:
        names = sorted(parts, key=_natural_order) if len(parts) <= MOST_VALUES else []
        return {name: _part(parts[name].measured, metric, chain, several_attempts) for name in names}

    def split_by(tag: str) -> dict[str, Panel]:
        return panel.split(lambda unit: tasks[unit[0]].tags.get(tag))

    tags = {tag: split_by(tag) for tag in sorted({tag for task in tasks.values() for tag in task.tags})}

    return {
        "family": described(panel.split(lambda unit: tasks[unit[0]].family)),
        "difficulty": described(panel.split(lambda unit: tasks[unit[0]].difficulty)),
        "demonstrations": described(panel.split(shown)),
        "tags": {tag: described(parts) for tag, parts in tags.items()},
        "tag_contrasts": [
            found for tag, parts in tags.items() for found in _tag_contrasts(tag, parts, metric, margin, chain)
        ],
    }


def _tag_contrasts(
    tag: str, parts: dict[str, Panel], metric: str, margin: float, chain: list[int]
) -> Iterator[TagContrast]:
    """Compare a tag's second value with its first, if it has just two and every group has tasks of both."""
    if tag == BACKWARD[0] and parts.keys() >= set(BACKWARD[1:]):
        parts = _on_shared_groups({name: parts[name].measured for name in BACKWARD[1:]})
    if len(parts) != 2:
        return
    (first, before), (second, after) = ((name, part.measured) for name, part in parts.items())
    if before.tasks and before.group_numbers == after.group_numbers:
        differences = after.scores(metric) - before.scores(metric)
        for column, change in zip(
            chain, looks.changes(before.ledger.info, [differences[:, column] for column in chain], margin), strict=True
        ):
            yield {"tag": tag, "rung": before.ledger.info.rungs[column].name, "from": first, "to": second, **change}


def _on_shared_groups(parts: dict[str, Panel]) -> dict[str, Panel]:
    def group(part: Panel, unit: Unit) -> str | None:
        return part.ledger.store.tasks[unit[0]].group

    shared = set.intersection(*({group(part, unit) for unit in part.units} for part in parts.values())) - {None}
    return {name: part.take([group(part, unit) in shared for unit in part.units]) for name, part in parts.items()}


def _part(panel: Panel, metric: str, chain: list[int], several_attempts: bool) -> Slice:
    rungs, scores = panel.ledger.info.rungs, panel.scores(metric)
    best = panel.scores("best")
    return {
        "tasks": panel.tasks,
        "rungs": {rungs[column].name: score(scores[:, column]) for column in chain},
        "best_attempt": {rungs[c].name: score(best[best[:, c] >= 0, c]) for c in chain} if several_attempts else None,
        "gain": looks.difference(panel.ledger.info, scores[:, chain[-1]] - scores[:, chain[0]])
        if len(chain) > 1
        else None,
        "parts": dict(_gains_of_parts(panel, metric)),
    }


def _gains_of_parts(panel: Panel, metric: str) -> Iterator[tuple[str, Estimate | None]]:
    ledger = panel.ledger
    for contrast in ledger.info.contrasts:
        if contrast.family == STEPS or len(contrast.parts) == 1:
            gains = Weighed(contrast, panel, False).of(panel.scores(metric))
            is_spoilt = ledger.conduct.switches.spoil(contrast)
            yield contrast.name, None if is_spoilt else looks.difference(ledger.info, gains[~np.isnan(gains)])


def _natural_order(name: str) -> tuple[int, list[str], str]:
    parts = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())]
    return _DIFFICULTY.get(name.lower(), len(_DIFFICULTY)), parts, name


def _on_shared_tasks(before: Panel, after: Panel) -> tuple[Panel, Panel]:
    common = set(before.measured.task_ids) & set(after.measured.task_ids)
    return before.measured.only(common), after.measured.only(common)


def variant_contrasts(parts: dict[str, Panel], info: RunInfo, metric: str, margin: float) -> list[VariantContrast]:
    found: list[VariantContrast] = []
    shared = cache(lambda first, second: _on_shared_tasks(parts[first], parts[second]))
    for name in dict.fromkeys(each.family for each in info.contrasts if each.variants):
        family = [
            (each, each.variants) for each in info.family(name) if each.variants and parts.keys() >= set(each.variants)
        ]
        rung = info.family(name)[0].weights[0][0]
        column, pairs = info.names.index(rung), [shared(*ends) for _, ends in family]
        rises = [(after.scores(metric) - before.scores(metric))[:, column] for before, after in pairs]
        for (each, ends), change in zip(family, looks.changes(info, rises, margin), strict=True):
            before, after = shared(*ends)
            ratios = {
                axis: cost_multiplier(before.costs(axis)[:, column], after.costs(axis)[:, column]) for axis in COST_AXES
            }
            found.append(
                {
                    "set": each.wordings,
                    "rung": rung,
                    "from": ends[0],
                    "to": ends[1],
                    "tasks": before.tasks,
                    **change,
                    "cost_ratio": ratios,
                }
            )
    return found
