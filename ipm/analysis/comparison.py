"""Runs, or rungs of runs, compared with the first of them, task by task."""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import numpy as np

from ipm.analysis.arms import Arm, average
from ipm.analysis.faults import Faults, faults
from ipm.analysis.frontier import Cell, cell_of
from ipm.analysis.ledger import Ledger
from ipm.analysis.moves import Moves, moves
from ipm.analysis.pairing import Side, lined_up, matched_rungs, same_tasks
from ipm.analysis.results import Ends, Metric
from ipm.analysis.rungs import attempts_allowed, encoding_used
from ipm.analysis.summary import choose_metric, deviations, is_complete
from ipm.analysis.trial import READ_SCORES
from ipm.errors import InputError
from ipm.files import FORMAT_VERSION
from ipm.statistics.fixed import Estimate
from ipm.statistics.gains import TestedGain, judge
from ipm.text import listed, plural

Ids = dict[str, str]  # from a run's task ids to the base's

# The pack's hash, the pairing and the marks speak for these settings.
_NOT_NOTED = ("pack", "tasks", "limit", "limit_takes", "dev", "metric")


class ComparedRun(TypedDict):
    name: str
    run: str
    model: str
    status: str
    synthetic: bool
    dev: bool
    deviations: list[str]
    audit: str
    faults: list[Faults]
    encoding: str | None
    attempts: int
    load_dependent: bool
    rungs: dict[str, Cell]
    uncompared: list[str]  # in words, whatever may have changed and could not be compared


class ComparedScore(TestedGain):
    own_score: float | None  # of `to_rung` over all of its run's tasks, where an unsure or missing mark counts as 0
    regression: bool  # its `as_marked` interval lies below 0


class Compared(Ends, ComparedScore, Moves):
    from_rung: str
    to_rung: str
    tasks: int
    cost_ratio: dict[str, Estimate | None]
    scores: dict[str, ComparedScore]  # the further ones that both runs have


class GateCheck(TypedDict):
    name: str
    passed: bool
    message: str


class Gate(TypedDict):
    status: str  # passed, failed or incomplete
    checks: list[GateCheck]


class Comparison(TypedDict):
    format_version: int
    pack: str
    metric: Metric
    synthetic: bool
    tasks: int
    groups: int
    runs: list[ComparedRun]
    comparisons: list[Compared]  # the last of each run's is its main one
    regression: bool
    notes: list[str]
    gate: Gate | None


def compare(sides: Sequence[Side], metric: str | None = None) -> Comparison:
    """All the comparisons are one Holm family, so adding a rung or a run does not add false alarms."""
    if len(sides) < 2:
        raise InputError("a comparison needs two runs or more; name the baseline first")
    base, names = sides[0], _names(sides)
    metric = choose_metric(base.ledger, metric)
    ids = [same_tasks(base.ledger, side.ledger) for side in sides]
    panels = lined_up(sides, ids)
    matches = [matched_rungs(base, side) for side in sides[1:]]
    pairs = [(number, *pair) for number, (found, _) in enumerate(matches, 1) for pair in found]
    arms = {
        (number, column): Arm(panels[number], column) for number, side in enumerate(sides) for column in side.columns
    }
    for column in dict.fromkeys(lower for _, lower, _ in pairs):
        members = {0: column} | {number: upper for number, lower, upper in pairs if lower == column}
        reached = [panels[number] for number in members]
        if any(side.ledger.info.is_ragged for side in sides):
            reached = lined_up([sides[n].reaching(own) for n, own in members.items()], [ids[n] for n in members])
        arms |= {(n, own): Arm(panel, own) for (n, own), panel in zip(members.items(), reached, strict=True)}
    ends = [(arms[0, lower], arms[number, upper], sides[number]) for number, lower, upper in pairs]
    margin = sides[-1].ledger.info.settings.margin
    scores = {name: _compared_scores(ends, name, margin) for name in (metric, *base.ledger.score_names)}
    comparisons: list[Compared] = [
        {
            "from": names[0],
            "to": names[pairs[place][0]],
            "from_rung": base.names[before.column],
            "to_rung": side.names[after.column],
            "tasks": before.panel.measured.tasks,
            **scores[metric][place],
            "cost_ratio": after.cost_ratio(before),
            **moves(before, after, metric),
            "scores": {
                name: scores[name][place] for name in base.ledger.score_names if name in side.ledger.score_names
            },
        }
        for place, (before, after, side) in enumerate(ends)
    ]
    runs = []
    for number, side in enumerate(sides):
        cells = {side.names[column]: cell_of(arm, metric) for (owner, column), arm in arms.items() if owner == number}
        uncompared = list(_uncompared(base, side, ids[number], *matches[number - 1])) if number else []
        runs.append(_described(names[number], side, cells, uncompared))
    widest = max((before.panel.measured for before, _, _ in ends), key=lambda panel: panel.tasks)
    used = [max(len(arm.panel.measured.rows) for (n, _), arm in arms.items() if n == at) for at in range(len(sides))]
    notes = list(_notes(names, sides, used))
    if widest.tasks > panels[0].measured.tasks:
        counts = ", ".join(f"{side.short_names[arm.column]} on {arm.panel.measured.tasks:,}" for _, arm, side in ends)
        notes.insert(0, f"Settled rungs were dropped early, so each is compared on the tasks that it has: {counts}.")
    return {
        "format_version": FORMAT_VERSION,
        "pack": base.ledger.info.pack.name,
        "metric": metric,
        "synthetic": any(side.ledger.info.synthetic for side in sides),
        "tasks": widest.tasks,
        "groups": widest.groups,
        "runs": runs,
        "comparisons": comparisons,
        "regression": any(each["regression"] for each in comparisons),
        "notes": notes,
        "gate": None,
    }


def _compared_scores(ends: Sequence[tuple[Arm, Arm, Side]], name: str, margin: float) -> list[ComparedScore]:
    """A regression goes by its own interval: by the adjusted test, a fall on six rungs would count less than on one.

    It stands however open its marks are, so that no gate passes a change that makes the replies unreadable.
    """
    gains = [after.gain(before, name) for before, after, _ in ends]
    return [
        {
            **change,
            "own_score": _least_score(side, after.column, name),
            "regression": bool((delta := change["as_marked"]) and delta["high"] < 0),
        }
        for (_, after, side), change in zip(ends, judge(gains, margin), strict=True)
    ]


def _least_score(side: Side, column: int, metric: str) -> float | None:
    own = side.whole.take(side.whole.ran[:, column])
    scores = np.nan_to_num(own.figure(metric))
    if metric in READ_SCORES:
        scores = np.where((own.figure("unsure") == 1) & (scores == 1), 0, scores)
    return average(own.per_group(scores)[:, column])


def cells_of(comparison: Comparison, found: Compared) -> tuple[Cell, Cell]:
    """Before, and after."""
    rungs = {run["name"]: run["rungs"] for run in comparison["runs"]}
    return rungs[found["from"]][found["from_rung"]], rungs[found["to"]][found["to_rung"]]


def _names(sides: Sequence[Side]) -> list[str]:
    names = [
        side.ledger.store.folder.resolve().name + (f":{side.names[side.columns[0]]}" if side.rung else "")
        for side in sides
    ]
    return names if len(set(names)) == len(names) else [f"{name} ({number})" for number, name in enumerate(names, 1)]


def _described(name: str, side: Side, cells: dict[str, Cell], uncompared: list[str]) -> ComparedRun:
    ledger, info = side.ledger, side.ledger.info
    return {
        "name": name,
        "run": str(ledger.store.folder),
        "model": info.settings.model,
        "status": "complete" if is_complete(side.whole) else "incomplete",
        "synthetic": info.synthetic,
        "dev": info.settings.dev,
        "deviations": deviations(ledger),
        "audit": ledger.audit["status"],
        # A comparison is made to be posted, so it quotes no reply.
        "faults": [{**found, "example": None} for found in faults(side.whole) if found["rung"] in cells],
        "encoding": encoding_used(side.whole),
        "attempts": attempts_allowed(side.whole),
        "load_dependent": not info.settings.isolate,
        "rungs": cells,
        "uncompared": uncompared,
    }


def _uncompared(base: Side, side: Side, ids: Ids, pairs: list[tuple[int, int]], rungs: list[str]) -> Iterator[str]:
    if rungs:
        yield f"{listed(rungs)} had no rung to be compared with; name the pair, as in RUN:RUNG RUN:RUNG"
    model, (before, now) = side.ledger.info.settings.model, (each.ledger.spending.asked_for for each in (base, side))
    if before and now and before != now and model == base.ledger.info.settings.model:
        yield f"its agent asks for {now} in place of {before}, but {model} answered both; change --model to match"
    scored = {task for lower, _ in pairs for task in base.reaching(lower).panel.measured.task_ids}
    unpaired = scored - set(ids.values())
    if edited := [task for task in side.ledger.store.tasks if task in unpaired and task not in ids]:
        yield f"{plural(len(edited), 'task')} kept the id but not the text ({listed(edited, 3)}); redo the baseline"
    columns = side.columns if side.rung else slice(None)
    lacking = (side.whole.ran & np.isnan(side.whole.figure("quality")))[:, columns].any(axis=1)
    if not side.ledger.info.is_ragged:
        lacking &= side.whole.ran.all(axis=1)
    if unscored := [task for task in side.whole.take(lacking).task_ids if ids.get(task) in scored]:
        yield f"trials of {listed(unscored, 3)} have no score, though the baseline's have; its report says why"


def _notes(names: list[str], sides: Sequence[Side], used: list[int]) -> Iterator[str]:
    for name, side, rows in zip(names, sides, used, strict=True):
        if left_out := len(side.whole.rows) - rows:
            yield f"{name}: {left_out:,} of {len(side.whole.rows):,} task-repeats are left out: not every run has them."
    base = _conditions(sides[0].ledger)
    for name, side in zip(names[1:], sides[1:], strict=True):
        other = _conditions(side.ledger)
        differing = [
            f"{key} ({other[key]} against {base[key]})" for key in base if other.get(key, base[key]) != base[key]
        ]
        if differing:
            yield f"{name} differs from {names[0]} in: {listed(differing, len(differing))}."
        if side.ledger.info.hashes.pack != sides[0].ledger.info.hashes.pack:
            yield f"{name}'s pack is not the same, so tasks were paired by their text. Their references may differ."


def _conditions(ledger: Ledger) -> dict[str, str]:
    """What could make two runs differ, besides chance. For graded replies, only the scoring is known."""
    info, scoring = ledger.info, ledger.scoring
    found: dict[str, Any] = {"model": info.settings.model, "kind": info.kind, "k": info.settings.k}
    if info.kind == "ladder":
        found |= info.settings.model_dump(mode="json", exclude={*_NOT_NOTED, "scaffold"})
        found |= {"samples": info.settings.scaffold.samples, **info.settings.scaffold.caps.model_dump()}
        found |= {name: digest and digest[:12] for name, digest in info.hashes.model_dump(exclude={"tasks"}).items()}
        if info.treatment.tools:
            found["tool setup"] = "+".join(
                filter(None, [*info.treatment.tools, info.treatment.protocol, info.treatment.sandbox])
            )
        if versions := ledger.spending.versions.get(info.settings.model):
            found["model version"] = "+".join(sorted(versions))
    if scoring:
        found |= {"references": scoring.references_hash[:12], "reader version": scoring.reader_version}
    if ledger.sandboxes:
        found["scoring sandbox"] = "+".join(sorted(ledger.sandboxes))
    return {key: "none" if value in (None, "", [], {}) else str(value) for key, value in found.items()}
