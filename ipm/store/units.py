"""A journal, read one unit of work at a time: a task and repeat, with its calls and its trials on every rung."""

from array import array
from bisect import bisect
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, get_args

from ipm.errors import InputError
from ipm.store import journal
from ipm.store.messages import MessageReader
from ipm.store.records import (
    CallRecord,
    JournalRecord,
    MessageRecord,
    StartRecord,
    ToolRecord,
    TrialRecord,
    Unit,
    unit_of,
)

Effect = CallRecord | ToolRecord
_OF_A_UNIT = (CallRecord, ToolRecord, TrialRecord)
_KINDS: tuple[Any, ...] = get_args(JournalRecord)


class Finished(NamedTuple):
    line: int
    record: TrialRecord
    build: str  # of the start or resume that wrote it

    @property
    def place(self) -> str:
        trial = self.record
        variant = f", {trial.variant}" if trial.variant else ""
        return f"journal.jsonl, line {self.line} ({trial.task}{variant}, {trial.rung}, repeat {trial.repeat})"


@dataclass(slots=True)
class Recorded:
    """One unit's records."""

    unit: Unit
    effects: dict[str, Effect] = field(default_factory=dict)  # by key, in the journal's order
    lines: dict[str, int] = field(default_factory=dict)
    trials: dict[str, Finished] = field(default_factory=dict)  # by rung
    twice: list[tuple[int, int]] = field(default_factory=list)  # the lines of a call or trial that is there twice

    @property
    def calls(self) -> list[CallRecord]:
        return [effect for effect in self.effects.values() if isinstance(effect, CallRecord)]

    @property
    def used(self) -> set[str]:
        """The keys that its trials rest on."""
        return {key for trial in self.trials.values() for key in trial.record.calls}


class Units:
    """`scan` notes where each unit's records are, and `read` then fetches one unit's. So memory stays small.

    If there is `damaged`, it is told the number of each line that cannot be used, and that line is passed over.
    """

    def __init__(self, file: Path, damaged: Callable[[int], None] | None = None) -> None:
        self.messages: dict[str, int] = {}  # offsets, by id
        self._file, self._damaged = file, damaged
        self._places: defaultdict[Unit, array[int]] = defaultdict(lambda: array("q"))  # line, offset, line, ...
        self._start_lines, self._builds = [0], [""]
        self._last = 0, 0  # the line and offset that the scan has reached

    @classmethod
    def scanned(cls, file: Path) -> "Units":
        deque((units := cls(file)).scan(), maxlen=0)
        return units

    def __iter__(self) -> Iterator[Unit]:
        return iter(self._places)

    def scan(self) -> Iterator[tuple[int, int, JournalRecord]]:
        """As `journal.scan`, from where the last scan ended. The requests of long calls are not filled in."""
        seen, start = self._last
        for number, offset, record in journal.scan(self._file, *_KINDS, start=start, damaged=self._damaged):
            if (line := number + max(0, seen - 1)) == seen:
                continue
            self._last = line, offset
            if isinstance(record, MessageRecord):
                self.messages[record.id] = offset
                continue
            if isinstance(record, _OF_A_UNIT):
                self._places[unit_of(record)].extend((line, offset))
            elif isinstance(record, StartRecord):
                self._start_lines.append(line)
                self._builds.append(record.build)
            yield line, offset, record

    def read(self, unit: Unit) -> Recorded:
        if unit not in self._places:
            return Recorded(unit)
        with self._file.open("rb") as file:
            return self._read(unit, file)

    def read_each(self) -> Iterator[Recorded]:
        if self._places:
            with self._file.open("rb") as file:
                yield from (self._read(unit, file) for unit in self._places)

    def _read(self, unit: Unit, file: IO[bytes]) -> Recorded:
        recorded, places = Recorded(unit), self._places[unit]
        messages = MessageReader(partial(self._message, file))
        for line, offset in zip(places[::2], places[1::2], strict=True):
            record = _read_at(file, offset)
            if isinstance(record, TrialRecord):
                finished = Finished(line, record, self._builds[bisect(self._start_lines, line) - 1])
                first = recorded.trials.setdefault(record.rung, finished).line
            elif effect := self._whole(record, line, messages):
                recorded.effects[effect.key], first = effect, recorded.lines.setdefault(effect.key, line)
            else:
                continue
            if first != line:
                recorded.twice.append((first, line))
        return recorded

    def _whole(self, record: Effect, line: int, messages: MessageReader) -> Effect | None:
        try:
            return messages.whole(record) if isinstance(record, CallRecord) else record
        except (KeyError, ValueError, TypeError, RecursionError):
            if self._damaged is None:
                raise InputError(
                    f"{self._file}, line {line}: a message of this call is missing or edited; restore the file from a "
                    "copy, or start a new run that takes the other calls with --reuse"
                ) from None
            self._damaged(line)
            return None

    def _message(self, file: IO[bytes], name: str) -> MessageRecord:
        record: MessageRecord = _read_at(file, self.messages[name])
        return record


def _read_at(file: IO[bytes], offset: int) -> Any:
    file.seek(offset)
    return journal.decode_line(file.readline())
