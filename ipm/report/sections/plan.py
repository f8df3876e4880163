"""What a plan said beforehand, and how its comparison came out."""

from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Section
from ipm.report.numbers import fixed


def section(summary: Summary) -> Section | None:
    plan = summary["plan"]
    if not plan:
        return None
    findings = [f"Hypothesis of plan {plan['hash'][:12]}: {plan['hypothesis']}"]
    if (main := plan["comparison"]) and summary["tasks"]:
        # The result leads, or a hypothesis that failed would stand as the headline.
        result = f"Planned comparison, {wording.between(summary, main)}: {wording.verdict(main, plan['metric'])}"
        findings.insert(0, result)
    facts = [("Plan", f"{plan['hash'][:12]}, made on {plan['created'][:10]}")]
    if plan["smallest_detectable_gain"]:
        facts.append(("Smallest detectable gain", fixed(plan["smallest_detectable_gain"])))
    return Section("plan", findings=findings, facts=facts)
