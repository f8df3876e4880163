"""What can be compared between two runs: which tasks are the same, and which rungs stand against which."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ipm.analysis.ledger import Ledger
from ipm.analysis.naming import short_names
from ipm.analysis.panel import Panel, on_same_tasks
from ipm.errors import InputError
from ipm.tasks.matching import matched_tasks
from ipm.text import listed


@dataclass(frozen=True)
class Side:
    """A run, or one rung of it."""

    ledger: Ledger
    rung: str | None = None

    @cached_property
    def names(self) -> list[str]:
        return [rung.name for rung in self.ledger.info.rungs]

    @cached_property
    def short_names(self) -> list[str]:
        return list(short_names(self.ledger.info).values())

    @cached_property
    def columns(self) -> list[int]:
        """The last stands for the whole side."""
        if self.rung is None:
            return self.ledger.info.climbed
        for names, sought in (
            (self.names, self.rung),
            ([name.casefold() for name in self.names], self.rung.casefold()),
            (self.short_names, self.rung),
        ):
            if sought in names:
                return [names.index(sought)]
        known = listed(self.short_names, 40)
        raise InputError(f"{self.ledger.store.folder} has no rung {self.rung}; its rungs are {known}")

    @cached_property
    def whole(self) -> Panel:
        return Panel.of(self.ledger)

    @cached_property
    def panel(self) -> Panel:
        return self.whole if self.rung is None else self.whole.on(self.columns)

    def reaching(self, column: int) -> "Side":
        """The side whose tasks count for this rung. A run that stops when settled drops each rung at its own time."""
        return replace(self, rung=self.names[column]) if self.ledger.info.is_ragged else self


def same_tasks(base: Ledger, other: Ledger) -> dict[str, str]:
    """For each of the other run's tasks that the base has too, its id in the base."""
    ours, theirs = base.store.tasks, other.store.tasks
    if base.info.hashes.tasks == other.info.hashes.tasks:
        return {task: task for task in theirs}
    return matched_tasks(ours, theirs)


def lined_up(sides: Sequence[Side], ids: Sequence[dict[str, str]]) -> list[Panel]:
    """Each side on the tasks that all have measured, in the first one's order. `ids` has each one's `same_tasks`."""
    ours = sides[0].ledger
    for side, known in zip(sides, ids, strict=True):
        theirs = side.ledger
        if not known and theirs.info.hashes.pack != ours.info.hashes.pack:
            raise InputError(
                f"different packs, with no task in common: {ours.store.folder} ran {ours.info.pack.name}, "
                f"and {theirs.store.folder} ran {theirs.info.pack.name}; compare runs of the same tasks"
            )
        if not side.panel.measured.tasks:
            folder, verb = theirs.store.folder, "resume" if len(theirs.trials) < theirs.wanted else "score"
            raise InputError(
                f"{folder} has no task with a score on {side.rung or 'every rung'}; "
                f"first run `ipm {verb} {shlex.quote(str(folder))}`"
            )
    panels = on_same_tasks([side.panel.like(sides[0].whole, known) for side, known in zip(sides, ids, strict=True)])
    if not panels[0].measured.tasks:
        raise InputError("these runs have no measured task in common; run them on the same --tasks")
    return panels


def matched_rungs(base: Side, other: Side) -> tuple[list[tuple[int, int]], list[str]]:
    """Pairs of columns, the last of which is the main one; and the rungs that should have had a partner.

    Rungs of the same name are paired. So are the two last rungs, where no name is shared or one was renamed.
    """
    places = {name: place for place, name in enumerate(other.names)}
    base_top, other_top = base.columns[-1], other.columns[-1]
    if other.rung is not None:
        name = other.names[other_top]
        namesake = base.rung is None and name in base.names
        return [(base.names.index(name) if namesake else base_top, other_top)], []
    if base.rung is not None:
        return [(base_top, places.get(base.names[base_top], other_top))], []
    pairs = [(place, places[base.names[place]]) for place in base.columns if base.names[place] in places]
    lost = [place for place in base.columns if base.names[place] not in places]
    new = [place for place in other.columns if place not in dict(pairs).values()]
    users_own = not (base.ledger.info.rungs[base_top].is_built_in or other.ledger.info.rungs[other_top].is_built_in)
    if not pairs or (users_own and base_top in lost and other_top in new):
        pairs.append((base_top, other_top))
        lost, new = lost[:-1], new[:-1]
    pairs.sort(key=lambda pair: pair[1] == other_top)
    # Adding or leaving out a rung below the last changes nothing. Swapping one for another may hide a change.
    if (lost and new) or base_top in lost or other_top in new:
        return pairs, [*(base.short_names[place] for place in lost), *(other.short_names[place] for place in new)]
    return pairs, []
