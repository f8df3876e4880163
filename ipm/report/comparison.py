"""A comparison of runs, in the terminal and as a page."""

from collections.abc import Callable, Iterator
from typing import Any

from ipm.analysis.steps import known_axis
from ipm.report import charts, tables, wording
from ipm.report.blocks import Beside, Chart, Intervals, Report, Section, Table
from ipm.report.html import as_page
from ipm.report.numbers import AXIS_NAMES, amount, bracketed
from ipm.report.terminal import print_report
from ipm.text import listed, plural

Figures = dict[str, Any]


def print_comparison(comparison: Figures) -> None:
    print_report(comparison_report(comparison))


def comparison_page(comparison: Figures) -> str:
    return as_page(comparison_report(comparison))


def comparison_report(comparison: Figures) -> Report:
    metric, runs = comparison["metric"], comparison["runs"]
    series = [run["rungs"] for run in runs]
    plots = [*charts.cost_plots(series, metric), charts.rung_plot(series, metric)]
    legend = [f"{run['name']} ({run['model']})" for run in runs]
    curves = Chart("The curves", plots, metric, "Bars are 95% intervals.", _axis(comparison), legend, "curve")
    rows = [(f"{c['to']}, {_rung(c)}" if len(runs) > 2 else _rung(c), c) for c in comparison["comparisons"]]
    differences = Intervals(f"Differences from {runs[0]['name']}", rows, f"change in {metric}, paired by task")
    section = Section(
        "differences",
        "Differences",
        [Beside([[curves], [differences]])],
        marks=list(_marks(comparison)),
        findings=_headline(comparison),
        brief=_tables(comparison),
        caveats=comparison["notes"],
    )
    return Report(_title(comparison), _scope(comparison), [section])


def _title(comparison: Figures) -> str:
    base, *others = (run["name"] for run in comparison["runs"])
    return f"{listed(others)} against {base}"


def _scope(comparison: Figures) -> str:
    groups = f" in {plural(comparison['groups'], 'group')}" if comparison["groups"] != comparison["tasks"] else ""
    encodings = sorted({run["encoding"] for run in comparison["runs"] if run["encoding"]})
    parts = [f"{plural(comparison['tasks'], 'task')} of {comparison['pack']}{groups}", "paired"]
    if encodings:
        parts.append(f"{' and '.join(encodings)} encoding")
    if encodings or any(run["attempts"] > 1 for run in comparison["runs"]):
        parts.append("first attempt")
    return ", ".join(parts)


def _marks(comparison: Figures) -> Iterator[tuple[str, str]]:
    for run in comparison["runs"]:
        holds = {
            "SYNTHETIC": run["synthetic"] and "was played by a script, not by a model.",
            "DEVELOPMENT": run["dev"] and "is a trial run, not for publication.",
            "INCOMPLETE": run["status"] == "incomplete" and "has trials that have not run.",
            "AUDIT": run["audit"] == "marked" and "has audit markers; see its report.",
        }
        yield from ((mark, f"{run['name']} {meaning}") for mark, meaning in holds.items() if meaning)
        yield from (("DEVIATION", f"{run['name']}: {deviation}") for deviation in run["deviations"])


def _rung(change: Figures) -> str:
    same = change["from_rung"] == change["to_rung"]
    return str(change["to_rung"] if same else f"{change['to_rung']} against {change['from_rung']}")


def _headline(comparison: Figures) -> list[str]:
    """Each run's highest rung, and any confirmed loss."""
    highest = {change["to"]: change for change in comparison["comparisons"]}
    told = [c for c in comparison["comparisons"] if c is highest[c["to"]] or c["verdict"] == "worsens"]
    return [f"{c['to']} against {c['from']} ({_rung(c)}): {wording.verdict(c, comparison['metric'])}" for c in told]


def _axis(comparison: Figures) -> str | None:
    return known_axis(rung["cost"] for run in comparison["runs"] for rung in run["rungs"].values())


def _tables(comparison: Figures) -> list[Table]:
    metric, axis = comparison["metric"], _axis(comparison)
    cells: dict[str, Callable[[Figures], str]] = {metric: lambda rung: bracketed(rung[metric])}
    if axis:
        cells[AXIS_NAMES[axis]] = lambda rung: amount(rung["cost"][axis])
    rows = [
        [run["name"], rung["label"], *(cell(rung) for cell in cells.values())]
        for run in comparison["runs"]
        for rung in run["rungs"].values()
    ]
    found = [(change["to"], change["from"], _rung(change), change) for change in comparison["comparisons"]]
    return [
        Table("On the tasks in common", ["run", "rung", *cells], rows, labels=2),
        tables.contrasts("Differences", "run", found, "All of these are adjusted together."),
    ]
