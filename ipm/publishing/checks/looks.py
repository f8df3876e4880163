"""Did a run that stops when settled look where it had to, and decide what its scores call for?"""

from itertools import zip_longest

from ipm.analysis.stopping import StoppingRule
from ipm.publishing.checks.check import Check
from ipm.scoring.scores import read_scores
from ipm.store import journal
from ipm.store.records import LookRecord, TrialRecord
from ipm.store.run import RunStore
from ipm.store.schedule import Schedule
from ipm.text import plural


def check_looks(store: RunStore, check: Check) -> None:
    """`scores.jsonl` must have passed its own check."""
    schedule = Schedule.of(store)
    looks = sorted(journal.scan(store.journal, LookRecord), key=lambda found: found[2].groups)
    if not (looks or store.info.settings.until_settled):
        return
    rule = StoppingRule(store.info, schedule)
    rule.add(read_scores(store))
    for place, found in zip_longest(schedule.look_places(), looks):
        if found is None:
            if any(schedule.places[trial.task] >= place for trial in journal.read(store.journal, TrialRecord)):
                check.fail(f"journal.jsonl: the run went on without its look after {plural(place, 'task')}")
            break
        line, _, look = found
        if look.groups != place:
            check.fail(f"journal.jsonl, line {line}: the stopping rule has no look here")
            return
        if (derived := rule.look(place)).measured != look.measured:
            check.skipped.append(f"the look on line {line}, and later ones: it saw other trials than now have scores")
            return
        if derived != look:
            check.fail(f"journal.jsonl, line {line}: the scores do not call for what the stopping rule decided here")
            return
        schedule.see(look)
    if looks and check.covered:
        check.covered += f", and so do the stopping rule's {plural(len(looks), 'look')}"
