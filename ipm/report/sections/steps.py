"""The climb: the whole gain and its ratios, and what each step bought."""

from collections.abc import Iterator

from ipm.analysis.cheapest import cost_axis, top_scorers
from ipm.analysis.results import Step
from ipm.analysis.summary import Summary
from ipm.report import charts, wording
from ipm.report.blocks import Block, Chart, Section, Table, Text, counted
from ipm.report.numbers import AXIS_NAMES, UNKNOWN, amount, amounts, bracketed, count, fixed, percent, point
from ipm.report.sections import parts
from ipm.report.sections.status import remarks
from ipm.report.tables import Cells, tabulate

_MOST_SAID, _NO_SHARE = 2, 0.01
_YIELD_UNITS = {"tokens": (1000, "1,000 tokens"), "usd": (0.01, "cent"), "calls": (1, "call")}


def section(summary: Summary) -> Section | None:
    if not summary["tasks"]:
        return None
    overall = summary["overall"]
    if summary["method"]["design"] and not summary["steps"]:
        return None
    blocks: list[Block] = [_curve(summary)]
    if overall is None:
        return Section("steps", "Score and cost", blocks, details=remarks(summary))
    blocks += [_ratios(summary), _step_table(summary), *map(Text, remarks(summary))]
    averaged = ", averaged over the variants" * (len(summary["variants"]) > 1)
    findings = [f"{wording.between(summary, overall)}{averaged}: {wording.verdict(overall, summary['metric'])}"]
    details, closing = [], list(_ratios_in_short(summary))
    if better := _better_than_last(summary):
        gain, (first, _) = summary["rungs"][better]["gain"], _ends(summary)
        chosen = f"Over {first}, {wording.as_a_noun(wording.named(summary, better))} gains {bracketed(gain)}"
        findings, details, closing = [f"{chosen}, though the best of several is flattered."], findings, []
    elif summary["method"]["kind"] == "ingested" and len(summary["steps"]) > 1:  # its last rung is no special one
        findings = []
    return Section(
        "steps",
        "Score and cost",
        blocks,
        findings=findings,
        details=details,
        brief=[
            *(_brief(summary) if summary["method"]["layout"] == "steps" else []),
            *map(Text, [*_under_table(summary, overall), *closing]),
        ],
    )


def _better_than_last(summary: Summary) -> str | None:
    """Of a user's own candidates, the last is only the one that was listed last."""
    rungs, metric, (first, *_, last) = summary["rungs"], summary["metric"], summary["ladder"]
    is_built_in = rungs[last]["agent"] is None and rungs[last]["components"] is not None
    if summary["method"]["layout"] != "steps" or is_built_in:
        return None
    best = top_scorers({name: rungs[name][metric] for name in summary["ladder"]})
    return None if first in best or last in best else best[0]


def _brief(summary: Summary) -> list[Block]:
    if len(summary["steps"]) > parts.MOST_ROWS:
        steps = {wording.step_name(summary, step).removeprefix("adding "): step for step in summary["steps"]}
        return list(parts.short_table(summary, steps, "added in turn"))
    rungs, metric = summary["rungs"], summary["metric"]
    first = rungs[summary["ladder"][0]]
    rows = [
        {
            "rung": wording.reached_by(summary, step),
            "score": point(rungs[step["to"]][metric]),
            **parts.short_cells(summary, step),
        }
        for step in summary["steps"]
    ]
    start = [first["label"] + " (bare model)" * (first["label"] == "A0"), point(first[metric]), "", "", ""]
    return [Table("", list(rows[0]), [start, *(list(row.values()) for row in rows)])]


def _under_table(summary: Summary, overall: Step) -> Iterator[str]:
    stopping = summary.get("stopping")
    if stopping and not stopping["trials_saved"]:  # where some were saved, the verdict has said so
        fewest = min(step["tasks"] for step in (*summary["steps"], overall))
        if fewest < summary["tasks"]:
            yield f"A settled gain keeps the figure that it had then, on as few as {fewest:,} tasks."
    steps = {"+".join(step["adds"]): step for step in summary["steps"] if step["adds"]}
    safe = [
        (name, worth)
        for name, step in parts.ranked(steps).items()
        if (worth := step["worth"]) and worth["verdict"] == "safe_to_remove"
    ]
    for name, worth in safe[:_MOST_SAID] if summary["method"]["layout"] == "steps" else ():
        rung = wording.as_a_noun(wording.named(summary, worth["removed_from"]))
        yield f"Safe to remove from {rung}: {name} ({wording.saving(worth)})."
    if summary["method"]["kind"] == "ingested" and len(summary["steps"]) > 1:
        yield f"Each gain is over {_ends(summary)[0]}."


def _ends(summary: Summary) -> tuple[str, str]:
    return wording.named(summary, summary["ladder"][0]), wording.named(summary, summary["ladder"][-1])


def _has_bare_model(summary: Summary) -> bool:
    first, method = summary["rungs"][summary["ladder"][0]], summary["method"]
    return not (method["workspace"] or method["kind"] == "ingested" or (first["agent"] and first["components"]))


def _ratios_in_short(summary: Summary) -> Iterator[str]:
    (first, last), ssr = _ends(summary), summary["ssr"]
    scm = next(filter(None, map(summary["scm"].get, ("usd", "tokens", "calls"))), None)
    price = f"at {amount(scm['mean'])}x cost (SCM)" if scm else "at a cost that can't be compared"
    verdict = summary["overall"] and summary["overall"]["verdict"]
    if not _has_bare_model(summary):
        yield from [f"{last} runs {price}, against {first}."] if scm else []
    elif ssr is None and summary["groups"] < wording.FEW_TASKS:
        yield f"Too few tasks to split the score (no SSR or SDR), {price}."
    elif ssr is None:
        yield f"{last} scores too near 0 to split (no SSR or SDR), {price}."
    elif ssr["mean"] < _NO_SHARE:  # the agent's calls are the model's too, so 0% would be no measure of its share
        yield f"{first} can't do these tasks alone, so the score is not split. The agent runs {price}."
    elif ssr["mean"] > 1:
        lead = f"{first} beats {last}" if verdict == "worsens" else f"On these tasks {first} scored more than {last}"
        yield f"{lead} (SSR {point(ssr)}, SDR {point(summary['sdr'])}), which runs {price}."
    else:
        lead = "The score is" if verdict == "improves" else "On these tasks:"
        base = "model" if summary["rungs"][summary["ladder"][0]]["components"] == [] else first
        yield f"{lead} {percent(ssr['mean'])} {base} (SSR) and {percent(1 - ssr['mean'])} scaffold (SDR), {price}."


def _ratios(summary: Summary) -> Table:
    (first, last), exact = _ends(summary), summary["scm_exact"]
    rows = {"survival (SSR)": bracketed(summary["ssr"]), "dependence (SDR)": bracketed(summary["sdr"])}
    rows |= {
        f"{AXIS_NAMES[axis]} (SCM)": f"{amount(scm['mean'])} on every task" if axis in exact else amounts(scm)
        for axis, scm in summary["scm"].items()
        if scm
    }
    note = f"SCM, the cost multiplier, is {last}'s cost over {first}'s. Its intervals are approximate."
    if summary["ssr"] or _has_bare_model(summary):
        note += f" SSR is {first}'s score over {last}'s, unless that may be 0, and SDR is the rest."
    return Table("Ratios", ["ratio", "[95% interval]"], [list(row) for row in rows.items() if row[1] != UNKNOWN], note)


def _curve(summary: Summary) -> Chart:
    metric, climbed = summary["metric"], [wording.named(summary, name) for name in summary["ladder"]]
    named = [*summary["ladder"], *([summary["cheapest"]["use"]] if summary["cheapest"] else [])]
    marked = {wording.named(summary, name): summary["rungs"][name] for name in named}
    others = {rung["label"]: rung for name, rung in summary["rungs"].items() if name not in named}
    note = " ".join(
        [
            "Bars are 95% intervals." + " Grey dots are the other rungs." * bool(others),
            *wording.cost_notes(summary["rungs"].values(), summary["method"]["load_dependent"]),
        ]
    )
    plots = charts.cost_plots([marked], metric, others, [climbed])
    return Chart(f"{metric.capitalize()} against cost", plots, metric, note, cost_axis(summary["rungs"]), id="curve")


def _step_table(summary: Summary) -> Table:
    axis = cost_axis(summary["rungs"]) or "tokens"
    per, unit = _YIELD_UNITS[axis]

    def bought(step: Step) -> str:
        extra, rate = step["extra_cost"][axis], step["yield"][axis]
        if extra is not None and (rate is None or extra < 0):
            return "costs less" if extra < 0 else "no extra cost"
        return amount(rate and rate * per)

    def cells(step: Step) -> Cells:
        return {
            "tasks mended": counted(step["better"], step["to"], "mended", step["from"]),
            "tasks broken": counted(step["worse"], step["to"], "broken", step["from"]),
            "yield": bought(step),
            f"{wording.unit(summary)}s to settle": count(step["to_settle"]["tasks"] if step["to_settle"] else None),
            "strict change": fixed(step["strict"]["delta"], signed=True),
            "from format": fixed(step["strict"]["format"], signed=True),
        }

    rows = {wording.step_name(summary, step): cells(step) for step in summary["steps"]}
    note = (
        f"A task is mended if its score rose, and broken if it fell. Yield is the change in {summary['metric']} for "
        f"each extra {unit}. The strict score moves with quality, and as answers begin or cease to obey the format."
    )
    return tabulate("What each step bought", "step", rows, note)
