"""Runs of one pack, compared with the first of them, task by task."""

from collections.abc import Iterator, Sequence
from typing import Any

from ipm.analysis.ladder import chain, label
from ipm.analysis.ledger import Ledger
from ipm.analysis.panel import Panel
from ipm.analysis.rungs import COST_AXES, attempts_allowed, average, encoding_used
from ipm.analysis.slices import paired
from ipm.analysis.statistics import changes, score
from ipm.analysis.summary import choose_metric, deviations
from ipm.errors import InputError
from ipm.files import FORMAT_VERSION
from ipm.text import listed

Figures = dict[str, Any]

_NOT_NOTED = ("pack", "tasks", "limit", "dev", "metric")  # the pack's hash, the pairing and the marks speak for these


def compare(ledgers: Sequence[Ledger], metric: str | None = None) -> Figures:
    """All the comparisons are one Holm family, so adding a rung or a run does not add false alarms."""
    if len(ledgers) < 2:
        raise InputError("a comparison needs two runs or more; name the baseline first")
    metric, names = choose_metric(ledgers[0], metric), _names(ledgers)
    _check_one_pack(ledgers)
    wholes = [Panel.of(ledger) for ledger in ledgers]
    panels = _common_rows(wholes)
    found, family = [], []
    for name, panel in zip(names[1:], panels[1:], strict=True):
        tasks, before, after = paired(panels[0], panel, metric)
        for lower, upper in _matched_rungs(ledgers[0], panel.ledger):
            rungs = {"from_rung": ledgers[0].info.rungs[lower].name, "to_rung": panel.ledger.info.rungs[upper].name}
            found.append({"from": names[0], "to": name, **rungs, "tasks": tasks})
            family.append(after[:, upper] - before[:, lower])
    comparisons = [which | dict(change) for which, change in zip(found, changes(family), strict=True)]
    return {
        "format_version": FORMAT_VERSION,
        "pack": ledgers[0].info.pack.name,
        "metric": metric,
        "synthetic": any(ledger.info.synthetic for ledger in ledgers),
        "tasks": panels[0].tasks,
        "groups": panels[0].groups,
        "runs": [_described(name, panel, metric) for name, panel in zip(names, panels, strict=True)],
        "comparisons": comparisons,
        "regression": any(comparison["verdict"] == "worsens" for comparison in comparisons),
        "notes": list(_notes(names, wholes, panels)),
    }


def _names(ledgers: Sequence[Ledger]) -> list[str]:
    names = [ledger.store.folder.resolve().name for ledger in ledgers]
    return names if len(set(names)) == len(names) else [f"{name} ({number})" for number, name in enumerate(names, 1)]


def _check_one_pack(ledgers: Sequence[Ledger]) -> None:
    def pack(ledger: Ledger) -> str:
        return f"{ledger.store.folder} ran {ledger.info.pack.name} ({ledger.info.hashes.pack[:12]})"

    for other in ledgers[1:]:
        if other.info.hashes.pack != ledgers[0].info.hashes.pack:
            raise InputError(f"different packs: {pack(ledgers[0])}, but {pack(other)}; compare runs of one pack")


def _common_rows(wholes: Sequence[Panel]) -> list[Panel]:
    """The tasks that every run measured and, if the runs have variants in common, only in those."""
    panels = [whole.measured for whole in wholes]
    if unscored := next((panel for panel in panels if not panel.tasks), None):
        raise InputError(
            f"{unscored.ledger.store.folder} has no task with a score on every rung; "
            "`ipm score` or `ipm resume` it first"
        )
    if posed := set.intersection(*({unit[:2] for unit in panel.units} for panel in panels)):
        return [panel.take([unit[:2] in posed for unit in panel.units]) for panel in panels]
    if tasks := set.intersection(*(set(panel.task_ids) for panel in panels)):
        return [panel.only(tasks) for panel in panels]
    raise InputError("these runs have no measured task in common; run them on the same --tasks")


def _matched_rungs(base: Ledger, other: Ledger) -> list[tuple[int, int]]:
    """Rungs of the same name or, where there are none, each run's last."""
    places = {rung.name: place for place, rung in enumerate(other.info.rungs)}
    rungs = base.info.rungs
    for among in (chain(base.info), range(len(rungs))):
        if matched := [(place, places[rungs[place].name]) for place in among if rungs[place].name in places]:
            return matched
    return [(chain(base.info)[-1], chain(other.info)[-1])]


def _described(name: str, panel: Panel, metric: str) -> Figures:
    ledger, info = panel.ledger, panel.ledger.info
    scores, costs = panel.scores(metric), {axis: panel.costs(axis) for axis in COST_AXES}
    return {
        "name": name,
        "run": str(ledger.store.folder),
        "model": info.settings.model,
        "status": "complete" if len(ledger.trials) >= info.trials else "incomplete",
        "synthetic": info.synthetic,
        "dev": info.settings.dev,
        "deviations": deviations(ledger),
        "audit": ledger.audit["status"],
        "encoding": encoding_used(panel),
        "attempts": attempts_allowed(panel),
        "load_dependent": not info.settings.isolate,
        "rungs": {
            info.rungs[column].name: {
                "label": label(info.rungs[column], info),
                metric: score(scores[:, column]),
                "cost": {axis: average(values[:, column]) for axis, values in costs.items()},
            }
            for column in chain(info)
        },
    }


def _notes(names: list[str], wholes: list[Panel], panels: list[Panel]) -> Iterator[str]:
    for name, whole, panel in zip(names, wholes, panels, strict=True):
        if left_out := len(whole.rows) - len(panel.rows):
            yield f"{name}: {left_out:,} of {len(whole.rows):,} task-repeats are left out: not every run has them."
    base = _conditions(wholes[0].ledger)
    for name, whole in zip(names[1:], wholes[1:], strict=True):
        other = _conditions(whole.ledger)
        differing = [
            f"{key} ({other[key]} against {base[key]})" for key in base if other.get(key, base[key]) != base[key]
        ]
        if differing:
            yield f"{name} differs from {names[0]} in: {listed(differing, len(differing))}."


def _conditions(ledger: Ledger) -> dict[str, str]:
    """What besides chance could make two runs differ. Of graded replies, only the scoring is known."""
    info, scoring = ledger.info, ledger.scoring
    found: Figures = {"model": info.settings.model, "kind": info.kind, "k": info.settings.k}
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
    return {key: "none" if value in (None, [], {}) else str(value) for key, value in found.items()}
