"""The trim as a design: each round's trials become a decision.

A search tries hundreds of configurations, on tasks of its own choosing. Their rungs are retired as soon as they have
run, so the run's ordinary figures are those of the confirmation alone.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import fmean

from ipm.core.rung import RungInfo
from ipm.core.signs import Signs
from ipm.designs.schedule import Order, Schedule, in_order
from ipm.designs.study import Study
from ipm.designs.trim.confirmation import Split
from ipm.designs.trim.rounds import next_round, read_notes
from ipm.designs.trim.search import FIRST_TASKS, SearchSpace
from ipm.designs.trim.trials import SEARCH, WHOLE, Cuts, cuts_in, part_of, visible_parts
from ipm.errors import InputError
from ipm.experiment.settings import TRIM
from ipm.text import listed, plural

_STAGES = {
    "mending": "tracing further failures to the parts that mend them",
    "retrying": "trying again without each part that seems to be needed",
    "checking": "checking the lean agent against the whole one",
    "subsets": "the lean agent trails the whole one, so random sets of parts are tried",
}


def begin(study: Study) -> None:
    parts, keep = study.parts, study.schedule.settings.keep
    if not parts:
        raise InputError(
            "there is no part to trim; declare some with @ipm.agent(parts=[...]), or for a program with --parts"
        )
    if unknown := [part for part in keep if part not in parts]:
        raise InputError(f"--keep: the agent has no part {unknown[0]}; it has {listed(list(parts), 40)}")
    if parts.keys() <= set(keep):
        raise InputError("--keep protects every part, so there is nothing to trim; leave one out")
    _ask(study, [(WHOLE, task, 0) for task in split_of(study.schedule).searched[:FIRST_TASKS]], is_search=True)
    study.decide(layout="own")
    study.wait_for(TRIM, waits=True)


def review(study: Study, notify: Callable[[str], None]) -> None:
    schedule, results, before = study.schedule, study.results, read_notes(study.notes)
    split, trials = split_of(schedule), results.tried()
    problem = problem_of(schedule, split, study.lineup.file_parts)
    notes, wanted = next_round(
        problem, split, before.model_copy(deep=True), trials, schedule.settings.k, results.spent()
    )
    if notes.found.stage != before.found.stage and notes.found.stage in _STAGES:
        notify(f"Searching: {_STAGES[notes.found.stage]}.")
    if notes.terms and not before.terms:
        why = ", to leave enough of the budget" if notes.found.out_of_budget else ""
        next_step = f"Confirming on {split.scope}." if notes.terms.candidates else "It found nothing to trim."
        notify(f"The search ended after {plural(len(trials), 'trial')}{why}. {next_step}")
    study.notes = notes.model_dump(mode="json")
    study.decide(retired=tuple(name for name in study.now.names if name.startswith(SEARCH)))
    _ask(study, wanted, is_search=notes.terms is None)
    study.wait_for(TRIM, waits=bool(wanted))


def split_of(schedule: Schedule) -> Split:
    """By the plain seeded order, which reusing a run does not change. Tasks that cannot be scored are left out."""
    unscorable = set(schedule.order.last if schedule.order else ())
    groups = in_order([task for group in schedule.groups for task in group], Order())
    split = Split.of([sorted(task.id for task in group) for group in groups], schedule.settings.margin)
    return split.without(unscorable) if unscorable else split


def problem_of(schedule: Schedule, split: Split, signs: Mapping[str, Signs]) -> SearchSpace:
    settings, cuts = schedule.settings, list(cuts_in(schedule.arranged))
    visible = visible_parts(schedule.arranged, settings, signs)
    return SearchSpace(
        cuts,
        split.searched,
        settings.margin,
        settings.keep,
        visible,
        unseen=[cut for cut in cuts if settings.is_program and part_of(cut) not in visible],
        metric=settings.metric,
        pair_size=fmean(map(len, split.groups)) if split.scope == "fresh tasks" else 1,
    )


def _ask(study: Study, wanted: Sequence[tuple[Cuts, str, int]], is_search: bool) -> None:
    """The whole agent's own rung has no trial until the confirmation."""
    now, units = study.now, defaultdict[Cuts, list[tuple[str, int]]](list)
    for cuts, task, repeat in wanted:
        units[cuts].append((task, repeat))
    meanings, whole = cuts_in(now), study.describe()

    def rung_of(cuts: Collection[str]) -> RungInfo:
        levels = {part: each[-1] for part, each in parts.items()} | dict(meanings[cut] for cut in cuts)
        return study.lineup.of_studied(parts, levels)

    parts, rungs = study.parts, []
    for number, cuts in enumerate(units, len(now.retired) + 1):
        rungs.append(rung_of(cuts).model_copy(update={"name": f"{SEARCH}{number}"}) if is_search else rung_of(cuts))
    asked = {rung.name: tuple(each) for rung, each in zip(rungs, units.values(), strict=True)}
    new = {rung.name: rung for rung in (whole, *rungs) if rung.name not in now.names}
    study.decide(rungs=tuple(new.values()), units_of=asked)
    if not now.climb:
        study.decide(climb=(whole.name,))
