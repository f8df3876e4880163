"""How a run's rungs relate: which form steps, and what each step adds."""

from collections.abc import Sequence

from ipm.agents.ladder.climbing import COMPONENTS, LADDER
from ipm.store.run import RungInfo, RunInfo


def subset_columns(rungs: Sequence[RungInfo]) -> dict[frozenset[str], int] | None:
    """The place of each subset of the components, if the run has them all."""
    columns = {frozenset(rung.components): place for place, rung in enumerate(rungs) if rung.components is not None}
    return columns if len(columns) == 2 ** len(COMPONENTS) else None


def chain(rungs: Sequence[RungInfo]) -> list[int]:
    """The places of the rungs that are climbed in turn. A factorial run climbs A0 to A5, then any custom rung."""
    subsets = subset_columns(rungs)
    if subsets is None:
        return list(range(len(rungs)))
    custom = [place for place, rung in enumerate(rungs) if rung.components is None]
    return [subsets[frozenset(components)] for components in LADDER.values()] + custom


def added(below: RungInfo, above: RungInfo) -> list[str] | None:
    """None unless the upper rung is the lower one plus something."""
    if below.components is None or above.components is None or not set(below.components) < set(above.components):
        return None
    return [name for name in COMPONENTS if name in above.components and name not in below.components]


def label(rung: RungInfo, info: RunInfo) -> str:
    calculator_only = "tools" in (rung.components or ()) and "python" not in info.treatment.tools
    return f"{rung.name} (calculator only)" if calculator_only else rung.name
