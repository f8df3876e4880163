"""How a run's rungs relate, as `run.json` tells it: which form steps, and what each step adds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

from ipm.analysis.released import has_built_in_tools
from ipm.store.run import RungInfo, RunInfo

Columns = dict[frozenset[str], int]


class Arranged(Protocol):
    """A run, or the plan of one."""

    @property
    def rungs(self) -> Sequence[RungInfo]: ...
    @property
    def agent(self) -> str | None: ...
    @property
    def parts(self) -> Sequence[str]: ...
    @property
    def layout(self) -> str: ...


def subset_columns(run: Arranged) -> Columns:
    """For each set of parts, the index of the rung that runs the agent under study with just those on."""
    return {
        frozenset(rung.components): place
        for place, rung in enumerate(run.rungs)
        if rung.components is not None and rung.agent == run.agent
    }


def chain(run: Arranged) -> list[int]:
    """The indexes of the rungs that are climbed in turn. The gain is the last one's score minus the first's."""
    places = [place for place, rung in enumerate(run.rungs) if not rung.control]
    if run.layout == "steps":
        return places
    subsets, bare = subset_columns(run), [place for place in places if is_bare(run.rungs[place])]
    if run.layout == "leave-one-out":
        return list(dict.fromkeys([*bare, subsets[frozenset(run.parts)]]))
    heights = [subsets[frozenset(run.parts[:height])] for height in range(len(run.parts) + 1)]
    return list(dict.fromkeys([*bare, *heights, *(place for place in places if place not in subsets.values())]))


def step_pairs(run: Arranged) -> list[tuple[int, int]]:
    """The pairs of rungs, by index, that are tested as steps.

    Usually these are each rung and the next. In leave-one-out, the agent without each part is paired with the whole.
    """
    if run.layout != "leave-one-out":
        return list(pairwise(chain(run)))
    subsets, whole = subset_columns(run), frozenset(run.parts)
    return [(subsets[whole - {part}], subsets[whole]) for part in run.parts]


def control_pair(run: Arranged) -> tuple[int, int] | None:
    """The places of the control and of the top rung, which it is matched to."""
    return next(((place, chain(run)[-1]) for place, rung in enumerate(run.rungs) if rung.control), None)


def rung_below(run: Arranged, place: int) -> int | None:
    """The rung to show beside this one: where its step starts, or else the same rung without its last part."""
    climbed, on = chain(run), run.rungs[place].components
    if place in climbed:
        return climbed[climbed.index(place) - 1] if place != climbed[0] else None
    if run.layout == "factorial" and on:
        return subset_columns(run).get(frozenset(on[:-1]))
    return climbed[-1]


def is_bare(rung: RungInfo) -> bool:
    return rung.agent is None and rung.components == ()


def is_built_in(rung: RungInfo) -> bool:
    return rung.agent is None and rung.components is not None


def added(below: RungInfo, above: RungInfo) -> list[str] | None:
    """The parts that the upper rung adds. None unless it is the lower one plus some of the same agent's parts."""
    if below.components is None or above.components is None or below.agent != above.agent:
        return None
    if not set(below.components) < set(above.components):
        return None
    return [name for name in above.components if name not in below.components]


def label(rung: RungInfo, info: RunInfo) -> str:
    if is_bare(rung) and info.settings.model.startswith("command/"):
        return f"{rung.name} (one run of the program)"
    calculator_only = has_built_in_tools(rung) and "python" not in info.treatment.tools
    lack = "no Python" if info.treatment.environments else "calculator only"
    return f"{rung.name} ({lack})" if calculator_only else rung.name
