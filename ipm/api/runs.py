"""Reading a run from Python."""

import json
import os
import sys
from collections.abc import Collection, Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipm.analysis import rows
from ipm.analysis.comparison import compare
from ipm.analysis.ledger import Ledger
from ipm.analysis.summary import DEFAULT_MARGIN, Summary, choose_metric, summarise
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

    def __init__(self, folder: Location | RunStore) -> None:
        self._store = folder if isinstance(folder, RunStore) else RunStore.open(Path(folder))
        self.folder = self._store.folder
        self._stamp: object = None
        self._read: Ledger | None = None
        self._summaries: dict[tuple[str, float], Summary] = {}

    def summary(self, metric: str | None = None, margin: float = DEFAULT_MARGIN) -> Summary:
        """The results that `ipm report --json` prints. The `metric` is by default the run's own."""
        ledger = self._ledger()
        key = (choose_metric(ledger, metric), margin)
        if key not in self._summaries:
            self._summaries[key] = summarise(ledger, *key)
        return self._summaries[key]

    def trials(self) -> "pandas.DataFrame":
        """One row a trial, with its scores and what it was charged."""
        return _frame(rows.trial_rows(self._ledger()), rows.trial_columns(self._store))

    def calls(self) -> "pandas.DataFrame":
        """One row for each model call and tool call that was really made."""
        return _frame(rows.call_rows(self._ledger()), rows.call_columns(self._store))

    def write_report(
        self, metric: str | None = None, margin: float = DEFAULT_MARGIN, *, tasks: Collection[str] = ()
    ) -> Path:
        """Write `report.html` in the run's folder. A large run keeps the transcripts of `tasks` first."""
        if unknown := [task for task in tasks if task not in self._store.tasks]:
            raise InputError(
                f"{self.folder} has no task {listed(unknown)}; its ids are {listed(list(self._store.tasks))}"
            )
        return html.write_report(self._store, self.summary(metric, margin), self._ledger(), tasks)

    def export(
        self,
        out: Location | None = None,
        *,
        what: str | None = None,
        format: str | None = None,
        public: bool = False,
        metric: str | None = None,
        margin: float = DEFAULT_MARGIN,
    ) -> None:
        """Write the "trials", "calls" or "summary" to a file, or to standard output, as `ipm export` does."""
        path = None if out is None else Path(out)
        what, form = export.choose(what, format, path, public)
        if what == "summary":
            summary = self.summary(metric, margin)
            pieces = _summary_as(form, public_summary(summary) if public else summary)
        elif what == "trials":
            pieces = _rows_as(form, rows.trial_rows(self._ledger()), rows.trial_columns(self._store))
        else:
            pieces = _rows_as(form, rows.call_rows(self._ledger()), rows.call_columns(self._store))
        if path is None:
            _print(pieces)
        else:
            # Without a byte order mark, Excel reads a CSV file in the system's old code page.
            _save(path, chain(["\ufeff"], pieces) if form == "csv" else pieces)

    def __repr__(self) -> str:
        info = self._store.info
        marks = [word for word, holds in (("SYNTHETIC", info.synthetic), ("DEVELOPMENT", info.settings.dev)) if holds]
        about = [f"{info.settings.model} on {info.pack.name}", info.settings.ladder, f"{info.trials:,} trials", *marks]
        return f"<Run {str(self.folder)!r}: {', '.join(about)}>"

    def _ledger(self) -> Ledger:
        files = [path.stat() for path in (self._store.journal, self._store.scores) if path.exists()]
        stamp = [(file.st_ino, file.st_size, file.st_mtime_ns) for file in files]
        if self._read is None or stamp != self._stamp:
            self._read, self._summaries = None, {}  # freed before the new one is read
            self._read, self._stamp = Ledger(self._store), stamp
        return self._read


def open_run(folder: Location) -> Run:
    """Open a folder that `ipm run` or `ipm grade --out` made."""
    return Run(folder)


def compare_runs(*runs: Run | Location, metric: str | None = None, page: Location | None = None) -> dict[str, Any]:
    """Compare runs with the first, as `ipm compare --json` does. `page` names an HTML file to draw their curves in."""
    from ipm.report.comparison import comparison_page

    comparison = compare([(run if isinstance(run, Run) else Run(run))._ledger() for run in runs], metric)
    if page is not None:
        _save(Path(page), [comparison_page(comparison)])
    return comparison


def _summary_as(form: str, summary: Summary) -> Iterable[str]:
    if form == "md":
        return [markdown(summary)]
    if form == "html":
        return [html.report_page(summary)]
    if form == "json":
        return [json.dumps(summary, indent=2, allow_nan=False) + "\n"]
    records = export.rung_rows(summary)
    return _rows_as(form, records, records[0])


def _rows_as(form: str, records: Iterable[rows.Row], columns: Iterable[str]) -> Iterable[str]:
    return export.csv_lines(records, columns) if form == "csv" else export.json_lines(records)


def _print(pieces: Iterable[str]) -> None:
    """As UTF-8 bytes, whatever the locale. A notebook's output takes only text."""
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.writelines(piece.encode(errors="replace") for piece in pieces)
    else:
        sys.stdout.writelines(pieces)
    sys.stdout.flush()


def _save(path: Path, pieces: Iterable[str]) -> None:
    target = path.resolve()
    beside = RunStore(target.parent)
    if beside.exists and target in (beside.info_file, beside.tasks_file, beside.journal, beside.scores, beside.report):
        raise InputError(f"{path} is part of a run; choose another name for --out")
    if target.is_dir():
        raise InputError(f"{path} is a folder; give --out a file's name")
    target.parent.mkdir(parents=True, exist_ok=True)
    # A device or a pipe must be written to, not replaced.
    with path.open("wb") if path.exists() and not target.is_file() else replacing(target) as file:
        file.writelines(piece.encode(errors="replace") for piece in pieces)


def _frame(records: Iterable[rows.Row], columns: dict[str, str]) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame([list(row.values()) for row in records], columns=list(columns)).astype(columns)
