"""Progress on standard error: a live bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from ipm.cli.common import notify
from ipm.engine.progress import Progress, Tally
from ipm.text import plural, printable

_SECONDS_BETWEEN_LINES = 15


def _details(tally: Tally) -> str:
    parts = [
        f"{tally.retired + tally.finished:,}/{tally.retired + tally.trials:,} trials",
        f"{plural(tally.calls, 'call')} sent",
    ]
    parts += [f"${tally.usd:,.4f}"] if tally.usd is not None else []
    parts += [plural(tally.retries, "retry", "retries")] if tally.retries else []
    return ", ".join(parts)


class _Lines:
    def __init__(self) -> None:
        self._next = 0.0
        self._said: set[str] = set()

    def notify(self, line: str) -> None:
        if line not in self._said:
            notify(line)
        if not line.startswith("Retrying"):
            self._said.add(line)

    def update(self, tally: Tally) -> None:
        if time.monotonic() >= self._next or tally.finished == tally.trials:
            self._next = time.monotonic() + _SECONDS_BETWEEN_LINES
            self.notify(_details(tally))


class _Bar(_Lines):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__()
        columns = (progress.BarColumn(24), progress.TextColumn("{task.description}"), progress.TimeElapsedColumn())
        self.bar = progress.Progress(progress.SpinnerColumn(), *columns, console=Console(stderr=True), transient=True)
        self._row = self.bar.add_task("Starting", total=None)

    def update(self, tally: Tally) -> None:
        description = "Scoring" if tally.finished == tally.trials else printable(_details(tally))
        self.bar.update(self._row, description=description, completed=tally.finished, total=tally.trials + 1)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Whatever a user's own code prints meanwhile goes to standard error too."""
    if not sys.stderr.isatty():
        with redirect_stdout(sys.stderr):
            yield _Lines()
        return
    progress = _Bar()
    with progress.bar:  # it redirects standard error, so notices appear above the bar
        yield progress
