"""A trim's decision: what to remove, what that saves, the most that it can lose, and where that is claimed."""

from collections.abc import Iterator

from ipm.analysis.summary import Summary
from ipm.analysis.trim.result import PartFound, TestedCandidate, Trim
from ipm.core.rung import spelt
from ipm.report import charts, wording
from ipm.report.blocks import Block, Chart, Section, Table
from ipm.report.numbers import AXIS_NAMES, UNKNOWN, amount, count, fixed, percent
from ipm.text import listed, plural

_VAGUE = 10  # a cost ratio whose interval spans this factor says nothing
_ORDER = {"keep": 0, "lower": 1, "remove": 2}
_LOW_SCORE = 0.2


def scope(summary: Summary) -> str:
    found = summary["trim"]
    return f"a trim, with {found['search_trials']:,} trials to search and {found['confirm_trials']:,} to confirm"


def section(summary: Summary) -> Section:
    found = summary["trim"]
    if found["stage"] == "searching":
        return Section("trim", findings=list(_searching(found)))
    blocks: list[Block] = [*_chart(found), _candidates(found)]
    return Section(
        "trim",
        "What was tried",
        blocks,
        findings=list(verdict(found)),
        brief=[_parts(found)],
        caveats=list(_caveats(found)),
        facts=[
            ("Trim", "Paired trials and a one-sided betting test at 5%, on each score, in a fixed order of candidates.")
        ],
    )


def verdict(found: Trim) -> Iterator[str]:
    if found["too_weak"]:
        yield (
            f"Change nothing. The whole agent scores no more than the margin, {found['margin']:g}, so no removal could "
            "show a loss. See why with `ipm run`, or choose easier tasks."
        )
        return
    if found["chosen"] is None and found["out_of_budget"]:
        yield (
            "The budget stopped the search before it found anything to trim, "
            "as up to three quarters of it is held back to confirm."
        )
        yield _enough(found)
        return
    if found["chosen"] is None:
        yield "Change nothing. The search found no cheaper configuration worth testing."
        return
    chosen, loss, change = found["candidates"][found["chosen"]], found["max_loss"], _change(found)
    scores = "the score" if len(chosen["changes"]) == 1 else f"each score ({listed(list(chosen['changes']))})"
    if found["confirmed"] and loss is not None:
        yield f"{change[0].upper()}{change[1:]}. {_bill(found)}, and {scores} falls by at most {_up(loss)}."
        yield _where(found, chosen, "Confirmed")
        if found["repaid_after"] and not _is_vague(found):
            spent = wording.cost(found["study_cost"], found["axis"] or "calls")
            trials = f"about {plural(found['repaid_after'], 'trial')}"
            yield f"The study took {spent}, which the saving repays after {trials}."
        return
    if chosen["confirmed"]:
        yield f"Change nothing. The best candidate, to {change}, scored well enough but cost more than the whole agent."
        yield f"{_bill(found)}."
        return
    if len(bounds := chosen["bounds"]) > 1:
        scores = f"the score {max(bounds, key=bounds.__getitem__)}"
    yield f"Nothing is confirmed{' yet' if found['stage'] != 'done' else ''}. The best candidate is to {change}."
    if chosen["unproved"]:
        yield "The switch of one of those parts failed, so its trials do not test the change."
    elif loss is not None:
        yield f"{_bill(found)}, but {scores} may fall by up to {_up(loss)}, and the margin is {found['margin']:g}."
        yield _where(found, chosen, "Tested")
        if more := found["to_settle"]:
            price = f", for about {wording.cost(more['cost'], found['axis'])}" if found["axis"] and more["cost"] else ""
            needs_tasks = found["stage"] == "done" and found["scope"] == "fresh tasks"
            yield f"About {plural(more['pairs'], 'more pair')}{' on new tasks' * needs_tasks} would settle it{price}."
        elif found["unknown_pairs"]:
            yield "Its unknown and unsure scores count as losses. With --judge MODEL, a judge marks the unsure ones."
        else:
            yield "It has lost too much for more trials to be likely to confirm it."


def _searching(found: Trim) -> Iterator[str]:
    yield f"The search has run {plural(found['search_trials'], 'trial')}, and claims nothing."
    if ends := _forecast(found):
        least, most = ends
        yield f"Forecast: a confirmed trim takes from {least} to about {most}, the more the noisier its trials are."


def _forecast(found: Trim) -> list[str]:
    axis = found["axis"]
    return [wording.cost(float(f"{each:.2g}"), axis) for each in found["forecast"] or ()] if axis else []


def _enough(found: Trim) -> str:
    if not (ends := _forecast(found)):
        return "Trim again with a larger budget."
    return (
        f"A budget of about {ends[1]} should be enough. With steady trials it may spend as little as {ends[0]}. "
        "`ipm extend RUN --max-usd DOLLARS` searches again, and reuses these calls."
    )


def _up(loss: float) -> str:
    """A bound is never rounded down."""
    return f"{-(-round(loss * 1000, 6) // 1) / 1000:zg}"


def _change(found: Trim) -> str:
    lowered = [
        f"{part} to {spelt(found['levels'][part])}"
        for part, each in found["parts"].items()
        if each["decision"] == "lower"
    ]
    removed = f"remove {len(found['drop'])} of {plural(len(found['parts']), 'part')}" if found["drop"] else ""
    return ", and ".join(filter(None, [removed, f"set {wording.together(lowered)}" if lowered else ""]))


def _is_vague(found: Trim) -> bool:
    return not (ratio := found["cost_ratio"]) or ratio["high"] > _VAGUE * ratio["low"]


def _bill(found: Trim) -> str:
    if not (ratio := found["cost_ratio"]):
        return "The saving is unknown"
    if _is_vague(found):
        return "There are too few pairs to tell the saving"
    subject = "The bill" if found["axis"] == "usd" else f"The cost in {found['axis']}"
    verb, sign = ("falls", 1) if ratio["mean"] <= 1 else ("rises", -1)
    low, high = sorted(sign * 100 * (1 - ratio[end]) for end in ("low", "high"))
    return f"{subject} {verb} by {percent(abs(1 - ratio['mean']))} [{low:z.0f}, {high:z.0f}]"


def _where(found: Trim, chosen: TestedCandidate, verb: str) -> str:
    if found["scope"] == "fresh tasks":
        return f"{verb} on {plural(found['tasks'], 'task')} that the search never saw."
    tasks = "this one task" if found["of_tasks"] == 1 else f"these {found['of_tasks']:,} tasks"
    pairs = plural(chosen["pairs"], "new pair")
    return f"{verb} for {tasks} only, on {pairs} of trials. There were too few tasks to keep any back."


def _caveats(found: Trim) -> Iterator[str]:
    if found["chosen"] is None:
        return
    chosen = found["candidates"][found["chosen"]]
    if (whole := chosen["whole_score"]) is not None and whole < max(_LOW_SCORE, 2 * found["margin"]):
        yield f"The whole agent scores only {fixed(whole)}, so there was little to lose."
    if found["has_groups"]:
        yield "Each group of related tasks counts as one, however many tasks it has. A few large groups may lose more."
    if found["unknown_pairs"]:
        yield f"{plural(found['unknown_pairs'], 'pair')} had an unknown or unsure score, counted against the claim."
    if found["out_of_budget"]:
        yield f"The budget ended the search early, so there may be more to remove. {_enough(found)}"


def _parts(found: Trim) -> Table:
    rows = [
        [
            part,
            _decision(part, each, found),
            UNKNOWN if each["used"] is None else f"{each['used']:,} of {each['on_in']:,}",
        ]
        for part, each in sorted(found["parts"].items(), key=lambda each: _ORDER[each[1]["decision"]])
    ]
    note = "The evidence for each part is from the search. Only the change as a whole is tested."
    header = ["part", "decision" if found["confirmed"] else "unconfirmed", "used in"]
    if all(each["used"] is None for each in found["parts"].values()):
        for row in (header, *rows):
            row[-1] = ""  # a table with only labels is not drawn
    return Table("", header, rows, note, labels=2)


def _decision(part: str, each: PartFound, found: Trim) -> str:
    if each["unproved"] and each["decision"] != "keep":
        return f"no verdict: {each['unproved']}"
    level = f" {spelt(found['levels'][part])}" if part in found["levels"] else ""
    broke = f"at least {plural(each['broke'] or 0, 'task')} failed {'lower' if level else 'without it'}"
    saving = each["saving"]
    saves = [f"saves {'about ' * (0.01 <= saving <= 0.99)}{percent(saving)}"] if saving and saving > 0 else []
    why = {
        "protected": "protected by --keep",
        "unproved": each["unproved"],
        "needed": broke,
        "saves_nothing": "it costs more " + ("lower" if level else "without it"),
        "undecided": "not shown to be spare",
        "trimmed": ", though ".join([*saves, broke] if each["broke"] and not level else saves)
        or ("few tasks needed it" if each["broke"] else "no failure was traced to it"),
    }[each["reason"]]
    return f"{'set to' if each['decision'] == 'lower' else each['decision']}{level}: {why}"


def _candidates(found: Trim) -> Table:
    names = list(dict.fromkeys(name for each in found["candidates"] for name in each["changes"]))
    rows = [
        [
            f"{number}: {plural(len(each['cuts']), 'part')} trimmed",
            count(each["pairs"]),
            *(fixed(each["changes"].get(name), signed=True) for name in names),
            percent(each["cost"] / each["whole_cost"] if each["cost"] is not None and each["whole_cost"] else None),
            "confirmed" if each["confirmed"] else "not confirmed" if each["pairs"] else "not tested",
        ]
        for number, each in enumerate(found["candidates"], 1)
    ]
    header = ["candidate", "pairs", *(f"change in {name}" for name in names), "cost", "verdict"]
    note = (
        "Changes and costs are against the whole agent. A change is as seen when its test stopped, so it leans upward."
    )
    return Table("Candidates, from cautious to bold", header, rows, note)


def _chart(found: Trim) -> Iterator[Chart]:
    tried = [
        (f"{_without(each['cuts'])} ({plural(each['trials'], 'trial')})", each["score"], each["cost"])
        for each in found["tried"]
    ]
    tested = [("whole agent", each["whole_score"], each["whole_cost"]) for each in found["candidates"][:1]]
    tested += [
        (f"candidate {number}", each["score"], each["cost"]) for number, each in enumerate(found["candidates"], 1)
    ]
    costs = [cost for _, score, cost in (*tried, *tested) if score is not None and cost is not None]
    if not (axis := found["axis"]) or not any(costs):
        return
    times = wording.trials_shown(max(costs), axis)
    x, y = charts.cost_scale([cost * times for cost in costs]), charts.linear([1.0])

    def dots(points: list[tuple[str, float | None, float | None]], marked: bool) -> Iterator[charts.Dot]:
        for number, (name, score, cost) in enumerate(points):
            if score is not None and cost is not None:
                words, at = f"{name}: {fixed(score)} at {amount(cost * times)}", y.at(score)
                yield charts.Dot(x.at(cost * times), at, at, at, words, str(number or "W") if marked else "", words)

    title = f"{AXIS_NAMES[axis]} {'a trial' if times == 1 else 'per 1,000 trials'}{', log scale' * x.logarithmic}"
    plot = charts.Plot(axis, title, x, y, [list(dots(tested, True))], list(dots(tried, False)))
    note = (
        "Grey dots are the search's. Most ran once or twice, on a task chosen because it had failed, so their scores "
        "cannot be compared. Marked dots are from the confirmation."
    )
    yield Chart("Every configuration tried", [plot], wording.metric_name(found["metric"]), note, id="tried")


def _without(cuts: list[str]) -> str:
    return f"cutting {listed(cuts, 6)}" if cuts else "whole agent"
