"""Putting a run's records in its journal, and keeping count."""

import asyncio
import time
from collections.abc import Iterable
from pathlib import Path

from ipm.core.provider import TransientFault
from ipm.engine.agent_host.probation import Probation, failure_of, has_failed
from ipm.engine.progress import Progress, Tally
from ipm.engine.sending.traffic import Traffic
from ipm.redaction import without_quotations
from ipm.store.bill import killed_preflight
from ipm.store.journal import Journal, JournalFull, encode_line, encode_lines
from ipm.store.messages import MessageWriter
from ipm.store.records import BilledRecord, CallRecord, JournalRecord, TrialRecord

_QUIET_SECONDS = 15  # between notices of failed attempts


class Recorder:
    """The preflight's records come before there is a run, so they wait in a file of their own until `open`."""

    def __init__(self, traffic: Traffic, tally: Tally, progress: Progress, sealed: bool, preflight: Path) -> None:
        self._sealed = sealed
        self.tally = tally
        self.notify = progress.notify
        self.probation = Probation()
        self._traffic, self._progress = traffic, progress
        self._journal: Journal | None = None
        self._preflight = preflight
        self._early: list[JournalRecord] = list(killed_preflight(preflight))
        self._last_notice = -float("inf")
        self._told: set[str] = set()

    def open(self, journal: Journal, start: JournalRecord, stored_messages: Iterable[str] = ()) -> None:
        self._journal, self._messages = journal, MessageWriter(stored_messages)
        for record in (start, *self._early):
            self.record(record)
        self._preflight.unlink(missing_ok=True)

    def record(self, record: JournalRecord) -> None:
        if not isinstance(record, TrialRecord):
            self._write(record)
            return
        for trial in self.probation.release(record):
            self._write(trial)
        if has_failed(record) and self.probation.has_found_a_bug():
            self._traffic.stop("the agent failed on each of its first trials")

    def close_probation(self) -> None:
        """For when no trial is running. Raises InputError."""
        for trial in self.probation.close(not self._traffic.stop_reason, self.notify):
            self._write(trial)

    def _write(self, record: JournalRecord) -> None:
        if self._journal is None:
            self._early.append(record)
            with self._preflight.open("ab") as file:
                file.write(encode_line(record))
            return
        try:
            self._journal.append(encode_lines(record, self._messages))
        except JournalFull as error:
            self._traffic.stop(str(error))
            if not error.written:
                return
        if isinstance(record, CallRecord | BilledRecord):
            self.tally.calls += isinstance(record, CallRecord) and record.role != "preflight" and not record.reused
            if record.spent_usd is not None:
                self.tally.usd = (self.tally.usd or 0) + record.spent_usd
        elif isinstance(record, TrialRecord):
            self.tally.finished += 1
            if has_failed(record):
                fate = "unmeasured" if record.outcome == "unserved" else "scored"
                self._warn(
                    record.rung, f"{failure_of(record, self._sealed)} (on {record.task}). Such trials are {fate}."
                )
            if record.blocked:
                cure = "await there, or make the agent a plain `def`, which gets a thread"
                self._warn(record.blocked, f"{record.blocked}, blocks the event loop and so slows the run; {cure}.")

    def _warn(self, topic: str, words: str) -> None:
        if topic not in self._told:
            self._told.add(topic)
            self.notify(f"Warning: {words}")

    def note_fault(self, fault: TransientFault) -> None:
        self.tally.retries += 1
        if self._journal and time.monotonic() - self._last_notice > _QUIET_SECONDS:
            self._last_notice = time.monotonic()
            self.notify(f"Retrying: {without_quotations(str(fault)) if self._sealed else fault}")

    async def tick(self) -> None:
        """Show progress and flush the journal to the disk, until cancelled."""
        while self._journal:
            for _ in range(4):
                self._progress.update(self.tally)
                await asyncio.sleep(0.25)
            await self.sync()

    async def sync(self) -> None:
        if self._journal:
            await asyncio.to_thread(self._journal.sync)
