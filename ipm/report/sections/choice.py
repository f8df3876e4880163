"""Which rung to use, what it scores and what it costs."""

from collections.abc import Iterator

from ipm.analysis.cheapest import cost_axis, top_scorers
from ipm.analysis.results import Cheapest
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Section
from ipm.report.numbers import fixed, percent, point, span


def section(summary: Summary) -> Section | None:
    if not summary["tasks"] or summary["method"]["design"]:  # its rungs may have run different tasks
        return None
    if summary["best_variant"]:
        return Section("choice", findings=list(_attempts(summary)))
    details: list[str] = []
    if len(summary["rungs"]) == 1:
        answer = _only_rung(summary)
    elif summary["cheapest"]:
        answer, *reasons = _recommended(summary, summary["cheapest"])
        if summary["method"]["layout"] == "steps":
            answer = " ".join([answer, *reasons])
        elif reasons:  # the parts' verdicts come first, and need the room
            details = [f"Why {_together(summary, [pick(summary, summary['cheapest'])])}? {' '.join(reasons)}"]
    else:
        answer = _unpriced(summary)
    return Section("choice", findings=[answer, *_attempts(summary)], details=details)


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


def pick(summary: Summary, found: Cheapest) -> str:
    """The cheapest rung with the best score, unless a cheaper one is shown to come within the margin."""
    candidates = found["tied"][0], found["rung"] or found["tied"][0]
    return min(candidates, key=lambda name: summary["rungs"][name]["cost"][found["axis"]] or 0.0)


def _recommended(summary: Summary, found: Cheapest) -> Iterator[str]:
    rungs, metric, axis, margin = summary["rungs"], summary["metric"], found["axis"], f"{summary['margin']:g}"
    cost = {name: rung["cost"][axis] or 0.0 for name, rung in rungs.items()}
    tied = found["tied"]
    chosen = pick(summary, found)
    rivals = [name for name in found["undecided"] if cost[name] < cost[chosen]]
    top, label = rungs[tied[0]][metric], rungs[chosen]["label"]
    price = wording.cost_of_trial(cost[chosen], axis)
    if len(tied) == len(rungs) and not (top and top["mean"]):
        yield f"All {len(rungs)} rungs tie at 0.000. The cheapest is {label}, at {price}."
        return
    advice = wording.advice(bool(rivals), summary["groups"], summary["status"])
    yield f"{advice} {wording.as_a_noun(label)}: it scores {point(rungs[chosen][metric])} for {price}."
    if chosen not in tied:
        yield f"It is shown to be within {margin} of the best score, {point(top)} ({_together(summary, tied)})."
    elif len(tied) > 1:
        same = all(cost[name] == cost[chosen] for name in tied)
        others = _together(summary, [name for name in tied if name != chosen])
        yield f"It ties with {others}, {'at the same cost' if same else 'and is the cheapest of them'}."
    elif not rivals:
        cheapest = cost[chosen] == min(cost.values())
        yield "No rung scores more or costs less." if cheapest else f"Every cheaper rung loses over {margin}."
    if rivals:
        yield wording.undecided(
            [wording.as_a_noun(wording.named(summary, name)) for name in rivals],
            summary["margin"],
            wording.unit(summary),
        )


def _together(summary: Summary, rungs: list[str]) -> str:
    return wording.together([wording.as_a_noun(wording.named(summary, name)) for name in rungs])


def _unpriced(summary: Summary) -> str:
    rungs, metric = summary["rungs"], summary["metric"]
    tied = top_scorers({name: rung[metric] for name, rung in rungs.items()})
    verb = "tie at" if len(tied) > 1 else "scores most,"
    return f"{_together(summary, tied)} {verb} {point(rungs[tied[0]][metric])}. Costs are unknown, or all 0."


def _attempts(summary: Summary) -> Iterator[str]:
    last = summary["rungs"][summary["ladder"][-1]]
    if (best := last["best_attempt"]) and best["quality"]:
        yield (
            f"That is at the first attempt. With {summary['method']['attempts']} attempts {last['label']} "
            f"scores {point(best['quality'])} ({span(best['quality'])}) by puzzle, "
            f"and {fixed(best['mean_over_tasks'])} over all test outputs."
        )
