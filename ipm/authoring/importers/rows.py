"""Rows of a user's file, and the faults found in them."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ipm.authoring.importers.options import DecimalMark
from ipm.errors import InputError
from ipm.text import listed, plural

MAX_BYTES = 256 * 2**20  # after gzip
MAX_LINES = 10_000_000
MAX_ROWS = 500_000
EMPTY_ANSWER = "the answer is empty; fill it in or delete the row"
TOTALS = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|average|mean|overall)[ :]*+", re.IGNORECASE
)  # heads a row of sums
_MOST_FAULTS, _MOST_PLACES = 10, 20

T = TypeVar("T")


class BadRow(Exception):
    """What is wrong with one row, and the fix. The other rows are still read, so that one pass reports all."""


@dataclass(eq=False, slots=True)
class SourceRow:
    place: int  # the line on which it starts, or its position in a JSON array
    values: dict[str, Any]
    number: int = field(default=0, kw_only=True)  # where rows before it may have been left out


R = TypeVar("R", bound=SourceRow)


@dataclass
class Rows:
    path: Path
    unit: str = "line"
    delimiter: str | None = None  # set for a table, whose values are all text
    decimal: DecimalMark | None = None  # where the file's format settles it
    good: list[SourceRow] = field(default_factory=list)
    faults: list[tuple[int, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ids: dict[str, int] = field(default_factory=dict)  # those that are taken, with their places

    def add(self, place: int, read: Callable[[T], dict[str, Any]], raw: T) -> None:
        if len(self.good) + len(self.faults) >= MAX_ROWS:
            raise InputError(f"{self.path}: more than {MAX_ROWS:,} rows; split it into several packs")
        try:
            self.good.append(SourceRow(place, read(raw)))
        except BadRow as fault:
            self.faults.append((place, str(fault)))

    def each(self, make: Callable[[R], T], rows: Iterable[R]) -> dict[R, T]:
        """What `make` makes of each row. A bad one is noted, and left out."""
        made = {}
        for row in rows:
            try:
                made[row] = make(row)
            except BadRow as fault:
                self.faults.append((row.place, str(fault)))
        return made

    def check(self) -> None:
        """Raise if any row was bad, at any stage."""
        if self.faults:
            described = " | ".join(self._described_faults())
            raise InputError(
                f"{self.path}: {plural(len(self.faults), 'bad row')}, so nothing was imported. {described}"
            )
        if not self.good:
            raise InputError(f"{self.path} holds no task; add a row for each")

    def about(self, places: Iterable[int], warning: str) -> str:
        return f"{self.path.name}, {self.at(sorted(set(places)))}: {warning}"

    def at(self, places: list[int], most: int = 5) -> str:
        return f"{self.unit}{'s' if len(places) > 1 else ''} {listed([str(place) for place in places], most)}"

    def _described_faults(self) -> Iterator[str]:
        places: dict[str, list[int]] = {}
        for place, fault in sorted(self.faults):
            places.setdefault(fault, []).append(place)
        for fault in list(places)[:_MOST_FAULTS]:
            yield f"{self.at(places.pop(fault), _MOST_PLACES)}: {fault}"
        if rest := sorted(place for found in places.values() for place in found):
            yield f"also {self.at(rest, _MOST_PLACES)}"


def quoted(value: object) -> str:
    text = str(value)
    return f'"{text}"' if len(text) <= 40 else f'"{text[:37]}..."'


def all_quoted(names: Iterable[str]) -> str:
    return listed([quoted(name) for name in names if name], 12)


def read_source(path: Path, encoding: str) -> str:
    """The file's text, with every line end as LF."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is cut short or is not gzip; fetch it again, or drop .gz from its name") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES // 2**20} MiB of text; split it into several packs")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(f"there is no encoding named {encoding}; try utf-8, cp1252, utf-16 or mac-roman") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f'{path}, line {line}: not {encoding.upper()} text; save it as UTF-8 (in Excel, "CSV UTF-8"), or name its '
            "encoding: --encoding cp1252 for Excel's plain CSV, "
            'utf-16 for its "Unicode Text", mac-roman for its Mac CSV'
        ) from None
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: holds a NUL character; remove it or, for UTF-16, add --encoding utf-16")
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: more than {MAX_LINES:,} lines; split it into several packs")
    return text
