"""The parts of a program that switch nothing, as a misspelt name does. Their gain of 0 is no finding."""

from collections.abc import Iterator
from itertools import permutations

from ipm.gateway.line import parts_in
from ipm.store.records import CallRecord
from ipm.store.run import RunInfo
from ipm.store.units import Recorded
from ipm.text import listed


class IdleParts:
    def __init__(self, info: RunInfo) -> None:
        own = [rung for rung in info.rungs if rung.agent and info.settings.is_program]
        parts = {rung.name: set(rung.components or ()) for rung in own}
        self._pairs = [
            (*on - off, without, with_it)
            for (without, off), (with_it, on) in permutations(parts.items(), 2)
            if off < on and len(on - off) == 1
        ]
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

    def warnings(self) -> Iterator[tuple[str, str]]:
        if idle := [part for part, changed in self._changed.items() if not changed]:
            known = f" The gateway can switch {listed(list(self._switchable), 8)}." * bool(self._switchable)
            told = f"Switching {listed(idle)} changed no request and no answer, so check the name in --parts."
            yield "idle_part", told + known
