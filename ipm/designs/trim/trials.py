"""A trim's view of configurations and of finished trials."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ipm.core.rung import Level, RungInfo, setting
from ipm.core.signs import Signs
from ipm.designs.arrangement import AS_IT_IS, Arrangement
from ipm.experiment.settings import Settings
from ipm.models.gateway.evidence import can_be_seen
from ipm.statistics.gains import Leeway
from ipm.text import plural

# A *cut* is one part switched off, as `critic`, or set lower, as `top_k=3`. A configuration is the cuts that it makes.
Cuts = frozenset[str]
WHOLE: Cuts = frozenset()
Wanted = tuple[Cuts, str]  # a configuration to run once more on a task

SEARCH = "search "  # starts the name of each rung of the search
COST_AXES = ("usd", "tokens", "calls")


@dataclass(frozen=True, slots=True)
class Tried:
    """A finished trial."""

    task: str
    repeat: int
    rung: str
    cuts: Cuts
    scores: Mapping[str, float] | None  # None where it is unmeasured or doubtful
    costs: Mapping[str, float | None]
    usable: frozenset[str] = frozenset()  # the parts that were on, and whose use it would show
    used: frozenset[str] = frozenset()  # these three are as in `Evidence`
    offered: frozenset[str] = frozenset()
    reached: frozenset[str] = frozenset()
    conduct: int = 0  # a hash of its calls and its answer
    is_blank: bool = False  # it gave no answer, so it has 0 for any score that it lacks
    is_scored: bool = True  # a run that was killed has trials that are not yet
    unsure: Mapping[str, Leeway] = field(default_factory=dict)  # by score, where its mark is only a best reading

    def score(self, name: str) -> float | None:
        """None where that is unknown, or where its task has no such score."""
        return None if self.scores is None else self.scores.get(name, 0.0 if self.is_blank else None)

    @property
    def is_retired(self) -> bool:
        """Whether it came before the confirmation."""
        return self.rung.startswith((SEARCH, AS_IT_IS))


def part_of(cut: str) -> str:
    return cut.partition("=")[0]


def cuts_in(now: Arrangement) -> dict[str, tuple[str, Level]]:
    """Every cut that the agent allows, with its part and level."""
    lower = {setting(part, level): (part, level) for part, levels in now.levels.items() for level in levels[:-1]}
    return {part: (part, False) for part in now.parts} | lower


def cuts_of(rung: RungInfo, now: Arrangement) -> Cuts:
    off = set(rung.off) if rung.agent else set(now.parts).difference(rung.components or ())
    return frozenset(
        off | {setting(part, level) for part, level in rung.levels.items() if level != now.levels[part][-1]}
    )


def visible_parts(now: Arrangement, settings: Settings, signs: Mapping[str, Signs]) -> list[str]:
    """Those whose switch the requests prove."""
    return [
        part for part in now.parts if settings.is_program and part not in settings.switches and can_be_seen(part, signs)
    ]


def cost_axis(trials: Sequence[Tried]) -> str | None:
    """Dollars where every trial has them, else tokens, else calls."""
    for axis in COST_AXES:
        costs = [trial.costs[axis] for trial in trials]
        if None not in costs and any(costs):
            return axis
    return None


def score_names(trials: Iterable[Tried]) -> list[str]:
    return sorted({name for trial in trials for name in trial.scores or ()})


def failed_switches(trials: Sequence[Tried], visible: Collection[str]) -> dict[str, str]:
    """Of the parts that a request can show, those whose removal the trials do not test, with the reason."""
    if not visible:
        return {}
    leaks = Counter(part for trial in trials for part in trial.reached & trial.cuts)
    offered = {part for trial in trials for part in trial.offered}
    absent = {part: "it never reached the model" for part in visible if part not in offered}
    return absent | {
        part: f"it still reached the model in {plural(n, 'trial')} without it" for part, n in leaks.items()
    }
