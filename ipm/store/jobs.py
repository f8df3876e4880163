"""The batch jobs that a journal has submitted, and has not yet collected in full."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from ipm.store.records import BatchRecord, CallRecord, JournalRecord


@dataclass
class Jobs:
    open: dict[str, BatchRecord] = field(default_factory=dict)  # by token, with only the calls still to collect
    ids: set[str] = field(default_factory=set)  # of every job so far

    def see(self, record: JournalRecord) -> None:
        if isinstance(record, CallRecord):
            for job in self.open.values():
                job.calls.pop(record.key, None)
        elif isinstance(record, BatchRecord):
            if record.ended:
                self.open.pop(record.token, None)
            elif record.job and record.token in self.open:
                self.ids.add(record.job)
                self.open[record.token] = replace(self.open[record.token], job=record.job)
            else:
                self.open[record.token] = replace(record, calls=dict(record.calls))
