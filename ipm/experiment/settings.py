"""The one definition of a run's options. A field with a `Flag` is a flag, a TOML key and a Python keyword."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from ipm.agents.ladder.config import LadderConfig
from ipm.agents.program.switch import Switch
from ipm.core.messages import OPEN_ENDED_TOKENS
from ipm.core.provider import EMBED, ROUTE
from ipm.core.rung import Level
from ipm.experiment.flags import Flag, Group, options_of
from ipm.experiment.importing import Importing, Marking
from ipm.files import Document, Stored
from ipm.tasks.statement import Encoding
from ipm.workspaces.base import BackendChoice, WorkspaceChoice

Metric = Literal["quality", "strict", "solved"]

VERIFIER_ROLES = ("verify", "check")  # the calls that go to --verifier-model
AUTO = "auto"
RUNS = Path("trials")  # where a run goes, unless --out says otherwise

EVERYDAY, TASKS, DATA, MODEL, AGENT, WORKSPACE, SPENDING, RUNNING, PUBLISHING = Group

FIRST_PROMPTS = "the first release's prompts, which only that ipm has (commit d421a4b)"
DEFAULT_MARGIN = 0.05
TRIM = "trim"  # the built-in value of --design
DEFAULT_MAX_TOKENS = 2048
AUTO_REPEATS = {"k": 3, "repeated_tasks": 20}
# A new model would inherit the old one's price and server.
NOT_EXTENDED = ("model", "verifier_model", "plan", "deviation")
FOR_A_WORKSPACE = ("workspace", "mounts", "variables", "network")  # of `Operation`: all that its tests depend on


class Settings(Stored):
    """What decides a run's numbers. They are fixed for good when it starts."""

    always_written = (
        *("model", "verifier_model", "pack", "tasks", "limit", "ladder", "k", "dev", "metric", "max_tokens"),
        *("temperature", "sample_temperature", "params", "verifier_params", "share", "isolate", "tool_protocol"),
        *("variants", "encoding", "attempts", "demonstrations", "scaffold", "price", "verifier_price", "parameters"),
    )

    model: Annotated[
        str, Flag(EVERYDAY, "PROVIDER/NAME", "The model, such as ollama/llama3.2.", short="-m", repeated=True)
    ] = "scripted"
    agent: Annotated[
        str | None, Flag(EVERYDAY, "FILE.py:FUNCTION", "Measure your own agent's parts, not the ladder's.", code=True)
    ] = None
    ladder: Annotated[
        str,
        Flag(
            EVERYDAY,
            "RUNGS",
            "A0..A3, think+tools, leave-one-out, factorial or FILE.py:FUNCTION. Default: steps, one part at a time.",
            code=True,
        ),
    ] = "A0..A5"
    limit: Annotated[
        int | None, Field(ge=1), Flag(EVERYDAY, "N", "Only a seeded sample of N tasks. A larger N adds to it.")
    ] = None
    limit_takes: Literal["first", "sample"] = "first"  # stored runs and plans without this took each family's first
    k: Annotated[
        int,
        Field(ge=1, le=10_000),
        Flag(EVERYDAY, "N|auto", "Repeats of each task. Under 3 needs --dev; auto repeats only 20 tasks.", word="auto"),
    ] = 3
    repeated_tasks: int | None = Field(default=None, ge=1)  # -k auto: the others are run once

    pack: Annotated[str | None, Flag(TASKS, "NAME", "The pack. Default: xa02, or a suite's only pack.")] = None
    tasks: Annotated[tuple[str, ...], Flag(TASKS, "ID,ID", "Only these tasks.")] = ()
    unfit: dict[str, str] = {}  # the tasks that failed their self-test and are left out, with the cause
    environment: Annotated[
        str | None, Flag(TASKS, "FILE.py:CLASS", "The code of the stateful tools that the tasks ask for.", code=True)
    ] = None
    metric: Annotated[Metric, Flag(TASKS, None, "What steps and ratios use; solved counts only full marks.")] = (
        "quality"
    )
    system: Annotated[str | None, Flag(TASKS, "TEXT", "A system prompt for every task, in place of its own.")] = None
    variants: Annotated[
        tuple[str, ...], Flag(TASKS, "NAMES", "Cross the ladder with these wordings or sets of wordings, or `all`.")
    ] = ()
    encoding: Annotated[Encoding, Flag(TASKS, None, "How grids and scenes are shown.")] = "text"
    attempts: Annotated[
        int | None, Field(ge=1), Flag(TASKS, "N", "Answers a trial submits. Default: as many as the task allows.")
    ] = None
    demonstrations: Annotated[
        tuple[int, ...], Flag(TASKS, "N[,N]", "Show at most N examples. Several numbers are compared.")
    ] = ()

    max_tokens: Annotated[
        int | None,
        Field(ge=1, le=10_000_000),
        Flag(MODEL, "N", "A reply's token limit; thinking doubles it. Default: none for your own agent, else 2048."),
    ] = DEFAULT_MAX_TOKENS
    temperature: Annotated[
        Literal[0, "default"], Flag(MODEL, "0|default", "Give `default` if the model refuses temperature 0.")
    ] = 0
    params: Annotated[
        dict[str, Any], Flag(MODEL, "KEY=VALUE", "Pass an option on to the model. May be repeated.", "param")
    ] = {}
    tool_protocol: Annotated[
        Literal["auto", "native", "text"], Flag(MODEL, None, "How tools are offered; auto probes once.")
    ] = "auto"
    parameters: Annotated[
        float | None,
        Field(gt=0, allow_inf_nan=False),
        Flag(MODEL, "N", "The model's parameter count, such as 8e9, for a FLOPs estimate."),
    ] = None

    sample_temperature: Annotated[
        float | None, Field(gt=0, le=2), Flag(AGENT, "T", "Vary a vote's candidates by temperature, not by prompt.")
    ] = None
    verifier_model: Annotated[str | None, Flag(AGENT, "PROVIDER/NAME", "Another model to verify and check.")] = None
    verifier_params: Annotated[
        dict[str, Any], Flag(AGENT, "KEY=VALUE", "As --param, for the verifier model.", "verifier_param")
    ] = {}
    prompt_version: Literal[1, 2] = 1  # a stored run or plan without it used the first prompts, which are gone
    scaffold: LadderConfig = Field(default_factory=LadderConfig)
    time_limit: Annotated[
        float,
        Field(gt=0, allow_inf_nan=False),
        Flag(AGENT, "SECONDS", "For one trial of your own agent, not counting its waits for the model."),
    ] = 3600
    control: Annotated[
        Literal["vote"] | None, Flag(AGENT, None, "Compare the top rung with a plain vote that costs the same.")
    ] = None
    control_samples: int | None = None  # where that is known beforehand, and need not be found from the first trials
    design: Annotated[
        str | None,
        Flag(AGENT, "FILE.py:FUNCTION", "Your own function that chooses the rungs as the run goes.", code=True),
    ] = None
    keep: Annotated[
        tuple[str, ...],
        Flag(AGENT, "PART", "For `ipm trim`: leave this part as it is. May be repeated.", repeated=True),
    ] = ()
    vary: Annotated[
        dict[str, tuple[Level, ...]],
        Flag(AGENT, "PART=A,B", "A part's levels, with the agent's own last, such as reasoning_effort=low,high."),
    ] = {}

    further_scores: dict[str, str] = {}  # by name, each with the name of its scorer, by which nothing is loaded
    is_program: bool = False  # then `agent` is only its name, since its command may hold this machine's paths
    parts: Annotated[
        tuple[str, ...],
        Flag(AGENT, "A,B", "The program's parts. `auto` finds its prompt's sections, tools, skills and MCP servers."),
    ] = ()
    found_parts: tuple[str, ...] | None = None  # what `auto` stands for, where that is known beforehand
    switches: dict[str, Switch] = {}  # from a table of parts
    trial_calls: Annotated[
        int | None, Field(ge=1), Flag(AGENT, "N", "The most calls in one trial of the program. Default: 1000.")
    ] = None
    routes: Annotated[
        dict[str, str], Flag(AGENT, "NAME=PROVIDER/NAME", "Send requests that name this model to another.", "route")
    ] = {}
    route_prices: Annotated[
        dict[str, str], Flag(SPENDING, "NAME=IN,OUT", "As --price, for the model of a --route.", "route_price")
    ] = {}

    price: Annotated[
        str | None, Flag(SPENDING, "IN,OUT[,CACHED]", "Dollars a million tokens. Default: the model's list price.")
    ] = None
    verifier_price: Annotated[str | None, Flag(SPENDING, "IN,OUT[,CACHED]", "As --price, for the verifier model.")] = (
        None
    )
    share: Annotated[bool, Flag(SPENDING, None, "Send every rung's calls, even those that another rung has made.")] = (
        True
    )
    until_settled: Annotated[
        bool, Flag(SPENDING, None, "Stop each comparison when it is settled, and drop the rungs that none needs.")
    ] = False
    margin: Annotated[
        float,
        Field(ge=0, le=1),
        Flag(SPENDING, "SHARE", "A smaller change is negligible. For --until-settled and trims."),
    ] = DEFAULT_MARGIN

    isolate: Annotated[
        bool, Flag(RUNNING, None, "One trial at a time with no sharing, for true time, energy and memory.")
    ] = False
    dev: Annotated[bool, Flag(PUBLISHING, None, "Mark this as a development run, which allows k below 3.")] = False

    def reply_limit(self, factor: int = 1) -> int:
        """For `Request.max_tokens`. `factor` is 2 for a call that thinks."""
        return OPEN_ENDED_TOKENS if self.max_tokens is None else self.max_tokens * factor

    def model_for(self, role: str) -> str:
        if role.startswith(EMBED):
            return f"{self.model.partition('/')[0]}/{role.removeprefix(EMBED)}"
        routed = self.routes.get(role.removeprefix(ROUTE)) if role.startswith(ROUTE) else None
        return routed or (role in VERIFIER_ROLES and self.verifier_model) or self.model

    @property
    def given_prices(self) -> dict[str, str | None]:
        """For every model of the run."""
        routed = {model: self.route_prices.get(name) for name, model in self.routes.items()}
        checker = {self.verifier_model: self.verifier_price} if self.verifier_model else {}
        return routed | checker | {self.model: self.price}

    @property
    def has_first_prompts(self) -> bool:
        return self.prompt_version == 1

    @property
    def seeks_parts(self) -> bool:
        return AUTO in self.parts and self.found_parts is None


class Operation(Document):
    """How a run is carried out. These may change when it is resumed."""

    max_usd: Annotated[
        float | None,
        Field(ge=0, allow_inf_nan=False),
        Flag(EVERYDAY, "DOLLARS", "Stop before spending more than this."),
    ] = None
    program: Annotated[str | None, Flag(EVERYDAY, "COMMAND", "Measure any program that calls a model, unchanged.")] = (
        None
    )
    harness: Annotated[
        str | None,
        Flag(
            EVERYDAY,
            "NAME",
            "Measure a coding agent: claude, codex, gemini, opencode, pi, qwen, mini, aider or FILE.toml.",
        ),
    ] = None
    stands_in_for: str | None = None  # the model that a harness is told it has, where that is not --model
    workspace: Annotated[WorkspaceChoice, Flag(WORKSPACE, None, "Where each trial runs; folder isolates nothing.")] = (
        "auto"
    )
    overlay: Annotated[Path | None, Flag(WORKSPACE, "DIR", "Files to lay over every task's, such as AGENTS.md.")] = None
    mounts: Annotated[
        tuple[Path, ...],
        Flag(WORKSPACE, "DIR", "Let a workspace read this too. May be repeated.", "mount", repeated=True),
    ] = ()
    variables: Annotated[
        tuple[Annotated[str, Field(pattern=r"^\w+$")], ...],
        Flag(WORKSPACE, "NAME", "Give a workspace this variable. May be repeated.", "env", repeated=True),
    ] = ()
    network: Annotated[bool, Flag(WORKSPACE, None, "Let the agent and the tests reach the network.")] = False
    program_dir: Annotated[Path | None, Flag(AGENT, "DIR", "Where the program runs. Default: here.")] = None
    sources: Annotated[
        tuple[Path, ...],
        Flag(
            AGENT,
            "PATH",
            "A further file or folder that your agent depends on. May be repeated.",
            "source",
            repeated=True,
        ),
    ] = ()
    suite: Annotated[Path | None, Flag(TASKS, "DIR", "Your own suite, in place of the built-in one.")] = None
    score: Annotated[
        bool, Flag(TASKS, None, "Only make the calls, and read no reference. Score later with `ipm score`.")
    ] = True
    base_urls: Annotated[
        tuple[str, ...], Flag(MODEL, "URL", "The model's server. Repeat it for replicas.", "base_url", repeated=True)
    ] = ()
    script: Annotated[Path | None, Flag(MODEL, "FILE", "What the scripted model says.")] = None
    verifier_base_url: Annotated[str | None, Flag(AGENT, "URL", "The verifier model's server.")] = None
    max_calls: Annotated[
        int | None, Field(ge=0), Flag(SPENDING, "N", "Stop before making more model calls than this.")
    ] = None
    batch: Annotated[
        bool,
        Flag(
            SPENDING, None, "Send the calls through the provider's batch API: half the price, and up to a day a wave."
        ),
    ] = False
    api_key_env: Annotated[
        str | None,
        Field(pattern=r"^[A-Z_][A-Z0-9_]{0,63}$"),
        Flag(MODEL, "VARIABLE", "The name of the environment variable that holds this model's key."),
    ] = None
    reuse: Annotated[
        tuple[Path, ...], Flag(SPENDING, "RUN", "Take every call that an earlier run has made.", repeated=True)
    ] = ()
    same_model: Annotated[bool, Flag(SPENDING, None, "Reuse calls even though the model's server has moved.")] = False
    concurrency: Annotated[int, Field(ge=1, le=10_000), Flag(RUNNING, "N", "The most calls in flight.")] = 8
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False), Flag(RUNNING, "SECONDS", "For one call.")] = 600
    retries: Annotated[int, Field(ge=0, le=100), Flag(RUNNING, "N", "For one call.")] = 11
    sandbox: Annotated[BackendChoice, Flag(RUNNING, None, "Where code runs.")] = "auto"
    ray: Annotated[str | None, Flag(RUNNING, "ADDRESS", "Spread the work over a Ray cluster.")] = None

    def with_paths(self, change: Callable[[Path], Path]) -> Self:
        paths = {name: change(value) for name, value in self if isinstance(value, Path)}
        return self.model_copy(
            update=paths | {name: tuple(map(change, getattr(self, name))) for name in ("sources", "reuse", "mounts")}
        )


class Shortcuts(Document):
    """Options that stand for some settings, and are not stored themselves."""

    data: Annotated[Path | None, Flag(EVERYDAY, "FILE", "Your tasks, such as a spreadsheet, imported on the way.")] = (
        None
    )
    samples: Annotated[int | None, Flag(AGENT, "N", "Candidates in a vote. Default: 8.")] = None
    turns: Annotated[int | None, Flag(AGENT, "N", "Tool calls that a candidate may make. Default: 4.")] = None
    config: Annotated[Path | None, Flag(AGENT, "FILE", "A TOML file of the ladder's samples, caps and prompts.")] = None


class Launch(Document):
    """Options of one `ipm run` command, which are no part of the run."""

    out: Annotated[Path | None, Flag(EVERYDAY, "DIR", "The run's folder. If it is unfinished, it is resumed.")] = None
    dry_run: Annotated[bool, Flag(SPENDING, None, "Say what the run could cost, and send nothing.")] = False
    pilot: Annotated[
        int | None, Field(ge=1), Flag(SPENDING, "N", "Run the first N tasks, forecast the whole run's cost, and stop.")
    ] = None
    fresh: Annotated[bool, Flag(SPENDING, None, "Start a new run, though the same one is unfinished.")] = False
    plan: Annotated[Path | None, Flag(PUBLISHING, "FILE", "Run what `ipm plan` fixed.")] = None
    deviation: Annotated[
        str | None, Flag(PUBLISHING, "REASON", "Why the run departs from its plan. Every report lists it.")
    ] = None


OPTIONS = options_of(Settings, Shortcuts, Importing, Marking, Operation, Launch)
