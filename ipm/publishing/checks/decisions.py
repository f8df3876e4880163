"""Did each design decide where it had to, and did the stopping rule decide what the scores call for?"""

from collections import defaultdict

from ipm.analysis.ledger import marks_by_trial
from ipm.analysis.trial import Marks
from ipm.designs import own, stopping
from ipm.designs.arrangement import Decision
from ipm.experiment.settings import TRIM
from ipm.publishing.checks.check import Check
from ipm.publishing.checks.trim import check_trim
from ipm.scoring.scores import read_scores
from ipm.store import journal
from ipm.store.records import DecisionRecord, LookRecord, TrialRecord
from ipm.store.run import RunStore, decision_in
from ipm.text import plural


def check_decisions(store: RunStore, check: Check) -> None:
    """`scores.jsonl` must have passed its own check."""
    if store.info.settings.design == TRIM:
        check_trim(store, check)
    now, settings, rule = store.opening, store.info.settings, None
    marks = defaultdict(Marks, marks_by_trial(store, read_scores(store)) if settings.until_settled else {})
    for line, _, record in journal.scan(store.journal, DecisionRecord, LookRecord):
        place, schedule = f"journal.jsonl, line {line}", store.schedule.under(now)
        decision = decision_in(record, now, place)
        if decision.design != stopping.NAME:
            if decision.design not in now.waiting or not _keeps_to_its_job(decision):
                return check.fail(f"{place}: the run has no design that could decide this")
        elif not settings.until_settled or decision.groups != stopping.next_look(schedule):
            return check.fail(f"{place}: the stopping rule has no look here")
        else:
            rule = rule or stopping.StoppingRule(now)
            derived = rule.look(
                schedule,
                lambda unit, rung: marks[unit, rung].named(settings.metric),
                lambda unit, rung: marks[unit, rung].leeway(settings.metric),
                decision.groups,
            )
            if derived.model_copy(update={"measured": decision.measured}) != decision:
                if derived.measured != decision.measured:
                    return check.skipped.append(f"the look on line {line}, and later ones: trials were marked since")
                return check.fail(f"{place}: the scores do not call for what the stopping rule decided here")
        now = now.after(decision)
    due = stopping.next_look(store.schedule) if settings.until_settled else None
    if due and any(store.schedule.places[trial.task] >= due for trial in journal.read(store.journal, TrialRecord)):
        check.fail(f"journal.jsonl: the run went on without its look after {plural(due, 'task')}")
    if now.looks and check.covered:
        check.covered += f", and so do the stopping rule's {plural(len(now.looks), 'look')}"
    if settings.design and settings.design != TRIM:
        check.notes.append(f"the decisions of {settings.design} were taken as recorded, since it is its author's code")
    return None


def _keeps_to_its_job(decision: Decision) -> bool:
    """Only the stopping rule drops a rung, and a design that sizes the run retires only what it began with."""
    return not (
        decision.groups or decision.settled or decision.dropped or (decision.design == own.NAME and decision.retired)
    )
