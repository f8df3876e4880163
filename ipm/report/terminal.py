"""A report on standard output: the answer on one screen, or all of it."""

import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text as Line

from ipm.analysis.summary import Summary
from ipm.experiment.settings import DEFAULT_MARGIN
from ipm.report import wording
from ipm.report.blocks import Block, Command, Facts, Report, Section, Table, Text, Written, written
from ipm.report.sections import run_report
from ipm.text import plural, printable

_PIPED_WIDTH = 80
_WIDEST = 110
_SCREEN = 23  # lines, with six rungs. The command adds two, which say where the files are.
_TABLE_LINES = 7
_LEAST_LABEL = 12
_COLOURS = {r"(?i)\bimproves\b": "green", r"(?i)\bworsens\b": "red", r"Suggestive|may (improve|worsen)": "yellow"}


def print_summary(summary: Summary, full: bool = False) -> None:
    chosen = [
        ("--metric", summary["metric"] if summary["metric"] != "quality" else None),
        ("--margin", f"{summary['margin']:g}" if summary["margin"] != DEFAULT_MARGIN else None),
        ("--price", summary["repriced"]),
    ]
    options = "".join(f" {flag} {shlex.quote(value)}" for flag, value in chosen if value)
    print_report(run_report(summary), full, f"ipm report {wording.run_name(summary)}{options} --full")


def print_report(report: Report, full: bool = False, full_command: str | None = None) -> None:
    """Without `full_command`, which would show the rest, the short form leaves out no caveat or detail."""
    screen, opening = _Screen(), report.opening
    head = screen.wrapped([f"{report.title}: {report.scope}"], "bold")
    head += screen.wrapped((f"{mark}: {meaning}" for mark, meaning in opening.marks), "bold yellow")
    groups = [head, *(_whole(screen, report) if full else _short(screen, opening, len(head), full_command))]
    screen.show(
        [group for group in groups if group],
        spaced=full or not full_command or _height(groups) <= _room(screen, opening),
    )


def _whole(screen: "_Screen", report: Report) -> Iterator[list[Line]]:
    opening = report.opening
    yield screen.wrapped([*opening.findings, *opening.details])
    yield from screen.blocks(opening.brief)
    yield screen.caveats(opening.caveats)
    for section in report.body:
        if groups := screen.blocks(section.blocks):
            yield screen.wrapped([f"== {section.title} =="], "bold")
            yield from groups
    yield [screen.command(command) for command in opening.commands]


def _short(screen: "_Screen", opening: Section, above: int, full_command: str | None) -> list[list[Line]]:
    groups = [screen.wrapped(opening.findings), *screen.blocks(opening.brief, notes=False)]
    commands = [screen.command(command) for command in opening.commands]
    caveats = list(opening.caveats)
    if full_command is None:
        return [*groups, screen.caveats(caveats), screen.wrapped(opening.details), commands]
    del commands[2:]
    free = _room(screen, opening) - above - sum(map(len, groups)) - len(commands) - 1
    while len(caveats) > 1 and len(screen.caveats(caveats)) > free:
        caveats.pop()
    unsaid = len(opening.caveats) - len(caveats)
    purpose = f"{plural(unsaid, 'more warning')}, and every figure" if unsaid else "Every figure"
    return [*groups, screen.caveats(caveats), [*commands, screen.command(Command(purpose, full_command))]]


def _room(screen: "_Screen", opening: Section) -> int:
    """A longer ladder earns a line for each further rung."""
    tables = [block for block in written(opening.brief) if isinstance(block, Table)]
    return _SCREEN + max(0, sum(len(table.rows) + 1 for table in tables) - _TABLE_LINES)


def _height(groups: Sequence[list[Line]]) -> int:
    return sum(len(group) + 1 for group in groups if group) - 1


class _Screen:
    """Lays out text as text: nothing in it is read as markup, and nothing can steer the terminal."""

    def __init__(self) -> None:
        self._console = Console(highlight=False)
        self._width = min(self._console.width, _WIDEST) if self._console.is_terminal else _PIPED_WIDTH

    def show(self, groups: Sequence[list[Line]], spaced: bool) -> None:
        for number, group in enumerate(groups):
            if number and spaced:
                self._console.print()
            for line in group:
                line.rstrip()
                for pattern, colour in _COLOURS.items():
                    line.highlight_regex(pattern, colour)
                self._console.print(line, soft_wrap=True)

    def wrapped(self, sentences: Iterable[str], style: str = "") -> list[Line]:
        lines = []
        for sentence in sentences:
            text = Line(_safe(sentence), style)
            first, *rest = [text] if text.cell_len <= self._width else text.wrap(self._console, self._width - 2)
            lines += [first, *(Line("  ") + line for line in rest)]
        return lines

    def caveats(self, caveats: Iterable[str]) -> list[Line]:
        return self.wrapped((f"Warning: {caveat}" for caveat in caveats), "yellow")

    def command(self, command: Command) -> Line:
        """Never wrapped, so that it can be pasted."""
        return Line(_safe(f"{command.purpose}:  {command.line}"))

    def blocks(self, blocks: Sequence[Block], notes: bool = True) -> list[list[Line]]:
        return [self._block(block, notes) for block in written(blocks)]

    def _block(self, block: Written, notes: bool) -> list[Line]:
        match block:
            case Text(text, quiet):
                return self.wrapped([text], "dim" if quiet else "")
            case Facts(rows):
                return self.wrapped(f"{name}: {value}" for name, value in rows)
            case Command():
                return [self.command(block)]
            case Table(title, note=note):
                above, below = filter(None, [title]), filter(None, [note] if notes else [])
                return [*self.wrapped(above, "bold"), *self._table(block), *self.wrapped(below, "dim")]

    def _table(self, table: Table) -> Iterator[Line]:
        """Columns that don't fit go on below, beside the labels again. A label that is too long has its own line."""
        rows = [[_safe(cell) for cell in row] for row in (table.header, *table.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        labels = ["  ".join(map(_padded, row[: table.labels], widths)).rstrip() for row in rows]
        spare = self._width - sum(width + 2 for width in widths[table.labels :])
        limit = spare if spare >= _LEAST_LABEL and not table.title else self._width * 3 // 5
        indent = max(width for label in ["", *labels] if (width := cell_len(label)) <= limit)
        for number, places in enumerate(_fitting(widths, table.labels, self._width - indent)):
            if number:
                yield Line()
            for row, (label, cells) in enumerate(zip(labels, rows, strict=True)):
                if cell_len(label) > indent:
                    yield from self.wrapped([label])
                    label = ""
                figures = (_padded(cells[place], widths[place], right=rows[0][place] != "verdict") for place in places)
                yield Line("  ".join([_padded(label, indent), *figures]), "" if row else "dim")


def _fitting(widths: list[int], labels: int, room: int) -> Iterator[list[int]]:
    places: list[int] = []
    for place in range(labels, len(widths)):
        if places and sum(widths[taken] + 2 for taken in (*places, place)) > room:
            yield places
            places = []
        places.append(place)
    yield places


def _padded(cell: str, width: int, right: bool = False) -> str:
    gap = " " * (width - cell_len(cell))
    return gap + cell if right else cell + gap


def _safe(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)
