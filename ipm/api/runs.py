"""Reading a run from Python."""

import json
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ipm.analysis import rows
from ipm.analysis.ledger import Ledger
from ipm.analysis.summary import Summary, choose_metric, summarise
from ipm.errors import InputError
from ipm.files import replacing
from ipm.report import export, html
from ipm.report.markdown import markdown
from ipm.report.public import public_summary
from ipm.store.run import RunStore
from ipm.text import listed

if TYPE_CHECKING:
    import pandas

Location = str | os.PathLike[str]


class Run:
    """A run's folder. Nothing is read until it is asked for, and it is read again if the run has moved on."""

    def __init__(self, folder: Location | RunStore, price: str | None = None) -> None:
        self._price = price
        self._store = folder if isinstance(folder, RunStore) else RunStore.open(Path(folder))
        self.folder = self._store.folder
        self._stamp: object = None
        self._read: Ledger | None = None
        self._summaries: dict[tuple[str, float | None], Summary] = {}

    def summary(self, metric: str | None = None, margin: float | None = None) -> Summary:
        """The results that `ipm report --json` prints. The `metric` and `margin` are by default the run's own."""
        ledger = self.ledger()
        key = (choose_metric(ledger, metric), margin)
        if key not in self._summaries:
            self._summaries[key] = summarise(ledger, *key)
        return self._summaries[key]

    def trials(self) -> "pandas.DataFrame":
        """One row a trial, with its scores and what it was charged."""
        return _frame(rows.trial_rows(self.ledger()), rows.trial_columns(self._store))

    def calls(self) -> "pandas.DataFrame":
        """One row for each model call and tool call that was really made."""
        return _frame(rows.call_rows(self.ledger()), rows.call_columns(self._store))

    def write_report(
        self, metric: str | None = None, margin: float | None = None, *, tasks: Collection[str] = ()
    ) -> Path:
        """Write `report.html` in the run's folder. A large run keeps the transcripts of `tasks` first.

        At another price it is `repriced.html`, so that the run's own page stays as its records give it.
        """
        if unknown := [task for task in tasks if task not in self._store.tasks]:
            raise InputError(
                f"{self.folder} has no task {listed(unknown)}; its ids are {listed(list(self._store.tasks))}"
            )
        page = self._store.report if self._price is None else self.folder / "repriced.html"
        with replacing(page) as file:
            file.write(html.run_page(self.ledger(), self.summary(metric, margin), tasks).encode(errors="replace"))
        return page

    def export(
        self,
        out: Location | None = None,
        *,
        what: str | None = None,
        format: str | None = None,
        public: bool = False,
        metric: str | None = None,
        margin: float | None = None,
    ) -> None:
        """Write the "trials", "calls" or "summary" to a file, or to standard output, as `ipm export` does."""
        path = None if out is None else Path(out)
        what, form = export.choose(what, format, path, public)
        if what == "summary":
            summary = self.summary(metric, margin)
            pieces = _summary_as(form, public_summary(summary) if public else summary)
        elif what == "trials":
            pieces = export.rows_as(form, rows.trial_rows(self.ledger()), rows.trial_columns(self._store))
        else:
            pieces = export.rows_as(form, rows.call_rows(self.ledger()), rows.call_columns(self._store))
        export.write(pieces, path, form)

    def __repr__(self) -> str:
        info = self._store.info
        marks = [word for word, holds in (("SYNTHETIC", info.synthetic), ("DEVELOPMENT", info.settings.dev)) if holds]
        about = [f"{info.settings.model} on {info.pack.name}", info.settings.ladder, f"{info.trials:,} trials", *marks]
        return f"<Run {str(self.folder)!r}: {', '.join(about)}>"

    def ledger(self) -> Ledger:
        """For the rest of ipm; not part of the public API."""
        files = [path.stat() for path in (self._store.journal, self._store.scores) if path.exists()]
        stamp = [(file.st_ino, file.st_size, file.st_mtime_ns) for file in files]
        if self._read is None or stamp != self._stamp:
            self._read, self._summaries = None, {}  # freed before the new one is read
            self._store.forget()
            self._read, self._stamp = Ledger(self._store, self._price), stamp
        return self._read


def open_run(folder: Location, *, price: str | None = None) -> Run:
    """Open a folder that `ipm run` or `ipm grade --out` made.

    With `price`, "IN,OUT" in dollars a million tokens, all its figures give the same calls at that price.
    """
    return Run(folder, price)


def _summary_as(form: str, summary: Summary) -> Iterable[str]:
    if form == "md":
        return [markdown(summary)]
    if form == "html":
        return [html.report_page(summary)]
    if form == "json":
        return [json.dumps(summary, indent=2, allow_nan=False) + "\n"]
    records = export.rung_rows(summary)
    return export.rows_as(form, records, records[0])


def _frame(records: Iterable[rows.Row], columns: dict[str, str]) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame([list(row.values()) for row in records], columns=list(columns)).astype(columns)
