"""What votes, verifiers, tools and revisions did inside the trials."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ipm.analysis.explain import Reviews, Revisions, ToolUse, Votes
from ipm.analysis.released import Traced, traced
from ipm.analysis.summary import Summary
from ipm.analysis.warnings import first_with
from ipm.report import charts, wording
from ipm.report.blocks import Beside, Block, Chart, Folded, Section, Table, Text
from ipm.report.numbers import amount, count, percent, point
from ipm.report.tables import Column, tabulate
from ipm.text import plural


def section(summary: Summary) -> Section | None:
    told = list(_told(summary))
    if not told:
        return None
    drawn: list[Block] = [
        Chart(f"The vote as candidates are added, on {name}", [charts.vote_plot(votes)], "quality", id="votes")
        for name, votes in first_with(summary, lambda did: did.votes)
        if votes["single"]
    ]
    return Section(
        "explained", "Inside the trials", [Beside([told, drawn]), Folded("Every rung's counts", _counts(summary))]
    )


def _told(summary: Summary) -> Iterator[Text]:
    """Each on the first rung to have it."""

    def text(heading: str, rung: str, words: str) -> Text:
        return Text(words, lead=f"{heading}, {summary['rungs'][rung]['label']}")

    for rung, votes in first_with(summary, lambda did: did.votes):
        yield text("Vote", rung, f"{_votes(votes)} {wording.vote_kind(summary)}")
    for rung, reviews in first_with(summary, lambda did: did.verifier):
        yield text("Verifier", rung, _verifier(reviews))
    for rung, use in first_with(summary, lambda did: did.tool_use):
        yield text("Tool use", rung, _tool_use(use))
    for rung, revisions in first_with(summary, lambda did: did.revisions):
        yield text("Revisions", rung, _revisions(revisions))


def _votes(votes: Votes) -> str:
    size = votes["candidates"]
    scores = ""
    if votes["single"]:
        scores = (
            f"One candidate has a mean quality of {point(votes['single'])}, and the vote of {size} has "
            f"{point(votes['vote_at'][-1])}. The best of the {size} has {point(votes['ceiling'])}: that is a ceiling "
            f"(pass@{size}), which only an oracle could reach. "
        )
    distinct = amount(votes["distinct"])
    return (
        f"{scores}A vote had {distinct} distinct {'answer' if distinct == '1' else 'answers'} on average, "
        f"and {percent(votes['tied'] / votes['votes'])} were settled by a tie."
    )


def _changed(reviews: Reviews) -> str:
    if reviews["fixed"] is None:
        return ""
    return f" It fixed {plural(reviews['fixed'], 'answer')} and broke {reviews['broken']:,}."


def _verifier(reviews: Reviews) -> str:
    if not reviews["asked"]:
        return "It was never asked, as no trial had two distinct answers."
    return (
        f"It had a choice to make in {reviews['asked']:,} of {plural(reviews['trials'], 'trial')}.{_changed(reviews)} "
        f"Unusable verdicts: {reviews['unusable']:,}."
    )


def _revisions(found: Revisions) -> str:
    return (
        f"The first check rejected {found['rejected']:,} of {plural(found['trials'], 'answer')}, which led to "
        f"{plural(found['revisions'], 'revision')}.{_changed(found)} Unusable checks: {found['unusable']:,}."
    )


def _tool_use(use: ToolUse) -> str:
    if use["used"] is None or use["calls"] is None:
        return f"Tools were offered in {plural(use['offered'], 'trial')}. The agent ran them, so their use is unknown."
    return (
        f"Tools were offered in {plural(use['offered'], 'trial')} and used in {use['used']:,}, "
        f"for {plural(use['calls'], 'call')}. Failed calls: {use['failed']:,}."
    )


def _counts(summary: Summary) -> list[Table]:
    def table(
        title: str, read: Callable[[Traced], Mapping[str, Any] | None], columns: list[Column[Any]], note: str = ""
    ) -> Table:
        rungs = {rung["label"]: found for rung in summary["rungs"].values() if (found := read(traced(rung)))}
        return tabulate(title, "rung", rungs, columns, note)

    def counts(*keys: str) -> list[Column[Any]]:
        def cell(key: str) -> Callable[[Any], str]:
            return lambda figures: count(figures[key])

        return [(key.replace("_", " "), cell(key)) for key in keys]

    votes: list[Column[Any]] = [
        ("one candidate", lambda found: point(found["single"])),
        ("vote", lambda found: point(found["vote_at"][-1] if found["vote_at"] else None)),
        ("ceiling", lambda found: point(found["ceiling"])),
        ("distinct answers", lambda found: amount(found["distinct"])),
        *counts("votes", "tied", "one_answer", "no_answer"),
    ]
    changed, note = counts("fixed", "broken", "unusable"), "Fixed: the answer's quality rose. Broken: it fell."
    return [
        table("Votes", lambda did: did.votes, votes),
        table("Verifier", lambda did: did.verifier, [*counts("trials", "asked"), *changed], note),
        table("Tool use", lambda did: did.tool_use, counts("trials", "offered", "used", "calls", "failed")),
        table("Revisions", lambda did: did.revisions, [*counts("trials", "rejected", "revisions"), *changed], note),
    ]
