"""Which rung to use, what it scores and what it costs."""

from collections.abc import Iterator

from ipm.analysis.cheapest import cost_axis
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Section
from ipm.report.choosing import Contender, advice
from ipm.report.numbers import fixed, percent, point, span


def section(summary: Summary) -> Section | None:
    if not summary["tasks"] or summary["method"]["design"]:  # its rungs may have run different tasks
        return None
    if summary["best_variant"]:
        return Section("choice", findings=list(_attempts(summary)))
    if len(summary["rungs"]) == 1:
        return Section("choice", findings=[_only_rung(summary), *_attempts(summary)])
    options = [Contender(name, wording.as_a_noun(rung["short_name"]), rung) for name, rung in summary["rungs"].items()]
    found, is_firm = summary["cheapest"], summary["groups"] >= wording.FEW_TASKS
    answer, *reasons = advice(options, found, cost_axis(summary["rungs"]), summary, is_firm)
    if summary["method"]["layout"] == "steps" or not (found and reasons):
        return Section("choice", findings=[" ".join([answer, *reasons]), *_attempts(summary)])
    # The parts' verdicts come first, and need the room.
    why = f"Why {wording.as_a_noun(wording.named(summary, found['use']))}? {' '.join(reasons)}"
    return Section("choice", findings=[answer, *_attempts(summary)], details=[why])


def _only_rung(summary: Summary) -> str:
    [rung], metric, axis = summary["rungs"].values(), summary["metric"], cost_axis(summary["rungs"])
    score = rung[metric]
    assert score
    subject = "The graded set of replies" if summary["method"]["kind"] == "graded" else rung["label"]
    bare = ", the bare model," if rung["label"] == "A0" else ""
    if summary["method"]["kind"] == "ingested" and (always := rung["pass_all"]) and summary["method"]["k"] > 1:
        bare = f", right in every repeat on {percent(always['mean'])} of the tasks,"
    price = f", for {wording.cost_of_trial(rung['cost'][axis], axis)}" if axis else ""
    return (
        f"{subject}{bare} scores {point(score)} (95% interval {span(score)}) on {wording.metric_name(metric)}{price}."
    )


def _attempts(summary: Summary) -> Iterator[str]:
    last = summary["rungs"][summary["ladder"][-1]]
    if (best := last["best_attempt"]) and best["quality"]:
        yield (
            f"That is at the first attempt. With {summary['method']['attempts']} attempts {last['label']} "
            f"scores {point(best['quality'])} ({span(best['quality'])}) by puzzle, "
            f"and {fixed(best['mean_over_tasks'])} over all test outputs."
        )
