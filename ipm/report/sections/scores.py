"""Each rung's scores, and how its trials ended."""

from collections.abc import Callable, Iterator
from functools import partial

from ipm.analysis.results import RungFigures
from ipm.analysis.summary import Summary
from ipm.report.blocks import Bars, Block, Filter, Section, Table
from ipm.report.numbers import bracketed, count, fixed, percent, point
from ipm.report.tables import Column, labelled, rung_names, tabulate

_RESULTS = {"right": "right", "partial": "partly right", "wrong": "wrong", "unreadable": "unreadable"}


def section(summary: Summary) -> Section | None:
    blocks: list[Block] = [_scores(summary), _bars(summary), _answers(summary)] if summary["tasks"] else []
    if (endings := _endings(summary)).has_figures:
        blocks.append(endings)
    return Section("rungs", "Scores and outcomes", blocks)


def _scores(summary: Summary) -> Table:
    k = summary["method"]["k"]
    note = "Quality is what a lenient reader finds; strict is 0 wherever the format is broken."
    if k > 1 and any(rung["pass_all"] for rung in summary["rungs"].values()):
        note += f" pass^{k} is the share of tasks right in every repeat."
    elif k > 1:
        note += f" pass^{k}, the share of tasks right in every repeat, is left out, as some tasks lack a repeat."
    if summary["groups"] != summary["tasks"]:
        note += " Each group counts once, except under outputs, where each task does."
    if summary["method"]["betting"]:
        note += " These intervals do not allow for the looks that were taken at the scores, so they are approximate."
    return tabulate("Scores", "rung", labelled(summary), list(_score_columns(summary)), note)


def _score_columns(summary: Summary) -> Iterator[Column[RungFigures]]:
    metric, method = summary["metric"], summary["method"]
    yield metric, lambda rung: bracketed(rung[metric])
    if metric != "quality":
        yield "quality", lambda rung: point(rung["quality"])
    if metric != "strict":
        yield "strict", lambda rung: point(rung["strict"])
    for score in next(iter(summary["rungs"].values()))["scores"]:
        yield f"score: {score}", partial(_further, score)
    if method["design"]:
        yield "tasks", lambda rung: count(rung["tasks"])
    yield "format", lambda rung: point(rung["format_ok"])
    if method["k"] > 1:
        yield f"pass^{method['k']}", lambda rung: point(rung["pass_all"])
    if summary["groups"] != summary["tasks"]:
        yield "all outputs", lambda rung: fixed(rung["mean_over_tasks"])
    name = f"pass@{method['attempts']}"
    yield name, lambda rung: bracketed(best["quality"] if (best := rung["best_attempt"]) else None)
    yield f"{name} outputs", lambda rung: fixed(best["mean_over_tasks"] if (best := rung["best_attempt"]) else None)


def _further(score: str, rung: RungFigures) -> str:
    return bracketed(rung["scores"][score])


def _results(rung: RungFigures) -> dict[str, int]:
    found = rung["answers"]
    counts = (found["right"], found["partial"], found["wrong"], found["unreadable"])
    return dict(zip(_RESULTS, counts, strict=True)) | {"refused": sum(found["refused"].values())}


def _bars(summary: Summary) -> Bars:
    rows = [(summary["rungs"][name]["label"], _results(summary["rungs"][name])) for name in summary["ladder"]]
    return Bars("Outcomes", rows, _RESULTS | {"refused": "refused"}, id="outcomes")


def _answers(summary: Summary) -> Table:
    def counting(result: str) -> Callable[[RungFigures], str]:
        return lambda rung: count(_results(rung)[result])

    def refusals(reason: str) -> Callable[[RungFigures], str]:
        return lambda rung: count(rung["answers"]["refused"].get(reason, 0))

    reasons = sorted({reason for rung in summary["rungs"].values() for reason in rung["answers"]["refused"]})
    columns: list[Column[RungFigures]] = [(heading, counting(result)) for result, heading in _RESULTS.items()]
    columns += [(f"refused: {reason}", refusals(reason)) for reason in reasons]
    note = "Counts are of the trials in the figures."
    if reasons:
        columns += [
            ("precision", lambda rung: percent(rung["answers"]["precision"])),
            (
                f"precision@{summary['method']['attempts']}",
                lambda rung: percent(best["precision"] if (best := rung["best_attempt"]) else None),
            ),
        ]
        note += " Precision is the share right among those that were not refused."
    shows = {heading: result for result, heading in _RESULTS.items()} | {f"refused: {r}": "refused" for r in reasons}
    return tabulate("Answers", "rung", labelled(summary), columns, note, _linking(summary, shows))


def _endings(summary: Summary) -> Table:
    def counting(outcome: str) -> Callable[[RungFigures], str]:
        return lambda rung: count(rung["outcomes"].get(outcome, 0))

    outcomes = sorted({outcome for rung in summary["rungs"].values() for outcome in rung["outcomes"]})
    shows = {outcome.replace("_", " "): f"ended:{outcome}" for outcome in outcomes}
    columns = [(outcome.replace("_", " "), counting(outcome)) for outcome in outcomes]
    note = "At cap: a limit on calls, tool calls or revisions ended the trial." if "at_cap" in outcomes else ""
    return tabulate("How finished trials ended", "rung", labelled(summary), columns, note, _linking(summary, shows))


def _linking(summary: Summary, shows: dict[str, str]) -> Callable[[str, str], Filter | None]:
    names = rung_names(summary)
    return lambda label, heading: {"rung": names[label], "show": shows[heading]} if heading in shows else None
