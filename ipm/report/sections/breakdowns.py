"""Scores by family, difficulty and tag."""

from collections.abc import Callable

from ipm.analysis.slices import BACKWARD, Slice
from ipm.analysis.summary import Summary
from ipm.report.blocks import Section
from ipm.report.numbers import bracketed, count, point
from ipm.report.tables import Column, change_columns, contrasts, tabulate


def section(summary: Summary) -> Section | None:
    found, ladder = summary["breakdowns"], summary["ladder"]
    write = bracketed if len(ladder) == 1 else point

    def on(rung: str) -> Callable[[Slice], str]:
        return lambda part: write(part["rungs"][rung])

    columns: list[Column[Slice]] = [
        ("tasks", lambda part: count(part["tasks"])),
        ("gain", lambda part: bracketed(part["gain"], signed=True)),
        *((rung, on(rung)) for rung in ladder),
        (
            f"{ladder[-1]} pass@{summary['method']['attempts']}",
            lambda part: write((part["best_attempt"] or {}).get(ladder[-1])),
        ),
    ]
    kinds = [("family", found["family"]), ("difficulty", found["difficulty"]), *found["tags"].items()]
    kinds.append(("demonstrations shown", found["demonstrations"]))
    tables = [tabulate(f"By {by}", by, parts, columns) for by, parts in kinds if len(parts) > 1]
    if not tables or not summary["tasks"]:
        return None
    backward = [c for c in found["tag_contrasts"] if (c["tag"], c["from"], c["to"]) == BACKWARD]
    twice = [(f"{c['tag']}: {c['to']}", c["from"], c["rung"], c) for c in found["tag_contrasts"] if c not in backward]
    note = "The earlier lessons' score at the last stage, minus their score when taught. Paired by lesson."
    paired = [
        tabulate("Backward performance", "rung", {c["rung"]: c for c in backward}, change_columns("change"), note),
        contrasts("The same groups, measured twice", "tag", twice, "Paired by group."),
    ]
    return Section("breakdowns", "Where the score comes from", [*tables, *paired], brief=paired * (len(ladder) == 1))
