"""A comparison of runs, as a report and as rows."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ipm.analysis.cheapest import known_axis, top_scorers
from ipm.analysis.comparison import Compared, Comparison, cells_of
from ipm.analysis.moves import Move
from ipm.analysis.requirements import main_comparisons, ratio_axis
from ipm.analysis.rows import Row
from ipm.report import charts, wording
from ipm.report.blocks import Block, Chart, Intervals, Report, Section, Table, Text
from ipm.report.diverging import fork, said
from ipm.report.numbers import AXIS_NAMES, UNKNOWN, amount, bracketed, p_value, percent, point
from ipm.report.tables import Cells, tabulate
from ipm.statistics.fixed import Change
from ipm.store.run import RunStore
from ipm.store.units import Units
from ipm.text import listed, plural

_MOST_NAMED, _MOST_OPENED = 20, 50
_GATE = {
    "passed": "Gate: PASSED.",
    "failed": "Gate: FAILED.",
    "incomplete": "Gate: NOT DECIDED. Nothing fails so far, but a run is incomplete.",
}


def comparison_report(comparison: Comparison, with_trials: bool = False) -> Report:
    """Only `with_trials` does it quote a prompt or a reply."""
    base, *others = (run["name"] for run in comparison["runs"])
    main = main_comparisons(comparison)
    losses = [
        _named(comparison, found) for found in comparison["comparisons"] if found["regression"] and found not in main
    ]
    telling = [found for found in reversed(comparison["comparisons"]) if found in main or found["regression"]]
    answer = Section(
        "differences",
        "The runs side by side",
        [_curves(comparison), _cells(comparison)],
        picture=[_intervals(comparison)],
        marks=list(_marks(comparison)),
        findings=[
            *_gate(comparison),
            *(_finding(comparison, found) for found in main),
            *([f"The score fell on {wording.together(losses, 8)}."] if losses else []),
        ],
        brief=[_brief(comparison), *(text for found in telling for text in _moved(comparison, found))],
        caveats=list(_caveats(comparison)),
        details=comparison["notes"],
    )
    tasks = Section("moved", "The tasks that fell and rose", list(_forks(comparison, telling)) if with_trials else [])
    return Report(f"{listed(others)} against {base}", _scope(comparison), [tasks, answer])


def _directions(comparison: Comparison, found: Compared) -> Iterator[tuple[str, list[Move]]]:
    for verb, moved in (("fell", found["fell"]), ("rose", found["rose"])):
        if moved:
            yield f"{plural(len(moved), 'task')} {verb} on {_named(comparison, found)}", moved


def _moved(comparison: Comparison, found: Compared) -> Iterator[Text]:
    for heading, moved in _directions(comparison, found):
        yield Text(f"{heading}: {listed([move['task'] for move in moved], _MOST_NAMED)}.")


def _forks(comparison: Comparison, telling: list[Compared]) -> Iterator[Block]:
    folders = {run["name"]: Path(run["run"]) for run in comparison["runs"]}
    journal = cache(lambda run: Units.scanned(RunStore(folders[run]).journal))
    for found in telling:
        for heading, moved in _directions(comparison, found):
            yield Text(f"{heading}. Open one to see its two trials from the first point where they differ.")
            for move in moved[:_MOST_OPENED]:
                before = list(said(journal(found["from"]), found["from_rung"], move["from_trial"]))
                after = list(said(journal(found["to"]), found["to_rung"], move["to_trial"]))
                yield fork(move, (found["from"], found["to"]), before, after)
            if rest := [move["task"] for move in moved[_MOST_OPENED:]]:
                yield Text(f"And, with their trials left out: {listed(rest, len(rest))}.", quiet=True)


def comparison_rows(comparison: Comparison) -> list[Row]:
    rows = []
    for found in comparison["comparisons"]:
        row: Row = {"synthetic": comparison["synthetic"], "metric": comparison["metric"], "tasks": found["tasks"]}
        row |= {"from": found["from"], "from_rung": found["from_rung"], "to": found["to"], "to_rung": found["to_rung"]}
        for end, cell in zip(("from", "to"), cells_of(comparison, found), strict=True):
            row[f"{end}_score"] = score["mean"] if (score := cell.get(comparison["metric"])) else None
        delta = found["delta"]
        row |= {"delta": delta and delta["mean"], "low": delta and delta["low"], "high": delta and delta["high"]}
        row |= {"p": found["p"], "verdict": found["verdict"]}
        rows.append(row | {f"{axis}_ratio": ratio and ratio["mean"] for axis, ratio in found["cost_ratio"].items()})
    return rows


def _scope(comparison: Comparison) -> str:
    groups = f" in {plural(comparison['groups'], 'group')}" if comparison["groups"] != comparison["tasks"] else ""
    encodings = sorted({run["encoding"] for run in comparison["runs"] if run["encoding"]})
    fewest = min(found["tasks"] for found in comparison["comparisons"])
    at_least = f"{fewest:,} to " if fewest < comparison["tasks"] else ""
    parts = [f"{at_least}{plural(comparison['tasks'], 'task')} of {comparison['pack']}{groups}", "paired"]
    if encodings:
        parts.append(f"{' and '.join(encodings)} encoding")
    if encodings or any(run["attempts"] > 1 for run in comparison["runs"]):
        parts.append("first attempt")
    return ", ".join(parts)


def _marks(comparison: Comparison) -> Iterator[tuple[str, str]]:
    runs = comparison["runs"]
    marked = [
        ("SYNTHETIC", "a script played the model in {}.", [run["synthetic"] for run in runs]),
        ("DEVELOPMENT", "a trial run, not for publication: {}.", [run["dev"] for run in runs]),
        ("INCOMPLETE", "some trials have not run in {}.", [run["status"] == "incomplete" for run in runs]),
        ("AUDIT", "markers were found in {}; see the report.", [run["audit"] == "marked" for run in runs]),
    ]
    for mark, meaning, holds in marked:
        if names := [run["name"] for run, held in zip(runs, holds, strict=True) if held]:
            yield mark, meaning.format(wording.together(names, 6))
    yield from (("DEVIATION", f"{run['name']}: {deviation}") for run in runs for deviation in run["deviations"])


def _gate(comparison: Comparison) -> Iterator[str]:
    if gate := comparison["gate"]:
        failed = [check for check in gate["checks"] if not check["passed"]]
        first, *rest = (check["message"] for check in failed or gate["checks"])
        yield from (f"{_GATE[gate['status']]} {first}", *rest)


def _caveats(comparison: Comparison) -> Iterator[str]:
    for found in comparison["comparisons"]:
        if found["hangs_on_unsure"]:
            yield (
                f"The verdict on {_named(comparison, found)} hangs on replies that could be marked either way. "
                "`ipm score RUN --judge PROVIDER/NAME` has a judge mark just those."
            )
        elif found["widest"] != found["delta"]:
            yield (
                f"With its unsure replies marked either way, the change on {_named(comparison, found)} is "
                f"{bracketed(found['widest'])}."
            )
        for name, change in found["scores"].items():
            if change["regression"]:
                yield f"The score {name} fell on {_named(comparison, found)}: {bracketed(change['delta'])}."
    for run in comparison["runs"]:
        if not comparison["gate"]:
            yield from (f"In {run['name']}, {reason}." for reason in run["uncompared"])
        for worst in run["faults"][:1]:
            trials = wording.trials_of(run["rungs"][worst["rung"]]["short_name"])
            yield (
                f"In {run['name']}, {percent(worst['trials'] / worst['of'])} of {trials} gave no "
                f"usable answer (most often: {next(iter(worst['kinds'])).replace('_', ' ')}). Its report has the cure."
            )


def _rungs(comparison: Comparison, found: Compared) -> str:
    before, after = (cell["short_name"] for cell in cells_of(comparison, found))
    return after if before == after or found["from_rung"] == found["to_rung"] else f"{after} against {before}"


def _named(comparison: Comparison, found: Compared) -> str:
    return f"{found['to']}, {_rungs(comparison, found)}" if len(comparison["runs"]) > 2 else _rungs(comparison, found)


def _finding(comparison: Comparison, found: Compared) -> str:
    metric, axis = comparison["metric"], ratio_axis(comparison, found)
    before, after = cells_of(comparison, found)
    was, now = before.get(metric), after.get(metric)
    tied = len(top_scorers({"was": was, "now": now})) == 2
    told = f"has the same score, {point(now)}," if tied else f"scores {point(now)} against {point(was)},"
    if not (axis and (ratio := found["cost_ratio"][axis])):
        told += " at a cost that can't be compared."
    elif (times := amount(round(ratio["mean"], 9))) == "1":
        told += f" for the same {AXIS_NAMES[axis]}."
    else:
        share = f"{percent(ratio['mean'])} of" if ratio["mean"] < 1 else f"{times} times"
        costs = f"{amount(after['cost'][axis])} a trial against {amount(before['cost'][axis])}"
        told += f" for {share} the {AXIS_NAMES[axis]} ({costs})."
    rung = "" if found["to"].endswith(f":{found['to_rung']}") else f" ({_rungs(comparison, found)})"
    return f"{found['to']}{rung} {told} {wording.verdict(found, metric)}"


def _brief(comparison: Comparison) -> Table:
    def cells(found: Compared) -> Cells:
        before, after = (point(cell.get(comparison["metric"])) for cell in cells_of(comparison, found))
        ratio = found["cost_ratio"].get(ratio_axis(comparison, found) or "")
        return {
            "before": before,
            "after": after,
            "change [95% interval]": bracketed(found["delta"], signed=True),
            "cost": f"{amount(round(ratio['mean'], 9))}x" if ratio else UNKNOWN,
            "verdict": wording.plain(found),
        }

    return tabulate("", "rung", {_named(comparison, found): cells(found) for found in comparison["comparisons"]})


def _axis(comparison: Comparison) -> str | None:
    return known_axis(cell["cost"] for run in comparison["runs"] for cell in run["rungs"].values())


def _curves(comparison: Comparison) -> Block:
    metric, runs = comparison["metric"], comparison["runs"]
    series = [{cell["short_name"]: cell for cell in run["rungs"].values()} for run in runs]
    plots = charts.cost_plots(series, metric)
    notes = wording.cost_notes(
        [cell for line in series for cell in line.values()], any(run["load_dependent"] for run in runs)
    )
    note = " ".join(["Bars are 95% intervals.", *notes])
    legend = [f"{run['name']} ({run['model']})" for run in runs]
    return Chart(f"{metric.capitalize()} against cost", plots, metric, note, _axis(comparison), legend, "curve")


def _intervals(comparison: Comparison) -> Block:
    rows: list[tuple[str, Change]] = [(_named(comparison, found), found) for found in comparison["comparisons"]]
    title, x_title = (
        f"Differences from {comparison['runs'][0]['name']}",
        f"change in {comparison['metric']}, paired by task",
    )
    return Intervals(title, rows, x_title, f"A filled dot is a confirmed change. {wording.INTERVALS}", id="gains")


def _cells(comparison: Comparison) -> Table:
    metric, axis = comparison["metric"], _axis(comparison)
    tested = {(found["to"], found["to_rung"]): found["p"] for found in comparison["comparisons"]}
    rows = [
        [
            run["name"],
            cell["label"],
            bracketed(cell.get(metric)),
            amount(cell["cost"][axis] if axis else None),
            p_value(tested.get((run["name"], name))),
        ]
        for run in comparison["runs"]
        for name, cell in run["rungs"].items()
    ]
    header = ["run", "rung", metric, AXIS_NAMES[axis] if axis else "cost", "p"]
    return Table("On the tasks in common", header, rows, "p is of the difference; all are adjusted together.", labels=2)
