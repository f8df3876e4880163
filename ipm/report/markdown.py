"""A report as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ipm.analysis.summary import Summary
from ipm.report.blocks import IN_RUN, Block, Command, Facts, Report, Table, Text, written
from ipm.report.sections import run_report
from ipm.text import printable

_MARKUP = re.compile(r"[\\`*|<&~$]|(?<=\])[(\[:]|(?<![^\W_])_|_(?![^\W_])")


def markdown(summary: Summary) -> str:
    return as_markdown(run_report({**summary, "run": None}))


def as_markdown(report: Report, full: bool = True) -> str:
    opening = report.opening
    parts = [
        f"# {_plain(report.title)}",
        f"{_plain(report.scope)}.",
        *(f"> **{mark}**: {_plain(meaning)}" for mark, meaning in opening.marks),
        _bullets([*opening.findings, *opening.details]),
        *_blocks(opening.brief),
        *(["## Read with care", _bullets(opening.caveats)] if opening.caveats else []),
        *_blocks(opening.commands),
    ]
    for section in report.body if full else ():
        if blocks := list(_blocks(section.blocks)):
            parts += [f"## {_plain(section.title)}", *blocks]
    return "\n\n".join(filter(None, parts)) + "\n"


def _blocks(blocks: Sequence[Block]) -> Iterator[str]:
    for block in written(blocks):
        match block:
            case Text(text):
                yield _plain(text)
            case Facts(rows):
                yield _bullets(f"{name}: {value}" for name, value in rows)
            case Command(purpose, line, in_run):
                yield f"{_plain(purpose)}{IN_RUN * in_run}:\n\n    {printable(line)}"
            case Table():
                yield from _table(block)


def _table(table: Table) -> list[str]:
    rule = ["---" if place < table.labels else "--:" for place in range(len(table.header))]
    header, *rows = ([_plain(cell) for cell in row] for row in (table.header, *table.rows))
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    return [table.title and f"### {_plain(table.title)}", lines, _plain(table.note)]


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_plain(line)}" for line in lines)


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
