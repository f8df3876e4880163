"""The JSON keys of the first release that bear the names of the built-in ladder's parts.

Everywhere else, what a vote, a verifier, tools or revisions did is read from the trials' traces, whoever made them.
"""

from dataclasses import dataclass
from typing import TypedDict

from ipm.analysis.explain import Reviews, Revisions, ToolUse, Votes
from ipm.store.run import RungInfo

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
    """A built-in part that is on keeps its counts even where it never acted, so that they can say so."""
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


def _built_in_parts(rung: RungInfo) -> tuple[str, ...]:
    return (rung.components or ()) if rung.agent is None else ()
