"""The gate's matrix, and its checks of a finished run. They count from the journal, not from the engine's own books."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ipm.agents.ladder.climbing import LADDER
from ipm.agents.ladder.config import LadderConfig
from ipm.analysis.audit import Auditor
from ipm.scoring.references import References
from ipm.scoring.scores import read_scores
from ipm.store.records import CallRecord, ToolRecord, TrialRecord
from ipm.store.run import RunStore
from ipm.store.units import Effect, Units

MATRIX = {"pack": "xa02", "tasks": ("MATH-003", "CODE-001", "CON-003"), "ladder": "A0..A5", "k": 2, "dev": True}

# Quality on A0 to A5, worked out from the built-in script and the tasks' weights, constraints and tests.
CURVES = {
    ("MATH-003", 0): (0.0, 0.6, 0.6, 0.6, 1.0, 1.0),  # thinking finds the area, and the calculator the perimeter
    ("MATH-003", 1): (0.6, 0.6, 0.6, 0.6, 1.0, 1.0),  # A0's fenced answer is read
    ("CON-003", 0): (0.0, 0.4, 0.8, 1.0, 1.0, 1.0),  # a fatal fault, then 2, 4 and 5 of 5 constraints
    ("CON-003", 1): (0.4, 0.4, 0.8, 0.8, 0.8, 1.0),  # an unusable verdict leaves the vote; the loop mends it
    ("CODE-001", 0): (0.2, 0.6, 1.0, 1.0, 1.0, 1.0),  # 2, 6 and 10 of 10 tests
    ("CODE-001", 1): (0.6, 0.6, 0.6, 0.6, 0.6, 1.0),  # the loop needs two cycles
}

Records = list[CallRecord | ToolRecord]


@dataclass(frozen=True)
class Fault:
    check: str
    trial: str
    problem: str


@dataclass(frozen=True)
class Inspection:
    checks: tuple[str, ...]
    faults: tuple[Fault, ...]
    finished: int
    passed: int  # scored, and with no fault
    unscored: int
    candidates: dict[str, int]


def inspect(store: RunStore, references: References, expect_curve: bool) -> Inspection:
    units = Units(store.journal)
    trials = [record for _, _, record in units.scan() if isinstance(record, TrialRecord)]
    auditor, calls = Auditor(store, lambda: references), dict[str, Effect]()
    for recorded in units.read_each():
        auditor.see(recorded)
        calls |= recorded.effects
    leaks = [marker for marker in auditor.markers() if marker.kind == "private_text"]
    qualities = {(score.task, score.repeat, score.rung): score.attempts[0].quality for score in read_scores(store)}
    checks = (*(["curve"] if expect_curve else []), "candidates", "caps", "leaks", "energy")
    faults: list[Fault] = []
    candidates = Counter(created=0, selected=0, discarded=0, abandoned=0)
    passed = unscored = 0
    for trial in trials:
        used = [calls[key] for key in trial.calls]
        quality = qualities.get((trial.task, trial.repeat, trial.rung))
        problems = {
            "curve": _off_curve(trial, quality),
            "candidates": _unbalanced(trial, used),
            "caps": _over_caps(trial, used, store.info.settings.scaffold, store.info.settings.reply_limit()),
            "leaks": (leak.description for leak in leaks if leak.call in trial.calls),
            "energy": _invented_energy(trial, used, metered=store.info.energy_meter is not None),
        }
        name = f"{trial.task} on {trial.rung}, repeat {trial.repeat}"
        found = [Fault(check, name, problem) for check in checks for problem in problems[check]]
        faults += found
        unscored += quality is None
        passed += quality is not None and not found
        candidates["created"] += len(_begun(used))
        candidates.update(draft.fate for draft in trial.trace.drafts)
    return Inspection(checks, tuple(faults), len(trials), passed, unscored, dict(candidates))


def _off_curve(trial: TrialRecord, quality: float | None) -> Iterator[str]:
    expected = CURVES[trial.task, trial.repeat][list(LADDER).index(trial.rung)]
    if quality is not None and not math.isclose(quality, expected, abs_tol=1e-9):
        yield f"quality is {quality:g}, and should be {expected:g}"


def _begun(used: Records) -> set[tuple[str, int]]:
    return {(record.role, record.sample) for record in used if record.role in ("answer", "act")}


def _unbalanced(trial: TrialRecord, used: Records) -> Iterator[str]:
    fates = Counter(draft.fate for draft in trial.trace.drafts)
    if len(_begun(used)) != fates.total() or fates["selected"] != 1:
        yield f"{len(_begun(used))} candidates were created, but their fates are {dict(fates)}"


def _over_caps(trial: TrialRecord, used: Records, config: LadderConfig, max_tokens: int) -> Iterator[str]:
    on, caps = LADDER[trial.rung], config.caps
    asked = [record for record in used if isinstance(record, CallRecord)]
    roles = Counter(record.role for record in asked)
    turns = Counter(record.sample for record in asked if record.role == "answer")
    tools = Counter(
        record.sample if record.role == "answer" else None for record in used if isinstance(record, ToolRecord)
    )
    loop_tools, candidate_tools = tools.pop(None, 0), caps.candidate_tool_calls if "tools" in on else 0
    limits = {
        "candidates": (len(turns), config.samples if "sample" in on else 1),
        "model calls for one candidate": (max(turns.values(), default=0), 1 + candidate_tools),
        "tool calls for one candidate": (max(tools.values(), default=0), candidate_tools),
        "verifier calls": (roles["verify"], int("verify" in on)),
        "loop cycles": (roles["plan"], caps.loop_cycles if "loop" in on else 0),
        "loop model calls": (
            roles["check"] + roles["plan"] + roles["act"],
            caps.loop_model_calls if "loop" in on else 0,
        ),
        "loop tool calls": (loop_tools, caps.loop_tool_calls if "loop" in on else 0),
        "tokens in a reply": (
            max(record.reply.usage.output or 0 for record in asked),
            2 * max_tokens if "think" in on else max_tokens,
        ),
    }
    yield from (f"{count} {what}, over the cap of {cap}" for what, (count, cap) in limits.items() if count > cap)


def _invented_energy(trial: TrialRecord, used: Records, metered: bool) -> Iterator[str]:
    readings = [record.joules for record in used if isinstance(record, CallRecord)]
    if not metered and any(joules is not None for joules in (*readings, trial.cost.joules)):
        yield "it has a figure for energy, though nothing was metered"
    elif None in readings and trial.cost.joules is not None:
        yield "it has a figure for energy, though one of its calls has none"
