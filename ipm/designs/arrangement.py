"""What a run consists of at some moment, and the decisions that change that."""

from typing import Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from ipm.agents.ladder.contracts import worded
from ipm.core.rung import Level, RungInfo
from ipm.experiment.settings import Settings
from ipm.files import Document, Stored
from ipm.tasks.statement import pose
from ipm.tasks.task import Task

Layout = Literal["steps", "leave-one-out", "factorial", "own"]
Repeats = tuple[tuple[str, int], ...]  # each is a task and a repeat
AS_IT_IS = "as it is"  # the rung from whose requests a program's parts are found

# The families of contrasts that a summary has a key of its own for.
STEPS, GAIN, PARTS, PAIRS, CONTROL, PLAN, WORDINGS = "steps", "gain", "parts", "pairs", "control", "plan", "wordings"
BUILT_IN_FAMILIES = (STEPS, GAIN, PARTS, PAIRS, CONTROL, PLAN, WORDINGS)


class Variant(Document):
    """One way of posing the tasks. A run without variants has one, whose name is empty."""

    name: str = ""
    wording: str | None = None
    demonstrations: int | None = None

    def applies_to(self, task: Task) -> bool:
        return self.wording is None or self.wording in task.variants

    def pose(self, task: Task, settings: Settings) -> Task:
        """The task as the run's agents are given it."""
        task = task.model_copy(update={"system": settings.system}) if settings.system else task
        posed = pose(task, self.wording, settings.encoding, self.demonstrations)
        return posed if settings.has_first_prompts else worded(posed, settings.scaffold.prompts)


class Contrast(Stored):
    """A question put to a run: a weighted sum of its rungs' scores. A family's contrasts share one chance of error."""

    family: str
    name: str
    weights: tuple[tuple[str, float], ...]  # by rung; the nth negative one is the counterpart of the nth positive one
    parts: tuple[str, ...] = ()  # the part, or the pair of parts, that it gives credit to
    variants: tuple[str, str] | None = None  # it is then the second variant less the first, on its one rung
    wordings: str | None = None  # the set of wordings that those belong to
    after_seeing: int = 0  # how many of `Arrangement.seen` had been seen when it was asked

    @property
    def key(self) -> str:
        return f"{self.family}/{self.name}"

    @property
    def ends(self) -> tuple[str, str] | None:
        """The lower rung and the upper, if it is just the one less the other."""
        is_pair = [weight for _, weight in self.weights] == [-1, 1]
        return (self.weights[0][0], self.weights[1][0]) if is_pair else None


class Decision(Stored):
    """What a design decided at one moment. It is final, so a resumed run never decides it again."""

    design: str
    rungs: tuple[RungInfo, ...] = ()  # new ones, which run every task unless `tasks_of` has them
    tasks_of: dict[str, tuple[str, ...]] = {}  # more tasks for the rungs that run only some
    units_of: dict[str, Repeats] = {}  # more trials for the rungs that run only some repeats of some tasks
    retired: tuple[str, ...] = ()  # rungs that served only to shape the run; their trials are in no figure
    contrasts: tuple[Contrast, ...] = ()
    climb: tuple[str, ...] | None = None  # this and the next three replace what was there
    parts: tuple[str, ...] | None = None
    layout: Layout | None = None
    waiting: tuple[str, ...] | None = None
    notes: dict[str, Any] | None = None
    seen: tuple[str, ...] = ()  # the tasks whose scores a user's design read for the first time
    groups: int = 0  # this and the rest are the stopping rule's: how many groups of tasks it looked at,
    measured: int = 0  # how many of their trials had a score that was not open,
    settled: tuple[str, ...] = ()  # the keys of the contrasts that they settle,
    dropped: tuple[str, ...] = ()  # and the rungs that later tasks leave out


class Arrangement(Document):
    """`run.json` holds the one that a run opens with. The excluded fields come from the journal's decisions."""

    rungs: tuple[RungInfo, ...] = ()
    agent: str | None = None  # the agent under study; None for the built-in ladder
    parts: tuple[str, ...] = ()  # that agent's parts that are off or on, in its order
    levels: dict[str, tuple[Level, ...]] = {}  # its other parts
    layout: Layout = "steps"
    variants: tuple[Variant, ...] = Field(default_factory=lambda: (Variant(),))
    climb: tuple[str, ...] = ()  # the rungs from the baseline to the whole agent
    contrasts: tuple[Contrast, ...] = ()
    planned: tuple[str, ...] = ()  # the two rungs of a plan's main comparison
    tasks_of: dict[str, tuple[str, ...]] = {}  # for each rung that runs only some of the tasks
    units_of: dict[str, Repeats] = {}  # if any rung is here, all are
    waiting: tuple[str, ...] = ()  # the designs that may yet add trials
    notes: dict[str, Any] = {}  # what a user's design keeps from one round to the next
    decisions: tuple[Decision, ...] = Field(default=(), exclude=True)
    retired: tuple[RungInfo, ...] = Field(default=(), exclude=True)
    seen: tuple[str, ...] = Field(default=(), exclude=True)
    ends: dict[str, int] = Field(default={}, exclude=True)  # for each dropped rung, how many groups it ran
    settled: dict[str, int] = Field(default={}, exclude=True)  # for each settled contrast, on how many groups

    @model_serializer(mode="wrap")
    def _without_unused(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in write(self).items() if name != "units_of" or value}

    def after(self, decision: Decision) -> Self:
        replaced = ("climb", "parts", "layout", "waiting", "notes")
        changed = {name: value for name in replaced if (value := getattr(decision, name)) is not None}
        more_tasks = {rung: self.tasks_of.get(rung, ()) + tasks for rung, tasks in decision.tasks_of.items()}
        more_units = {rung: self.units_of.get(rung, ()) + units for rung, units in decision.units_of.items()}
        standing = [each for each in self.contrasts if not any(rung in dict(each.weights) for rung in decision.retired)]
        changed |= {
            "rungs": (*(rung for rung in self.rungs if rung.name not in decision.retired), *decision.rungs),
            "retired": (*self.retired, *(rung for rung in self.rungs if rung.name in decision.retired)),
            "contrasts": (*standing, *decision.contrasts),
            "tasks_of": self.tasks_of | more_tasks,
            "units_of": self.units_of | more_units,
            "seen": self.seen + decision.seen,
            "ends": dict.fromkeys(decision.dropped, decision.groups) | self.ends,
            "settled": dict.fromkeys(decision.settled, decision.groups) | self.settled,
            "decisions": (*self.decisions, decision),
        }
        return self.model_copy(update=changed)

    def opened_by(self, decision: Decision) -> Self:
        """For a decision that comes before any trial, and so is in no journal."""
        return self.after(decision).model_copy(update={"decisions": ()})

    @property
    def names(self) -> list[str]:
        return [rung.name for rung in self.rungs]

    @property
    def climbed(self) -> list[int]:
        """The places in `rungs` of those in `climb`."""
        return list(map(self.names.index, self.climb))

    @property
    def looks(self) -> list[Decision]:
        return [decision for decision in self.decisions if decision.groups]

    def family(self, name: str) -> list[Contrast]:
        return [contrast for contrast in self.contrasts if contrast.family == name]
