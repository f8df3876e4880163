"""The parts of a program that switch nothing, as a misspelt name does. Their gain of 0 is no finding."""

from collections.abc import Iterator
from itertools import permutations

from ipm.core.rung import added
from ipm.models.gateway.parts import parts_in
from ipm.store.records import CallRecord
from ipm.store.run import RunInfo
from ipm.store.units import Recorded
from ipm.text import listed


class IdleParts:
    def __init__(self, info: RunInfo) -> None:
        own = [rung for rung in info.rungs if rung.agent and info.settings.is_program]
        pairs = ((added(lower, upper), lower.name, upper.name) for lower, upper in permutations(own, 2))
        self._pairs = [(adds[0].partition("=")[0], *names) for adds, *names in pairs if adds and len(adds) == 1]
        self._flag = "--parts or --vary" if info.levels else "--parts"
        self._changed: dict[str, bool] = {}
        self._switchable: dict[str, None] = {}

    def see(self, unit: Recorded) -> None:
        """Rungs share their calls, so two that sent the same requests have the same keys."""
        for part, *names in self._pairs:
            if not self._changed.get(part) and all(name in unit.trials for name in names):
                off, on = (unit.trials[name].record for name in names)
                self._changed[part] = (set(off.calls), off.submissions) != (set(on.calls), on.submissions)
        if not all(self._changed.values()):
            calls = (call for call in unit.effects.values() if isinstance(call, CallRecord))
            self._switchable |= dict.fromkeys(part for call in calls for part in parts_in(call.request))

    def lies_between(self, lower: str, upper: str) -> bool:
        return any(names == [lower, upper] and self._changed.get(part) is False for part, *names in self._pairs)

    def warnings(self) -> Iterator[tuple[str, str]]:
        if idle := [part for part, changed in self._changed.items() if not changed]:
            known = f" The gateway can switch {listed(list(self._switchable), 8)}." if self._switchable else ""
            told = f"Switching {listed(idle)} changed no request and no answer, so check the name in {self._flag}."
            yield "idle_part", told + known
