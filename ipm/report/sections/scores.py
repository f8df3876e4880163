"""Each rung's scores, and how its trials ended."""

from ipm.analysis.results import RungFigures
from ipm.analysis.summary import Summary
from ipm.report.blocks import Section, Table, counted
from ipm.report.numbers import bracketed, count, fixed, percent, point
from ipm.report.tables import Cells, by_rung


def section(summary: Summary) -> Section:
    tables = [_scores(summary), _answers(summary)] if summary["tasks"] else []
    return Section("rungs", "Scores and outcomes", [each for each in [*tables, _endings(summary)] if each.has_figures])


def _scores(summary: Summary) -> Table:
    metric, method, k = summary["metric"], summary["method"], summary["method"]["k"]
    is_grouped, at_best = summary["groups"] != summary["tasks"], f"pass@{method['attempts']}"

    def cells(_: str, rung: RungFigures) -> Cells:
        best = rung["best_attempt"]
        return {
            metric: bracketed(rung[metric]),
            **{name: point(rung[name]) for name in ("quality", "strict") if name != metric},
            **{f"score: {name}": bracketed(score) for name, score in rung["scores"].items()},
            "tasks": count(rung["tasks"] if method["design"] else None),
            "format": point(rung["format_ok"]),
            f"pass^{k}": point(rung["pass_all"] if k > 1 else None),
            "all outputs": fixed(rung["mean_over_tasks"] if is_grouped else None),
            at_best: bracketed(best["quality"] if best else None),
            f"{at_best} outputs": fixed(best["mean_over_tasks"] if best else None),
        }

    note = "Quality is what a lenient reader finds; strict is 0 wherever the format is broken."
    if k > 1 and any(rung["pass_all"] for rung in summary["rungs"].values()):
        note += f" pass^{k} is the share of tasks right in every repeat."
    elif k > 1:
        note += f" pass^{k}, the share of tasks right in every repeat, is left out, as some tasks lack a repeat."
    if is_grouped:
        note += " Each group counts once, except under outputs, where each task does."
    if method["betting"]:
        note += " These intervals do not allow for the looks that were taken at the scores, so they are approximate."
    return by_rung("Scores", summary, cells, note)


def _answers(summary: Summary) -> Table:
    reasons = sorted({reason for rung in summary["rungs"].values() for reason in rung["answers"]["refused"]})

    def cells(name: str, rung: RungFigures) -> Cells:
        found, best = rung["answers"], rung["best_attempt"]
        return {
            "right": counted(found["right"], name, "right"),
            "partly right": counted(found["partial"], name, "partial"),
            "wrong": counted(found["wrong"], name, "wrong"),
            "unreadable": counted(found["unreadable"], name, "unreadable"),
            **{f"refused: {why}": counted(found["refused"].get(why, 0), name, "refused") for why in reasons},
            "precision": percent(found["precision"] if reasons else None),
            f"precision@{summary['method']['attempts']}": percent(best["precision"] if best and reasons else None),
        }

    precision = " Precision is the share right among those that were not refused." if reasons else ""
    return by_rung("Answers", summary, cells, f"Counts are of the trials in the figures.{precision}")


def _endings(summary: Summary) -> Table:
    outcomes = sorted({outcome for rung in summary["rungs"].values() for outcome in rung["outcomes"]})

    def cells(name: str, rung: RungFigures) -> Cells:
        return {
            each.replace("_", " "): counted(rung["outcomes"].get(each, 0), name, f"ended:{each}") for each in outcomes
        }

    note = "At cap: a limit on calls, tool calls or revisions ended the trial." if "at_cap" in outcomes else ""
    return by_rung("How finished trials ended", summary, cells, note)
