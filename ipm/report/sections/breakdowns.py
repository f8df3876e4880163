"""Scores by family, difficulty and tag."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from ipm.analysis.slices import BACKWARD, Slice
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Block, Folded, Section, Table, Text
from ipm.report.numbers import bracketed, count, point
from ipm.report.sections.parts import ranked
from ipm.report.tables import Cells, change_cells, tabulate
from ipm.statistics.fixed import Estimate
from ipm.text import listed

Gains = dict[str, Estimate]  # of one part, by the kind of task

_MOST_SAID = 3


def section(summary: Summary) -> Section | None:
    found, ladder = summary["breakdowns"], summary["ladder"]
    write = bracketed if len(ladder) == 1 else point

    def cells(part: Slice) -> Cells:
        at_best = f"{wording.named(summary, ladder[-1])} pass@{summary['method']['attempts']}"
        return {
            "tasks": count(part["tasks"]),
            "gain": bracketed(part["gain"], signed=True),
            **{wording.named(summary, rung): write(score) for rung, score in part["rungs"].items()},
            at_best: write((part["best_attempt"] or {}).get(ladder[-1])),
        }

    every = [("family", found["family"]), ("difficulty", found["difficulty"]), *found["tags"].items()]
    kinds = [
        (by, slices) for by, slices in [*every, ("demonstrations shown", found["demonstrations"])] if len(slices) > 1
    ]
    if not kinds or not summary["tasks"]:
        return None
    tables = [tabulate(f"By {by}", by, {value: cells(part) for value, part in slices.items()}) for by, slices in kinds]
    paired, gains = list(_paired(summary)), _gains(summary, kinds)
    return Section(
        "breakdowns",
        "Where the score comes from",
        [*_by_part(gains), *tables, *paired],
        brief=paired * (len(ladder) == 1),
        details=[
            f"{part} may help on {_kinds(own, 1, 1)}, and hurt on {_kinds(own, -1, 1)}."
            for part, own in gains.items()
            if _kinds(own, 1) and _kinds(own, -1)
        ][:_MOST_SAID],
    )


def _paired(summary: Summary) -> Iterator[Table]:
    """Where the same groups were measured twice, under two values of a tag."""
    for (tag, first, second), found in groupby(summary["breakdowns"]["tag_contrasts"], itemgetter("tag", "from", "to")):
        title, note = f"{tag}: {second}, against {first}", "The same groups, measured twice."
        if (tag, first, second) == BACKWARD:
            title = "Backward performance"
            note = "The earlier lessons' score at the last stage, minus their score when taught. Paired by lesson."
        yield tabulate(
            title, "rung", {wording.named(summary, each["rung"]): change_cells(each) for each in found}, note
        )


def _gains(summary: Summary, kinds: list[tuple[str, dict[str, Slice]]]) -> dict[str, Gains]:
    every = {f"{by}={value}": found["parts"] for by, slices in kinds for value, found in slices.items()}
    return {
        part: {kind: gain for kind, gains in every.items() if (gain := gains.get(tested["name"]))}
        for part, tested in ranked(wording.credited(summary)).items()
    }


def _kinds(gains: Gains, sign: int, most: int = 4) -> str:
    """Those whose interval lies on this side of 0, the furthest first."""
    clear = [kind for kind, gain in gains.items() if min(sign * gain["low"], sign * gain["high"]) > 0]
    clear.sort(key=lambda kind: -sign * gains[kind]["mean"])
    return listed([f"{kind} ({point(gains[kind], signed=True)})" for kind in clear], most)


def _helps_and_hurts(gains: Gains) -> str:
    sides = (("helps", _kinds(gains, 1)), ("hurts", _kinds(gains, -1)))
    return ", and ".join(f"{verb} on {kinds}" for verb, kinds in sides if kinds)


def _by_part(gains: dict[str, Gains]) -> Iterator[Block]:
    if not any(gains.values()):
        return
    lines = [f"{part} {told}." for part, own in gains.items() if (told := _helps_and_hurts(own))]
    note = "A kind is named where its 95% interval excludes 0. These are not adjusted, so take them as leads."
    if lines:
        yield from map(Text, lines)
        yield Text(note, quiet=True)
    kinds = list(dict.fromkeys(kind for own in gains.values() for kind in own))
    cells = [[kind, *(bracketed(own.get(kind), signed=True) for own in gains.values())] for kind in kinds]
    yield Folded("Each part's gain on each kind of task", [Table("Gain [95% interval]", ["tasks", *gains], cells)])
