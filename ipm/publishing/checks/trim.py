"""Was a trim's confirmation fixed beforehand, and run on just the trials that those terms call for?

Its verdict is not stored, so there is none to compare: every report derives it from the scores, which are checked.
"""

from ipm.designs.arrangement import Arrangement, Decision
from ipm.designs.trim.confirmation import Split, Terms
from ipm.designs.trim.design import split_of
from ipm.designs.trim.rounds import read_notes
from ipm.designs.trim.trials import SEARCH, WHOLE, Cuts, cuts_in, cuts_of, part_of
from ipm.experiment.settings import TRIM
from ipm.publishing.checks.check import Check
from ipm.store import journal
from ipm.store.records import DecisionRecord, TrialRecord
from ipm.store.run import RunStore, decision_in


def check_trim(store: RunStore, check: Check) -> None:
    now: Arrangement = store.opening
    split, settings, terms = split_of(store.schedule), store.info.settings, None
    asked: dict[Cuts, set[tuple[str, int]]] = {}
    for line, _, record in journal.scan(store.journal, DecisionRecord, TrialRecord):
        place = f"journal.jsonl, line {line}"
        if isinstance(record, TrialRecord):
            if now.units_of and (record.task, record.repeat) not in now.units_of.get(record.rung, ()):
                return check.fail(f"{place}: this trial ran before the trim had asked for it")
            continue
        decision = decision_in(record, now, place)
        before, now = now, now.after(decision)
        if decision.design != TRIM:
            continue
        if terms and (decision.retired or read_notes(now.notes).terms != terms):
            return check.fail(f"{place}: the confirmation's terms or rungs were changed after it had begun")
        problem = None
        if not terms and (terms := read_notes(now.notes).terms):
            problem = _unfair(terms, split, before, settings.margin, settings.keep)
        if problem := problem or _stray(decision, now, terms, split, settings.margin, asked):
            return check.fail(f"{place}: {problem}")
    if terms and check.covered:
        check.covered += ", and so does the trim's confirmation, which shares no trial with its search"
    check.notes.append("the trim's search was taken as recorded, since it makes no claim")
    return None


def _unfair(terms: Terms, split: Split, before: Arrangement, margin: float, keep: tuple[str, ...]) -> str | None:
    searched = {unit for units in before.units_of.values() for unit in units}
    drawn = {unit for draw in split.draws(terms, margin) for unit in draw}
    tasks, drawn_tasks = ({task for task, _ in units} for units in (searched, drawn))
    if searched & drawn or (split.scope == "fresh tasks" and tasks & drawn_tasks):
        return "the search saw trials or tasks that the confirmation draws"
    for candidate in terms.candidates:
        if not candidate.cuts or any(cut not in cuts_in(before) or part_of(cut) in keep for cut in candidate.cuts):
            return "a candidate cuts nothing, or cuts what it may not"
    return None


def _stray(
    decision: Decision,
    now: Arrangement,
    terms: Terms | None,
    split: Split,
    margin: float,
    asked: dict[Cuts, set[tuple[str, int]]],
) -> str | None:
    """Each rung must have the first draws, with none passed over."""
    if any(name.startswith(SEARCH) == bool(terms) for name in decision.units_of):
        return "a trial of the search is mixed with those of the confirmation"
    if not terms:
        return None
    known = {WHOLE, *(frozenset(candidate.cuts) for candidate in terms.candidates)}
    order = [unit for draw in split.draws(terms, margin) for unit in draw]
    for rung in (rung for rung in now.rungs if rung.name in decision.units_of):
        (own := asked.setdefault(cuts := cuts_of(rung, now), set())).update(decision.units_of[rung.name])
        if cuts not in known or own != set(order[: len(own)]) or len(own) != len(now.units_of[rung.name]):
            return "the confirmation's terms do not call for these trials"
    return None
