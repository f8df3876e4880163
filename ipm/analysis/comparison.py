"""Runs, or rungs of runs, compared with the first of them, task by task."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import methodcaller
from typing import Any, NotRequired, TypedDict

import numpy as np

from ipm.analysis import looks
from ipm.analysis.doubt import widened_change
from ipm.analysis.faults import Faults, faults
from ipm.analysis.ledger import Ledger
from ipm.analysis.moves import Moves, moves
from ipm.analysis.naming import label
from ipm.analysis.pairing import Side, matched_rungs, same_tasks
from ipm.analysis.panel import Panel
from ipm.analysis.results import Costs, Ends, Metric
from ipm.analysis.rungs import COST_AXES, attempts_allowed, average, encoding_used, wall_p95
from ipm.analysis.summary import choose_metric, deviations, is_complete
from ipm.analysis.unsure import either_way
from ipm.errors import InputError
from ipm.files import FORMAT_VERSION
from ipm.statistics.fixed import Change, Estimate, Values, cost_multiplier, score
from ipm.text import listed, plural

Ids = dict[str, str]  # from a run's task ids to the base's

_NOT_NOTED = (
    "pack",
    "tasks",
    "limit",
    "limit_takes",
    "dev",
    "metric",
)  # the pack's hash, the pairing and the marks speak for these


class Cell(TypedDict):
    """One rung, on the tasks in common. It has the one score that is the comparison's metric."""

    label: str
    short_name: str
    cost: Costs
    quality: NotRequired[Estimate | None]
    strict: NotRequired[Estimate | None]
    solved: NotRequired[Estimate | None]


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


class Compared(Ends, Change, Moves):
    from_rung: str
    to_rung: str
    tasks: int
    cost_ratio: dict[str, Estimate | None]
    own_score: float | None  # of `to_rung` over all of its run's tasks, where a trial with no score counts as 0
    hangs_on_unsure: bool  # it would be a gain, but not if the unsure replies were marked the other way
    scores: dict[str, "ComparedScore"]  # the further ones that both runs have


class ComparedScore(Change):
    own_score: float | None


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


class _Shared:
    """Some runs' figures on the tasks that they all measured, by each run's number. The base's is 0."""

    def __init__(self, sides: dict[int, Side], ids: Sequence[Ids], metric: Metric) -> None:
        self.panels = dict(zip(sides, common_rows(list(sides.values()), [ids[n] for n in sides]), strict=True))
        self.first = first = self.panels[0]

        def paired(number: int, values: Values) -> Values:
            """A run's means for each task, on the base's rows: runs may order and group their tasks differently."""
            panel = self.panels[number]
            place = {ids[number][task]: row for row, task in enumerate(panel.task_ids)}
            return panel.per_task(values)[[place[unit[0]] for unit in first.units]]

        def by_run(read: Callable[[Panel], Values]) -> dict[int, Values]:
            return {number: first.per_group(paired(number, read(panel))) for number, panel in self.panels.items()}

        self.by_run, self.scores = by_run, by_run(methodcaller("figure", metric))
        self.costs = {
            n: {axis: first.group_costs(paired(n, self.panels[n].figure(axis))) for axis in COST_AXES} for n in sides
        }


def compare(sides: Sequence[Side], metric: str | None = None) -> Comparison:
    """All the comparisons are one Holm family, so adding a rung or a run does not add false alarms."""
    if len(sides) < 2:
        raise InputError("a comparison needs two runs or more; name the baseline first")
    base, names = sides[0], _names(sides)
    metric = choose_metric(base.ledger, metric)
    ids = [same_tasks(base.ledger, side.ledger) for side in sides]
    whole = _Shared(dict(enumerate(sides)), ids, metric)
    matches = [matched_rungs(base, side) for side in sides[1:]]
    pairs = [(number, *pair) for number, (found, _) in enumerate(matches, 1) for pair in found]
    shared: defaultdict[tuple[int, int], _Shared] = defaultdict(lambda: whole)  # by run and column
    if any(side.ledger.info.is_ragged for side in sides):
        for column in {lower for _, lower, _ in pairs}:
            members = {0: column} | {number: upper for number, lower, upper in pairs if lower == column}
            reached = _Shared({number: sides[number].reaching(own) for number, own in members.items()}, ids, metric)
            shared |= dict.fromkeys(members.items(), reached)
    tested = [(number, lower, upper, shared[0, lower]) for number, lower, upper in pairs]
    info = max((side.ledger.info for side in sides), key=lambda each: each.looked)  # any that stopped on its scores

    def judged(upper_by: Callable[[Panel], Values], lower_by: Callable[[Panel], Values]) -> list[Change]:
        read = {on: (on.by_run(upper_by), on.by_run(lower_by)[0]) for on in {on for *_, on in tested}}
        rises = [read[on][0][n][:, upper] - read[on][1][:, lower] for n, lower, upper, on in tested]
        return looks.changes(info, [each[~np.isnan(each)] for each in rises], sides[-1].ledger.info.settings.margin)

    def plainly(name: str) -> list[Change]:
        return judged(methodcaller("figure", name), methodcaller("figure", name))

    # A fall stands however unsure its replies are, so that no gate passes a change that makes them unreadable.
    plain, worst = plainly(metric), judged(lambda on: either_way(on, metric)[0], lambda on: either_way(on, metric)[1])
    hangs = [one["verdict"] == "improves" != other["verdict"] for one, other in zip(plain, worst, strict=True)]
    family = [
        widened_change(one, other, one) if hang else one for one, other, hang in zip(plain, worst, hangs, strict=True)
    ]
    further = {name: plainly(name) for name in base.ledger.score_names}
    comparisons: list[Compared] = [
        {
            "from": names[0],
            "to": names[number],
            "from_rung": base.names[lower],
            "to_rung": sides[number].names[upper],
            "tasks": on.first.tasks,
            **family[place],
            "cost_ratio": {
                axis: cost_multiplier(on.costs[0][axis][:, lower], on.costs[number][axis][:, upper])
                for axis in COST_AXES
            },
            "own_score": _least_score(sides[number], upper, metric),
            **moves(on.first, lower, on.panels[number], upper, ids[number], metric),
            "hangs_on_unsure": hangs[place],
            "scores": {
                name: {**changes[place], "own_score": _least_score(sides[number], upper, name)}
                for name, changes in further.items()
                if name in sides[number].ledger.score_names
            },
        }
        for place, (number, lower, upper, on) in enumerate(tested)
    ]
    runs = []
    for number, side in enumerate(sides):
        used = [upper if number else lower for owner, lower, upper in pairs if owner == number or not number]
        figures = {column: shared[number, column] for column in [*side.columns, *used]}
        cells = {
            side.names[column]: described_cell(
                side, on.panels[number], column, metric, on.scores[number], on.costs[number]
            )
            for column, on in figures.items()
        }
        uncompared = list(_uncompared(base, side, ids[number], *matches[number - 1])) if number else []
        runs.append(_described(names[number], side, cells, uncompared))
    widest = max((on for *_, on in tested), key=lambda on: on.first.tasks)
    notes = list(_notes(names, sides, list((whole.panels | widest.panels).values())))
    if widest.first.tasks > whole.first.tasks:
        counts = listed(
            [f"{sides[n].short_names[upper]} on {on.first.tasks:,}" for n, _, upper, on in tested], len(tested)
        )
        notes.insert(0, f"Settled rungs were dropped early, so each is compared on the tasks that it has: {counts}.")
    return {
        "format_version": FORMAT_VERSION,
        "pack": base.ledger.info.pack.name,
        "metric": metric,
        "synthetic": any(side.ledger.info.synthetic for side in sides),
        "tasks": widest.first.tasks,
        "groups": widest.first.groups,
        "runs": runs,
        "comparisons": comparisons,
        "regression": any(map(has_fallen, comparisons)),
        "notes": notes,
        "gate": None,
    }


def _least_score(side: Side, column: int, metric: str) -> float | None:
    own = side.whole.take(side.whole.ran[:, column])
    return average(own.per_group(np.nan_to_num(own.figure(metric)))[:, column])


def rung_shown(comparison: Comparison, run: str, rung: str) -> str:
    """A rung of the run of this name, as people see it."""
    return next(each for each in comparison["runs"] if each["name"] == run)["rungs"][rung]["short_name"]


def has_fallen(found: Change) -> bool:
    """Its own interval decides. By the adjusted test, a fall on six rungs would count for less than on one."""
    return found["delta"] is not None and found["delta"]["high"] < 0


def _names(sides: Sequence[Side]) -> list[str]:
    names = [
        side.ledger.store.folder.resolve().name + (f":{side.names[side.columns[0]]}" if side.rung else "")
        for side in sides
    ]
    return names if len(set(names)) == len(names) else [f"{name} ({number})" for number, name in enumerate(names, 1)]


def common_rows(sides: Sequence[Side], ids: Sequence[Ids]) -> list[Panel]:
    """The tasks that every run measured and, if the runs have variants in common, only in those."""
    for side, known in zip(sides, ids, strict=True):
        ours, theirs = sides[0].ledger, side.ledger
        if not known and theirs.info.hashes.pack != ours.info.hashes.pack:
            raise InputError(
                f"different packs, with no task in common: {ours.store.folder} ran {ours.info.pack.name}, "
                f"and {theirs.store.folder} ran {theirs.info.pack.name}; compare runs of the same tasks"
            )
        if not side.measured.tasks:
            folder, verb = theirs.store.folder, "resume" if len(theirs.trials) < theirs.wanted else "score"
            raise InputError(
                f"{folder} has no task with a score on {side.rung or 'every rung'}; "
                f"first run `ipm {verb} {shlex.quote(str(folder))}`"
            )
    for width in (2, 1):
        posed = [
            [(known.get(task), variant)[:width] for task, variant, _ in side.measured.units]
            for side, known in zip(sides, ids, strict=True)
        ]
        if common := set(posed[0]).intersection(*posed[1:]):
            return [
                side.measured.take([row in common for row in rows]) for side, rows in zip(sides, posed, strict=True)
            ]
    raise InputError("these runs have no measured task in common; run them on the same --tasks")


def described_cell(
    side: Side, panel: Panel, column: int, metric: Metric, scores: Values, costs: dict[str, Values]
) -> Cell:
    info = side.ledger.info
    cost = {axis: average(values[:, column]) for axis, values in costs.items()} | {"wall_p95": wall_p95(panel, column)}
    cell = Cell(label=label(info.rungs[column], info), short_name=side.short_names[column], cost=cost)
    cell[metric] = score(scores[:, column])
    return cell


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
    scored = {task for lower, _ in pairs for task in base.reaching(lower).measured.task_ids}
    unpaired = scored - set(ids.values())
    if edited := [task for task in side.ledger.store.tasks if task in unpaired and task not in ids]:
        yield f"{plural(len(edited), 'task')} kept the id but not the text ({listed(edited, 3)}); redo the baseline"
    columns = side.columns if side.rung else slice(None)
    lacking = (side.whole.ran & np.isnan(side.whole.figure("quality")))[:, columns].any(axis=1)
    if not side.ledger.info.is_ragged:
        lacking &= side.whole.ran.all(axis=1)
    if unscored := [task for task in side.whole.take(lacking).task_ids if ids.get(task) in scored]:
        yield f"trials of {listed(unscored, 3)} have no score, though the baseline's have; its report says why"


def _notes(names: list[str], sides: Sequence[Side], panels: list[Panel]) -> Iterator[str]:
    for name, side, panel in zip(names, sides, panels, strict=True):
        if left_out := len(side.whole.rows) - len(panel.rows):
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
