"""Who marked the replies, where that was not one of ipm's own deterministic scorers."""

from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Section
from ipm.text import plural


def section(summary: Summary) -> Section | None:
    if "scorer" in summary:
        return Section("marking", facts=[("Scorer", f"the user's own, {summary['scorer']}")])
    if "judge" not in summary:
        return None
    judge = summary["judge"]
    spent = [plural(judge["calls"], "call")]
    spent += [] if judge["tokens"] is None else [plural(judge["tokens"], "token")]
    spent += [] if judge["usd"] is None else [wording.cost(judge["usd"], "usd")]
    meaning = f"scores are model-judged, by {judge['model']} ({', '.join(spent)}, in no rung's cost)."
    return Section("marking", marks=[("MODEL-JUDGED", meaning)], facts=[("Judge", judge["model"])])
