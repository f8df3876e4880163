"""Warnings about figures that would mislead a reader who saw them alone."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypedDict

from ipm.analysis.cheapest import cost_axis
from ipm.analysis.naming import short_name, short_names
from ipm.analysis.panel import Panel
from ipm.analysis.released import REVISIONS, TOOL_USE, VERIFIER, VOTES, first_with
from ipm.analysis.results import Results
from ipm.store.bill import Bill
from ipm.text import listed, plural

Found = Iterator[tuple[str, str]]

_FLOOR, _CEILING = 0.1, 0.9
_MANY = 0.1
_MOST = 0.5
_NEARLY_ALL = 0.9
_DEAR, _ONE_POINT = 0.5, 0.01


class Caution(TypedDict):
    code: str
    message: str


def warnings(panel: Panel, summary: Results, faulty: bool) -> list[Caution]:
    """`faulty`: many trials gave no usable answer, which is then a likelier cause of low scores than the tasks."""
    found = [
        *_over_budget(panel),
        *_range(panel, summary, faulty),
        *_unknown_costs(panel),
        *panel.ledger.conduct.warnings(short_names(panel.ledger.info)),
        *_votes(summary),
        *_reviews_and_tools(summary),
        *_replies(panel, summary),
        *_unsteady(panel),
        *_dear_steps(summary),
    ]
    return [{"code": code, "message": message} for code, message in found]


def _named(summary: Results, rung: str) -> str:
    return summary["rungs"][rung]["short_name"]


def _range(panel: Panel, summary: Results, faulty: bool) -> Found:
    """The tasks of a user's own agent are the work that it has to do, so other tasks are no cure."""
    means = {name: score["mean"] for name, rung in summary["rungs"].items() if (score := rung[summary["metric"]])}
    if len(means) < 2:
        return
    info = panel.ledger.info
    is_built_in, first = all(rung.is_built_in for rung in info.rungs), info.rungs[info.climbed[0]]
    if (highest := max(means.values())) <= _FLOOR:
        advice = "Try easier tasks." if is_built_in else "Read some trials, and check how they are scored."
        advice = "Mend the trials that gave no usable answer first." if faulty else advice
        yield "floor", f"No rung scores above {highest:.3f}, which is too low to tell them apart. {advice}"
    if means.get(first.name, 0) >= _CEILING and first.is_built_in:
        scores = f"{_named(summary, first.name)} already scores {means[first.name]:.3f}"
        if is_built_in:
            yield "ceiling", f"The pack is at its ceiling: {scores}. Try harder tasks."
        else:
            yield "ceiling", f"{scores}, so an agent has little to add on these tasks."


def _unknown_costs(panel: Panel) -> Found:
    rungs = panel.ledger.info.rungs if panel.ledger.info.kind == "ladder" else ()
    unknown = [
        short_name(rung, panel.ledger.info)
        for column, rung in enumerate(rungs)
        if any(trial.cost.calls is None for trial in panel.trials(column))
    ]
    if unknown:
        is_program = panel.ledger.info.settings.is_program
        cure = "Take any base URL or key out of its code." if is_program else "Call the model through the context."
        told = f"The cost of {listed(unknown, 3)} is unknown, not 0: it answered with no metered call."
        yield "unknown_cost", f"{told} {cure}"
    if (spending := panel.ledger.spending).has_prices and spending.unpriced:
        cure = "Price an item in --price, and another model with --route NAME=PROVIDER/NAME --route-price NAME=IN,OUT."
        yield (
            "unpriced",
            f"Some dollars are unknown, as ipm has no price for {listed(sorted(spending.unpriced))}. {cure}",
        )


def _votes(summary: Results) -> Found:
    for name, vote in first_with(summary, VOTES):
        held = f"of {plural(vote['votes'], 'vote')}"
        if vote["one_answer"] + vote["no_answer"] >= _NEARLY_ALL * vote["votes"]:
            advice = (
                " --sample-temperature gives more varied candidates." if vote["one_answer"] > vote["no_answer"] else ""
            )
            yield (
                "empty_votes",
                f"{_named(summary, name)}'s votes are empty: {vote['one_answer'] + vote['no_answer']:,} {held} "
                f"had no second answer to choose from.{advice}",
            )
        if vote["no_answer"] >= _MANY * vote["votes"]:
            told = f"{vote['no_answer']:,} {held} had no readable candidate"
            yield "unreadable_votes", f"On {_named(summary, name)}, {told}."
        if vote["tied"] > _MOST * vote["votes"]:
            yield (
                "tied_votes",
                f"On {_named(summary, name)}, {vote['tied']:,} {held} were settled by a tie, "
                "which the earliest candidate wins.",
            )


def _tied_families(panel: Panel, summary: Results) -> Found:
    """Programs seldom agree in a vote, and the other tasks of a mixed pack would hide those ties."""
    for name, vote in first_with(summary, VOTES):
        if vote["tied"] > _MOST * vote["votes"]:
            return
        tasks, column = panel.ledger.store.tasks, list(summary["rungs"]).index(name)
        for family, part in panel.split(lambda unit: tasks[unit[0]].family).items():  # noqa: B023
            tied = [trial.sampling.tied for trial in part.trials(column) if trial.sampling]
            if sum(tied) > _MOST * len(tied):
                yield (
                    "tied_votes",
                    f"On {_named(summary, name)}, {sum(tied):,} of {plural(len(tied), 'vote')} on {family} tasks "
                    "were settled by a tie, which the earliest candidate wins.",
                )


def _reviews_and_tools(summary: Results) -> Found:
    for noun, key in (("verdicts", VERIFIER), ("checks", REVISIONS)):
        for name, review in first_with(summary, key):
            if review["unusable"] > _MOST * review["asked"]:
                yield (
                    f"unusable_{noun}",
                    f"On {_named(summary, name)}, {review['unusable']:,} of {review['asked']:,} trials' {noun} "
                    "were unusable, so its step says little.",
                )
    for name, use in first_with(summary, TOOL_USE):
        if use["used"] == 0:
            told = f"The model never used a tool on {_named(summary, name)}"
            yield "tools_unused", f"{told}, so its step measures only their offer."


def _replies(panel: Panel, summary: Results) -> Found:
    spending, cure = panel.ledger.spending, more_tokens(panel.ledger.info.settings.max_tokens)
    yield from _tied_families(panel, summary)
    if spending.all_thought:
        told = f"In {plural(spending.all_thought, 'call')} the model spent every token thinking and gave no answer."
        yield "all_thinking", f"{told} {cure}"
    trials = {name: panel.trials(column) for column, name in enumerate(summary["rungs"])}
    cut = [name for name, own in trials.items() if sum(each.fault == "cut_off" for each in own) >= _MANY * len(own) > 0]
    if cut or spending.at_limit >= _MANY * spending.replies > 0:
        where = (
            f", and at least a tenth of the answers on {listed([_named(summary, name) for name in cut], 6)}"
            if cut
            else ""
        )
        yield (
            "cut_off",
            f"The token limit cut off {spending.at_limit:,} of {plural(spending.replies, 'reply', 'replies')}"
            f"{where}. They are scored as they stand. {cure}",
        )
    for outcome, cause in (("over_context", "did not fit the model's context"), ("scaffold_error", "hit an error")):
        if count := sum(rung["outcomes"].get(outcome, 0) for rung in summary["rungs"].values()):
            yield outcome, f"{plural(count, 'trial')} {cause} ({outcome}). They are scored, not left out."


def more_tokens(max_tokens: int | None) -> str:
    return f"Raise --max-tokens from {max_tokens}." if max_tokens else "Raise the agent's own limit, or the server's."


def _over_budget(panel: Panel) -> Found:
    ledger = panel.ledger
    spent = ledger.bill.spent_usd + Bill.of(ledger.store.judge / "journal.jsonl").spent_usd
    if (most := next((start.max_usd for start in ledger.spending.starts[-1:]), None)) is not None and spent > most:
        yield "over_budget", f"The run has spent ${spent:,.4f}, which passes its budget of ${most:,g}."


def _unsteady(panel: Panel) -> Found:
    spending = panel.ledger.spending
    for model, versions in sorted(spending.versions.items()):
        if len(versions) > 1:
            yield "model_changed", f"The version of {model} changed during the run: {listed(sorted(versions))}."
    for model, prints in sorted(spending.fingerprints.items()):
        if len(prints) > 1:
            yield "backend_changed", f"{model} was served under {len(prints)} different system fingerprints."
    texts, scores = _disagreeing_tasks(panel)
    if texts:
        cause = "The script varies them" if panel.ledger.info.synthetic else "The model is not deterministic here"
        yield (
            "repeats_disagree",
            f"At temperature 0, repeats gave different answers on {plural(texts, 'task')}, and different scores on "
            f"{scores:,}. {cause}; figures average the repeats.",
        )


def _disagreeing_tasks(panel: Panel) -> tuple[int, int]:
    info = panel.ledger.info
    if info.settings.temperature != 0 or info.settings.k < 2:
        return 0, 0
    # Only the first candidate's request is the same in every repeat: a verifier's order is not.
    built_in = {rung.name for rung in info.rungs if rung.is_built_in}
    seen: defaultdict[tuple[str, str, str], dict[int, float | None]] = defaultdict(dict)
    for ((task, variant, _), rung), trial in panel.ledger.trials.items():
        if rung in built_in:
            seen[task, variant, rung][trial.first_draft] = next(iter(trial.marks.drafts), None)
    differing = [(key[0], set(scores.values()) - {None}) for key, scores in seen.items() if len(scores) > 1]
    return len({task for task, _ in differing}), len({task for task, scores in differing if len(scores) > 1})


def _dear_steps(summary: Results) -> Found:
    axis = cost_axis(summary["rungs"])
    if axis is None:
        return
    for step in summary["steps"]:
        before, extra = summary["rungs"][step["from"]]["cost"][axis] or 0, step["extra_cost"][axis] or 0
        if step["delta"] and extra > _DEAR * before > 0 and step["delta"]["mean"] < _ONE_POINT:
            yield (
                "dear_step",
                f"{_named(summary, step['from'])} to {_named(summary, step['to'])} adds "
                f"{extra / before:.0%} to the cost in "
                f"{'dollars' if axis == 'usd' else axis} for under one point ({step['delta']['mean']:+.3f}; "
                f"its interval allows up to {step['delta']['high']:+.3f}).",
            )
