"""`register.jsonl`: one entry a line, each holding the hash of the one before."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ipm.errors import InputError
from ipm.files import Document, hash_value, parse_json, read_text, validate

TIERS = {1: "self-reported", 2: "externally scored", 3: "independently audited"}


class Interval(Document):
    mean: float
    low: float
    high: float


class Entry(Document):
    format_version: Literal[1] = 1
    number: int
    date: str  # on which it was entered
    kind: Literal["result", "correction", "upgrade"]
    supersedes: int | None
    run_id: str
    run: str  # `run_identity`
    run_date: str
    plan: str | None  # its hash
    pack: str
    pack_version: str
    pack_hash: str
    model: str
    rung: str
    label: str  # the rung as reports name it, such as "A4 (calculator only)"
    attempts: int
    metric: Literal["quality", "strict", "solved"]
    score: Interval
    tasks: int  # that the score rests on
    unmeasured: int  # trials
    seconds: float | None  # these three are for one trial of one task
    flops: float | None
    joules: float | None
    load_dependent: bool
    build: str
    deviations: tuple[str, ...]
    audit: Literal["clean", "marked", "partial"]
    tier: int = Field(ge=1, le=3)
    evidence: str | None
    note: str | None
    previous: str | None
    hash: str


@dataclass(frozen=True)
class Chain:
    entries: list[Entry]
    problems: list[str]

    @property
    def head(self) -> str | None:
        return self.entries[-1].hash if self.entries else None

    @property
    def successors(self) -> dict[int, Entry]:
        return {entry.supersedes: entry for entry in self.entries if entry.supersedes}


def hash_entry(stored: dict[str, Any]) -> str:
    return hash_value({key: value for key, value in stored.items() if key != "hash"})


def read_chain(file: Path) -> Chain:
    """A file that is not there is an empty register."""
    chain = Chain([], [])
    lines = read_text(file).split("\n") if file.exists() else []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        place = f"{file}, line {number}"
        try:
            stored = parse_json(line, place)
            entry = validate(Entry, stored, place)
        except InputError as error:
            if "format version" in str(error):
                raise
            chain.problems.append(f"{str(error).rsplit('; ', 1)[0]}; restore the line from a copy")
            break
        if problem := _broken_link(chain, entry, stored):
            chain.problems.append(f"{place}: {problem}")
        chain.entries.append(entry)
    return chain


def _broken_link(chain: Chain, entry: Entry, stored: dict[str, Any]) -> str | None:
    last = chain.entries[-1].number if chain.entries else 0
    if entry.hash != hash_entry(stored):
        return f"entry {entry.number} was edited: it does not have its own hash"
    if entry.number != last + 1:
        return f"entry {last + 1} was removed or moved: entry {entry.number} stands in its place"
    if entry.previous != chain.head:
        edited = f"entry {last} was edited or removed" if last else "an earlier entry was removed"
        return f"{edited}: entry {entry.number} follows another hash"
    return None
