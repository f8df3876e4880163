"""Reading a trim's finished trials, those of its search too, which the ledger leaves out."""

from collections.abc import Mapping
from dataclasses import replace

from ipm.analysis.billing.charges import Charges
from ipm.analysis.ledger import with_doubt
from ipm.analysis.repricing import Repricer
from ipm.analysis.spending import known
from ipm.analysis.trial import Marks, TrialKey, key_of, marks_of
from ipm.designs.trim.trials import COST_AXES, Cuts, Tried, cuts_of, visible_parts
from ipm.models.gateway.evidence import Evidence, can_be_used, evidence_in
from ipm.models.gateway.parts import TOOL
from ipm.scoring.scores import read_scores
from ipm.store.records import CallRecord, ToolRecord, TrialRecord, unit_of
from ipm.store.run import RunStore
from ipm.store.units import Recorded, Units


class TrialReader:
    """Each reading takes in only the trials that are new."""

    def __init__(self, store: RunStore, price: str | None = None) -> None:
        self._store, self._units, self._price = store, Units(store.journal), price
        self._found: dict[TrialKey, Tried] = {}
        self._has_cache = False

    def read(self, marks: Mapping[TrialKey, Marks] | None = None) -> list[Tried]:
        """In an order that does not depend on which trial finished first. `marks` are by default the stored ones."""
        info, new = self._store.info, []
        if marks is None:
            marks = {key_of(score): marks_of(score) for score in read_scores(self._store)}
        for _, _, record in self._units.scan():
            if isinstance(record, TrialRecord):
                new.append(record)
            elif isinstance(record, CallRecord):
                self._has_cache |= bool(record.reply.usage.cached or record.reply.usage.cache_written)
        rungs = {rung.name: rung for rung in (*info.retired, *info.rungs)}
        cuts = {name: cuts_of(rungs[name], info) for name in {trial.rung for trial in new}}
        visible = visible_parts(info, info.settings, info.signs)
        tools = self._tools_by_part()
        recorded = None
        for trial in sorted(new, key=unit_of):
            if (visible or tools) and not (recorded and recorded.unit == unit_of(trial)):
                recorded = self._units.read(unit_of(trial))
            seen = self._evidence(trial, recorded, visible, tools)
            self._found[key_of(trial)] = self._tried(
                trial, cuts[trial.rung], marks, seen, [*filter(can_be_used, visible), *tools]
            )
        usd = dollars_alone(self._store, "usd", self._price) if self._has_cache or self._price else {}
        places = {name: place for place, name in enumerate(rungs)}
        return [
            replace(trial, costs={**trial.costs, "usd": usd[key]}) if key in usd else trial
            for key, trial in sorted(self._found.items(), key=lambda each: (places[each[0][1]], each[0][0]))
        ]

    def _tools_by_part(self) -> dict[str, set[str]]:
        """The tools that ipm runs for each part: the one of its name, if there is one."""
        info = self._store.info
        every = set(info.treatment.tools)
        found = {part: every & {part.removeprefix(TOOL)} for part in info.parts}
        return {part: names for part, names in found.items() if names and not info.settings.is_program}

    def _evidence(
        self, trial: TrialRecord, recorded: Recorded | None, visible: list[str], tools: Mapping[str, set[str]]
    ) -> Evidence:
        effects = [recorded.effects.get(key) for key in trial.calls] if recorded else []
        if visible:
            calls = [(each.request, each.reply) for each in effects if isinstance(each, CallRecord)]
            return evidence_in(calls, visible, self._store.info.signs)
        called = {each.call.name for each in effects if isinstance(each, ToolRecord)}
        return Evidence(used={part for part, names in tools.items() if names & called})

    def _tried(
        self, trial: TrialRecord, cuts: Cuts, marks: Mapping[TrialKey, Marks], seen: Evidence, usable: list[str]
    ) -> Tried:
        info = self._store.info
        own, metric = with_doubt(info, marks.get(key_of(trial), Marks()), trial), info.settings.metric
        main = None if own.doubtful else own.named(metric)
        return Tried(
            trial.task,
            trial.repeat,
            trial.rung,
            cuts,
            None if main is None else {**(own.others or {}), metric: main},
            {axis: getattr(trial.cost, axis) for axis in COST_AXES},
            frozenset(usable) - cuts,
            frozenset(seen.used) - cuts,
            frozenset(seen.offered) - cuts,
            frozenset(seen.reached),
            hash((frozenset(trial.calls), trial.submissions)),
            is_blank=not own.readable,
            is_scored=key_of(trial) in marks,
            unsure={metric: leeway} if main is not None and (leeway := own.leeway(metric)) else {},
        )


def dollars_alone(store: RunStore, axis: str, price: str | None = None) -> dict[TrialKey, float | None]:
    """What each trial would be billed if its rung ran alone. `warm_usd` is the cost of making its calls once more."""
    repriced = None if price is None else Repricer(store.info.settings, price)
    units, charges, costs = Units(store.journal), Charges(store, repriced), {}
    for line, _, stored in units.scan():
        charges.see_line(line, record := repriced(stored) if repriced else stored)
        if isinstance(record, TrialRecord):
            costs[key_of(record)] = record.cost
    ranges = {(unit.unit, rung): own for unit in units.read_each() for rung, own in charges.see_unit(unit)}
    charges.settle()
    return {
        key: known(charges.warm_usd(own)) if axis == "warm_usd" else getattr(charges.alone(costs[key], own), axis)
        for key, own in ranges.items()
    }
