"""Which rung to use, what it scores and what it costs."""

from collections.abc import Iterator

from ipm.analysis.results import Cheapest
from ipm.analysis.steps import cost_axis, top_scorers
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Section
from ipm.report.numbers import fixed, point, span


def section(summary: Summary) -> Section | None:
    if not summary["tasks"]:
        return None
    if len(summary["rungs"]) == 1:
        answer = _only_rung(summary)
    elif summary["cheapest"]:
        answer = " ".join(_recommended(summary, summary["cheapest"]))
    else:
        answer = _unpriced(summary)
    return Section("choice", findings=[answer, *_attempts(summary)])


def _only_rung(summary: Summary) -> str:
    [rung], metric, axis = summary["rungs"].values(), summary["metric"], cost_axis(summary["rungs"])
    score = rung[metric]
    assert score
    subject = "The graded set of replies" if summary["method"]["kind"] == "graded" else rung["label"]
    bare = ", the bare model," if rung["label"] == "A0" else ""
    price = f", for {wording.cost_of_trial(rung['cost'][axis], axis)}" if axis else ""
    return (
        f"{subject}{bare} scores {point(score)} (95% interval {span(score)}) on {wording.metric_name(metric)}{price}."
    )


def _recommended(summary: Summary, found: Cheapest) -> Iterator[str]:
    rungs, metric, axis, margin = summary["rungs"], summary["metric"], found["axis"], f"{summary['margin']:g}"
    cost = {name: rung["cost"][axis] or 0.0 for name, rung in rungs.items()}
    tied = found["tied"]
    pick = min(tied[0], found["rung"] or tied[0], key=cost.__getitem__)
    rivals = [name for name in found["undecided"] if cost[name] < cost[pick]]
    top, label = rungs[tied[0]][metric], rungs[pick]["label"]
    price = wording.cost_of_trial(cost[pick], axis)
    if not (top and top["mean"]):
        yield f"All {len(rungs)} rungs tie at 0.000. The cheapest is {label}, at {price}."
        return
    yield f"{'Best so far is' if rivals else 'Use'} {label}: it scores {point(rungs[pick][metric])} for {price}."
    if pick not in tied:
        yield f"It is shown to be within {margin} of the best score, {point(top)} ({wording.together(tied)})."
    elif len(tied) > 1:
        same = all(cost[name] == cost[pick] for name in tied)
        others = wording.together([name for name in tied if name != pick])
        yield f"It ties with {others}, {'at the same cost' if same else 'and is the cheapest of them'}."
    elif not rivals:
        cheapest = cost[pick] == min(cost.values())
        yield "No rung scores more or costs less." if cheapest else f"Every cheaper rung loses over {margin}."
    if rivals:
        verb = "costs" if len(rivals) == 1 else "cost"
        yield f"{wording.together(rivals)} {verb} less and may do as well: too few {wording.unit(summary)}s to tell."


def _unpriced(summary: Summary) -> str:
    rungs, metric = summary["rungs"], summary["metric"]
    tied = top_scorers({name: rung[metric] for name, rung in rungs.items()})
    verb = "tie at" if len(tied) > 1 else "scores most,"
    return f"{wording.together(tied)} {verb} {point(rungs[tied[0]][metric])}. Costs are unknown, or all 0."


def _attempts(summary: Summary) -> Iterator[str]:
    last = summary["rungs"][summary["ladder"][-1]]
    if (best := last["best_attempt"]) and best["quality"]:
        yield (
            f"That is at the first attempt. With {summary['method']['attempts']} attempts {last['label']} "
            f"scores {point(best['quality'])} ({span(best['quality'])}) by puzzle, "
            f"and {fixed(best['mean_over_tasks'])} over all test outputs."
        )
