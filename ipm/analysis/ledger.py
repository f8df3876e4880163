"""Everything that the analysis needs from a run's files, read in one pass."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from msgspec.structs import replace

from ipm.analysis.audit import Auditor
from ipm.analysis.billing.charges import Charges
from ipm.analysis.conduct import Conduct
from ipm.analysis.repricing import Repricer
from ipm.analysis.spending import Spending
from ipm.analysis.trial import Marks, Trial, TrialKey, key_of, marks_of, reduce_trial
from ipm.analysis.uncounted import completed_costs
from ipm.errors import InputError
from ipm.experiment.settings import DEFAULT_MAX_TOKENS
from ipm.scoring.scores import TrialScore, read_scores, read_scores_header
from ipm.store import journal
from ipm.store.bill import Bill
from ipm.store.records import (
    BilledRecord,
    CallRecord,
    Cost,
    StartRecord,
    StopRecord,
    TrialRecord,
    Unit,
)
from ipm.store.run import RunInfo, RunStore
from ipm.store.units import Recorded, Units

INGESTED = "ingested"  # the `ladder` of a run that another tool both ran and scored
_UNSCORED = Marks()


def with_doubt(info: RunInfo, marks: Marks, trial: TrialRecord) -> Marks:
    """The marks, with what the trial's own record says of how open they are."""
    if marks.unsure:
        return replace(marks, reply=hash(trial.submissions[0].text))
    # A limit that the user never chose may have ended a model's thinking before it could answer.
    is_cut = trial.outcome == "cut_off" and not (trial.reason or trial.submissions[0].text.strip())
    is_default = info.format_version > 1 and info.settings.max_tokens == DEFAULT_MAX_TOKENS
    return replace(marks, doubtful=True) if is_cut and is_default else marks


def marks_by_trial(store: RunStore, scores: Iterable[TrialScore], start: int = 0) -> dict[TrialKey, Marks]:
    """The marks that these scores give to the trials of the journal, from the offset `start` on."""
    marks = {key_of(score): marks_of(score) for score in scores}
    trials = (trial for _, _, trial in journal.scan(store.journal, TrialRecord, start=start))
    return {key: with_doubt(store.info, marks[key], trial) for trial in trials if (key := key_of(trial)) in marks}


class Ledger:
    def __init__(self, store: RunStore, price: str | None = None) -> None:
        """`price` replaces the one that the run's model had."""
        self.price = price
        self.store = store
        self.info = store.info
        self.is_ingested = self.info.kind == "graded" and self.info.settings.ladder == INGESTED
        if self.is_ingested and price is not None:
            raise InputError(f"{store.folder} was ingested, and has no calls to price again; leave out --price")
        self.scoring = read_scores_header(store)
        self.spending, self.bill = Spending(), Bill()
        self.schedule = store.schedule
        self.trials: dict[TrialKey, Trial] = {}
        self.sandboxes: set[str] = set()
        self.calls_sent: Counter[str] = Counter()  # by variant
        self.journal = Units(store.journal)
        self._repriced = None if price is None else Repricer(self.info.settings, price)
        self.charges = Charges(store, self._repriced)
        self.recorded_costs: dict[int, Cost] = {}  # by offset, where a trial's `cost` was completed
        self.conduct, auditor = Conduct(store), Auditor(store)
        self._read(auditor)
        self._forget_unmetered_costs()
        if self.is_ingested:
            self._forget_what_was_not_given()
        self.score_names = sorted({name for trial in self.trials.values() for name in trial.marks.others or ()})
        self.audit = auditor.summary()
        self.units = self._units()
        self.wanted = store.trials_wanted  # trials, by a complete run

    @cached_property
    def unbroken(self) -> int:
        """How many groups, from the start of the run's order, have every trial that they should."""
        schedule = self.schedule
        pending = (unit for unit in self.units if self.is_pending(unit))
        return min((schedule.places[unit[0]] for unit in pending), default=self.reach)

    @property
    def reach(self) -> int:
        """How many groups a complete run has."""
        ends = self.info.ends
        return max(ends.values()) if len(ends) == len(self.info.rungs) else len(self.schedule.groups)

    def is_pending(self, unit: Unit) -> bool:
        return any((unit, rung.name) not in self.trials for rung in self.schedule.rungs(unit[0], unit[2]))

    def _read(self, auditor: Auditor) -> None:
        marks = {}
        for score in read_scores(self.store):
            marks[key_of(score)] = marks_of(score)
            if sandbox := score.attempts[0].sandbox:
                self.sandboxes.add(sandbox)
        rungs, retired = set(self.info.names), {rung.name for rung in self.info.retired}
        variants = {variant.name for variant in self.info.variants}
        repriced = self._repriced
        for number, offset, stored in self.journal.scan():
            self.bill.see(stored)
            record = repriced(stored) if repriced else stored
            self.charges.see_line(number, record)
            if isinstance(record, CallRecord):
                self.spending.see(record)
                self.calls_sent[record.variant] += record.role != "preflight" and not record.reused
            elif isinstance(record, TrialRecord) and record.rung not in retired:
                if record.task not in self.store.tasks or record.rung not in rungs or record.variant not in variants:
                    raise InputError(
                        f"{self.store.journal}, line {number}: the run has no trial of {record.task} on {record.rung}; "
                        "restore run.json, tasks.jsonl and the journal from one copy"
                    )
                key = key_of(record)
                self.trials[key] = reduce_trial(
                    record, offset, with_doubt(self.info, marks.get(key, _UNSCORED), record)
                )
            elif isinstance(record, BilledRecord):
                self.spending.see_failed(record)
            elif isinstance(record, StartRecord):
                self.spending.starts.append(record)
            elif isinstance(record, StopRecord):
                self.spending.stops.append(record)
        for recorded in self.journal.read_each():
            auditor.see(recorded)
            self.conduct.see(recorded)
            self._forget_shared_times(recorded)
            for rung, charges in self.charges.see_unit(recorded):
                if trial := self.trials.get((recorded.unit, rung)):
                    self.trials[recorded.unit, rung] = replace(trial, charges=charges)
        self._price_alone()
        for sent in self.bill.lost:
            self.spending.see_lost(sent)
        if self.spending.is_partly_counted:
            for key, cost in list(completed_costs(self.store, self.trials, self.journal, self.charges)):
                trial = self.trials[key]
                self.recorded_costs[trial.offset], self.trials[key] = trial.cost, replace(trial, cost=cost)

    def _price_alone(self) -> None:
        self.charges.settle()
        for key, trial in self.trials.items():
            waste = trial.waste and self.charges.wasted(trial.waste, trial.charges)
            self.trials[key] = replace(trial, cost=self.charges.alone(trial.cost, trial.charges), waste=waste)

    def _forget_shared_times(self, recorded: Recorded) -> None:
        """Only the first trial to ask for a shared call waited for all of it, and which one that was is chance."""
        users = Counter(key for finished in recorded.trials.values() for key in finished.record.calls)
        for rung, finished in recorded.trials.items():
            trial = self.trials.get((recorded.unit, rung))
            if trial and trial.cost.wall_seconds is not None and any(users[key] > 1 for key in finished.record.calls):
                self.trials[recorded.unit, rung] = replace(trial, cost=replace(trial.cost, wall_seconds=None))

    def _forget_unmetered_costs(self) -> None:
        unmetered, own_tools = self.conduct.unmetered, self.conduct.own_tools
        for key, trial in self.trials.items() if unmetered or own_tools else ():
            if key[1] in unmetered:
                self.trials[key] = replace(trial, cost=Cost(tool_calls=trial.cost.tool_calls))
            elif key[1] in own_tools:
                self.trials[key] = replace(trial, cost=replace(trial.cost, tool_calls=None))

    def _forget_what_was_not_given(self) -> None:
        """No reply came with these scores, so nothing is known of its format, and their cost may rest on a cache."""
        for key, trial in self.trials.items():
            marks = replace(trial.marks, strict=None, format_ok=None)
            self.trials[key] = replace(trial, marks=marks, blank=False, cost=replace(trial.cost, list_usd=None))

    def _units(self) -> list[Unit]:
        """Every task, variant and repeat of a complete run, in the pack's order."""
        tasks, variants = self.store.tasks, self.info.variants
        units = {unit for unit, _ in self.trials}
        if self.info.kind == "ladder":
            units.update(unit for task in tasks.values() for unit in self.schedule.units(task))
        task_place = {task: place for place, task in enumerate(tasks)}
        variant_place = {variant.name: place for place, variant in enumerate(variants)}
        return sorted(units, key=lambda unit: (task_place[unit[0]], variant_place[unit[1]], unit[2]))
