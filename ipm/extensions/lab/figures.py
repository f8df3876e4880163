"""What a run found in its labs, and what it used of their budgets."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple, TypedDict

from ipm.analysis.panel import Panel
from ipm.analysis.trial import key_of
from ipm.scoring.scores import read_scores
from ipm.store import journal
from ipm.store.records import TrialRecord

_MEANS = ("used", "used_in_all", "budget", "verdicts", "conservation", "structures")


class Played(NamedTuple):
    trial: TrialRecord
    score: dict[str, Any]
    structures: list[dict[str, Any]]


class LabFigures(TypedDict):
    modes: list[str]
    rungs: dict[str, dict[str, Any]]  # means over a rung's trials
    reference: float  # the scripted reference's mean quality on the same labs
    lean: dict[str, int]  # of the trials with a certified result, how many were checked and unchecked
    structures: list[dict[str, Any]]  # one of each species that any trial had certified


def lab_trials(panel: Panel) -> Iterator[Played]:
    ledger = panel.ledger
    labs = {task.id for task in ledger.store.tasks.values() if task.environment and task.environment.name == "lab"}
    units = {unit for unit in panel.units if unit[0] in labs} if labs else ()
    for scored in read_scores(ledger.store) if units else ():
        key, first = key_of(scored), scored.attempts[0]
        if key[0] in units and key in ledger.trials and first.details:
            (trial,) = journal.read_at(ledger.store.journal, [ledger.trials[key].offset])
            assert isinstance(trial, TrialRecord)
            score, own, every = dict(first.details), trial.trace.used, trial.trace.used_in_all
            score["used"] = score["used"] | {"cell_updates": own.get("cell_updates", 0)}
            # The candidates that were not submitted had budgets of their own.
            others = {name: every.get(name, 0) - own.get(name, 0) for name in score["used"]}
            score["used_in_all"] = {name: used + others[name] for name, used in score["used"].items()}
            score["lean"] = "checked" if first.confirmed_by else "unchecked"
            yield Played(trial, score, score.pop("certified"))


def lab_figures(panel: Panel) -> LabFigures | None:
    by_rung: dict[str, list[dict[str, Any]]] = defaultdict(list)
    structures: dict[tuple[Any, ...], dict[str, Any]] = {}
    for trial, score, certified in lab_trials(panel.measured):
        by_rung[trial.rung].append(score)
        for each in certified:
            species = (trial.task, each["world"], each["background"], each["period"], each["shift"])
            known = structures.get(species)
            if not known or (len(each["cells"]), each["cells"]) < (len(known["cells"]), known["cells"]):
                structures[species] = {"task": trial.task, **each}
    if not (scores := [score for alike in by_rung.values() for score in alike]):
        return None
    statuses = [score["lean"] for score in scores if score["verdicts"]["certified"]]
    return {
        "modes": sorted({score["mode"] for score in scores}),
        "rungs": {rung.name: _means(by_rung[rung.name]) for rung in panel.ledger.info.rungs if rung.name in by_rung},
        "reference": fmean(score["reference"]["quality"] for score in scores),
        "lean": {status: statuses.count(status) for status in ("checked", "unchecked")},
        "structures": [structures[species] for species in sorted(structures)],
    }


def _means(scores: list[dict[str, Any]]) -> dict[str, Any]:
    means = {
        group: {name: fmean(score[group][name] for score in scores) for name in scores[0][group] if name != "bounds"}
        for group in _MEANS
    }
    return {"trials": len(scores), **means}
