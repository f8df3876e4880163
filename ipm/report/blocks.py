"""What a report is made of. Sections hold plain text and figures; only the three renderers know any markup."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ipm.report.charts import Plot
from ipm.statistics.fixed import Change

IN_RUN = ", in the run's folder"  # follows the purpose of a command that is `in_run`


@dataclass(frozen=True)
class Text:
    text: str
    quiet: bool = False  # a note, in small type


@dataclass(frozen=True)
class Facts:
    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Command:
    purpose: str
    line: str
    in_run: bool = False  # it calls the run ".", so that a file which may be shared holds no path
    is_urgent: bool = False  # the result is not whole without it, so the page puts it beside the marks


@dataclass(frozen=True)
class Links:
    """To other pages, by their paths from this one. Only the page shows them."""

    title: str
    targets: Mapping[str, str]


class Counted(str):
    """A table's cell, which the page links to the trials that it counts."""

    trials: Mapping[str, str]  # the task grid's filters


def counted(number: int, rung: str, show: str, start: str | None = None) -> str:
    """`show` is one of the task grid's views, and `start` the rung that a step starts from."""
    cell = Counted(f"{number:,}")
    cell.trials = {"rung": rung, **({"from": start} if start else {}), "show": show}
    return cell if number else str(number)


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    labels: int = 1  # how many columns, from the left, hold words

    @property
    def has_figures(self) -> bool:
        return bool(self.rows) and len(self.header) > self.labels


# Only the page draws those that follow, so a section that uses one also gives its figures in words or a table.


@dataclass(frozen=True)
class Intervals:
    """Tested changes on one scale."""

    title: str
    rows: Sequence[tuple[str, Change]]
    x_title: str
    note: str = ""
    id: str = ""


@dataclass(frozen=True)
class Chart:
    """Of several plots the reader sees one at a time, starting with that whose key is `first`. With none, nothing."""

    title: str
    plots: Sequence[Plot]
    y_title: str
    note: str = ""
    first: str | None = None
    legend: Sequence[str] = ()  # a name for each line
    id: str = ""


@dataclass(frozen=True)
class Pictures:
    """Each row has a name, and PNG pictures that wrap to the page's width, each under its lines of text."""

    title: str
    rows: Sequence[tuple[str, Sequence[tuple[Sequence[str], bytes]]]]
    note: str = ""


@dataclass(frozen=True)
class Event:
    what: str
    lead: str  # the last of its text that its counterpart has too
    text: str


@dataclass(frozen=True)
class Fork:
    """Two trials of a task: what they share, and then each one's name and the rest of it."""

    task: str
    change: str
    shared: Sequence[Event]
    sides: Sequence[tuple[str, Sequence[Event]]]


@dataclass(frozen=True)
class TaskGrid:
    data: dict[str, Any]


@dataclass(frozen=True)
class Folded:
    """On the page, closed until it is asked for."""

    title: str
    blocks: Sequence["Block"]


Written = Text | Facts | Command | Table  # these need no drawing
Block = Written | Links | Fork | Intervals | Chart | Pictures | TaskGrid | Folded


@dataclass(frozen=True)
class Section:
    """One topic. All but `blocks` are gathered from every section, to open or to close the report."""

    id: str
    title: str = ""
    blocks: Sequence[Block] = ()
    marks: Sequence[tuple[str, str]] = ()  # what must be known before any figure: a word, and what it means
    findings: Sequence[str] = ()  # the verdict
    picture: Sequence[Block] = ()  # the page draws the first section's under the verdict's first sentence
    brief: Sequence[Block] = ()  # what the verdict rests on
    details: Sequence[str] = ()  # more of the verdict, which the short form leaves out
    caveats: Sequence[str] = ()  # whatever undermines it
    commands: Sequence[Command] = ()  # what to do next
    facts: Sequence[tuple[str, str]] = ()  # for the closing list of how it was made


@dataclass(frozen=True)
class Report:
    title: str
    scope: str
    sections: Sequence[Section]
    name: str = ""  # tells this page from others of the same title, in a browser's tabs

    @property
    def opening(self) -> Section:
        every = self.sections
        return Section(
            "answer",
            marks=[mark for section in every for mark in section.marks],
            findings=[line for section in every for line in section.findings],
            picture=next((section.picture for section in every if section.picture), ()),
            brief=[block for section in every for block in section.brief],
            details=[line for section in every for line in section.details],
            caveats=[line for section in every for line in section.caveats],
            commands=[command for section in every for command in section.commands],
        )

    @property
    def body(self) -> list[Section]:
        facts = [fact for section in self.sections for fact in section.facts]
        closing = [Section("method", "Method", [Facts(facts)])] if facts else []
        return [section for section in self.sections if section.blocks] + closing


def written(blocks: Sequence[Block]) -> Iterator[Written]:
    """Those that need no drawing, with nothing folded."""
    for block in blocks:
        if isinstance(block, Folded):
            yield from written(block.blocks)
        elif isinstance(block, Text | Facts | Command) or (isinstance(block, Table) and block.has_figures):
            yield block
