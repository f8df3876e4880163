"""Does each trial rest on recorded calls, and was it charged what they cost? This needs no particular build."""

import math
from dataclasses import dataclass, field

import msgspec

from ipm.core.messages import Usage
from ipm.engine.trial.charging import cache_rates, charge, wasted
from ipm.engine.trial.sharing import evidence_of
from ipm.models.meters.prices import PriceList, price_list
from ipm.publishing.checks.check import Check
from ipm.store.records import CallRecord, Cost, ToolRecord, TrialRecord
from ipm.store.run import RunInfo
from ipm.store.units import Effect, Finished, Recorded
from ipm.text import listed

_NO_RATES = (None, None, None)
_ROUNDING = 1e-5  # seconds are stored to a millionth


@dataclass
class Accountant:
    info: RunInfo
    check: Check
    calls: int = 0
    unused: list[str] = field(default_factory=list)  # the lines of calls that no trial used

    def __post_init__(self) -> None:
        settings = self.info.settings
        self._rungs = {rung.name: rung for rung in (*self.info.rungs, *self.info.retired)}
        # A published price changes with the date and the server, so only a price that was given is worked out again.
        self._prices: dict[str, PriceList | None] = {
            model: price_list(model, price, None) if price else None for model, price in settings.given_prices.items()
        }

    def _see_call(self, line: int, call: CallRecord) -> None:
        settings, place, usage = self.info.settings, f"journal.jsonl, line {line}", call.reply.usage
        self.calls += 1
        model = settings.model_for(call.role)
        if call.model != model and not (call.role == "preflight" and call.model in self._prices):
            self.check.fail(f"{place}: the call went to {call.model}, but settings.model in run.json gives {model}")
        elif call.reused and (call.spent_usd or self.info.pack.sealed):
            self.check.fail(f"{place}: a reused call spends nothing, and a sealed pack's run has none")
        elif (prices := self._prices.get(call.model)) and not (
            _close(call.list_usd, prices.listed(usage))
            and (
                call.cache_rates is None or all(map(_close, call.cache_rates, cache_rates(prices, usage) or _NO_RATES))
            )
            and any(
                call.reused or _close(call.spent_usd, prices.spent(each, call.reply.service_tier))
                for each in (usage, _as_fresh_input(usage))
            )
        ):
            self.check.fail(f"{place}: the call's dollars do not follow from its tokens and settings.price in run.json")

    def see_unit(self, recorded: Recorded, is_whole: bool) -> bool:
        """Whether the unit holds together, so that there is something to replay."""
        for call in recorded.calls:
            self._see_call(recorded.lines[call.key], call)
        failures = self.check.failures
        for trial in recorded.trials.values():
            if problem := self._problem(trial, recorded):
                self.check.fail(f"{trial.place}: {problem}")
        if is_whole:  # otherwise its other calls belong to the trials that are pending
            used = recorded.used
            self.unused += [str(recorded.lines[key]) for key in recorded.effects if key not in used]
        return self.check.failures == failures

    def close(self, starts: int) -> None:
        """A user's agent may drop a call, and so may a resume after a damaged line was deleted."""
        if self.unused:
            problem = f"journal.jsonl, line {listed(self.unused)}: no trial used this call"
            if starts > 1 or any(rung.source_hash for rung in self.info.rungs):
                self.check.notes.append(problem)
            else:
                self.check.fail(problem)

    def _problem(self, finished: Finished, recorded: Recorded) -> str | None:
        trial, rung = finished.record, self._rungs[finished.record.rung]
        if not trial.submissions or not _trace_holds(trial):
            return "it has no submission, or its trace points at a draft that it lacks"
        if self.info.kind == "graded":
            return None
        if missing := [key for key in trial.calls if key not in recorded.effects]:
            return f"its call {missing[0]} is not in the journal"
        used = [recorded.effects[key] for key in trial.calls]
        if evidence_of(used) != trial.evidence:
            lines = listed([str(line) for line in sorted(recorded.lines[key] for key in trial.calls)], 12)
            return f"a call or reply that it rests on has changed (line {lines})"
        if wrong := _wrong_costs(trial, used, self.info):
            return f"its {listed(wrong)} is not what its calls come to"
        for made, cap in ((trial.cost.calls, rung.max_calls), (trial.cost.tool_calls, rung.max_tool_calls)):
            if cap is not None and (made or 0) > cap:
                return f"it made {made} calls, past its rung's cap of {cap}"
        if rung.source_hash is None and not _comes_from_replies(trial, used):
            return "it submits text that none of its replies holds"
        return None


def differing_costs(stored: Cost | None, derived: Cost | None, name: str) -> list[str]:
    """Peak memory is read from a meter and real time from a clock, so they follow from nothing in the journal."""
    if stored is None or derived is None:
        return [] if stored is derived else [name]
    axes = [axis for axis in Cost.__struct_fields__ if axis not in ("peak_memory_bytes", "wall_seconds")]
    return [f"{name}.{axis}" for axis in axes if not _close(getattr(stored, axis), getattr(derived, axis))]


def _wrong_costs(trial: TrialRecord, used: list[Effect], info: RunInfo) -> list[str]:
    derived = charge(used, info.settings)
    # Only a replay knows which calls ran side by side. Without one, the time lies between the longest and the sum.
    if derived.seconds is not None and trial.cost.seconds is not None:
        longest = max((effect.seconds or 0 for effect in used), default=0)
        if longest - _ROUNDING <= trial.cost.seconds <= derived.seconds + _ROUNDING:
            derived = msgspec.structs.replace(derived, seconds=trial.cost.seconds)
    unused = wasted(used, trial.trace)
    waste = charge(unused, info.settings) if unused else None
    return differing_costs(trial.cost, derived, "cost") + differing_costs(trial.waste, waste, "waste")


def _as_fresh_input(usage: Usage) -> Usage:
    """How the first release priced cache writes under --price."""
    return msgspec.structs.replace(usage, cache_written=None)


def _close(stored: float | None, derived: float | None) -> bool:
    return stored == derived or (stored is not None and derived is not None and math.isclose(stored, derived))


def _trace_holds(trial: TrialRecord) -> bool:
    trace = trial.trace
    places = [*(trace.vote.ranking if trace.vote else ()), *(check.draft for check in trace.checks)]
    if trace.verdict:
        places += [*trace.verdict.shown, trace.verdict.picked or 0]
    return all(0 <= place < len(trace.drafts) for place in places)


def _comes_from_replies(trial: TrialRecord, used: list[Effect]) -> bool:
    """A built-in rung may cut pieces out of a reply, but never adds to one.

    A task's own tools may add to the answer, and the replay checks that.
    """
    if any(isinstance(effect, ToolRecord) and effect.adds for effect in used):
        return True
    replies = [effect.reply for effect in used if isinstance(effect, CallRecord)]
    texts = [text for reply in replies for text in (reply.text, *reply.alternatives)]

    def is_left_of(text: str, reply: str) -> bool:
        characters = iter(reply)
        return all(character in characters for character in text)

    return all(
        any(each.text in text for text in texts) or any(is_left_of(each.text, text) for text in texts)
        for each in trial.submissions
    )
