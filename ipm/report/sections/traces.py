"""What votes, verifiers, tools and revisions did inside the trials."""

from collections.abc import Mapping
from typing import Any

from ipm.analysis.explain import Votes
from ipm.analysis.released import REVISIONS, TOOL_USE, VERIFIER, VOTES, first_with
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Section
from ipm.report.numbers import amount, count, point
from ipm.report.tables import Cells, by_rung

_CHANGED = "Fixed: the answer's quality rose. Broken: it fell."


def section(summary: Summary) -> Section:
    unseen = any(use["used"] is None for rung in summary["rungs"].values() if (use := rung[TOOL_USE]))
    tables = [
        by_rung("Votes", summary, lambda _, rung: _votes(rung[VOTES]), _about_votes(summary)),
        by_rung(
            "Verifier",
            summary,
            lambda _, rung: _counts(rung[VERIFIER]),
            f"It is asked only where a trial has two distinct answers. {_CHANGED}",
        ),
        by_rung(
            "Tool use",
            summary,
            lambda _, rung: _counts(rung[TOOL_USE]),
            "Where the agent ran its own tools, their use is unknown." if unseen else "",
        ),
        by_rung(
            "Checks and revisions",
            summary,
            lambda _, rung: _counts(rung[REVISIONS]),
            f"Rejected: by the first check. {_CHANGED}",
        ),
    ]
    return Section("explained", "Inside the trials", [table for table in tables if table.has_figures])


def _counts(figures: Mapping[str, Any] | None) -> Cells:
    return {name: count(value) for name, value in (figures or {}).items()}


def _votes(votes: Votes | None) -> Cells:
    if not votes:
        return {}
    return {
        "candidates": count(votes["candidates"]),
        "one candidate": point(votes["single"]),
        "vote": point(votes["vote_at"][-1] if votes["vote_at"] else None),
        "ceiling": point(votes["ceiling"]),
        "distinct answers": amount(votes["distinct"]),
        "votes": count(votes["votes"]),
        "tied": count(votes["tied"]),
        "one answer": count(votes["one_answer"]),
        "no answer": count(votes["no_answer"]),
    }


def _about_votes(summary: Summary) -> str:
    growth = "".join(
        f" On {wording.named(summary, rung)}, as candidates are added, the vote scores "
        f"{', '.join(map(point, votes['vote_at']))}."
        for rung, votes in first_with(summary, VOTES)
        if votes["single"]
    )
    ceiling = "The ceiling is the best candidate's quality (pass@k), which only an oracle could reach."
    return f"{wording.vote_kind(summary)} {ceiling}{growth}"
