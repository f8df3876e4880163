"""What a journal's calls count against a budget."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ipm.store import journal
from ipm.store.records import BatchRecord, BilledRecord, CallRecord, JournalRecord, SentRecord


@dataclass
class Bill:
    """Every attempt that was, or may have been, paid for. Show it a journal's records in order."""

    spent_usd: float = 0.0  # as the server counted it
    overrun_usd: float = 0.0  # the dearest call that was billed beyond its token limit
    _closed: int = 0
    _held_usd: float = 0.0  # for attempts that the server did not count
    _open: dict[str, SentRecord] = field(default_factory=dict)
    _sent_again: list[SentRecord] = field(default_factory=list)

    @classmethod
    def of(cls, file: Path) -> "Bill":
        bill = cls()
        for record in journal.read(file, SentRecord, CallRecord, BilledRecord):
            bill.see(record)
        return bill

    @property
    def lost(self) -> list[SentRecord]:
        """The attempts that were in flight when a run was killed."""
        return [*self._sent_again, *self._open.values()]

    @property
    def calls(self) -> int:
        return self._closed + len(self.lost)

    @property
    def usd(self) -> float:
        """An attempt whose cost is unknown counts at its worst."""
        return self.spent_usd + self._held_usd + sum(sent.held_usd or 0 for sent in self.lost)

    def see(self, record: JournalRecord) -> None:
        if isinstance(record, SentRecord):
            earlier = self._open.pop(record.key, None)
            if not record.unbilled:
                self._open[record.key] = record
                if earlier:
                    self._sent_again.append(earlier)
        elif isinstance(record, BatchRecord):
            self._sent_again += [self._open.pop(key) for key in record.calls if key in self._open]
        elif isinstance(record, BilledRecord):
            self._close(record.key, record.spent_usd, record.held_usd)
        elif isinstance(record, CallRecord) and not record.reused:
            self._close(record.key, record.spent_usd)
            if (record.reply.usage.output or 0) > record.request.max_tokens or record.reply.usage.items:
                self.overrun_usd = max(self.overrun_usd, record.spent_usd or 0)

    def _close(self, key: str, spent_usd: float | None, held_usd: float | None = None) -> None:
        sent = self._open.pop(key, None)
        self._closed += 1
        if spent_usd is None:
            self._held_usd += held_usd or (sent and sent.held_usd) or 0
        else:
            self.spent_usd += spent_usd


def killed_preflight(file: Path) -> Iterator[SentRecord | BilledRecord]:
    """What an earlier start paid for before it had a run. The next may ask another model, so no reply is kept."""
    for _, _, record in journal.scan(file, SentRecord, CallRecord, BilledRecord, damaged=lambda _: None):
        if isinstance(record, CallRecord):
            yield BilledRecord(record.model, record.reply.usage, record.spent_usd, key=record.key)
        else:
            assert isinstance(record, SentRecord | BilledRecord)
            yield record
