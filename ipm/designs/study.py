"""What a design sees of a run, and what it may ask of it."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from itertools import pairwise
from statistics import fmean
from typing import TYPE_CHECKING, Any, Protocol

from ipm.agents.lineup import Lineup
from ipm.core.messages import Request
from ipm.core.rung import SWITCH, Configuration, Level, Parts, RungInfo, spelt
from ipm.designs.arrangement import GAIN, STEPS, Arrangement, Contrast, Decision
from ipm.designs.schedule import Schedule, Unit
from ipm.designs.trim.trials import Tried
from ipm.errors import InputError
from ipm.text import listed

if TYPE_CHECKING:
    from ipm.statistics.gains import Leeway

Figure = Callable[[Unit, str], float | None]  # of one unit's trial on a rung; None where that is unknown


class FinishedTrials(Protocol):
    """The trials that have finished."""

    def score(self, name: str) -> Figure: ...

    def leeway(self, name: str) -> Callable[[Unit, str], "Leeway | None"]: ...

    def cost(self, axis: str) -> Figure: ...

    def requests(self) -> Iterable[Request]: ...

    def tried(self) -> Sequence[Tried]: ...

    def spent(self) -> float | None:
        """The share of the run's budget that is gone. None if it has no budget."""


class Study:
    """A design is a function of one of these. Asking twice for the same trial or contrast adds nothing.

    docs/designs.md names the members that a user's design may rely on.
    """

    def __init__(
        self,
        design: str,
        before: Arrangement,
        schedule: Schedule | None = None,
        lineup: Lineup | None = None,
        results: FinishedTrials | None = None,
    ) -> None:
        self.notes: dict[str, Any] = deepcopy(before.notes)
        self._before, self._schedule, self._lineup, self._results = before, schedule, lineup, results
        self._decided: defaultdict[str, Any] = defaultdict(tuple, design=design, tasks_of={})

    @property
    def parts(self) -> Parts:
        """Each part's levels. The last is the agent as it stands."""
        return dict.fromkeys(self.now.parts, SWITCH) | self.now.levels

    @property
    def tasks(self) -> list[str]:
        """The tasks' ids, in a fixed shuffled order."""
        return self.schedule.shuffled

    @property
    def round(self) -> int:
        """0 before any trial has run, and one more each time that all the trials asked for have finished."""
        return sum(each.design == self._decided["design"] for each in self._before.decisions) + bool(self._results)

    def run(self, changes: Configuration | None = None, tasks: Iterable[str] | None = None) -> str:
        """Run the whole agent, but for `changes`, on these tasks or else on all. Returns the rung's name."""
        return self.add(self.find(changes) or self.describe(changes), tasks)

    def compare(
        self, lower: str, upper: str, name: str | None = None, family: str = "comparisons", **more: Any
    ) -> None:
        """Report what `upper` gains over `lower`."""
        self.contrast(name or f"{lower} to {upper}", {lower: -1, upper: 1}, family, **more)

    def contrast(self, name: str, weights: Mapping[str, float], family: str = "comparisons", **more: Any) -> None:
        """Report a weighted sum of some rungs' scores."""
        now = self.now
        self._check_known("rung", weights, now.names)
        if "variants" not in more and not (len(weights) > 1 and math.isclose(sum(weights.values()), 0, abs_tol=1e-9)):
            raise InputError(f"the contrast {name} needs two rungs or more, with weights that add up to 0")
        new = Contrast(family=family, name=name, weights=tuple(weights.items()), after_seeing=len(now.seen), **more)
        same = next((each for each in now.contrasts if each.key == new.key), None)
        if same is None:
            self.decide(contrasts=(*self._decided["contrasts"], new))
        elif same.weights != new.weights:
            raise InputError(f"two different contrasts are named {name}; give each a name of its own")

    def scores(self, rung: str, tasks: Iterable[str] | None = None, name: str = "quality") -> dict[str, float]:
        """By task, the mean score of the rung's finished trials."""
        found = self._means(self.results.score(name), rung, tasks) if self._results else {}
        seen = set(self.now.seen)
        self.decide(seen=(*self._decided["seen"], *(task for task in found if task not in seen)))
        return found

    def costs(self, rung: str, tasks: Iterable[str] | None = None, axis: str = "tokens") -> dict[str, float]:
        """By task, the mean cost of the rung's finished trials. A task whose cost is unknown is left out."""
        self._check_known("cost", [axis], ["calls", "tokens", "usd", "seconds"])
        return self._means(self.results.cost(axis), rung, tasks) if self._results else {}

    # The rest is for the built-in designs.

    @property
    def schedule(self) -> Schedule:
        assert self._schedule
        return self._schedule

    @property
    def lineup(self) -> Lineup:
        assert self._lineup
        return self._lineup

    @property
    def results(self) -> FinishedTrials:
        assert self._results
        return self._results

    @property
    def now(self) -> Arrangement:
        return self._before.after(Decision.model_construct(**self._decided))

    def forget_results(self) -> None:
        """For the designs that begin only once the run's first trials are retired."""
        self._results = None

    def decide(self, **fields: Any) -> None:
        self._decided.update(fields)

    def decision(self) -> Decision:
        try:
            notes = json.loads(json.dumps(self.notes, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise InputError(f"a design's notes are stored with the run, so they must be JSON ({error})") from None
        return Decision(**self._decided, notes=None if notes == self._before.notes else notes)

    def describe(self, changes: Configuration | None = None) -> RungInfo:
        return self.lineup.of_studied(self.parts, self._configuration(changes))

    def find(self, changes: Configuration | None = None) -> RungInfo | None:
        """The rung of the agent under study that has this configuration, if the run has it."""
        wanted, now = self._configuration(changes), self.now
        on, levels = tuple(part for part in now.parts if wanted[part]), {part: wanted[part] for part in now.levels}
        alike = (rung for rung in now.rungs if (rung.agent, rung.components, rung.levels) == (now.agent, on, levels))
        return next(alike, None)

    def name_of(self, changes: Configuration | None = None) -> str:
        if rung := self.find(changes):
            return rung.name
        raise InputError(f"the run lacks a rung that its layout, {self.now.layout}, needs")

    def add(self, rung: RungInfo, tasks: Iterable[str] | None = None) -> str:
        now = self.now
        if is_new := rung not in now.rungs:
            if rung.name in (each.name for each in now.retired):  # the journal tells trials apart by their rung's name
                rung = rung.model_copy(update={"name": f"{rung.name} (2)"})
            self.decide(rungs=(*self._decided["rungs"], rung))
        if rung.name in now.tasks_of or (is_new and tasks is not None):
            asked = list(self.tasks if tasks is None else tasks)
            self._check_known("task", asked, self.schedule.places)
            had = set(now.tasks_of.get(rung.name, ()))
            if (more := tuple(task for task in dict.fromkeys(asked) if task not in had)) or is_new:
                self._decided["tasks_of"][rung.name] = self._decided["tasks_of"].get(rung.name, ()) + more
        return rung.name

    def climb(self, names: Sequence[str], *, by_steps: bool) -> None:
        """Name the rungs from the baseline to the whole agent. Report the gain and, `by_steps`, each step."""
        self.decide(climb=(climbed := tuple(dict.fromkeys(names))))
        for lower, upper in pairwise(climbed) if by_steps else ():
            self.compare(lower, upper, family=STEPS)
        if len(climbed) > 1:
            self.compare(climbed[0], climbed[-1], family=GAIN)

    def wait_for(self, design: str, waits: bool) -> None:
        others = tuple(each for each in self.now.waiting if each != design)
        self.decide(waiting=(*others, design) if waits else others)

    def _configuration(self, changes: Configuration | None) -> dict[str, Level]:
        parts = self.parts
        self._check_known("part", changes or {}, parts)
        found = {part: levels[-1] for part, levels in parts.items()}
        for part, level in (changes or {}).items():
            if level not in parts[part]:
                raise InputError(
                    f"{part} has no level {level!r}; choose from {listed(list(map(spelt, parts[part])), 40)}"
                )
            found[part] = parts[part][parts[part].index(level)]
        return found

    def _means(self, figure: Figure, rung: str, tasks: Iterable[str] | None) -> dict[str, float]:
        self._check_known("rung", [rung], self.now.names)
        self._check_known("task", asked := list(self.tasks if tasks is None else tasks), self.schedule.places)
        values = {
            task: [figure(unit, rung) for unit in self.schedule.units(self.schedule.task(task))] for task in asked
        }
        known = {task: [value for value in each if value is not None] for task, each in values.items()}
        return {task: fmean(each) for task, each in known.items() if each}

    @staticmethod
    def _check_known(what: str, asked: Iterable[str], known: Sequence[str] | Mapping[str, Any]) -> None:
        if unknown := [name for name in asked if name not in known]:
            raise InputError(f"the run has no {what} {unknown[0]!r}; it has {listed(list(known), 12) or 'none'}")
