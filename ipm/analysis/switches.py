"""Proving each part's switch from the recorded requests. A part whose switch failed gets no verdict."""

from collections import Counter
from collections.abc import Iterator
from typing import TypedDict

from ipm.designs.arrangement import Contrast
from ipm.models.gateway.evidence import can_be_seen, can_be_used, evidence_in
from ipm.store.records import CallRecord
from ipm.store.run import RunInfo
from ipm.store.units import Recorded
from ipm.text import plural


class Proof(TypedDict):
    """Counts of trials. They are None for a part that a request cannot show."""

    on_in: int | None
    offered: int | None
    used: int | None
    unproved: str | None  # why it has no verdict


class Switches:
    def __init__(self, info: RunInfo) -> None:
        own = (part for part in info.parts if info.settings.is_program and part not in info.settings.switches)
        self._parts, self._signs = [part for part in own if can_be_seen(part, info.signs)], info.signs
        self._on = {rung.name: set(rung.components or ()) for rung in info.rungs if rung.agent}
        self._trials, self._offered, self._used, self._leaked = (Counter[str]() for _ in range(4))

    def see(self, unit: Recorded) -> None:
        for rung in self._on.keys() & unit.trials.keys() if self._parts else ():
            calls = (unit.effects.get(key) for key in unit.trials[rung].record.calls)
            exchanges = [(call.request, call.reply) for call in calls if isinstance(call, CallRecord)]
            seen, on = evidence_in(exchanges, self._parts, self._signs), self._on[rung]
            self._trials.update(on)
            self._offered.update(seen.offered & on)
            self._used.update(seen.used & on)
            self._leaked.update(seen.reached - on)

    def proof(self, part: str) -> Proof:
        if part not in self._parts:
            return Proof(on_in=None, offered=None, used=None, unproved=None)
        used = self._used[part] if can_be_used(part) else None
        return Proof(on_in=self._trials[part], offered=self._offered[part], used=used, unproved=self._failure(part))

    def spoil(self, contrast: Contrast) -> bool:
        """Whether it rests on a switch that failed. A part that never shows spoils only its own contrasts."""
        if not self._parts or not all(rung in self._on for rung, _ in contrast.weights):
            return False
        sides = [self._on[rung] for rung, _ in contrast.weights]
        differing = set(contrast.parts) or set.union(*sides) - set.intersection(*sides)
        is_own = bool(contrast.parts) or len(differing) == 1
        return any(self._failure(part) if is_own else self._leaked[part] for part in differing)

    def warnings(self) -> Iterator[tuple[str, str]]:
        for part in self._parts:
            if why := self._failure(part):
                yield "unproved_part", f"{part} has no verdict: {why}."

    def _failure(self, part: str) -> str | None:
        if self._leaked[part]:
            return f"it was off in {plural(self._leaked[part], 'trial')} in which its content still reached the model"
        if part in self._parts and self._trials[part] and not self._offered[part]:
            return f"it was on in {plural(self._trials[part], 'trial')}, and never reached the model"
        return None
