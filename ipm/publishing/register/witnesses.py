"""Evidence from outside a register's chain: its page, and the runs' own folders.

A chain cannot show that its last entry is gone. These can.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ipm.errors import IpmError
from ipm.files import Document, read_document, read_text, write_json
from ipm.publishing.portable import run_identity
from ipm.publishing.register.entries import Chain, Entry
from ipm.publishing.register.page import markdown, page_file
from ipm.store import journal
from ipm.store.records import TrialRecord
from ipm.store.run import RunStore

_DEPTH = 4
_RECEIPTS = "registered.json"


class Receipt(Document):
    path: str  # of the register, from the run's folder
    number: int
    hash: str


class Receipts(Document):
    format_version: Literal[1] = 1
    entries: tuple[Receipt, ...] = ()


def leave_receipts(folder: Path, register: Path, entries: Iterable[Entry]) -> None:
    with suppress(OSError, ValueError):  # a run may be read-only, or on another drive
        path = Path(os.path.relpath(register.resolve(), folder.resolve())).as_posix()
        added = (Receipt(path=path, number=entry.number, hash=entry.hash) for entry in entries)
        write_json(folder / _RECEIPTS, Receipts(entries=(*_receipts(folder), *added)).model_dump(mode="json"))


def page_problems(register: Path, chain: Chain) -> Iterator[str]:
    page = page_file(register)
    mend = f"if {register.name} is right, write the page again: ipm register list --register {register} > {page}"
    if not page.exists():
        if chain.entries:
            yield f"{page} is missing; {mend}"
        return
    shown, wanted = ([line.strip() for line in text.split("\n")] for text in (read_text(page), markdown(chain)))
    odd = set(filter(None, shown)) ^ set(filter(None, wanted))
    rows = [line.split("|")[1].strip() for line in odd if line.startswith("|")]
    numbers = sorted({int(row) for row in rows if row.isdecimal() and len(row) < 10})
    if gone := [number for number in numbers if number > len(chain.entries)]:
        yield f"{register}: entry {gone[0]} was removed, as {page.name} still shows it"
    elif numbers:
        yield f"entry {numbers[0]} was edited in {register} or in {page.name}, as the two differ; {mend}"
    elif list(filter(None, shown)) != list(filter(None, wanted)):
        yield f"{page} is not the page that {register.name} gives; {mend}"


def run_problems(register: Path, chain: Chain, folders: Iterable[Path]) -> Iterator[str]:
    entered, hashes = {entry.run for entry in chain.entries}, {entry.hash for entry in chain.entries}
    for folder in folders:
        try:
            for receipt in _receipts(folder):
                if (folder.resolve() / receipt.path).resolve() == register.resolve() and receipt.hash not in hashes:
                    yield f"{register}: entry {receipt.number} was edited or removed, as {folder / _RECEIPTS} shows"
                    break
            if _is_owed(RunStore(folder), entered):
                yield f"{folder} is a finished, planned run that was never entered; `ipm register add` it"
        except IpmError as error:
            yield f"{folder} may be a planned run, but cannot be read: {error}"


def find_runs(roots: Iterable[Path]) -> list[Path]:
    found: dict[Path, Path] = {}

    def search(folder: Path, depth: int) -> None:
        with suppress(OSError):
            if RunStore(folder).exists and RunStore(folder).tasks_file.exists():
                found.setdefault(folder.resolve(), folder)
            elif depth:
                for inside in sorted(folder.iterdir()):
                    if not inside.name.startswith(".") and inside.is_dir():
                        search(inside, depth - 1)

    for root in roots:
        search(root, _DEPTH)
    return list(found.values())


def _receipts(folder: Path) -> tuple[Receipt, ...]:
    return read_document(Receipts, folder / _RECEIPTS).entries if (folder / _RECEIPTS).exists() else ()


def _is_owed(store: RunStore, entered: set[str]) -> bool:
    """Whether the run should have an entry. Synthetic and development runs cannot be entered, so they need none."""
    info = store.info
    if info.plan is None or info.synthetic or info.settings.dev or run_identity(info) in entered:
        return False
    finished = sum(trial.rung in info.names for trial in journal.read(store.journal, TrialRecord))
    return finished >= store.trials_wanted and not info.waiting
