"""The shape of a ladder's figures, as they are printed in JSON. Whatever is unknown is None."""

from typing import Any, Generic, Literal, TypedDict, TypeVar

from ipm.analysis.arms import Costs as Costs
from ipm.analysis.explain import Answers
from ipm.analysis.released import Traced
from ipm.analysis.switches import Proof
from ipm.analysis.worth import Worth
from ipm.core.rung import Level
from ipm.statistics.fixed import Change, Estimate
from ipm.statistics.gains import TestedGain

K = TypeVar("K")
Metric = Literal["quality", "strict", "solved"]


class BestAttempt(TypedDict):
    quality: Estimate | None
    mean_over_tasks: float | None
    precision: float | None


class Cap(TypedDict):
    most: int | None  # that any one trial used
    cap: int | None


class RungFigures(Traced):
    short_name: str  # its difference from the whole agent, where that is clearer than its name
    label: str  # the same, with any lack that a reader must know of
    agent: str | None  # whose rung it is; None for the built-in ladder's, and for a lone function
    components: list[str] | None
    levels: dict[str, Level]
    tasks: int
    quality: Estimate | None
    strict: Estimate | None
    solved: Estimate | None
    format_ok: Estimate | None
    scores: dict[str, Estimate | None]  # the scorer's further ones
    gain: Estimate | None  # over the first rung
    mean_over_tasks: float | None
    pass_all: Estimate | None
    best_attempt: BestAttempt | None
    cost: Costs  # of one trial
    cost_by_step: dict[str, Costs]  # by role, or by a name in the summary's `step_prompts`
    verifier_cost: Costs | None
    caps: dict[str, Cap]
    outcomes: dict[str, int]
    unsure: int  # trials whose mark could go either way
    answers: Answers
    waste: Costs


class StrictChange(TypedDict):
    """A change in the strict score: what came from content, and what from format."""

    delta: float | None
    content: float | None
    format: float | None


class ToSettle(TypedDict):
    tasks: int
    change: float


Ends = TypedDict("Ends", {"from": str, "to": str})
_Yield = TypedDict("_Yield", {"yield": Costs})


class TestedContrast(TestedGain):
    """A contrast. Its own `delta`, `p` and `verdict` are of the run's metric."""

    family: str
    name: str
    ends: list[str] | None  # the lower rung and the upper, where it is just the one less the other
    tasks: int
    exploratory: bool  # it has only tasks that its design had seen, so nothing is confirmed
    scores: dict[str, TestedGain]  # the scorer's further ones
    cost: dict[str, Estimate | None]  # the same weighted sum of costs, by axis
    cost_ratio: dict[str, Estimate | None]
    worth: Worth | None  # where it is a step, or gives credit to one part


class Step(Ends, TestedContrast, _Yield):
    adds: list[str] | None
    better: int  # tasks whose score rose
    worse: int
    strict: StrictChange
    extra_cost: Costs
    to_settle: ToSettle | None


class Climb(TypedDict):
    steps: list[Step]
    overall: Step | None  # from the first rung to the last
    gain: Estimate | None
    ssr: Estimate | None
    sdr: Estimate | None
    scm: dict[str, Estimate | None]
    scm_exact: list[str]  # the axes on which every task has the same multiplier


class Choice(TypedDict, Generic[K]):
    use: K  # the cheapest with the best score, unless a cheaper one is shown to come within the margin
    best: K
    tied: list[K]  # every one with the best score, cheapest first
    delta: Estimate | None
    undecided: list[K]  # cheaper ones that may do as well


class Cheapest(Choice[str]):
    rung: str | None  # the cheapest that is shown to come within the margin; None where there are too few tasks to say
    axis: str


class Interaction(TestedContrast):
    pair: list[str]


class Component(TestedContrast, Proof):
    pass


class Attribution(TypedDict):
    components: dict[str, Component]
    interactions: list[Interaction]


class Bounds(TypedDict):
    worst: float
    best: float


class LeftOut(TypedDict):
    task_repeats: int
    of: int
    rungs: dict[str, Bounds]
    gain: Bounds | None


class Results(Climb):
    """Of a whole run, or of one prompt variant."""

    format_version: int
    run: str | None
    status: Literal["complete", "incomplete"]
    synthetic: bool
    metric: Metric
    margin: float
    trials: int
    pending: int
    unmeasured: int
    unmeasured_reasons: dict[str, int]
    tasks: int
    groups: int
    left_out: LeftOut | None
    calls: dict[str, int]
    charged: Costs
    ladder: list[str]  # the rungs that are climbed in turn
    rungs: dict[str, RungFigures]
    cheapest: Cheapest | None
    attribution: Attribution | None
    contrasts: list[TestedContrast]  # those of a user's design


class ControlFigures(Change):
    """`delta` is the top rung less the control."""

    samples: int
    tasks: int
    cost_ratio: float | None  # the control's cost over the top rung's
    cost_interval: Estimate | None  # of that ratio
    rung: str  # the top one
    axis: str | None
    control: str  # the control's own name
    comparison: Step


class Planned(TypedDict):
    hash: str
    created: str
    hypothesis: str
    smallest_detectable_gain: float | None
    metric: Metric
    comparison: Step | None


class ToolSetup(TypedDict):
    tools: list[str]
    protocol: str | None
    sandbox: str | None


class Method(TypedDict):
    id: str | None
    created: str
    kind: str
    model: str
    verifier_model: str | None
    agent: str | None
    parts: list[str]
    levels: dict[str, list[Level]]
    design: str | None  # the user's own
    is_program: bool
    environment: str | None
    workspace: str | None
    betting: bool  # its differences have betting intervals
    layout: str
    pack: dict[str, Any]
    k: int
    attempts: int
    encoding: str | None
    max_tokens: int | None
    temperature: float | str | None
    params: dict[str, Any]
    verifier_params: dict[str, Any]
    vote: str | None
    sample_temperature: float | None
    shared_calls: bool
    load_dependent: bool
    energy_meter: str | None
    tools: ToolSetup | None
    scored_in: list[str]
    hashes: dict[str, str | None]
    reader_version: int | None
