"""Who marked the replies, where that was not one of ipm's own deterministic scorers."""

from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Section
from ipm.text import plural


def section(summary: Summary) -> Section | None:
    facts = [("Scorer", f"the user's own, {summary['scorer']}")] if "scorer" in summary else []
    facts += [(f"Scorer of {name}", scorer) for name, scorer in summary.get("further_scorers", {}).items()]
    marks = []
    if summary.get("agreement"):
        marks.append(("AGREEMENT", "scores are agreement with production, not correctness."))
    if judge := summary.get("judge"):
        spent = [plural(judge["calls"], "call")]
        spent += [] if judge["tokens"] is None else [plural(judge["tokens"], "token")]
        spent += [] if judge["usd"] is None else [wording.cost(judge["usd"], "usd")]
        meaning = f"scores are model-judged, by {judge['model']} ({', '.join(spent)}, in no rung's cost)."
        marks.append(("MODEL-JUDGED", meaning))
        facts.append(("Judge", judge["model"]))
    return Section("marking", marks=marks, facts=facts) if marks or facts else None
