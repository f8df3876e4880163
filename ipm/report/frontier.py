"""The report on several models: quality against cost for every model and rung."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from ipm.analysis.comparison import Cell
from ipm.analysis.frontier import ModelsSummary, Pair
from ipm.report import charts, wording
from ipm.report.blocks import Chart, Command, Links, Report, Section, Table
from ipm.report.numbers import bracketed, point
from ipm.report.sections import faults, forecast, run_report
from ipm.text import listed, plural

T = TypeVar("T")

_ON_FRONTIER = "*"


def models_report(found: ModelsSummary, as_page: bool = False) -> Report:
    """A page may be shared, so in place of commands that hold paths it has links to the pages beside it."""
    runs = found["models"]
    pages = {model: f"{quote(Path(run['run'] or '').name)}/report.html" for model, run in runs.items()}
    links = [Links("Each model's parts, tasks and trials", pages)] if as_page else []
    openings = {model: run_report(summary).opening for model, summary in runs.items()}
    marked = _models_with({model: opening.marks for model, opening in openings.items()})
    said = _models_with({model: opening.caveats for model, opening in openings.items()})
    every = [Pair(model=model, rung=rung) for model, rungs in found["cells"].items() for rung in rungs]
    section = Section(
        "models",
        "Every model and rung",
        [_table(found, "Every model and rung", every)] if every else [],
        picture=list(_chart(found)),
        marks=[
            (name, meaning if len(models) == len(runs) else f"{listed(models)}: {meaning}")
            for (name, meaning), models in marked.items()
        ],
        findings=[" ".join(_answer(found)), *_of_each(found)],
        brief=[_table(found, "The frontier: nothing else is both better and cheaper", found["frontier"]), *links],
        caveats=[*_caveats(found), *(f"{listed(models)}: {line}" for line, models in said.items())],
        commands=[
            Command(f"The parts of {model}", f"ipm report {shlex.quote(str(run['run']))}")
            for model, run in runs.items()
            if not as_page
        ],
    )
    return Report(listed([*runs, *found["not_started"]]), f"{plural(found['tasks'], 'task')} in common", [section])


def _models_with(lines: Mapping[str, Sequence[T]]) -> dict[T, list[str]]:
    return {line: [model for model in lines if line in lines[model]] for each in lines.values() for line in each}


def _cell(found: ModelsSummary, pair: Pair) -> Cell:
    return found["cells"][pair["model"]][pair["rung"]]


def _name(found: ModelsSummary, pair: Pair) -> str:
    return f"{pair['model']} on {wording.named(found['models'][pair['model']], pair['rung'])}"


def _answer(found: ModelsSummary) -> Iterator[str]:
    match, axis, metric = found["match"], found["axis"], found["metric"]
    if not (match and axis):
        yield "Costs are unknown, so there is no frontier." if found["tasks"] else "No task is measured on every model."
        return

    def cost(pair: Pair) -> float:
        return _cell(found, pair)["cost"][axis] or 0.0

    top = match["tied"][0]
    pick = min(top, match["cheapest"] or top, key=cost)
    rivals = [_name(found, pair) for pair in match["undecided"] if cost(pair) < cost(pick)]
    figures = f"it scores {point(_cell(found, pick)[metric])} for {wording.cost_of_trial(cost(pick), axis)}"
    advice = wording.advice(bool(rivals or _tasks_unused(found)), found["tasks"], found["status"])
    yield f"{advice} {_name(found, pick)}: {figures}."
    if pick not in match["tied"]:
        yield f"It is the cheapest that is shown to come within {found['margin']:g} of the best,"
        yield f"{point(_cell(found, top)[metric])} for {wording.cost_of_trial(cost(top), axis)} ({_name(found, top)})."
    elif others := [_name(found, pair) for pair in match["tied"] if pair != pick]:
        yield f"It ties with {wording.together(others)}, and is the cheapest of them."
    elif not rivals:
        yield "Nothing cheaper matches it."
    if rivals:
        yield wording.undecided(rivals, found["margin"])


def _of_each(found: ModelsSummary) -> Iterator[str]:
    for model, summary in found["models"].items():
        for section in filter(None, (faults.section(summary), forecast.section(summary))):
            yield from (f"{model}: {line}" for line in section.findings)


def _tasks_unused(found: ModelsSummary) -> int:
    """Those that were run after some model's rung had been settled and dropped."""
    stopped = [summary["stopping"] for summary in found["models"].values() if "stopping" in summary]
    dropped = any(each["trials_saved"] for each in stopped)
    return max(each["tasks"] for each in stopped) - found["tasks"] if dropped else 0


def _caveats(found: ModelsSummary) -> Iterator[str]:
    if unused := _tasks_unused(found):
        yield (
            f"These figures leave out {plural(unused, 'task')} that only some rungs ran. --until-settled settles each "
            "model's own steps, so run without it to choose between models."
        )
    if left_out := [*found["not_started"], *(model for model in found["models"] if model not in found["cells"])]:
        yield f"Left out, with nothing measured yet: {listed(left_out)}."
    if found["axis"] not in (None, "usd"):
        yield "Not every model has a price, so one model's tokens count the same as another's. Give each a price."


def _table(found: ModelsSummary, title: str, pairs: list[Pair]) -> Table:
    metric = found["metric"]
    heading, write = wording.cost_column([cell["cost"] for rungs in found["cells"].values() for cell in rungs.values()])
    rows = [
        [
            pair["model"],
            _cell(found, pair)["label"]
            + (f" {_ON_FRONTIER}" if pair in found["frontier"] and pairs != found["frontier"] else ""),
            bracketed(_cell(found, pair)[metric]),
            write(_cell(found, pair)["cost"]),
        ]
        for pair in pairs
    ]
    header = ["model", "rung", f"{metric} [95% interval]", heading]
    return Table(
        title, header, rows, "" if pairs == found["frontier"] else f"{_ON_FRONTIER} is on the frontier.", labels=2
    )


def _chart(found: ModelsSummary) -> Iterator[Chart]:
    def shown(model: str, rung: str) -> str:
        return wording.named(found["models"][model], rung) + _ON_FRONTIER * (
            Pair(model=model, rung=rung) in found["frontier"]
        )

    series = [{shown(model, rung): cell for rung, cell in rungs.items()} for model, rungs in found["cells"].items()]
    ladders = [[shown(model, rung) for rung in found["models"][model]["ladder"]] for model in found["cells"]]
    plots = [plot for plot in charts.cost_plots(series, found["metric"], ladders=ladders) if plot.key == found["axis"]]
    if plots:
        note = f"{_ON_FRONTIER} is on the frontier: nothing else is both better and cheaper. Bars are 95% intervals."
        note += " A line joins the rungs that are climbed in turn."
        yield Chart("Quality against cost", plots, found["metric"], note, found["axis"], list(found["cells"]), "curve")
