"""The append-only record of a run. Each line ends in a checksum, so damage is found wherever it falls."""

import contextlib
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ipm.errors import InputError
from ipm.files import check_format_version
from ipm.redaction import redacted
from ipm.store.messages import MessageWriter, is_long
from ipm.store.records import RUN_FORMAT, CallRecord, JournalRecord, StartRecord

R = TypeVar("R", bound=JournalRecord)

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(JournalRecord).decode
_ENDING = b',"crc":"%08x"}\n'
_ENDING_LENGTH = len(_ENDING % 0)
_SPARE_BYTES = 4 * 2**20


class JournalFull(Exception):
    """The disk took no more. The run must stop."""

    def __init__(self, message: str, written: bool) -> None:
        super().__init__(message)
        self.written = written


def encode_line(record: JournalRecord) -> bytes:
    body = redacted(_encode(record))[:-1]
    return body + _ENDING % zlib.crc32(body)


def encode_lines(record: JournalRecord, messages: MessageWriter) -> bytes:
    """The record's line, after those of any messages that it is the first to hold."""
    if isinstance(record, CallRecord) and is_long(record):
        return b"".join(map(encode_line, messages.records_for(record)))
    return encode_line(record)


def decode_line(line: bytes) -> JournalRecord:
    return _decode(line)


def scan(
    path: Path, *kinds: type[R], start: int = 0, damaged: Callable[[int], None] | None = None
) -> Iterator[tuple[int, int, R]]:
    """Yield (line number, byte offset, record) for the records of the given kinds, and check every line.

    A last line with no line end was torn by a crash, and is passed over. So is a damaged line, if there is
    `damaged` to be told its number. Lines are read, and numbered, from the offset `start`.
    """
    decoded: list[Any] = [*kinds, StartRecord]
    starts = tuple(b'{"type":"%s"' % str(kind.__struct_config__.tag).encode() for kind in decoded)
    if not path.exists():
        return
    with path.open("rb") as file:
        end = file.seek(start)
        for number, stored in enumerate(file, 1):
            if not stored.endswith(b"\n"):
                return
            line = stored[:-2] + b"\n" if stored.endswith(b"\r\n") else stored
            offset, end = end, end + len(stored)
            whole = line[-_ENDING_LENGTH:] == _ENDING % zlib.crc32(line[:-_ENDING_LENGTH])
            try:
                record = decode_line(line) if whole and line.startswith(starts) else None
            except (msgspec.DecodeError, UnicodeDecodeError):
                whole, record = False, None
            if not whole:
                if damaged is None:
                    raise _damaged(path, number)
                damaged(number)
            if isinstance(record, StartRecord):
                check_format_version(record.format_version, f"{path}, line {number}", RUN_FORMAT)
            if isinstance(record, kinds):
                yield number, offset, record


def read(path: Path, *kinds: type[R]) -> Iterator[R]:
    return (record for _, _, record in scan(path, *kinds))


def read_at(path: Path, offsets: list[int]) -> list[JournalRecord]:
    """The records at offsets that `scan` gave."""
    records = []
    with path.open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            records.append(decode_line(file.readline()))
    return records


def _damaged(path: Path, number: int) -> InputError:
    return InputError(
        f"{path}, line {number}: damaged or edited; restore the file from a copy, "
        "or delete that line and resume the run to send its call again"
    )


class Journal:
    """Appends records. Each has reached the operating system when `append` returns, so a kill loses none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("a+b", buffering=0)
        self._size = self._whole_lines_size()
        self._file.truncate(self._size)
        self._refusal: str | None = None
        # Held back so that the calls in flight when the disk fills can still be written.
        self._spare = path.with_name(".spare")
        with contextlib.suppress(OSError):
            self._spare.write_bytes(os.urandom(_SPARE_BYTES))

    def append(self, line: bytes) -> None:
        if self._refusal:  # a trial must never be written after a call of its own was not
            raise JournalFull(self._refusal, written=False)
        try:
            self._write(line)
        except OSError as error:
            message = f"{self._path} cannot grow ({error.strerror}); free some space"
            self._spare.unlink(missing_ok=True)
            try:
                self._write(line)
            except OSError:
                self._refusal = message
            raise JournalFull(message, written=self._refusal is None) from None

    def sync(self) -> None:
        """Flush the journal to the disk, so that a power cut cannot lose it."""
        with contextlib.suppress(OSError):  # a full disk is reported by `append`
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self.sync()
        self._file.close()
        self._spare.unlink(missing_ok=True)

    def _write(self, line: bytes) -> None:
        try:
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
        except OSError:
            self._file.truncate(self._size)
            raise
        self._size += len(line)

    def _whole_lines_size(self) -> int:
        end = self._file.seek(0, os.SEEK_END)
        while end:
            start = self._file.seek(max(0, end - 65536))
            if (found := self._file.read(end - start).rfind(b"\n")) >= 0:
                return start + found + 1
            end = start
        return 0
