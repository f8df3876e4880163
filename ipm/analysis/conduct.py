"""What a user's agent did that its figures would hide, such as unmetered answers or calls paid for twice."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from ipm.analysis.idle_parts import IdleParts
from ipm.analysis.switches import Switches
from ipm.store.records import CallRecord, TrialRecord
from ipm.store.run import RunStore
from ipm.store.units import Recorded
from ipm.text import by_value, listed, plural


class Conduct:
    """Collects this from the units that it is shown."""

    def __init__(self, store: RunStore) -> None:
        self._info, self._schedule = store.info, store.schedule
        self._rungs = [rung.name for rung in store.info.rungs if rung.source_hash]
        self.own_tools: set[str] = set()  # the rungs whose model called a tool that ipm was not asked to run
        self._trials: Counter[str] = Counter()
        self._metered: set[str] = set()
        self._free_answers: Counter[str] = Counter()
        self._temperatures: defaultdict[str, set[float | None]] = defaultdict(set)
        self._unused_calls, self._unused_usd = 0, 0.0
        self.idle, self.switches = IdleParts(store.info), Switches(store.info)

    @property
    def unmetered(self) -> set[str]:
        """The rungs that made no model call at all. They may have reached a model some other way."""
        return self._trials.keys() - self._metered

    def see(self, recorded: Recorded) -> None:
        if not self._rungs:
            return
        self.switches.see(recorded)
        for rung, trial in recorded.trials.items():
            if rung in self._rungs:
                self._see_trial(trial.record, recorded)
        if self._schedule.is_whole(recorded.unit[0], recorded.trials, recorded.unit[2]):
            self.idle.see(recorded)
            used = recorded.used
            unused = [call for call in recorded.calls if call.key not in used]
            self._unused_calls += len(unused)
            self._unused_usd += sum(call.spent_usd or 0 for call in unused)

    def warnings(self, short_names: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        def rungs(names: list[str]) -> str:
            return listed([short_names[name] for name in names], 3)

        for why, tasks in by_value(self._info.settings.unfit).items():
            yield "left_out_tasks", f"{plural(len(tasks), 'task')} did not run, as {why}: {listed(tasks, 20)}."
        yield from self.switches.warnings()
        yield from self.idle.warnings()
        if self._info.kind == "ladder" and self._info.settings.model.startswith("command/"):
            yield (
                "opaque_model",
                "The model is a program, and a call is one run of it: ipm cannot see what it asks of any model. "
                "--program measures that.",
            )
        if routes := {
            name: model for name, model in self._info.settings.routes.items() if model != self._info.settings.model
        }:
            went = [f"those for {name} went to {model}" for name, model in routes.items()]
            yield "routed", f"Not every call went to {self._info.settings.model}: {listed(went)}."
        if partly := [name for name in self._rungs if self._free_answers[name] and name in self._metered]:
            free, trials = (sum(counts[name] for name in partly) for counts in (self._free_answers, self._trials))
            yield (
                "unmetered_trials",
                f"On {rungs(partly)}, {free:,} of {plural(trials, 'trial')} answered with no metered call. If they "
                "reached a model some other way, the cost is more than is shown.",
            )
        if warm := [name for name in self._rungs if self._temperatures[name]]:
            values = {value for name in warm for value in self._temperatures[name]}
            named = [f"{value:g}" for value in sorted(filter(None, values))] + (
                ["the server's default"] if None in values else []
            )
            told = f"The temperature was not 0 on {rungs(warm)}"
            yield "temperature", f"{told}: calls asked for {listed(named)}."
        if self._unused_calls:
            price = f" (${self._unused_usd:,.4f})" if self._unused_usd else ""
            yield (
                "not_deterministic",
                f"No trial used {plural(self._unused_calls, 'paid call')}{price}: the agent asked something else when "
                "it was resumed. Keep times and random values out of its requests.",
            )

    def _see_trial(self, trial: TrialRecord, recorded: Recorded) -> None:
        self._trials[trial.rung] += 1
        if trial.cost.calls:
            self._metered.add(trial.rung)
        elif trial.submissions[0].text:
            self._free_answers[trial.rung] += 1
        for call in map(recorded.effects.get, trial.calls):
            if isinstance(call, CallRecord) and call.reply.tool_calls and trial.cost.tool_calls == 0:
                self.own_tools.add(trial.rung)
            if isinstance(call, CallRecord) and call.request.temperature != 0:
                self._temperatures[trial.rung].add(call.request.temperature)
