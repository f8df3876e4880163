"""The report on several models: quality against cost for every model and rung."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from ipm.analysis.summary import ModelsSummary
from ipm.report import wording
from ipm.report.blocks import Command, Links, Report, Section, Table
from ipm.report.choosing import ON_FRONTIER, Contender, advice, frontier_chart, pairs_of
from ipm.report.numbers import bracketed
from ipm.report.sections import faults, forecast, run_report
from ipm.report.tables import tabulate
from ipm.text import listed, plural

T = TypeVar("T")


def models_report(found: ModelsSummary, as_page: bool = False) -> Report:
    """A page may be shared, so in place of commands that hold paths it has links to the pages beside it."""
    runs = found["models"]
    pages = {model: f"{quote(Path(run['run'] or '').name)}/report.html" for model, run in runs.items()}
    links = [Links("Each model's parts, tasks and trials", pages)] if as_page else []
    openings = {model: run_report(summary).opening for model, summary in runs.items()}
    marked = _models_with({model: opening.marks for model, opening in openings.items()})
    said = _models_with({model: opening.caveats for model, opening in openings.items()})
    every = pairs_of(found, "model", lambda model, rung: f"{model} on {rung}")
    unbeaten = [option for pair in found["frontier"] for option in every if option.key == pair]
    section = Section(
        "models",
        "Every model and rung",
        [_table(found, "Every model and rung", every)] if every else [],
        picture=frontier_chart(found, "model", found["metric"], {model: run["ladder"] for model, run in runs.items()}),
        marks=[
            (name, meaning if len(models) == len(runs) else f"{listed(models)}: {meaning}")
            for (name, meaning), models in marked.items()
        ],
        findings=[_answer(found, every), *_of_each(found)],
        brief=[_table(found, "The frontier: nothing else is both better and cheaper", unbeaten), *links],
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


def _answer(found: ModelsSummary, options: list[Contender]) -> str:
    if not options:
        return "No task is measured on every model."
    is_firm = found["tasks"] >= wording.FEW_TASKS and not _tasks_unused(found)
    return " ".join(advice(options, found["match"], found["axis"], found, is_firm))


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
    for model, summary in found["models"].items():
        if replies := sum(rung["unsure"] for rung in summary["rungs"].values()):
            yield f"{model}: {plural(replies, 'reply', 'replies')} could be marked either way, so intervals are wider."
    if found["axis"] not in (None, "usd"):
        yield "Not every model has a price, so one model's tokens count the same as another's. Give each a price."


def _table(found: ModelsSummary, title: str, options: list[Contender]) -> Table:
    metric = found["metric"]
    heading, write = wording.cost_column([cell["cost"] for rungs in found["cells"].values() for cell in rungs.values()])
    rows = {
        option.label + f" {ON_FRONTIER}" * (option.key in found["frontier"]): {
            f"{metric} [95% interval]": bracketed(option.figures[metric]),
            heading: write(option.figures["cost"]),
        }
        for option in options
    }
    return tabulate(title, "model and rung", rows, f"{ON_FRONTIER} is on the frontier.")
