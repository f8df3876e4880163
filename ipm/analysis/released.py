"""The JSON keys of the first release that bear the names of the built-in ladder's parts.

Everywhere else, what a vote, a verifier, tools or revisions did is read from the trials' traces, whoever made them.
"""

from dataclasses import dataclass
from typing import TypedDict

from ipm.analysis.explain import Reviews, Revisions, ToolUse, Votes
from ipm.core.rung import RungInfo
from ipm.store.records import TrialRecord
from ipm.store.run import RunInfo

CALL_PLACE = ("sample", "step")  # with its role, these tell a call from the others of its trial


@dataclass(frozen=True)
class Traced:
    """Each is None where the rung did no such thing."""

    votes: Votes | None
    verifier: Reviews | None
    tool_use: ToolUse | None
    revisions: Revisions | None


class TracedKeys(TypedDict):
    sample: Votes | None
    verify: Reviews | None
    tools: ToolUse | None
    loop: Revisions | None


class ToolSetup(TypedDict):
    tools: list[str]
    protocol: str | None
    sandbox: str | None


class ToolSetupKey(TypedDict):
    tools: ToolSetup | None


def traced_keys(
    rung: RungInfo, votes: Votes | None, verifier: Reviews, tool_use: ToolUse, revisions: Revisions
) -> TracedKeys:
    """A built-in part that is on keeps its counts even if it never acted, so that a report can say that."""
    on = _built_in_parts(rung) if verifier["trials"] else ()
    return {
        "sample": votes,
        "verify": verifier if verifier["asked"] or "verify" in on else None,
        "tools": tool_use if tool_use["offered"] or tool_use["used"] or "tools" in on else None,
        "loop": revisions if revisions["asked"] or "loop" in on else None,
    }


def traced(rung: TracedKeys) -> Traced:
    return Traced(rung["sample"], rung["verify"], rung["tools"], rung["loop"])


def tool_names(method: ToolSetupKey) -> list[str]:
    return method["tools"]["tools"] if method["tools"] else []


def tool_setup(method: ToolSetupKey) -> ToolSetup | None:
    return method["tools"]


def has_built_in_tools(rung: RungInfo) -> bool:
    return "tools" in _built_in_parts(rung)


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
