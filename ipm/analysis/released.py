"""The JSON keys of the first release that bear the names of the built-in ladder's parts.

Everywhere else, what a vote, a verifier, tools or revisions did is read from the trials' traces, whoever made them.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, Final, TypedDict

from ipm.analysis import explain
from ipm.analysis.panel import Panel
from ipm.core.rung import RungInfo
from ipm.store.records import TrialRecord
from ipm.store.run import RunInfo

CALL_PLACE = ("sample", "step")  # with its role, these tell a call from the others of its trial
VOTES: Final = "sample"
VERIFIER: Final = "verify"
TOOL_USE: Final = "tools"
REVISIONS: Final = "loop"
TOOLS: Final = "tools"  # in a summary's `method`, their setup, and in that, their names


class Traced(TypedDict):
    """Each is None where the rung did no such thing."""

    sample: explain.Votes | None
    verify: explain.Reviews | None
    tools: explain.ToolUse | None
    loop: explain.Revisions | None


def traced(panel: Panel, column: int) -> Traced:
    """A built-in part that is on keeps its counts even if it never acted, so that a report can say that."""
    trials = panel.trials(column)
    on = _built_in_parts(panel.ledger.info.rungs[column]) if trials else ()
    verifier, use, revisions = explain.verifier(trials), explain.tool_use(trials), explain.revisions(trials)
    return {
        VOTES: explain.votes(panel, column),
        VERIFIER: verifier if verifier["asked"] or VERIFIER in on else None,
        TOOL_USE: use if use["offered"] or use["used"] or TOOL_USE in on else None,
        REVISIONS: revisions if revisions["asked"] or REVISIONS in on else None,
    }


def first_with(results: Mapping[str, Any], key: str) -> Iterator[tuple[str, Any]]:
    """The lowest rung whose trials did a thing, if any did, and its figures. Those above it would say the same."""
    rungs = results["rungs"]
    return islice(((name, rungs[name][key]) for name in results["ladder"] if rungs[name][key]), 1)


def has_built_in_tools(rung: RungInfo) -> bool:
    return TOOLS in _built_in_parts(rung)


def cap_reached(trial: TrialRecord, info: RunInfo) -> str | None:
    """Which cap ended the trial. A trace records only that one did, so this is worked out from its counts."""
    if trial.outcome != "at_cap":
        return None
    rung = next(rung for rung in info.rungs if rung.name == trial.rung)
    caps, trace = info.settings.scaffold.caps, trial.trace
    chosen = next((draft for draft in trace.drafts if draft.fate == "selected"), None)
    if chosen and chosen.finish == "at_cap" and chosen.role == "answer":
        return f"{caps.candidate_tool_calls} tool calls for one candidate (candidate_tool_calls)"
    if trace.capped and trace.checks and len(trace.checks) > caps.loop_cycles:
        return f"{caps.loop_cycles} revisions (loop_cycles)"
    if rung.max_calls is not None and trial.cost.calls == rung.max_calls:
        return f"{rung.max_calls} calls"
    if trace.checks and trace.capped:
        return f"{caps.loop_model_calls} calls for checking and revising (loop_model_calls)"
    if trace.checks:
        return f"{caps.loop_tool_calls} tool calls for revising (loop_tool_calls)"
    return f"{rung.max_tool_calls} tool calls" if trial.cost.tool_calls == rung.max_tool_calls else None


def _built_in_parts(rung: RungInfo) -> tuple[str, ...]:
    return (rung.components or ()) if rung.agent is None else ()
