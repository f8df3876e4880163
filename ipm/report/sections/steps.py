"""The climb: the whole gain and its ratios, and what each step bought."""

from collections.abc import Iterator

from ipm.analysis.cheapest import cost_axis, top_scorers
from ipm.analysis.results import Step
from ipm.analysis.summary import Summary
from ipm.report import charts, wording
from ipm.report.blocks import Beside, Block, Bullets, Chart, Filter, Folded, Intervals, Section, Table, Text
from ipm.report.numbers import AXIS_NAMES, amount, amounts, bracketed, count, fixed, percent, point, span
from ipm.report.sections import parts
from ipm.report.sections.status import remarks
from ipm.report.tables import Column, change_columns, tabulate
from ipm.statistics.fixed import Change

_MOST_SAID, _NO_SHARE = 2, 0.01
_YIELD_UNITS = {"tokens": (1000, "1,000 tokens"), "usd": (0.01, "cent"), "calls": (1, "call")}


def section(summary: Summary) -> Section | None:
    if not summary["tasks"]:
        return None
    overall = summary["overall"]
    if summary["method"]["design"] and not summary["steps"]:
        return None
    if overall is None:
        return Section("steps", "Score and cost", [_curve(summary)], details=remarks(summary))
    blocks: list[Block] = [
        Beside([[_curve(summary)], [_intervals(summary, overall)]]),
        _step_table(summary),
        Bullets([*_ratios(summary), *remarks(summary)]),
        Folded("Format and content", [_format_and_content(summary, overall)]),
    ]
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
        "What each step bought",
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
        steps = {_name(summary, step).removeprefix("adding "): step for step in summary["steps"]}
        return list(parts.short_table(summary, steps, "added in turn"))
    rungs, metric, (heading, extra) = summary["rungs"], summary["metric"], wording.extra_cost(summary)
    first = rungs[summary["ladder"][0]]
    bare = first["label"] == "A0"
    rows = [[f"{first['label']}{' (bare model)' * bare}", point(first[metric]), "", "", ""]]
    for step in summary["steps"]:
        score, gain = point(rungs[step["to"]][metric]), bracketed(step["delta"], signed=True)
        rows.append([wording.reached_by(summary, step), score, gain, extra(step["extra_cost"]), wording.plain(step)])
    return [Table("", ["rung", "score", "gain [95% interval]", heading, "verdict"], rows)]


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


def _multiplier_axis(summary: Summary) -> str | None:
    return next((axis for axis in ("usd", "tokens", "calls") if summary["scm"][axis]), None)


def _has_bare_model(summary: Summary) -> bool:
    first, method = summary["rungs"][summary["ladder"][0]], summary["method"]
    return not (method["workspace"] or method["kind"] == "ingested" or (first["agent"] and first["components"]))


def _ratios_in_short(summary: Summary) -> Iterator[str]:
    (first, last), ssr, axis = _ends(summary), summary["ssr"], _multiplier_axis(summary)
    scm = summary["scm"][axis] if axis else None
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


def _ratios(summary: Summary) -> Iterator[str]:
    (first, last), ssr, sdr = _ends(summary), summary["ssr"], summary["sdr"]
    if ssr and sdr:
        yield (
            f"The survival ratio, SSR, is {first}'s score over {last}'s: {point(ssr)} ({span(ssr)}). "
            f"The dependence ratio, SDR, is the rest: {point(sdr)} ({span(sdr)})."
        )
    elif _has_bare_model(summary):
        few = " With so few tasks, its interval reaches that far." if summary["groups"] < wording.FEW_TASKS else ""
        yield f"SSR not estimable: {last} scores too close to 0.{few}"
    axis = _multiplier_axis(summary)
    if axis is None or (scm := summary["scm"][axis]) is None:
        yield "The cost multiplier is not defined: a cost is unknown, or 0."
    else:
        interval = f"approximate interval {amount(scm['low'])} to {amount(scm['high'])}"
        yield (
            f"The cost multiplier, SCM, is {last}'s {AXIS_NAMES[axis]} over {first}'s: {amount(scm['mean'])} "
            f"({'the same on every task' if axis in summary['scm_exact'] else interval})."
        )


def _curve(summary: Summary) -> Chart:
    metric = summary["metric"]
    reached = {
        step["to"]: wording.reached_by(summary, step) for step in summary["steps"] if step["from"] in summary["ladder"]
    }
    names = {
        name: reached[name] if reached.get(name, "").startswith("+") else wording.named(summary, name)
        for name in summary["ladder"]
    }
    if len(set(names.values())) < len(names):
        names = {name: wording.named(summary, name) for name in names}
    ladder = {shown: summary["rungs"][name] for name, shown in names.items()}
    pick = summary["cheapest"] and summary["cheapest"]["use"]
    apart = [{wording.named(summary, pick): summary["rungs"][pick]}] if pick and pick not in names else []
    others = {rung["label"]: rung for name, rung in summary["rungs"].items() if name not in names and name != pick}
    plots = charts.cost_plots([ladder, *apart], metric, others) or [charts.rung_plot([ladder], metric)]
    notes = [
        "Bars are 95% intervals.",
        *(["Grey dots are the other rungs."] if others else []),
        *wording.cost_notes(summary),
    ]
    title = f"{metric.capitalize()} {'by rung' if plots[0].key == 'rung' else 'against cost'}"
    return Chart(title, plots, metric, " ".join(notes), cost_axis(summary["rungs"]), id="curve")


def _intervals(summary: Summary, overall: Step) -> Intervals:
    rows: list[tuple[str, Change]] = [(_name(summary, step), step) for step in summary["steps"]]
    total = [(step["from"], step["to"]) for step in summary["steps"]] != [(overall["from"], overall["to"])]
    rows += [(wording.between(summary, overall), overall)] if total else []
    note = f"A filled dot is a confirmed change. {wording.intervals(summary)}"
    return Intervals("Each step's gain", rows, f"change in {summary['metric']}, paired by task", note, total, "gains")


def _name(summary: Summary, step: Step) -> str:
    if step["from"] not in summary["ladder"]:
        return f"{'+'.join(step['adds'] or ())}, added last"
    return wording.step_name(summary, step)


def _step_table(summary: Summary) -> Table:
    axis = cost_axis(summary["rungs"]) or "tokens"
    per, unit = _YIELD_UNITS[axis]
    steps = {_name(summary, step): step for step in summary["steps"]}

    def bought(step: Step) -> str:
        extra, rate = step["extra_cost"][axis], step["yield"][axis]
        if extra is not None and (rate is None or extra < 0):
            return "costs less" if extra < 0 else "no extra cost"
        return amount(rate and rate * per)

    def link(name: str, heading: str) -> Filter | None:
        show = {"tasks mended": "mended", "tasks broken": "broken"}.get(heading)
        return {"rung": steps[name]["to"], "from": steps[name]["from"], "show": show} if show else None

    columns: list[Column[Step]] = [
        *change_columns("change"),
        ("tasks mended", lambda step: count(step["better"])),
        ("tasks broken", lambda step: count(step["worse"])),
        ("cost ratio", lambda step: amounts(step["cost_ratio"][axis])),
        ("yield", bought),
        (
            f"{wording.unit(summary)}s to settle",
            lambda step: count(step["to_settle"]["tasks"] if step["to_settle"] else None),
        ),
    ]
    note = (
        f"{wording.VERDICTS} A task is mended if its score rose, and broken if it fell. "
        f"Yield is the change in {summary['metric']} for each extra {unit}."
    )
    return tabulate("Steps", "step", steps, columns, note, link)


def _format_and_content(summary: Summary, overall: Step) -> Table:
    items = {_name(summary, step): step["strict"] for step in summary["steps"]}
    if len(items) > 1:
        items[wording.between(summary, overall)] = overall["strict"]
    return tabulate(
        "The change in the strict score",
        "step",
        items,
        [
            ("strict change", lambda part: fixed(part["delta"], signed=True)),
            ("from content", lambda part: fixed(part["content"], signed=True)),
            ("from format", lambda part: fixed(part["format"], signed=True)),
        ],
        "Content is the change in quality. Format is the rest: answers that began or ceased to obey the contract.",
    )
